/* Skips the agents that are at rest, without changing any result. docs/internals/resting.md has the
 * reasoning, rest_cache.h the state, and crowd.h the other terms.
 *
 * An agent is quiet in a frame if it wants to stand still, never moves, and bears no push. Its record and
 * result are then cached by its index. While its record stays the same and nothing near it changes, so does
 * its result, and it is left out of the sort and the substeps. These functions are called only if
 * crowd->has.resting, except where noted.
 *
 * Threads: a function that takes a chunk or a batch belongs to its task. The others run between passes. */
#pragma once
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/crowd.h"

/* ---- From frame to frame (resting.c) ---- */

void resting_allocate(struct rest_cache *cache, struct bump_allocator *allocator, uint32_t agent_count,
                      size_t chunk_count);

/* For every frame, once it is laid out. Decides crowd->has.resting, and empties the cache if it is outdated.
 */
void resting_begin_frame(struct crowd *crowd);

/* For every frame, after PASS_FINISH. The cache does not outlive a frame that ends before this. */
void resting_end_frame(struct crowd *crowd);

/* For PASS_FINISH. Writes the results of the skipped agents, and caches those of the quiet ones. */
void resting_finish_chunk(struct crowd *crowd, uint32_t index);

/* ---- Waking (waking.c) ---- */

/* Before PASS_VALIDATE: notes where the blasts are. */
void resting_mark_blast(struct crowd *crowd, const double centre[3], float radius);

/* For PASS_VALIDATE, once the obstacles are built. */
void resting_mark_geometry(struct crowd *crowd);

/* For PASS_VALIDATE. The first takes the agents whose records have changed or were not cached, before they
 * are validated. The second follows their validation. */
void resting_drop_changed(struct crowd *crowd, uint32_t chunk);
void resting_mark_changed(struct crowd *crowd, uint32_t chunk);

/* PASS_WAKE: adds to the frame the resting agents that the changes reach, and their neighbours. */
uint32_t resting_plan_wake(struct crowd *crowd);
void resting_wake_chunk(struct crowd *crowd, uint32_t chunk);

/* For PASS_REVIEW: the slot has done something that PASS_WAKE did not allow for. Returns false once the task
 * has marked too much, in which case every agent will wake. */
bool resting_mark_slot(struct crowd *crowd, uint32_t slot, int64_t *tiles_left);

/* After the PASS_WAKE that follows PASS_REVIEW: returns whether the frame lacked an agent, and must be solved
 * again from another PASS_WAKE. */
bool resting_needs_retry(struct crowd *crowd);

/* Takes an agent out of the cache. With `has_changed`, the place where it stood counts as changed. */
void resting_forget(struct crowd *crowd, uint32_t index, bool has_changed);

/* ---- For the other passes ---- */

/* The chunk's agents that are not skipped, in no order. Disabled and rejected agents are among them. */
static inline const struct index_list *resting_awake(const struct crowd *crowd, uint32_t chunk) {
    return &crowd->rest.chunks[chunk].awake;
}

static inline bool resting_is_skipped(const struct crowd *crowd, uint32_t index) {
    return crowd->rest.keys[index] & REST_SKIPPED;
}

/* Before PASS_FINISH: whether the agent's result is the cached one, even if it has a slot. */
static inline bool resting_is_cached(const struct crowd *crowd, uint32_t index) {
    return crowd->has.resting && (crowd->rest.keys[index] & REST_CACHED);
}

/* Adds the skipped agents to a histogram of reaches. */
static inline void resting_count_skipped(const struct crowd *crowd, uint32_t bins[restrict REACH_BINS]) {
    for (uint32_t chunk = 0; chunk < crowd->input.partition.chunk_count; chunk++)
        for (uint32_t bin = 0; bin < REACH_BINS; bin++)
            bins[bin] += crowd->rest.chunks[chunk].skipped_bins[bin];
}
