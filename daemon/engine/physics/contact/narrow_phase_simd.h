/* The narrow phase between agents: tests a block against its neighbours, and sums the contact pushes
 * (position corrections) of one substep. A simple pair needs only a 2D circle test, and a full pair needs the
 * 3D capsule test. Both give the same bits for a simple pair, so results do not depend on which agents share
 * a block. `row` points at one neighbour's slot for each lane. crowd.h defines the terms, and params.h the
 * units. */
#pragma once
#include "daemon/engine/physics/broadphase/pair_list_simd.h"

/* Every sum is an integer or a maximum, so the order of neighbours cannot matter. */
struct contact_sums {
    words push[3];        /* in push units, as are the next two */
    words closing[3];     /* the push that would just stop each contact from deepening */
    words load;           /* the sum of the pushes' magnitudes, times mass_scale */
    words ccd_load;       /* the part of the load that is from continuous collision */
    words supported_load; /* AVBD only: the part of the load that does not separate the pairs */
    words count;
    lanes deepest, largest_share; /* the maxima of contact.depth and contact.share */

    words direct_push[3];    /* in fixed units: CCD, friction and sliding, all of which becomes velocity */
    words direct_push_share; /* in 65536ths: the sum of the fractions of relative velocity that they remove */
    words support_velocity[2], support_count; /* of the agents that this one stands on */
    words ally_shift[2];                      /* in push units */
};

/* An initialiser would become a call to memset, which is slow, and keeps the sums out of registers. */
INLINE void clear_sums(struct contact_sums *sums) {
    const words zero = words_splat(0);
    sums->push[0] = sums->push[1] = sums->push[2] = sums->closing[0] = sums->closing[1] = sums->closing[2] =
        zero;
    sums->load = sums->ccd_load = sums->supported_load = sums->count = zero;
    sums->deepest = sums->largest_share = lanes_zero();
    sums->direct_push[0] = sums->direct_push[1] = sums->direct_push[2] = sums->direct_push_share = zero;
    sums->support_velocity[0] = sums->support_velocity[1] = sums->support_count = zero;
    sums->ally_shift[0] = sums->ally_shift[1] = zero;
}

INLINE lanes3 sum_to_lanes(const words sum[3], float unit) {
    return (lanes3){words_int_to_float(sum[0]) * unit, words_int_to_float(sum[1]) * unit,
                    words_int_to_float(sum[2]) * unit};
}

/* One contact in each lane. The normal points from the neighbour toward the agent. */
struct contact {
    lanes3 normal;
    lanes radius, depth, closing; /* the sum of the radii; the penetration; its growth in this substep */
    lanes share;                  /* the agent's fraction of the correction: other mass / total mass */
};

/* The inputs that all the pairs of a block have in common. */
struct block_context {
    struct crowd *crowd;
    const struct step_params *params;
    uint32_t slot, version;
    struct bodies own;
    lanes mass_scale;
    bool uses_avbd; /* PASS_AVBD has already computed the pairs' forces */
    bool planar;    /* every lane is a grounded walker with no vertical velocity or vertical push */
    const struct block_pairs *pairs;
    const struct wall_lines *first_walls; /* each lane's first cached wall; NULL if none or not needed */
};

INLINE struct block_context block_context_of(struct crowd *crowd, const struct step_params *params,
                                             const struct block_pairs *pairs, bool uses_avbd) {
    const uint32_t slot = pairs->slot, version = crowd->substep & 1U;
    const struct bodies own = load_block(&crowd->slots, slot, version);
    const lanes mass_scale = lanes_load(STATE(crowd, slot, mass_scale));
    return (struct block_context){crowd,      params,    slot,  version, own,
                                  mass_scale, uses_avbd, false, pairs,   NULL};
}

INLINE const struct displacement *final_displacements(const struct crowd *crowd) {
    return crowd->avbd.displacements[crowd->avbd.iteration & 1U];
}

/* This exceeds any gain of the initial force, so it limits only the force that displacements add. */
#define MAX_FORCE_GAIN 4.0f

