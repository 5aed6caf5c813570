#include "daemon/engine/physics/events/accumulator.h"

#include <string.h>

#include "jostle/gameplay.h"

void contact_sum_add(struct contact_sum *sum, const struct contact_impulse *contact, float strength) {
    sum->total.impulse += contact->impulse;
    sum->total.raw_impulse += contact->raw_impulse;
    if (strength <= sum->strongest) return;
    sum->strongest = strength;
    sum->total.point = contact->point;
    sum->total.normal = contact->normal;
}

static uint32_t *chain_of(const struct contact_accumulator *accumulator, uint32_t agent, uint32_t other) {
    const uint64_t hash = ((uint64_t)other * TASK_SLOTS + agent) * GOLDEN_GAMMA;
    return &accumulator->chains[(hash >> 32) * accumulator->chain_count >> 32];
}

/* In the order of events. */
static bool precedes(const struct contact_accumulator *accumulator, const struct contact_impulse *a,
                     const struct contact_impulse *b) {
    if (a->kind != b->kind) return a->kind < b->kind;
    return a->kind == JOSTLE_KIND_AGENT
               ? accumulator->entries[a->other].id < accumulator->entries[b->other].id
               : a->other < b->other;
}

/* Once an agent has reached its limit, the sum that it would give up comes first in its list. */
static void move_last_to_front(struct contact_accumulator *accumulator, uint32_t agent) {
    uint32_t *first = &accumulator->agent_links[agent], *last = first;
    FOR_EACH_SUM (sum, accumulator, agent)
        if (sum->next_of_agent && precedes(accumulator, &linked_sum(accumulator, *last)->total,
                                           &linked_sum(accumulator, sum->next_of_agent)->total))
            last = &sum->next_of_agent;
    const uint32_t link = *last;
    *last = linked_sum(accumulator, link)->next_of_agent;
    linked_sum(accumulator, link)->next_of_agent = *first;
    *first = link;
}

/* Takes the first sum out of an agent's list and out of its chain, and returns its link. */
static uint32_t remove_first(struct contact_accumulator *accumulator, uint32_t agent) {
    const uint32_t link = accumulator->agent_links[agent];
    const struct contact_sum *sum = linked_sum(accumulator, link);
    uint32_t *in_chain = chain_of(accumulator, agent, sum->total.other);
    while (*in_chain != link) in_chain = &linked_sum(accumulator, *in_chain)->next_in_chain;
    *in_chain = sum->next_in_chain;
    accumulator->agent_links[agent] = sum->next_of_agent;
    accumulator->sum_counts[agent]--;
    return link;
}

/* Returns NULL if the agent has reached its limit with sums that all precede this one. */
static struct contact_sum *find_or_add(struct contact_accumulator *accumulator, uint32_t agent,
                                       const struct contact_impulse *contact) {
    uint32_t *chain = chain_of(accumulator, agent, contact->other), *first = &accumulator->agent_links[agent];
    for (struct contact_sum *sum = linked_sum(accumulator, *chain); sum;
         sum = linked_sum(accumulator, sum->next_in_chain))
        if (sum->total.other == contact->other && sum->agent == agent && sum->total.kind == contact->kind)
            return sum;

    const bool is_full = accumulator->sum_counts[agent] == accumulator->agent_limit;
    accumulator->has_dropped |= is_full;
    if (is_full && precedes(accumulator, &linked_sum(accumulator, *first)->total, contact)) return NULL;
    const uint32_t link = is_full ? remove_first(accumulator, agent) : ++accumulator->count;
    struct contact_sum *sum = linked_sum(accumulator, link);
    *sum =
        (struct contact_sum){{contact->kind, contact->other, .impulse = 0.0f}, 0.0f, agent, *chain, *first};
    *chain = *first = link;
    if (++accumulator->sum_counts[agent] == accumulator->agent_limit) move_last_to_front(accumulator, agent);
    return sum;
}

void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact) {
    if (accumulator->count == 0) {
        memset(accumulator->chains, 0, accumulator->chain_count * sizeof *accumulator->chains);
        memset(accumulator->sum_counts, 0, sizeof accumulator->sum_counts);
        memset(accumulator->agent_links, 0, sizeof accumulator->agent_links);
    }
    struct contact_sum *sum = find_or_add(accumulator, agent, contact);
    if (sum) contact_sum_add(sum, contact, contact->impulse + contact->raw_impulse);
}
