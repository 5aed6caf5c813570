/* Contact events: sums the contact impulses of agents whose profile asks for events, and writes them out in
 * order of id. crowd.h defines slot and batch.
 *
 * Work: a task handles one batch, with at most 8,192 contact sums, or 1,024 agents that have events. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* ---- Accumulating ----
 *
 * Each batch has a chained hash table that sums, over the frame, the impulse between each of its agents and
 * each thing that the agent touches. Only the batch's task uses it until the substeps end.
 *
 * An agent's sums are numbered in order of first contact. When the table is full, the limit on sums per agent
 * is halved and the later ones are dropped. What remains does not depend on how different agents' contacts
 * interleave, and every remaining sum is complete. */

/* Every agent can keep GUARANTEED_SUMS sums, and more while its batch has space. */
enum { GUARANTEED_SUMS = 16, MAX_CONTACT_SUMS = GUARANTEED_SUMS * TASK_SLOTS, SUM_CHAINS = 4096 };

/* One contact of an agent in one substep. */
struct contact_impulse {
    uint32_t kind;     /* JOSTLE_KIND_* */
    uint32_t other;    /* an agent's slot, or the geometry's id */
    vec3 point;        /* relative to the agent's position at the start of the frame */
    vec3 normal;       /* toward the agent */
    float impulse;     /* an impulse that was applied in full */
    float raw_impulse; /* an impulse to be scaled by the smaller of the two agents' velocity_fractions */
};

struct contact_sum {
    uint32_t other;
    uint16_t agent;         /* the slot, relative to the batch's first */
    uint16_t kind, ordinal; /* the ordinal numbers the sum among its agent's sums */
    uint16_t next;          /* 1 + the index of the next sum in the chain, or 0 */
    float impulse;
    float raw_impulse; /* this substep's pushes, until their velocity_fractions are known */
    float strongest;   /* the largest single contact, which supplies the point and normal */
    vec3 point, normal;
};

struct contact_accumulator {
    alignas(64) uint32_t count;
    uint32_t ordinal_limit; /* the limit on sums per agent; under MAX_CONTACT_SUMS once any is dropped */
    bool has_raw_impulses;
    uint16_t sum_counts[TASK_SLOTS]; /* this and `chains` are cleared at the frame's first contact */
    uint16_t chains[SUM_CHAINS];
    uint16_t reported[MAX_CONTACT_SUMS]; /* the indices of the sums that became events, grouped by agent */
    struct contact_sum sums[MAX_CONTACT_SUMS];
};

void accumulator_clear(struct contact_accumulator *accumulator);
void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact);

/* ---- The frame's events ---- */

/* Returns the size of crowd->events.work, which must be 64-byte aligned and need not be initialised. */
size_t events_bytes(const struct solver_setup *setup);

/* Call this as a batch starts each substep. Only then are all the previous substep's velocity_fractions
 * known. */
void events_begin_substep(struct crowd *crowd, uint32_t batch);

/* Only the task of the slot's batch may call this. One slot's calls come in the same order on every
 * instruction set, but different slots' calls may interleave. A geometry id may recur within a substep. */
void events_add_contact(struct crowd *crowd, uint32_t slot, const struct contact_impulse *contact);

/* PASS_EVENTS: returns the task count of crowd->stage, or 0 once there are no more stages. The pass sets
 * crowd->events.count and crowd->events.truncated. */
uint32_t events_plan_stage(struct crowd *crowd);
void events_run_task(struct crowd *crowd, uint32_t task);
