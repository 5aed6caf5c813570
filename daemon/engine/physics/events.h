/* Sums the contacts of agents whose profile asks for events, and writes them out in order. Nothing here is
 * called in a frame where no profile asks.
 *
 * Work: a task takes one batch, which holds 8,192 pairs at most, or 1,024 agents that have events. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* What one thing does to an agent in one substep. */
struct touch {
    uint32_t kind;  /* JOSTLE_KIND_* */
    uint32_t other; /* an agent's slot, or the geometry's id */
    vec3 point;     /* from the agent's feet at the start of the frame */
    vec3 normal;    /* toward the agent */
    float impulse;  /* that acted in full */
    float push;     /* an impulse that acted only in the lesser of the two agents' crowd->felt shares */
};

/* Of crowd->events, which is aligned to 64 bytes and starts with any content. */
size_t events_bytes(const struct solver_setup *setup);

/* Starts each substep's work on a batch. Only from here on are the felt shares of the substep before known.
 */
void events_begin_substep(struct crowd *crowd, uint32_t batch);

/* From the task of the slot's batch. The order of calls for one slot is the same on every instruction set,
 * but that of different slots is not. A substep may touch one id of geometry several times. */
void events_note(struct crowd *crowd, uint32_t slot, const struct touch *touch);

/* Passes after results are written. They are numbered from 0, and a count of 0 tasks ends them. They set
 * crowd->event_count and crowd->events_truncated. */
uint32_t events_plan_pass(struct crowd *crowd, uint32_t pass);
void events_run_task(struct crowd *crowd, uint32_t pass, uint32_t task);
