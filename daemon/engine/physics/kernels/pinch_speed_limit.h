/* Keeps a crowd that is pinched from firing its agents. A wedge of contacts multiplies the speed at which it
 * closes, and each agent that is squeezed out would be the next one's wedge. */
#pragma once
#include "daemon/engine/physics/kernels/capsules.h"

/* The square of the horizontal speed of the fastest neighbour that each agent touches in this substep. */
NEVER_INLINE static lanes fastest_contact(struct crowd *crowd, const struct block_pairs *pairs) {
    const struct pair_source source = pair_source_of(crowd, &crowd->rules, pairs, false);
    lanes fastest = lanes_zero();
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT) {
        const struct full_pair pair = test_full_pair(&source, list);
        const lanes depth = pair.contact.depth + lanes_positive(pair.contact.closing);
        const words touches = lanes_over(depth, -crowd->rules.touch_distance);
        fastest =
            lanes_max(fastest, lanes_where(touches, dot_of(true, pair.other_velocity, pair.other_velocity)));
    }
    return fastest;
}

/* Returns what is left of a change of velocity. A lone pair in the open is no wedge, and keeps its momentum.
 */
INLINE lanes3 limit_pinch(const struct pair_source *source, words contact_count, lanes3 kick) {
    const lanes3 before = source->own.velocity, after = add3(before, kick),
                 desired = load3(OWN3(source->crowd, source->slot, desired));
    const float pinch_speed = PINCH_SPEED * source->rules->metre;
    const lanes squared = dot_of(true, after, after),
                always_allowed = lanes_max(dot_of(true, before, before),
                                           dot_of(true, desired, desired) + pinch_speed * pinch_speed);
    words pinched = lanes_less(always_allowed, squared);
    if (!RARELY(mask_any(pinched))) return kick;
    pinched &= words_less(words_splat(1), contact_count) |
               words_have(words_load(OWN(source->crowd, source->slot, status)), STATUS_AT_WALL);
    if (!mask_any(pinched)) return kick;

    const lanes allowed = lanes_max(always_allowed, fastest_contact(source->crowd, source->pairs));
    const lanes excess = 1.0f - lanes_sqrt(allowed / lanes_max(squared, allowed));
    return select3(pinched & lanes_less(allowed, squared),
                   (lanes3){kick.x - after.x * excess, kick.y - after.y * excess, kick.z}, kick);
}
