/* The narrow phase between agents: tests a block against its neighbours, and sums the contact pushes of
 * one substep. A simple pair needs only a 2D circle test, and a full pair needs the 3D capsule test. Both
 * give the same bits for a simple pair, so results do not depend on which agents share a block. */
#pragma once
#include "daemon/engine/physics/broadphase/pair_list_simd.h"

/* Every sum is an integer or a maximum, so the order of neighbours cannot matter. */
struct contact_sums {
    words push[3];        /* in push units, as are the next two */
    words closing[3];     /* the push that would just stop each contact from deepening */
    words load;           /* the pushes' lengths, as they would move the agent's own mass */
    words supported_load; /* AVBD only: the part of the load that does not move the neighbours away */
    words count;
    lanes deepest, largest_share;

    words drag[3];    /* in fixed units: sweeps and friction, which act on velocity in full */
    words drag_share; /* in 65536ths: how many times over they would stop the agent */
    words support_velocity[2], support_count;
    words ally_shift[2]; /* in push units */
};

INLINE lanes3 sum_to_lanes(const words sum[3], float unit) {
    return (lanes3){words_to_lanes(sum[0]) * unit, words_to_lanes(sum[1]) * unit,
                    words_to_lanes(sum[2]) * unit};
}

/* One neighbour for each lane. The normal points at the agent. Lengths are per substep. */
struct contact {
    lanes3 normal;
    lanes radius, depth, closing;
    lanes share; /* of the pair's correction that falls on the agent */
};

/* The block's side of its pairs. */
struct block_context {
    struct crowd *crowd;
    const struct step_params *params;
    uint32_t slot, version;
    struct bodies own;
    lanes mass_ratio;
    bool uses_avbd; /* its pairs' forces have been found already */
    bool planar;    /* all its agents walk with no upward speed, and no pair gives them any */
    const struct block_pairs *pairs;
    const struct wall_lines *first_walls; /* in a substep in which the block has any, or else NULL */
};

INLINE struct block_context block_context_of(struct crowd *crowd, const struct step_params *params,
                                             const struct block_pairs *pairs, bool uses_avbd) {
    const uint32_t slot = pairs->slot, version = crowd->substep & 1U;
    return (struct block_context){crowd,
                                  params,
                                  slot,
                                  version,
                                  load_block(&crowd->slots, slot, version),
                                  lanes_load(STATE(crowd, slot, mass_ratio)),
                                  uses_avbd,
                                  false,
                                  pairs,
                                  NULL};
}

INLINE const struct displacement *final_displacements(const struct crowd *crowd) {
    return crowd->avbd.displacements[crowd->avbd.iteration & 1U];
}

/* Above all that the multiplier and the error can give, so it limits only what displacements add. */
#define MAX_FORCE_GAIN 4.0f

/* What a pair pushes with where AVBD's sweeps left it. The force fades out with the depth that the pair has
 * or is about to have, since the agents may not be allowed to move as far as their displacements.
 *
 * A push between two free agents undoes its own length of their depth. So a push that undoes much less is
 * borne by other agents or by a wall. */
INLINE lanes avbd_force(const struct block_context *context, const uint32_t *list, lanes3 normal, lanes depth,
                        lanes units, struct contact_sums *sums) {
    const struct displacement *displacements = final_displacements(context->crowd);
    const lanes undone = dot3(sub3(load_displacements(&displacements[context->slot], NULL),
                                   load_displacements(displacements, list)),
                              normal);
    const lanes max = MAX_FORCE_GAIN * load_state(context->pairs, list, PAIR_PENALTY) * lanes_positive(depth);
    const lanes force = lanes_min(pair_force(context->pairs, list, undone, context->params->fixed_unit), max);
    const lanes supported_load = lanes_positive(force - 2.0f * lanes_abs(undone));
    sums->supported_load += lanes_truncate(lanes_at_most(supported_load * units, MAX_PUSH_UNITS));
    return force;
}

