/* A chained hash table of contact sums, keyed by the agent and what it touched. */
#include "daemon/engine/physics/events/contact_accumulator.h"

#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"
#include "jostle/gameplay.h"

void accumulator_clear(struct contact_accumulator *accumulator) {
    accumulator->count = 0;
    accumulator->ordinal_limit = MAX_CONTACT_SUMS;
    accumulator->has_pushes = false;
}

static uint16_t *chain_of(struct contact_accumulator *accumulator, uint32_t agent, uint32_t other) {
    const uint64_t hash = ((uint64_t)other * TASK_SLOTS + agent) * GOLDEN_GAMMA;
    return &accumulator->chains[(hash >> 32) * SUM_CHAINS >> 32];
}

static struct contact_sum *append(struct contact_accumulator *accumulator, struct contact_sum sum) {
    uint16_t *chain = chain_of(accumulator, sum.agent, sum.other);
    sum.next = *chain;
    accumulator->sums[accumulator->count++] = sum;
    *chain = (uint16_t)accumulator->count;
    return &accumulator->sums[accumulator->count - 1];
}

static void halve_limit(struct contact_accumulator *accumulator) {
    const uint32_t count = accumulator->count;
    accumulator->ordinal_limit /= 2;
    accumulator->count = 0;
    memset(accumulator->chains, 0, sizeof accumulator->chains);
    for (uint32_t i = 0; i < count; i++)
        if (accumulator->sums[i].ordinal < accumulator->ordinal_limit)
            (void)append(accumulator, accumulator->sums[i]);
}

/* Returns NULL if the member may have no more. */
static struct contact_sum *add_sum(struct contact_accumulator *accumulator, uint32_t agent,
                                   const struct contact_impulse *contact) {
    const uint16_t ordinal = accumulator->sum_counts[agent];
    if (RARELY(ordinal == MAX_CONTACT_SUMS && accumulator->ordinal_limit == MAX_CONTACT_SUMS))
        halve_limit(accumulator);
    while (RARELY(accumulator->count == MAX_CONTACT_SUMS) && ordinal < accumulator->ordinal_limit)
        halve_limit(accumulator);
    if (ordinal >= accumulator->ordinal_limit) return NULL;
    accumulator->sum_counts[agent]++;
    return append(accumulator, (struct contact_sum){.other = contact->other,
                                                    .agent = (uint16_t)agent,
                                                    .kind = (uint16_t)contact->kind,
                                                    .ordinal = ordinal});
}

static struct contact_sum *find_sum(struct contact_accumulator *accumulator, uint32_t agent,
                                    const struct contact_impulse *contact) {
    for (uint32_t link = *chain_of(accumulator, agent, contact->other); link;) {
        struct contact_sum *sum = &accumulator->sums[link - 1];
        if (sum->other == contact->other && sum->agent == agent && sum->kind == contact->kind) return sum;
        link = sum->next;
    }
    return add_sum(accumulator, agent, contact);
}

void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact) {
    if (RARELY(accumulator->count == 0)) {
        memset(accumulator->sum_counts, 0, sizeof accumulator->sum_counts);
        memset(accumulator->chains, 0, sizeof accumulator->chains);
    }
    struct contact_sum *sum = find_sum(accumulator, agent, contact);
    if (!sum) return;
    sum->impulse += contact->impulse;
    sum->push += contact->push;
    accumulator->has_pushes |= contact->push != 0.0f;
    if (contact->impulse + contact->push <= sum->strongest) return;
    sum->strongest = contact->impulse + contact->push;
    sum->point = contact->point;
    sum->normal = contact->normal;
}

void accumulator_apply_pushes(struct contact_accumulator *accumulator, const float *applied_shares,
                              uint32_t first_slot) {
    if (!accumulator->has_pushes) return;
    accumulator->has_pushes = false;
    for (struct contact_sum *sum = accumulator->sums; sum < accumulator->sums + accumulator->count; sum++) {
        const uint32_t slot = first_slot + sum->agent;
        const uint32_t other = sum->kind == JOSTLE_KIND_AGENT ? sum->other : slot;
        sum->impulse += sum->push * minf(applied_shares[slot], applied_shares[other]);
        sum->push = 0.0f;
    }
}
