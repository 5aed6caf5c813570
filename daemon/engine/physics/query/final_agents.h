/* The accepted agents as they end the frame, once its substeps are done. Each has a slot, or else was resting
 * and has been skipped. crowd.h defines the terms. */
#pragma once
#include "daemon/engine/physics/query/query_kinds.h"
#include "daemon/engine/physics/resting/resting.h"

/* Repeats the writeback's arithmetic exactly, since results in the game's memory must not be read back. */
INLINE struct capsule final_capsule(const struct crowd *crowd, uint32_t slot) {
    struct capsule body = {.radius = *START(crowd, slot, radius),
                           .spine = crowd->slots.spine_traits[slot].spine};
#pragma GCC unroll 3
    for (uint32_t axis = 0; axis < 3; axis++)
        body.feet[axis] = *START(crowd, slot, feet[axis]) + (double)(*STATE(crowd, slot, moved[axis]) + 0.0f);
    const float fallen = *STATE(crowd, slot, moved[2]);
    if (RARELY(fallen != 0.0f && fallen == *STATE(crowd, slot, floor)))
        body.feet[2] =
            floor_height_of(&crowd->params, &crowd->input.staged[crowd->slots.entries[slot].index]);
    return body;
}

INLINE struct capsule skipped_capsule(const struct crowd *crowd, uint32_t index) {
    struct capsule body = capsule_from_agent(&crowd->params, &crowd->input.staged[index].agent);
    for (uint32_t axis = 0; axis < 3; axis++) body.feet[axis] += 0.0; /* as in its result, -0 becomes +0 */
    return body;
}

/* ---- Visiting them all, with a task for each batch and then one for each chunk ---- */

#define NO_SLOT UINT32_MAX

struct final_agent {
    uint64_t id;
    uint32_t index, slot; /* the slot is NO_SLOT if it was skipped */
};

static inline uint32_t final_agent_tasks(const struct crowd *crowd) {
    return crowd->batch_count + (crowd->has.resting ? crowd->input.partition.chunk_count : 0);
}

/* Finds the task's first agent from `*cursor` on, which starts at 0, and leaves the cursor at that agent.
 * Returns false if there is none. */
INLINE bool find_final_agent(const struct crowd *crowd, uint32_t task, uint32_t *cursor,
                             struct final_agent *agent) {
    if (task < crowd->batch_count) {
        const uint32_t slot = crowd->batches[task].first_slot + *cursor;
        if (slot >= crowd->batches[task].end_slot) return false;
        *agent = (struct final_agent){crowd->slots.entries[slot].id, crowd->slots.entries[slot].index, slot};
        return true;
    }
    const uint32_t first = chunk_first(crowd, task - crowd->batch_count),
                   end = chunk_end(crowd, task - crowd->batch_count);
    while (first + *cursor < end && !resting_is_skipped(crowd, first + *cursor)) ++*cursor;
    if (first + *cursor >= end) return false;
    *agent = (struct final_agent){crowd->input.ids[first + *cursor], first + *cursor, NO_SLOT};
    return true;
}

INLINE struct capsule final_agent_capsule(const struct crowd *crowd, const struct final_agent *agent) {
    return agent->slot == NO_SLOT ? skipped_capsule(crowd, agent->index) : final_capsule(crowd, agent->slot);
}