/* Returns a pair's force after AVBD's last iteration. It is capped in proportion to the present or predicted
 * depth, since the agents may not be allowed to move as far as their displacements.
 *
 * Between two unconstrained agents, a force f separates them by f. Any force well beyond the separation must
 * be supported by other agents or a wall, and is added to supported_load. */
INLINE lanes avbd_force(const struct block_context *context, const uint32_t *row, lanes3 normal, lanes depth,
                        lanes units, struct contact_sums *sums) {
    const struct displacement *displacements = final_displacements(context->crowd);
    const lanes separated = dot3(
        sub3(load_displacements(&displacements[context->slot], NULL), load_displacements(displacements, row)),
        normal);
    const lanes max = MAX_FORCE_GAIN * load_state(context->pairs, row, PAIR_PENALTY) * lanes_max_zero(depth);
    const lanes force =
        lanes_min(pair_force(context->pairs, row, separated, context->params->fixed_unit), max);
    const lanes supported_load = lanes_max_zero(force - 2.0f * lanes_abs(separated));
    sums->supported_load += lanes_truncate(lanes_at_most(supported_load * units, MAX_PUSH_UNITS));
    return force;
}

/* Adds one contact to the sums, and returns the agent's share of its push in world units. Under PBD,
 * push = max(0, DAMPING * (depth + closing) + (STIFFNESS - DAMPING) * max(0, depth)). */
INLINE lanes add_contact(const struct block_context *context, const uint32_t *row,
                         const struct contact *contact, bool planar, struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const lanes overlap = lanes_max_zero(contact->depth), predicted = contact->depth + contact->closing;
    const lanes units = contact->share * params->per_push_unit;
    const lanes whole_push =
        context->uses_avbd
            ? avbd_force(context, row, contact->normal, lanes_max(contact->depth, predicted), units, sums)
            : lanes_max_zero(DAMPING * predicted + (STIFFNESS - DAMPING) * overlap);
    const lanes push = lanes_at_most(whole_push * units, MAX_PUSH_UNITS);
    const words pushing = lanes_over(whole_push, 0.0f);
    const lanes closing = lanes_where(pushing, (predicted - overlap) * units);

    sums->push[0] += lanes_truncate(push * contact->normal.x);
    sums->push[1] += lanes_truncate(push * contact->normal.y);
    sums->closing[0] += lanes_truncate(closing * contact->normal.x);
    sums->closing[1] += lanes_truncate(closing * contact->normal.y);
    if (!planar) {
        sums->push[2] += lanes_truncate(push * contact->normal.z);
        sums->closing[2] += lanes_truncate(closing * contact->normal.z);
    }
    sums->load += lanes_truncate(lanes_at_most(push * context->mass_scale, MAX_PUSH_UNITS));
    sums->count -= lanes_over(lanes_max(contact->depth, predicted), -params->touch_distance);
    sums->deepest = lanes_max(sums->deepest, overlap);
    sums->largest_share = lanes_max(sums->largest_share, lanes_where(pushing, contact->share));
    return push * params->push_unit;
}

/* Returns the horizontal direction from the neighbour to the agent. If they coincide, their ids choose it. */
INLINE lanes3 planar_normal(const struct block_context *context, const uint32_t *row, lanes3 delta,
                            lanes distance) {
    const lanes inverse = 1.0f / distance;
    const lanes3 direction = {delta.x * inverse, delta.y * inverse, lanes_zero()};
    const uint32_t coincident = less_bits(distance, lanes_splat(0.5f * context->params->fixed_unit));
    if (!RARELY(coincident)) return direction;

    const struct sort_entry *entries = context->crowd->slots.entries;
    float x[LANE_COUNT], y[LANE_COUNT];
    lanes_store(x, direction.x);
    lanes_store(y, direction.y);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(coincident >> lane & 1U)) continue;
        float chosen[2];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a row of a pair list is never NULL */
        separation_direction(entries[context->slot + lane].id, entries[row[lane]].id, chosen);
        x[lane] = chosen[0];
        y[lane] = chosen[1];
    }
    return (lanes3){lanes_load(x), lanes_load(y), lanes_zero()};
}

