/* The full pair: the exact 3D capsule test, with sweeps, stacking, soft allies and friction. */
#pragma once
#include "daemon/engine/physics/kernels/contact.h"

#define FAR_APART (-1e15f)

/* Two capsules, seen from the neighbour's lower sphere. */
struct capsules {
    lanes3 apart;
    lanes radius, own_spine, other_spine;
};

/* The signed gap between the spines: positive when the agent is above, and 0 when they are side by side. */
INLINE lanes spine_gap(const struct capsules *pair, lanes z) {
    return lanes_positive(z - pair->other_spine) + lanes_at_most(z + pair->own_spine, 0.0f);
}

/* When a point that moves by `step` enters a ball about the origin, in steps: 0 if inside, over 1 if never.
 */
INLINE lanes entry_time(lanes3 from, lanes3 step, lanes radius) {
    const lanes outside = dot3(from, from) - radius * radius, inward = -dot3(from, step);
    const lanes discriminant = inward * inward - dot3(step, step) * outside;
    const words enters = lanes_over(inward, 0.0f) & lanes_over(discriminant, 0.0f);
    const lanes time = lanes_at_most(outside / (inward + lanes_sqrt(lanes_positive(discriminant))), 2.0f);
    return lanes_where(lanes_over(outside, 0.0f), lanes_select(enters, time, lanes_splat(2.0f)));
}

/* The capsules meet where their endless cylinders do, unless that is past the spines; then their ends may. */
INLINE lanes impact_time(const struct capsules *pair, lanes3 step) {
    const lanes3 apart = pair->apart;
    const lanes side = entry_time((lanes3){apart.x, apart.y, lanes_zero()},
                                  (lanes3){step.x, step.y, lanes_zero()}, pair->radius);
    const lanes gap = spine_gap(pair, apart.z + step.z * side);
    const lanes end_z =
        lanes_select(lanes_over(gap, 0.0f), apart.z - pair->other_spine, apart.z + pair->own_spine);
    const lanes end = entry_time((lanes3){apart.x, apart.y, end_z}, step, pair->radius);
    return lanes_select(lanes_equal(gap, lanes_zero()), side, end);
}

/* Along one axis, the room that two spheres need depends on how far apart they are on the other. */
INLINE lanes room_needed(lanes radius, lanes offset) {
    return lanes_sqrt(lanes_positive(radius * radius - offset * offset));
}

/* How a pair is parted, which the upper agent decides. */
struct parting {
    words sideways; /* it may not stand on others, so nothing holds it up */
    words upward;   /* it stands on the other, and does not slide */
    words supported;
    lanes upward_part; /* of the true normal */
};

INLINE struct parting find_normal(const struct pair_source *source, const uint32_t *list,
                                  const struct capsules *pair, const words flying[2],
                                  const struct surface surfaces[2], struct contact *contact) {
    const lanes3 apart = pair->apart;
    const lanes gap = spine_gap(pair, apart.z), height = lanes_abs(gap);
    const lanes across_squared = apart.x * apart.x + apart.y * apart.y, across = lanes_sqrt(across_squared);
    const lanes distance = lanes_at_least(lanes_sqrt(across_squared + gap * gap), TINY_LENGTH);
    const words above = lanes_over(gap, 0.0f), level = lanes_equal(gap, lanes_zero());
    const words upper_flies = words_select(above, flying[0], flying[1]);
    const words upper_stacks = words_select(above, surfaces[0].stacks, surfaces[1].stacks);
    const lanes slope_cosine = lanes_select(above, surfaces[0].slope_cosine, surfaces[1].slope_cosine);

    struct parting parting;
    parting.sideways = level | ~(upper_flies | upper_stacks);
    parting.upward = ~parting.sideways & ~upper_flies & lanes_less_equal(slope_cosine * distance, height);
    parting.supported = parting.upward & above;
    const lanes3 direction = heading(source, list, apart, across);
    const lanes outward = across / distance, upward = gap / distance;
    parting.upward_part = upward;

    const lanes offset = lanes_select(parting.sideways, height, across);
    const lanes needed = lanes_select(level, pair->radius, room_needed(pair->radius, offset));
    const lanes axis_depth =
        lanes_select(lanes_less(offset, pair->radius),
                     needed - lanes_select(parting.sideways, across, height), lanes_splat(FAR_APART));
    contact->depth = lanes_select(parting.sideways | parting.upward, axis_depth, pair->radius - distance);
    const lanes3 vertical = {lanes_zero(), lanes_zero(), lanes_select(above, lanes_one(), -lanes_one())};
    const lanes3 slanted = {direction.x * outward, direction.y * outward, upward};
    contact->normal = select3(parting.sideways, direction, select3(parting.upward, vertical, slanted));
    return parting;
}