/* Returns the push, as a length. */
INLINE lanes add_contact(const struct block_context *context, const uint32_t *list,
                         const struct contact *contact, bool flat, struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const lanes overlap = lanes_positive(contact->depth), coming = contact->depth + contact->closing;
    const lanes units = contact->share * params->per_push_unit;
    const lanes whole_push =
        context->uses_avbd
            ? avbd_force(context, list, contact->normal, lanes_max(contact->depth, coming), units, sums)
            : lanes_positive(DAMPING * coming + (STIFFNESS - DAMPING) * overlap);
    const lanes push = lanes_at_most(whole_push * units, MAX_PUSH_UNITS);
    const words pushing = lanes_over(whole_push, 0.0f);
    const lanes closing = lanes_where(pushing, (coming - overlap) * units);

    sums->push[0] += lanes_truncate(push * contact->normal.x);
    sums->push[1] += lanes_truncate(push * contact->normal.y);
    sums->closing[0] += lanes_truncate(closing * contact->normal.x);
    sums->closing[1] += lanes_truncate(closing * contact->normal.y);
    if (!flat) {
        sums->push[2] += lanes_truncate(push * contact->normal.z);
        sums->closing[2] += lanes_truncate(closing * contact->normal.z);
    }
    sums->load += lanes_truncate(lanes_at_most(push * context->mass_ratio, MAX_PUSH_UNITS));
    sums->count -= lanes_over(lanes_max(contact->depth, coming), -params->touch_distance);
    sums->deepest = lanes_max(sums->deepest, overlap);
    sums->largest_share = lanes_max(sums->largest_share, lanes_where(pushing, contact->share));
    return push * params->push_unit;
}

/* The horizontal direction from the neighbour to the agent. Where they share a spot, their ids decide. */
INLINE lanes3 planar_normal(const struct block_context *context, const uint32_t *list, lanes3 apart,
                            lanes distance) {
    const lanes inverse = 1.0f / distance;
    const lanes3 direction = {apart.x * inverse, apart.y * inverse, lanes_zero()};
    const uint32_t coincident = less_bits(distance, lanes_splat(0.5f * context->params->fixed_unit));
    if (!RARELY(coincident)) return direction;

    const struct sort_entry *members = context->crowd->slots.entries;
    float x[LANE_COUNT], y[LANE_COUNT];
    lanes_store(x, direction.x);
    lanes_store(y, direction.y);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(coincident >> lane & 1U)) continue;
        float chosen[2];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a block's own rows have no list */
        separation_direction(members[context->slot + lane].id, members[list[lane]].id, chosen);
        x[lane] = chosen[0];
        y[lane] = chosen[1];
    }
    return (lanes3){lanes_load(x), lanes_load(y), lanes_zero()};
}

INLINE lanes3 separation(const struct block_context *context, const struct bodies *other) {
    const float fixed_unit = context->params->fixed_unit;
    return (lanes3){words_to_lanes(context->own.x - other->x) * fixed_unit,
                    words_to_lanes(context->own.y - other->y) * fixed_unit,
                    words_to_lanes(context->own.z - other->z) * fixed_unit};
}

/* A simple pair, as far as its square root. */
struct pair_geometry {
    lanes3 apart, approach;
    lanes distance, radius, share;
};

INLINE struct pair_geometry pair_geometry_of(const struct block_context *context,
                                             const struct bodies *other) {
    const struct bodies *own = &context->own;
    const lanes3 apart = separation(context, other);
    return (struct pair_geometry){apart, sub3(other->velocity, own->velocity),
                                  lanes_sqrt(apart.x * apart.x + apart.y * apart.y),
                                  own->radius + other->radius, other->mass / (own->mass + other->mass)};
}

INLINE struct pair_geometry load_pair_geometry(const struct block_context *context, const uint32_t *list) {
    const struct bodies other = load_bodies(&context->crowd->slots, 0, list, context->version);
    return pair_geometry_of(context, &other);
}

INLINE struct contact simple_contact(const struct block_context *context, const uint32_t *list,
                                     const struct pair_geometry *pair) {
    struct contact contact;
    contact.normal = planar_normal(context, list, pair->apart, pair->distance);
    contact.depth = pair->radius - pair->distance;
    contact.closing =
        (pair->approach.x * contact.normal.x + pair->approach.y * contact.normal.y) * context->params->h;
    contact.share = pair->share;
    contact.radius = pair->radius;
    return contact;
}

INLINE void add_simple_pair(const struct block_context *context, const uint32_t *list,
                            const struct pair_geometry *pair, struct contact_sums *sums) {
    const struct contact contact = simple_contact(context, list, pair);
    (void)add_contact(context, list, &contact, true, sums);
}