/* Returns own position - other position. The fixed-point subtraction is exact even across a wrap. */
INLINE lanes3 separation(const struct block_context *context, const struct bodies *other) {
    const float fixed_unit = context->params->fixed_unit;
    return (lanes3){words_int_to_float(context->own.x - other->x) * fixed_unit,
                    words_int_to_float(context->own.y - other->y) * fixed_unit,
                    words_int_to_float(context->own.z - other->z) * fixed_unit};
}

/* The first half of the 2D test, which ends with its square root. */
struct pair_geometry {
    lanes3 delta, approach;        /* own position - other position, and other velocity - own velocity */
    lanes distance, radius, share; /* `distance` is horizontal; the others are as in struct contact */
};

INLINE struct pair_geometry pair_geometry_of(const struct block_context *context,
                                             const struct bodies *other) {
    const struct bodies *own = &context->own;
    const lanes3 delta = separation(context, other);
    return (struct pair_geometry){delta, sub3(other->velocity, own->velocity),
                                  lanes_sqrt(delta.x * delta.x + delta.y * delta.y),
                                  own->radius + other->radius, other->mass / (own->mass + other->mass)};
}

INLINE struct contact side_contact(const struct block_context *context, const uint32_t *row,
                                   const struct pair_geometry *pair) {
    struct contact contact;
    contact.normal = planar_normal(context, row, pair->delta, pair->distance);
    contact.depth = pair->radius - pair->distance;
    contact.closing =
        (pair->approach.x * contact.normal.x + pair->approach.y * contact.normal.y) * context->params->h;
    contact.share = pair->share;
    contact.radius = pair->radius;
    return contact;
}

/* ---- Full pairs: the 3D capsule test, with CCD, stacking, soft allies and friction ---- */

#define FAR_APART (-1e15f) /* the depth of a pair that cannot touch */

/* Two upright capsules. `delta` is the centre of the agent's lower sphere minus that of the neighbour's. */
struct capsules {
    lanes3 delta;
    lanes radius, own_spine, other_spine;
};

/* Returns the vertical gap between the spines: positive if the agent is above, and 0 if side by side. */
INLINE lanes spine_gap(const struct capsules *pair, lanes z) {
    return lanes_max_zero(z - pair->other_spine) + lanes_at_most(z + pair->own_spine, 0.0f);
}

/* A ray-sphere test. Returns the first t with |from + t * step| <= radius, capped at 2, or 2 for a miss. */
INLINE lanes entry_time(lanes3 from, lanes3 step, lanes radius) {
    const lanes outside = dot3(from, from) - radius * radius, inward = -dot3(from, step);
    const lanes discriminant = inward * inward - dot3(step, step) * outside;
    const words enters = lanes_over(inward, 0.0f) & lanes_over(discriminant, 0.0f);
    const lanes time = lanes_at_most(outside / (inward + lanes_sqrt(lanes_max_zero(discriminant))), 2.0f);
    return lanes_where(lanes_over(outside, 0.0f), lanes_select(enters, time, lanes_splat(2.0f)));
}

/* Returns the time of impact in substeps. The infinite cylinders are tested first. If they meet beyond the
 * ends of the spines, the end spheres are tested instead. */
INLINE lanes impact_time(const struct capsules *pair, lanes3 step) {
    const lanes3 delta = pair->delta;
    const lanes side = entry_time((lanes3){delta.x, delta.y, lanes_zero()},
                                  (lanes3){step.x, step.y, lanes_zero()}, pair->radius);
    const lanes gap = spine_gap(pair, delta.z + step.z * side);
    const lanes end_z =
        lanes_select(lanes_over(gap, 0.0f), delta.z - pair->other_spine, delta.z + pair->own_spine);
    const lanes end = entry_time((lanes3){delta.x, delta.y, end_z}, step, pair->radius);
    return lanes_select(lanes_equal(gap, lanes_zero()), side, end);
}

/* Returns the distance along one axis at which two spheres touch, given their perpendicular offset. */
INLINE lanes required_distance(lanes radius, lanes offset) {
    return lanes_sqrt(lanes_max_zero(radius * radius - offset * offset));
}

