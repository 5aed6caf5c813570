/* Places the arrays of struct crowd in the solver's one block of memory.
 *
 * The block begins with the arrays that every frame touches, packed by the frame's own agent count. Space
 * that is needed only in pile-ups comes last. All the functions run between passes, on one thread. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* For any frame that the setup allows. */
struct solver_memory layout_size(const struct solver_setup *setup);

/* Once, when the crowd has its setup. */
void layout_world(struct crowd *crowd, char *memory);

/* Packs the arrays by the frame's own count, so that a small frame in a large world touches little memory. */
void layout_frame(struct crowd *crowd, char *memory);

/* Once the grid is planned: packs the rest by its count of slots, and cuts its tiers into batches. */
void layout_grid(struct crowd *crowd);

/* Once the agents are sorted, since until then the slots' memory holds other things. */
void layout_null_slot(struct crowd *crowd);
