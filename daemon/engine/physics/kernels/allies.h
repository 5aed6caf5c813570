/* Parts soft allies that overlap by less than their softness allows, where no contact force acts.
 *
 * Steering would cancel a force, since an idle agent steers to stand still. So this shifts positions and
 * leaves velocities alone, and it gives way to load: it fades under contact forces, and never opposes an
 * agent's own movement. */
#pragma once
#include "daemon/engine/physics/kernels/capsules.h"
#include "daemon/engine/physics/kernels/motion.h"

INLINE void add_ally_overlap(const struct pair_source *source, const uint32_t *list, words soft,
                             struct contacts *sums) {
    if (!mask_any(soft)) return;
    const struct rules *rules = source->rules;
    const struct bodies *own = &source->own,
                        other = load_bodies(&source->crowd->slots, 0, list, source->version);
    const struct sighting pair = sighting_of(source, &other);
    const lanes gap =
        spine_gap(&(struct capsules){pair.apart, pair.radius, own->spine, other.spine}, pair.apart.z);
    const words upper = words_select(lanes_over(gap, 0.0f), own->traits, other.traits);
    const words stacked =
        load_surface(source->crowd, upper).stacks & lanes_less(pair.distance, lanes_abs(gap));
    const lanes overlap =
        lanes_where(soft & ~stacked, lanes_positive(room_needed(pair.radius, gap) - pair.distance));
    const lanes parts =
        lanes_at_most(ALLY_STIFFNESS * overlap * pair.share * rules->per_push_part, MOST_PUSH_PARTS);
    const lanes3 direction = heading(source, list, pair.apart, pair.distance);
    sums->ally_shift[0] += lanes_truncate(parts * direction.x);
    sums->ally_shift[1] += lanes_truncate(parts * direction.y);
}

/* A horizontal shift, less its part against a velocity. The removal fades out under the given speed. */
INLINE lanes3 not_opposing(lanes3 shift, lanes3 velocity, float full_speed) {
    const lanes against = lanes_at_most(dot_of(true, shift, velocity), 0.0f) /
                          lanes_at_least(dot_of(true, velocity, velocity), full_speed * full_speed);
    return (lanes3){shift.x - velocity.x * against, shift.y - velocity.y * against, lanes_zero()};
}

INLINE void part_allies(const struct pair_source *source, const struct contacts *sums, struct urges *urges) {
    const words parting = words_have(sums->ally_shift[0] | sums->ally_shift[1], UINT32_MAX) &
                          words_lack(source->own.traits, TRAIT_KINEMATIC);
    if (!mask_any(parting)) return;
    const struct rules *rules = source->rules;
    const float yield_speed = ALLY_YIELD_SPEED * rules->metre;
    const words sum[3] = {sums->ally_shift[0], sums->ally_shift[1], words_splat(0)};
    lanes3 shift = limit3(sum_to_lanes(sum, rules->push_part), lanes_splat(rules->parting_step));
    const float yield_load = ALLY_YIELD_ACCELERATION * rules->metre * rules->h * rules->h;
    shift = scale3(shift, lanes_positive(1.0f - urges->load / yield_load));
    shift = not_opposing(shift, source->own.velocity, yield_speed);
    shift = not_opposing(shift, load3(OWN3(source->crowd, source->slot, desired)), yield_speed);
    urges->shift.x += lanes_where(parting, shift.x);
    urges->shift.y += lanes_where(parting, shift.y);
}