/* The direction in which a pair is separated, which depends on the upper agent. If neither mask is set, the
 * true contact normal is used. */
struct separation_mode {
    words sideways;  /* horizontally: they are side by side, or the upper one neither flies nor stacks */
    words upward;    /* vertically: the upper one stands on the lower without sliding */
    words supported; /* `upward`, and this agent is the upper one */
    lanes normal_z;  /* z of the true normal */
};

/* Sets the contact's normal and depth. In the arrays, index 0 is the agent and 1 is the neighbour. */
INLINE struct separation_mode find_normal(const struct block_context *context, const uint32_t *row,
                                          const struct capsules *pair, const words flying[2],
                                          const struct surface surfaces[2], struct contact *contact) {
    const lanes3 delta = pair->delta;
    const lanes gap = spine_gap(pair, delta.z), height = lanes_abs(gap);
    const lanes xy_squared = delta.x * delta.x + delta.y * delta.y, xy_distance = lanes_sqrt(xy_squared);
    const lanes distance = lanes_at_least(lanes_sqrt(xy_squared + gap * gap), TINY_LENGTH);
    const words above = lanes_over(gap, 0.0f), side_by_side = lanes_equal(gap, lanes_zero());
    const words upper_flies = words_select(above, flying[0], flying[1]);
    const words upper_stacks = words_select(above, surfaces[0].stacks, surfaces[1].stacks);
    const lanes slope_cosine = lanes_select(above, surfaces[0].slope_cosine, surfaces[1].slope_cosine);

    struct separation_mode mode;
    mode.sideways = side_by_side | ~(upper_flies | upper_stacks);
    mode.upward = ~mode.sideways & ~upper_flies & lanes_less_equal(slope_cosine * distance, height);
    mode.supported = mode.upward & above;
    const lanes3 direction = planar_normal(context, row, delta, xy_distance);
    const lanes outward = xy_distance / distance, upward = gap / distance;
    mode.normal_z = upward;

    const lanes offset = lanes_select(mode.sideways, height, xy_distance);
    const lanes needed = lanes_select(side_by_side, pair->radius, required_distance(pair->radius, offset));
    const lanes axis_depth =
        lanes_select(lanes_less(offset, pair->radius),
                     needed - lanes_select(mode.sideways, xy_distance, height), lanes_splat(FAR_APART));
    contact->depth = lanes_select(mode.sideways | mode.upward, axis_depth, pair->radius - distance);
    const lanes3 vertical = {lanes_zero(), lanes_zero(), lanes_select(above, lanes_one(), -lanes_one())};
    const lanes3 slanted = {direction.x * outward, direction.y * outward, upward};
    contact->normal = select3(mode.sideways, direction, select3(mode.upward, vertical, slanted));
    return mode;
}

INLINE void add_direct_push(const struct step_params *params, words where, lanes3 direct_push, lanes share,
                            struct contact_sums *sums) {
    const lanes3 fixed = where3(where, scale3(direct_push, lanes_splat(params->per_fixed)));
    sums->direct_push[0] += lanes_truncate(fixed.x);
    sums->direct_push[1] += lanes_truncate(fixed.y);
    sums->direct_push[2] += lanes_truncate(fixed.z);
    sums->direct_push_share += lanes_truncate(lanes_where(where, share * 65536.0f));
}

/* Coulomb friction, up to `limit` (mu * push). It is horizontal for a pair that separates sideways. */
INLINE void add_friction(const struct step_params *params, lanes3 normal, lanes mass_share, bool planar,
                         words sideways, lanes3 approach, lanes limit, struct contact_sums *sums) {
    const words active = lanes_over(limit, 0.0f);
    if (!planar && !mask_any(active)) return;
    lanes3 slip = sub3(approach, scale3(normal, dot_of(planar, approach, normal)));
    slip.z = lanes_where(~sideways, slip.z);
    const lanes share =
        lanes_min(DAMPING * mass_share, limit / lanes_at_least(length_of(planar, slip), TINY_LENGTH));
    add_direct_push(params, active, scale3(slip, share), share * FRICTION_WEIGHT, sums);
}

