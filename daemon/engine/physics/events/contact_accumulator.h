/* Sums, over a frame, the impulse between each agent of one batch and each thing that it touches.
 *
 * An agent's sums are numbered in the order of their first contact. When the accumulator is full, the
 * number of sums allowed per agent is halved and the later ones are dropped. What remains depends only on
 * each agent's own contacts, not on how they interleave with other agents', and every remaining sum is
 * complete.
 *
 * Threads: only the batch's task may use it until the substeps end. */
#pragma once
#include <stdalign.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/math/vec.h"

enum { GUARANTEED_SUMS = 16, MAX_CONTACT_SUMS = GUARANTEED_SUMS * TASK_SLOTS, SUM_CHAINS = 4096 };

/* What one thing does to an agent in one substep. */
struct contact_impulse {
    uint32_t kind;  /* JOSTLE_KIND_* */
    uint32_t other; /* an agent's slot, or the geometry's id */
    vec3 point;     /* from the agent's feet at the start of the frame */
    vec3 normal;    /* toward the agent */
    float impulse;  /* that acted in full */
    float push;     /* an impulse that acted only in the lesser of the two agents' crowd->felt shares */
};

struct contact_sum {
    uint32_t other;
    uint16_t agent; /* the slot, counted from the batch's first */
    uint16_t kind, ordinal;
    uint16_t next; /* one more than the next sum of its chain, or 0 */
    float impulse;
    float push; /* of this substep, awaiting the applied shares */
    float strongest;
    vec3 point, normal;
};

struct contact_accumulator {
    alignas(64) uint32_t count;
    uint32_t ordinal_limit; /* under MAX_CONTACT_SUMS once something has been dropped */
    bool has_pushes;
    uint16_t sum_counts[TASK_SLOTS]; /* these two are cleared at the first touch */
    uint16_t chains[SUM_CHAINS];
    uint16_t reported[MAX_CONTACT_SUMS]; /* the sums that became events, by member */
    struct contact_sum sums[MAX_CONTACT_SUMS];
};

void accumulator_clear(struct contact_accumulator *accumulator);
void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact);

/* Turns the pushes of the substep that has just ended into impulses. */
void accumulator_apply_pushes(struct contact_accumulator *accumulator, const float *applied_shares,
                              uint32_t first_slot);
