#include "daemon/engine/physics/events/accumulator.h"

#include <string.h>

void contact_sum_add(struct contact_sum *sum, const struct contact_impulse *contact, float strength) {
    sum->total.impulse += contact->impulse;
    sum->total.raw_impulse += contact->raw_impulse;
    if (strength <= sum->strongest) return;
    sum->strongest = strength;
    sum->total.point = contact->point;
    sum->total.normal = contact->normal;
}

/* Returns NULL if the sum is new, and the agent has reached its limit. */
static struct contact_sum *find_or_add(struct contact_accumulator *accumulator, uint32_t agent,
                                       const struct contact_impulse *contact) {
    const uint64_t hash = ((uint64_t)contact->other * TASK_SLOTS + agent) * GOLDEN_GAMMA;
    uint32_t *chain = &accumulator->chains[(hash >> 32) * accumulator->chain_count >> 32];
    for (struct contact_sum *sum = linked_sum(accumulator, *chain); sum;
         sum = linked_sum(accumulator, sum->next_in_chain))
        if (sum->total.other == contact->other && sum->agent == agent && sum->total.kind == contact->kind)
            return sum;
    if (accumulator->sum_counts[agent] == accumulator->agent_limit) return NULL;

    struct contact_sum *added = &accumulator->sums[accumulator->count++];
    *added = (struct contact_sum){.total = {.kind = contact->kind, .other = contact->other},
                                  .agent = agent,
                                  .next_in_chain = *chain,
                                  .next_of_agent = accumulator->agent_links[agent]};
    accumulator->sum_counts[agent]++;
    *chain = accumulator->agent_links[agent] = accumulator->count;
    return added;
}

void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact) {
    if (accumulator->count == 0) {
        memset(accumulator->sum_counts, 0, sizeof accumulator->sum_counts);
        memset(accumulator->agent_links, 0, sizeof accumulator->agent_links);
        memset(accumulator->chains, 0, accumulator->chain_count * sizeof *accumulator->chains);
    }
    struct contact_sum *sum = find_or_add(accumulator, agent, contact);
    if (sum)
        contact_sum_add(sum, contact, contact->impulse + contact->raw_impulse);
    else
        accumulator->has_dropped = true;
}