INLINE void add_drag(const struct rules *rules, words where, lanes3 drag, lanes share,
                     struct contacts *sums) {
    const lanes3 ticks = where3(where, scale3(drag, lanes_splat(rules->per_tick)));
    sums->drag[0] += lanes_truncate(ticks.x);
    sums->drag[1] += lanes_truncate(ticks.y);
    sums->drag[2] += lanes_truncate(ticks.z);
    sums->drag_share += lanes_truncate(lanes_where(where, share * 65536.0f));
}

/* Coulomb friction. It never holds up an agent that may not stand on others. */
INLINE void add_friction(const struct rules *rules, const struct contact *contact, words sideways,
                         lanes3 approach, lanes grip, struct contacts *sums) {
    const words gripping = lanes_over(grip, 0.0f);
    if (!mask_any(gripping)) return;
    lanes3 slip = sub3(approach, scale3(contact->normal, dot3(approach, contact->normal)));
    slip.z = lanes_where(~sideways, slip.z);
    const lanes share =
        lanes_min(DAMPING * contact->share, grip / lanes_at_least(length3(slip), TINY_LENGTH));
    add_drag(rules, gripping, scale3(slip, share), share, sums);
}

/* Turns an agent's fall onto another's shoulders into a slide. */
INLINE void add_slide(const struct rules *rules, const struct contact *contact, const struct parting *parting,
                      lanes3 approach, struct contacts *sums) {
    const lanes up = lanes_at_least(lanes_at_most(parting->upward_part, SLIDE_NORMAL), -SLIDE_NORMAL);
    const words falling =
        parting->sideways & lanes_over(contact->depth, 0.0f) & lanes_over(up * approach.z, 0.0f);
    if (!mask_any(falling)) return;
    const lanes out = lanes_sqrt(1.0f - up * up), share = rules->slide_rate * contact->share;
    const lanes3 normal = {contact->normal.x * out, contact->normal.y * out, up};
    /* No more than the fall, so that walking into another never lifts an agent. */
    const lanes closing = lanes_min(dot3(approach, normal), up * approach.z);
    add_drag(rules, falling & lanes_over(closing, 0.0f), scale3(normal, closing * share), share, sums);
}

/* Takes the closing of swept lanes out of the contact. Returns the push that cancels it in full. */
INLINE lanes take_sweep(words swept, lanes time, struct contact *contact) {
    const words hit = swept & lanes_under(time, 1.0f) & lanes_over(contact->depth, FAR_APART);
    const lanes stop = lanes_where(hit, lanes_positive(contact->closing) * (1.0f - time) * contact->share);
    contact->closing = lanes_where(~swept, contact->closing);
    const lanes old_depth = lanes_where(lanes_equal(time, lanes_zero()), contact->depth);
    contact->depth =
        lanes_select(swept, lanes_select(hit, old_depth, lanes_splat(FAR_APART)), contact->depth);
    return stop;
}

INLINE void add_stop(const struct pair_source *source, const struct contact *contact, lanes stop,
                     struct contacts *sums) {
    const words stopping = lanes_over(stop, 0.0f);
    if (!mask_any(stopping)) return;
    add_drag(source->rules, stopping, scale3(contact->normal, stop), contact->share, sums);
    sums->load += lanes_truncate(
        lanes_at_most(stop * source->rules->per_push_part * source->leverage, MOST_PUSH_PARTS));
}