/* Sights each row a turn ahead, so that the processor has work while it waits for loads and roots. */
INLINE void add_simple_pairs(const struct block_context *context, struct contact_sums *sums) {
    const uint32_t *list = context->pairs->first_simple, *end = context->pairs->end;
    if (list == end) return;
    struct pair_geometry pair = load_pair_geometry(context, list);
    for (; list + LANE_COUNT < end; list += LANE_COUNT) {
        const struct pair_geometry next = load_pair_geometry(context, list + LANE_COUNT);
        add_simple_pair(context, list, &pair, sums);
        pair = next;
    }
    add_simple_pair(context, list, &pair, sums);
}

/* ---- Full pairs ----
 *
 * The full pair: the exact 3D capsule test, with sweeps, stacking, soft allies and friction. */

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
INLINE lanes required_distance(lanes radius, lanes offset) {
    return lanes_sqrt(lanes_positive(radius * radius - offset * offset));
}

/* How a pair is parted, which the upper agent decides. */
struct separation_mode {
    words sideways; /* it may not stand on others, so nothing holds it up */
    words upward;   /* it stands on the other, and does not slide */
    words supported;
    lanes upward_part; /* of the true normal */
};

INLINE struct separation_mode find_normal(const struct block_context *context, const uint32_t *list,
                                          const struct capsules *pair, const words flying[2],
                                          const struct surface surfaces[2], struct contact *contact) {
    const lanes3 apart = pair->apart;
    const lanes gap = spine_gap(pair, apart.z), height = lanes_abs(gap);
    const lanes across_squared = apart.x * apart.x + apart.y * apart.y, across = lanes_sqrt(across_squared);
    const lanes distance = lanes_at_least(lanes_sqrt(across_squared + gap * gap), TINY_LENGTH);
    const words above = lanes_over(gap, 0.0f), side_by_side = lanes_equal(gap, lanes_zero());
    const words upper_flies = words_select(above, flying[0], flying[1]);
    const words upper_stacks = words_select(above, surfaces[0].stacks, surfaces[1].stacks);
    const lanes slope_cosine = lanes_select(above, surfaces[0].slope_cosine, surfaces[1].slope_cosine);

    struct separation_mode mode;
    mode.sideways = side_by_side | ~(upper_flies | upper_stacks);
    mode.upward = ~mode.sideways & ~upper_flies & lanes_less_equal(slope_cosine * distance, height);
    mode.supported = mode.upward & above;
    const lanes3 direction = planar_normal(context, list, apart, across);
    const lanes outward = across / distance, upward = gap / distance;
    mode.upward_part = upward;

    const lanes offset = lanes_select(mode.sideways, height, across);
    const lanes needed = lanes_select(side_by_side, pair->radius, required_distance(pair->radius, offset));
    const lanes axis_depth =
        lanes_select(lanes_less(offset, pair->radius), needed - lanes_select(mode.sideways, across, height),
                     lanes_splat(FAR_APART));
    contact->depth = lanes_select(mode.sideways | mode.upward, axis_depth, pair->radius - distance);
    const lanes3 vertical = {lanes_zero(), lanes_zero(), lanes_select(above, lanes_one(), -lanes_one())};
    const lanes3 slanted = {direction.x * outward, direction.y * outward, upward};
    contact->normal = select3(mode.sideways, direction, select3(mode.upward, vertical, slanted));
    return mode;
}

INLINE void add_drag(const struct step_params *params, words where, lanes3 drag, lanes share,
                     struct contact_sums *sums) {
    const lanes3 fixed = where3(where, scale3(drag, lanes_splat(params->per_fixed)));
    sums->drag[0] += lanes_truncate(fixed.x);
    sums->drag[1] += lanes_truncate(fixed.y);
    sums->drag[2] += lanes_truncate(fixed.z);
    sums->drag_share += lanes_truncate(lanes_where(where, share * 65536.0f));
}