/* Deflects a fall onto another agent into a slide; see SLIDE_NORMAL. */
INLINE void add_slide(const struct step_params *params, const struct contact *contact,
                      const struct separation_mode *mode, lanes3 approach, struct contact_sums *sums) {
    const lanes up = lanes_at_least(lanes_at_most(mode->normal_z, SLIDE_NORMAL), -SLIDE_NORMAL);
    const words falling =
        mode->sideways & lanes_over(contact->depth, 0.0f) & lanes_over(up * approach.z, 0.0f);
    if (!mask_any(falling)) return;
    const lanes out = lanes_sqrt(1.0f - up * up), share = params->slide_rate * contact->share;
    const lanes3 normal = {contact->normal.x * out, contact->normal.y * out, up};
    /* Limited to the vertical approach, so that walking into another agent never lifts this one. */
    const lanes closing = lanes_min(dot3(approach, normal), up * approach.z);
    add_direct_push(params, falling & lanes_over(closing, 0.0f), scale3(normal, closing * share), share,
                    sums);
}

/* For lanes that need CCD, removes the closing term from the contact. Returns the agent's share of the push
 * that stops the pair at its time of impact: closing * (1 - time) * share. */
INLINE lanes resolve_ccd(words needs_ccd, lanes time, struct contact *contact) {
    const words hit = needs_ccd & lanes_under(time, 1.0f) & lanes_over(contact->depth, FAR_APART);
    const lanes ccd_push =
        lanes_where(hit, lanes_max_zero(contact->closing) * (1.0f - time) * contact->share);
    contact->closing = lanes_where(~needs_ccd, contact->closing);
    const lanes old_depth = lanes_where(lanes_equal(time, lanes_zero()), contact->depth);
    contact->depth =
        lanes_select(needs_ccd, lanes_select(hit, old_depth, lanes_splat(FAR_APART)), contact->depth);
    return ccd_push;
}

INLINE void add_ccd_impulse(const struct block_context *context, const struct contact *contact,
                            lanes ccd_push, struct contact_sums *sums) {
    const words active = lanes_over(ccd_push, 0.0f);
    if (!mask_any(active)) return;
    add_direct_push(context->params, active, scale3(contact->normal, ccd_push), contact->share, sums);
    const words load = lanes_truncate(
        lanes_at_most(ccd_push * context->params->per_push_unit * context->mass_scale, MAX_PUSH_UNITS));
    sums->load += load;
    sums->ccd_load += load;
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
    lanes3 approach, other_velocity; /* `approach` is the relative velocity times h */
    lanes time, ccd_push;            /* the time of impact and the result of resolve_ccd, or 0 without CCD */
    lanes friction;                  /* the sum of both agents' coefficients */
    lanes height; /* of the point on the agent's spine nearest the other's middle, above the spine's base */
    words is_side_contact; /* the spines are side by side, and the pair needs no CCD */
    words soft;            /* the two are allies with a softness strictly between 0 and 1 */
};

INLINE struct full_pair test_full_pair(const struct block_context *context, const uint32_t *row) {
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own,
                        other = load_bodies(&context->crowd->slots, 0, row, context->version);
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
    const lanes ccd_step = (own->radius + other.radius) * CCD_STEP;
    const words needs_ccd = lanes_less(ccd_step * ccd_step, dot3(approach, approach));
    lanes time = lanes_zero();
    if (mask_any(needs_ccd)) {
        time = lanes_where(needs_ccd, impact_time(&pair, scale3(approach, -lanes_one())));
        pair.delta = sub3(pair.delta, scale3(approach, time));
    }

    struct contact contact;
    const struct separation_mode mode = find_normal(context, row, &pair, flying, surfaces, &contact);
    contact.closing = dot3(velocity, contact.normal) * params->h;
    contact.share = lanes_where(words_lack(own->traits & other.traits, TRAIT_IMMOVABLE),
                                other.mass / (own->mass + other.mass));
    contact.radius = pair.radius;
    const lanes ccd_push = mask_any(needs_ccd) ? resolve_ccd(needs_ccd, time, &contact) : lanes_zero();
    const lanes friction = surfaces[0].friction + surfaces[1].friction;
    const lanes height = lanes_min(lanes_max_zero(0.5f * other.spine - pair.delta.z), own->spine);
    const words soft = lanes_over(softness, 0.0f) & lanes_under(softness, 1.0f);
    const words is_side_contact = ~needs_ccd & lanes_equal(spine_gap(&pair, pair.delta.z), lanes_zero());
    return (struct full_pair){contact,  mode,     approach, other.velocity,  time,
                              ccd_push, friction, height,   is_side_contact, soft};
}