INLINE void add_support(const struct rules *rules, words supported, lanes3 velocity, struct contacts *sums) {
    const float scale = rules->per_tick / SUPPORT_TICKS;
    sums->support_velocity[0] += supported & lanes_truncate(velocity.x * scale);
    sums->support_velocity[1] += supported & lanes_truncate(velocity.y * scale);
    sums->support_count -= supported;
}

struct full_pair {
    struct contact contact;
    struct parting parting;
    lanes3 approach, other_velocity; /* the first is per substep */
    lanes time, stop;                /* of a sweep */
    lanes friction;                  /* both agents', added */
    lanes beside; /* the height on the agent's spine, from its base, nearest to the other's middle */
    words listens;
    words soft; /* they are allies that may overlap, but not pass freely */
};

INLINE struct full_pair test_full_pair(const struct pair_source *source, const uint32_t *list) {
    const struct rules *rules = source->rules;
    const struct bodies *own = &source->own,
                        other = load_bodies(&source->crowd->slots, 0, list, source->version);
    const struct surface surfaces[2] = {load_surface(source->crowd, own->traits),
                                        load_surface(source->crowd, other.traits)};
    const words flying[2] = {words_have(own->traits, TRAIT_FLYING), words_have(other.traits, TRAIT_FLYING)};
    const words team = own->traits >> TRAIT_TEAM_SHIFT;
    const words allies = words_equal(team, other.traits >> TRAIT_TEAM_SHIFT) & words_have(team, UINT32_MAX);
    const lanes softness =
        lanes_where(allies, lanes_min(surfaces[0].ally_softness, surfaces[1].ally_softness));
    struct capsules pair = {separation(source, &other), (own->radius + other.radius) * (1.0f - softness),
                            own->spine, other.spine};

    const lanes3 velocity = sub3(other.velocity, own->velocity),
                 approach = scale3(velocity, lanes_splat(rules->h));
    const lanes swept_step = pair.radius * SWEPT_STEP;
    const words swept = lanes_less(swept_step * swept_step, dot3(approach, approach));
    lanes time = lanes_zero();
    if (mask_any(swept)) {
        time = lanes_where(swept, impact_time(&pair, scale3(approach, -lanes_one())));
        pair.apart = sub3(pair.apart, scale3(approach, time));
    }

    struct contact contact;
    const struct parting parting = find_normal(source, list, &pair, flying, surfaces, &contact);
    contact.closing = dot3(velocity, contact.normal) * rules->h;
    contact.share = lanes_where(words_lack(own->traits & other.traits, TRAIT_KINEMATIC),
                                other.mass / (own->mass + other.mass));
    contact.radius = pair.radius;
    const lanes stop = mask_any(swept) ? take_sweep(swept, time, &contact) : lanes_zero();
    return (struct full_pair){contact,
                              parting,
                              approach,
                              other.velocity,
                              time,
                              stop,
                              surfaces[0].friction + surfaces[1].friction,
                              lanes_min(lanes_positive(0.5f * other.spine - pair.apart.z), own->spine),
                              surfaces[0].listens,
                              lanes_over(softness, 0.0f) & lanes_under(softness, 1.0f)};
}

/* Returns the push, as a length. */
INLINE lanes add_full_pair(const struct pair_source *source, const uint32_t *list,
                           const struct full_pair *pair, struct contacts *sums) {
    const struct rules *rules = source->rules;
    const struct contact *contact = &pair->contact;
    add_stop(source, contact, pair->stop, sums);
    const lanes push = add_contact(source, list, contact, false, sums);
    add_friction(rules, contact, pair->parting.sideways, pair->approach, push * pair->friction * 0.5f, sums);
    add_slide(rules, contact, &pair->parting, pair->approach, sums);
    add_support(rules, pair->parting.supported & lanes_over(contact->depth, -rules->touch_distance),
                pair->other_velocity, sums);
    return push;
}