/* Coulomb friction. It never holds up an agent that may not stand on others. */
INLINE void add_friction(const struct step_params *params, const struct contact *contact, words sideways,
                         lanes3 approach, lanes grip, struct contact_sums *sums) {
    const words gripping = lanes_over(grip, 0.0f);
    if (!mask_any(gripping)) return;
    lanes3 slip = sub3(approach, scale3(contact->normal, dot3(approach, contact->normal)));
    slip.z = lanes_where(~sideways, slip.z);
    const lanes share =
        lanes_min(DAMPING * contact->share, grip / lanes_at_least(length3(slip), TINY_LENGTH));
    add_drag(params, gripping, scale3(slip, share), share, sums);
}

/* Turns an agent's fall onto another's shoulders into a slide. */
INLINE void add_slide(const struct step_params *params, const struct contact *contact,
                      const struct separation_mode *mode, lanes3 approach, struct contact_sums *sums) {
    const lanes up = lanes_at_least(lanes_at_most(mode->upward_part, SLIDE_NORMAL), -SLIDE_NORMAL);
    const words falling =
        mode->sideways & lanes_over(contact->depth, 0.0f) & lanes_over(up * approach.z, 0.0f);
    if (!mask_any(falling)) return;
    const lanes out = lanes_sqrt(1.0f - up * up), share = params->slide_rate * contact->share;
    const lanes3 normal = {contact->normal.x * out, contact->normal.y * out, up};
    /* No more than the fall, so that walking into another never lifts an agent. */
    const lanes closing = lanes_min(dot3(approach, normal), up * approach.z);
    add_drag(params, falling & lanes_over(closing, 0.0f), scale3(normal, closing * share), share, sums);
}

/* Takes the closing of swept lanes out of the contact. Returns the push that cancels it in full. */
INLINE lanes resolve_ccd(words needs_ccd, lanes time, struct contact *contact) {
    const words hit = needs_ccd & lanes_under(time, 1.0f) & lanes_over(contact->depth, FAR_APART);
    const lanes stop = lanes_where(hit, lanes_positive(contact->closing) * (1.0f - time) * contact->share);
    contact->closing = lanes_where(~needs_ccd, contact->closing);
    const lanes old_depth = lanes_where(lanes_equal(time, lanes_zero()), contact->depth);
    contact->depth =
        lanes_select(needs_ccd, lanes_select(hit, old_depth, lanes_splat(FAR_APART)), contact->depth);
    return stop;
}

INLINE void add_ccd_impulse(const struct block_context *context, const struct contact *contact, lanes stop,
                            struct contact_sums *sums) {
    const words stopping = lanes_over(stop, 0.0f);
    if (!mask_any(stopping)) return;
    add_drag(context->params, stopping, scale3(contact->normal, stop), contact->share, sums);
    sums->load += lanes_truncate(
        lanes_at_most(stop * context->params->per_push_unit * context->mass_ratio, MAX_PUSH_UNITS));
}

INLINE void add_support(const struct step_params *params, words supported, lanes3 velocity,
                        struct contact_sums *sums) {
    const float scale = params->per_fixed / SUPPORT_VELOCITY_UNIT;
    sums->support_velocity[0] += supported & lanes_truncate(velocity.x * scale);
    sums->support_velocity[1] += supported & lanes_truncate(velocity.y * scale);
    sums->support_count -= supported;
}

struct full_pair {
    struct contact contact;
    struct separation_mode mode;
    lanes3 approach, other_velocity; /* the first is per substep */
    lanes time, stop;                /* of a sweep */
    lanes friction;                  /* both agents', added */
    lanes beside; /* the height on the agent's spine, from its base, nearest to the other's middle */
    words wants_events;
    words soft; /* they are allies that may overlap, but not pass freely */
};

