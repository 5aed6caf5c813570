/* Places the arrays of struct crowd in the solver's one block of memory.
 *
 * The block begins with the arrays that every frame touches, packed by the frame's own agent count. Space
 * that is needed only in pile-ups comes last. All the functions run between passes, on one thread. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Returns the memory needed by the largest frame that the setup allows. */
struct solver_memory layout_size(const struct solver_setup *setup);

/* Places the arrays that are sized by the world's capacity. Call it once, after setting crowd->setup. */
void layout_world(struct crowd *crowd, char *memory);

/* Places the input arrays. They are packed, so that a small frame in a large world touches little memory. */
void layout_frame(struct crowd *crowd, char *memory);

/* Follows the planning of the grid. Places the remaining arrays, and divides the tiers into batches. */
void layout_grid(struct crowd *crowd);

/* Initialises the null slot. This must follow the sort, because until then other arrays use its memory. */
void layout_null_slot(struct crowd *crowd);
