/* A chained hash table that sums, over the frame, the impulse between each agent of one batch and each thing
 * that the agent touches. It takes the contacts that the SIMD sums of events.h cannot. crowd.h defines the
 * terms.
 *
 * Each agent keeps the `agent_limit` sums that come first in the order of events, and each of those is
 * complete. So what is dropped depends neither on the order of its pairs nor on the other agents of the
 * batch. */
#pragma once
#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/math/sort.h"

/* An agent has capacity for BASE_SUMS, and for one more for every few spare entries of its pair list. */
enum {
    BASE_SUMS = 16,
    SPARE_PAIRS_PER_SUM = 32,
    MAX_AGENT_SUMS = BASE_SUMS + MAX_NEIGHBOURS / SPARE_PAIRS_PER_SUM,
    SUMS_PER_CHAIN = 4
};

/* One contact of an agent in one substep, or the sum of such contacts. */
struct contact_impulse {
    uint32_t kind;     /* JOSTLE_KIND_* */
    uint32_t other;    /* an agent's slot, or the geometry's id */
    vec3 point;        /* relative to the agent's position at the start of the frame */
    vec3 normal;       /* toward the agent */
    float impulse;     /* an impulse that was applied in full */
    float raw_impulse; /* an impulse to be scaled by the smaller of the two agents' velocity fractions */
};

/* A link is 1 + an index into the accumulator's sums, or 0 for none. */
struct contact_sum {
    struct contact_impulse total; /* its point and normal are those of the strongest contact */
    float strongest;
    uint32_t agent; /* the slot, relative to the batch's first */
    uint32_t next_in_chain, next_of_agent;
};

struct contact_accumulator {
    uint32_t count, agent_limit, chain_count;
    bool has_dropped;
    struct contact_sum *sums; /* capacity for agent_limit for each agent */
    uint32_t *chains;
    const struct sort_entry *entries; /* for the ids of slots */

    /* These and the chains are cleared at the first contact, and so are invalid while `count` is 0. */
    uint16_t sum_counts[TASK_SLOTS];
    uint32_t agent_links[TASK_SLOTS];
};

void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact);

/* `strength` is that of the strongest contact that `contact` stands for. */
void contact_sum_add(struct contact_sum *sum, const struct contact_impulse *contact, float strength);

static inline struct contact_sum *linked_sum(const struct contact_accumulator *accumulator, uint32_t link) {
    return link ? &accumulator->sums[link - 1] : NULL;
}

/* The accumulator must not be empty. */
#define FOR_EACH_SUM(sum, accumulator, agent)                                                            \
    for (struct contact_sum * (sum) = linked_sum(accumulator, (accumulator)->agent_links[agent]); (sum); \
         (sum) = linked_sum(accumulator, (sum)->next_of_agent))