INLINE struct full_pair test_full_pair(const struct block_context *context, const uint32_t *list) {
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own,
                        other = load_bodies(&context->crowd->slots, 0, list, context->version);
    const struct surface surfaces[2] = {load_surface(context->crowd, own->traits),
                                        load_surface(context->crowd, other.traits)};
    const words flying[2] = {words_have(own->traits, TRAIT_FLYING), words_have(other.traits, TRAIT_FLYING)};
    const words team = own->traits >> TRAIT_TEAM_SHIFT;
    const words allies = words_equal(team, other.traits >> TRAIT_TEAM_SHIFT) & words_have(team, UINT32_MAX);
    const lanes softness =
        lanes_where(allies, lanes_min(surfaces[0].ally_softness, surfaces[1].ally_softness));
    struct capsules pair = {separation(context, &other), (own->radius + other.radius) * (1.0f - softness),
                            own->spine, other.spine};

    const lanes3 velocity = sub3(other.velocity, own->velocity),
                 approach = scale3(velocity, lanes_splat(params->h));
    const lanes ccd_step = pair.radius * CCD_STEP;
    const words needs_ccd = lanes_less(ccd_step * ccd_step, dot3(approach, approach));
    lanes time = lanes_zero();
    if (mask_any(needs_ccd)) {
        time = lanes_where(needs_ccd, impact_time(&pair, scale3(approach, -lanes_one())));
        pair.apart = sub3(pair.apart, scale3(approach, time));
    }

    struct contact contact;
    const struct separation_mode mode = find_normal(context, list, &pair, flying, surfaces, &contact);
    contact.closing = dot3(velocity, contact.normal) * params->h;
    contact.share = lanes_where(words_lack(own->traits & other.traits, TRAIT_KINEMATIC),
                                other.mass / (own->mass + other.mass));
    contact.radius = pair.radius;
    const lanes stop = mask_any(needs_ccd) ? resolve_ccd(needs_ccd, time, &contact) : lanes_zero();
    return (struct full_pair){contact,
                              mode,
                              approach,
                              other.velocity,
                              time,
                              stop,
                              surfaces[0].friction + surfaces[1].friction,
                              lanes_min(lanes_positive(0.5f * other.spine - pair.apart.z), own->spine),
                              surfaces[0].wants_events,
                              lanes_over(softness, 0.0f) & lanes_under(softness, 1.0f)};
}

/* Returns the push, as a length. */
INLINE lanes add_full_pair(const struct block_context *context, const uint32_t *list,
                           const struct full_pair *pair, struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const struct contact *contact = &pair->contact;
    add_ccd_impulse(context, contact, pair->stop, sums);
    const lanes push = add_contact(context, list, contact, false, sums);
    add_friction(params, contact, pair->mode.sideways, pair->approach, push * pair->friction * 0.5f, sums);
    add_slide(params, contact, &pair->mode, pair->approach, sums);
    add_support(params, pair->mode.supported & lanes_over(contact->depth, -params->touch_distance),
                pair->other_velocity, sums);
    return push;
}

/* ---- Side contacts ----
 *
 * A short cut for rows that could not be listed as simple, yet turn out to need little more: agents of unlike
 * heights that shoulder each other aside, and fast ones that are out of reach or have been stopped. It gives
 * the same bits as the full test. */

/* Covers the rounding of the full test. */
#define ROUNDING_MARGIN 1.01f

/* False, with nothing added, if some lane needs the full test. Not for AVBD, whose sweeps decide its forces.
 */
INLINE bool try_side_contact(const struct block_context *context, const uint32_t *list,
                             struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own,
                        other = load_bodies(&context->crowd->slots, 0, list, context->version);
    const struct pair_geometry pair = pair_geometry_of(context, &other);
    const struct capsules capsules = {pair.apart, pair.radius, own->spine, other.spine};
    const lanes height = lanes_abs(spine_gap(&capsules, pair.apart.z));
    const lanes3 step = scale3(pair.approach, lanes_splat(params->h));
    const lanes ccd_step = pair.radius * CCD_STEP,
                furthest = lanes_abs(step.x) + lanes_abs(step.y) + lanes_abs(step.z);

    const words traits = own->traits | other.traits, side_by_side = lanes_equal(height, lanes_zero());
    const words in_reach =
        lanes_less(pair.distance, (pair.radius + furthest + params->touch_distance) * ROUNDING_MARGIN);
    const words askew =
        ~side_by_side & (words_have(traits, TRAIT_FLYING) | ~lanes_equal(pair.approach.z, lanes_zero()));
    if (mask_any(in_reach & (words_have(traits, TRAIT_NEEDS_FULL_TEST) | askew |
                             lanes_less(ccd_step * ccd_step, dot3(step, step)))))
        return false;

    struct contact contact = simple_contact(context, list, &pair);
    const lanes needed = lanes_select(side_by_side, pair.radius, required_distance(pair.radius, height));
    contact.depth =
        lanes_select(lanes_less(height, pair.radius), needed - pair.distance, lanes_splat(FAR_APART));
    (void)add_contact(context, list, &contact, true, sums);
    return true;
}