/* Adds every term of a full pair to the sums, and returns the result of add_contact. */
INLINE lanes add_full_pair(const struct block_context *context, const uint32_t *row,
                           const struct full_pair *pair, struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const struct contact *contact = &pair->contact;
    add_ccd_impulse(context, contact, pair->ccd_push, sums);
    const lanes push = add_contact(context, row, contact, false, sums);
    add_friction(params, contact->normal, contact->share, false, pair->mode.sideways, pair->approach,
                 push * pair->friction * 0.5f, sums);
    add_slide(params, contact, &pair->mode, pair->approach, sums);
    add_support(params, pair->mode.supported & lanes_over(contact->depth, -params->touch_distance),
                pair->other_velocity, sums);
    return push;
}

INLINE void add_ally_shift(const struct step_params *params, lanes overlap, lanes radius, lanes share,
                           lanes3 direction, struct contact_sums *sums) {
    const lanes units =
        lanes_where(lanes_less(radius * ALLY_SLOP, overlap),
                    lanes_at_most(ALLY_STIFFNESS * overlap * share * params->per_push_unit, MAX_PUSH_UNITS));
    sums->ally_shift[0] += lanes_truncate(units * direction.x);
    sums->ally_shift[1] += lanes_truncate(units * direction.y);
}

/* ---- Side contacts ----
 *
 * A fast path for rows that the broad phase could not classify as simple, but that need only a horizontal
 * push. Examples are agents of different heights, and fast agents that are out of range or have been stopped.
 * It gives the same bits as the full test. */

/* Widens the range test to cover rounding in the full test. */
#define ROUNDING_MARGIN 1.01f

/* Returns false, having added nothing, if any lane needs the full test. Only for PBD. */
INLINE bool try_side_contact(const struct block_context *context, const uint32_t *row,
                             struct contact_sums *sums) {
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own,
                        other = load_bodies(&context->crowd->slots, 0, row, context->version);
    const struct pair_geometry pair = pair_geometry_of(context, &other);
    const struct capsules capsules = {pair.delta, pair.radius, own->spine, other.spine};
    const lanes height = lanes_abs(spine_gap(&capsules, pair.delta.z));
    const lanes3 step = scale3(pair.approach, lanes_splat(params->h));
    const lanes ccd_step = pair.radius * CCD_STEP,
                max_step = lanes_abs(step.x) + lanes_abs(step.y) + lanes_abs(step.z);

    const words traits = own->traits | other.traits, side_by_side = lanes_equal(height, lanes_zero());
    const words in_range =
        lanes_less(pair.distance, (pair.radius + max_step + params->touch_distance) * ROUNDING_MARGIN);
    const words oblique =
        ~side_by_side & (words_have(traits, TRAIT_FLYING) | ~lanes_equal(pair.approach.z, lanes_zero()));
    if (mask_any(in_range & (words_have(traits, TRAIT_NEEDS_FULL_TEST) | oblique |
                             lanes_less(ccd_step * ccd_step, dot3(step, step)))))
        return false;

    struct contact contact = side_contact(context, row, &pair);
    const lanes needed = lanes_select(side_by_side, pair.radius, required_distance(pair.radius, height));
    contact.depth =
        lanes_select(lanes_less(height, pair.radius), needed - pair.distance, lanes_splat(FAR_APART));
    (void)add_contact(context, row, &contact, true, sums);
    return true;
}
