/* The memory in which a world's frames are solved. Nothing in it outlives a frame, so it is simply replaced
 * when members join or leave. */
#pragma once
#include "daemon/engine/frame_runner.h"
#include "daemon/engine/port/port.h"
#include "daemon/os/work_queue.h"
#include "shm/validate/ranges.h"

struct workspace {
    struct solver_setup setup;
    struct solver *solver;           /* NULL until the first frame that needs it */
    struct solver_setup small_setup; /* for a small frame in a borrowed scratch block */
    bool fits_scratch;
    /* Without this there is one member, whose ring the solver uses in place, and `merged` is unused. */
    bool is_merging;
    struct frame merged; /* points at space for the arrays of scope WORLD */
    struct arena solver_memory, merged_memory;
    struct work_item cleanup;
};

/* Adds one member's capacity to a world's. */
void workspace_add_capacity(struct record_counts *total, const struct record_counts *member);

/* Returns NULL without memory. */
struct workspace *workspace_create(const struct world_settings *settings, enum isa isa,
                                   const struct record_counts *capacity, bool is_merging,
                                   struct error *error);

/* The most that one member can add to the size of a workspace, whatever the other members are. */
uint64_t workspace_bytes_of_member(const struct world_params *params, bool is_shared);

/* For the thread that runs the world. Until the first call the solver's memory is untouched, and costs
 * nothing. */
struct solver *workspace_solver(struct workspace *workspace);

/* Unmapping a large workspace is slow, so this destroys it in the background. Accepts NULL. */
void workspace_discard(struct workspace *workspace, struct work_queue *cleanup_queue);
