/* Turns a block's summed contact pushes and its steering into corrections of velocity and position, and
 * integrates them over one substep. Pushes and loads are expressed as distances per substep. crowd.h defines
 * the terms, params.h explains the constants, and docs/internals/contact-model.md has the equations. */
#pragma once
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/narrow_phase_simd.h"

/* ---- Speed limit in a pinch ----
 *
 * A wedge of contacts ejects an agent at a multiple of the speed at which it closes. That agent then acts as
 * the next one's wedge, so without a limit a squeezed crowd would fire agents out at great speed. */

/* Returns the squared horizontal speed of the fastest neighbour that each agent touches in this substep. */
NEVER_INLINE static lanes fastest_contact(struct crowd *crowd, const struct block_pairs *pairs) {
    const struct block_context context = block_context_of(crowd, &crowd->params, pairs, false);
    lanes fastest = lanes_zero();
    for (const uint32_t *row = pairs->first; row < pairs->end; row += LANE_COUNT) {
        const struct full_pair pair = test_full_pair(&context, row);
        const lanes depth = pair.contact.depth + lanes_max_zero(pair.contact.closing);
        const words touches = lanes_over(depth, -crowd->params.touch_distance);
        fastest =
            lanes_max(fastest, lanes_where(touches, dot_of(true, pair.other_velocity, pair.other_velocity)));
    }
    return fastest;
}

/* Reduces delta_v to obey PINCH_SPEED. A single contact away from walls is exempt, to conserve momentum. */
INLINE lanes3 limit_pinch(const struct block_context *context, words contact_count, lanes3 delta_v) {
    const lanes3 before = context->own.velocity, after = add3(before, delta_v),
                 desired = load3(STATE3(context->crowd, context->slot, desired));
    const float pinch_speed = PINCH_SPEED * context->params->metre;
    const lanes squared = dot_of(true, after, after),
                always_allowed = lanes_max(dot_of(true, before, before),
                                           dot_of(true, desired, desired) + pinch_speed * pinch_speed);
    words pinched = lanes_less(always_allowed, squared);
    if (!RARELY(mask_any(pinched))) return delta_v;
    pinched &=
        words_less(words_splat(1), contact_count) | has_status(context->crowd, context->slot, STATUS_AT_WALL);
    if (!mask_any(pinched)) return delta_v;

    const lanes allowed = lanes_max(always_allowed, fastest_contact(context->crowd, context->pairs));
    const lanes excess = 1.0f - lanes_sqrt(allowed / lanes_max(squared, allowed));
    return select3(pinched & lanes_less(allowed, squared),
                   (lanes3){delta_v.x - after.x * excess, delta_v.y - after.y * excess, delta_v.z}, delta_v);
}

/* ---- Steering and response ---- */

/* Returns the largest change of velocity that steering may make in this substep. */
INLINE lanes steering_budget(const struct block_context *context, const struct motion_params *motion_params,
                             words grounded, const struct contact_sums *sums) {
    const words in_control = grounded | words_have(context->own.traits, TRAIT_FLYING);
    const lanes steering = lanes_load(STATE(context->crowd, context->slot, steering));
    lanes budget = lanes_abs(steering);
    if (!context->planar)
        budget *= lanes_select(in_control, lanes_one(),
                               lanes_where(lanes_over(steering, 0.0f), motion_params->air_control));
    return lanes_select(words_lack(sums->count, UINT32_MAX), budget,
                        lanes_at_most(budget, context->params->contact_steering_speed));
}

/* Returns the desired velocity plus the velocity of the moving ground or agents that the agent stands on. */
INLINE lanes3 goal_velocity(const struct block_context *context, const struct contact_sums *sums,
                            words riding) {
    lanes3 goal = load3(STATE3(context->crowd, context->slot, desired));
    if (any_with_status(context->crowd, context->slot, STATUS_MOVING_GROUND))
        goal = select3(riding, goal, add3(goal, ground_velocity(context->crowd, context->slot)));
    if (context->planar) return goal;
    const lanes unit =
        SUPPORT_VELOCITY_UNIT * context->params->fixed_unit / words_int_to_float(sums->support_count);
    goal.x += lanes_where(riding, words_int_to_float(sums->support_velocity[0]) * unit);
    goal.y += lanes_where(riding, words_int_to_float(sums->support_velocity[1]) * unit);
    return goal;
}

struct steering {
    lanes3 change; /* of velocity */
    /* the part of the change beyond STEER_STEP, which moves the agent only from the next substep */
    lanes3 lag;
    words at_goal; /* steering could remove the whole velocity error within two substeps */
};

/* Changes the velocity toward its goal, by at most `budget`. */
INLINE struct steering steer(const struct block_context *context, lanes3 velocity_error, lanes budget) {
    const lanes wanted = lanes_at_least(length_of(context->planar, velocity_error), TINY_LENGTH),
                used = lanes_min(wanted, budget);
    const lanes late = lanes_max_zero(used - context->own.radius * (STEER_STEP * context->params->per_h));
    return (struct steering){scale3(velocity_error, used / wanted), scale3(velocity_error, late / wanted),
                             lanes_less(wanted, 2.0f * budget)};
}

struct response {
    lanes3 delta_v; /* a change of velocity */
    lanes3 shift;   /* a change of position alone */
    lanes load;     /* the summed magnitudes of the pushes, without the part that did not become velocity */
};

/* Returns how much push may become velocity beyond what cancels closing speed, steering and gravity; see
 * REBOUND_ACCELERATION. `balanced` is the amount by which the agent's pushes cancel each other. */
INLINE lanes allowed_rebound(const struct block_context *context, const struct contact_sums *sums,
                             lanes3 direction, lanes balanced) {
    const struct step_params *params = context->params;
    const lanes rebound = lanes_at_most(
        sums->largest_share * (2.0f * params->rebound_step) + JAM_SHARE * balanced, params->jam_step);
    const lanes rebound_fade =
        lanes_where(words_less(words_splat(1), sums->count),
                    lanes_max_zero(dot_of(context->planar, context->own.velocity, direction)) *
                        params->per_rebound_speed);
    const lanes deep = sums->deepest / (context->own.radius * DEEP_OVERLAP);
    return rebound * lanes_max_zero(1.0f - rebound_fade) * lanes_max_zero(1.0f - deep);
}

/* Returns the limit on this substep's position correction; see SEPARATION_SPEED and PILE_SPEED_FACTOR. */
INLINE lanes separation_speed(const struct block_context *context, const struct contact_sums *sums) {
    const lanes speed_limit =
        lanes_at_most(2.0f * sums->largest_share, 1.0f) * context->params->separation_step;
    if (less_bits(context->own.radius * DEEP_OVERLAP, sums->deepest) == 0) return speed_limit;
    const words piled = words_less(words_splat(2), sums->count) &
                        lanes_less(context->own.radius * DEEP_OVERLAP, sums->deepest);
    uint32_t hashes[LANE_COUNT] = {0};
    for (uint32_t left = mask_bits(piled); left; left &= left - 1)
        hashes[lowest_bit(left)] =
            pile_hash(context->crowd->slots.entries[context->slot + lowest_bit(left)].id);
    /* The square root of a uniform number spreads the agents evenly over a disc. */
    const words hash = words_load(hashes);
    return lanes_select(piled,
                        speed_limit * PILE_SPEED_FACTOR *
                            lanes_sqrt(words_int_to_float(hash + 1U) * (1.0f / 65536.0f)),
                        speed_limit);
}

/* Returns the part of a push that becomes velocity under AVBD, whose stiff contacts need two changes. First,
 * load that other agents or walls support may stop the agent outright, or a heavy agent would plough through
 * trapped light ones. Second, an agent that an expanding jam accelerates loses LOCAL_DAMPING of the
 * unbalanced force (Cundall's local damping). Neither acts at rest or at constant speed, so steady forces
 * stay correct. */
INLINE lanes avbd_velocity_part(const struct block_context *context, const struct contact_sums *sums,
                                lanes3 direction, lanes size, lanes allowed, lanes closing, lanes effort) {
    const struct step_params *params = context->params;
    const lanes outward = dot_of(context->planar, context->own.velocity, direction) * params->h;
    const lanes braking = lanes_min(words_int_to_float(sums->supported_load) * params->push_unit, -outward);
    const lanes velocity_part =
        lanes_min(lanes_max_zero(allowed + lanes_max_zero(braking - lanes_max_zero(closing))), size);
    const words springs_back = words_less(words_splat(1), sums->count) & lanes_over(outward, 0.0f);
    return velocity_part -
           lanes_where(springs_back,
                       LOCAL_DAMPING * lanes_max_zero(velocity_part - lanes_max_zero(closing + effort)));
}

/* Splits the net push P into a velocity change and a position correction. Overlap carries a jam's pressure,
 * but must not turn into speed, so only clamp(closing + effort + rebound, 0, |P|) becomes velocity. `closing`
 * cancels the approach speed, and `effort` cancels steering and gravity. */
INLINE struct response split_push(const struct block_context *context, const struct contact_sums *sums,
                                  words on_floor, lanes budget, lanes gravity_per_substep) {
    const struct step_params *params = context->params;
    const lanes3 push = clip_push(context->crowd, context->slot, context->first_walls, on_floor,
                                  sum_to_lanes(sums->push, params->push_unit));
    const lanes size = length_of(context->planar, push),
                load = words_int_to_float(sums->load) * params->push_unit;
    const lanes3 direction = scale3(push, 1.0f / lanes_at_least(size, TINY_LENGTH));

    /* Jacobi sums overshoot when many contacts each cancel the same closing speed, so scale the sum down. */
    const lanes crowding = lanes_at_least(words_int_to_float(sums->count) * sums->largest_share * 0.5f, 1.0f);
    const lanes closing =
        dot_of(context->planar, sum_to_lanes(sums->closing, params->push_unit), direction) / crowding;
    const lanes effort =
        (context->planar ? budget : budget + lanes_max_zero(gravity_per_substep * direction.z)) * params->h;
    const lanes balanced = lanes_max_zero(load / context->mass_scale - size);
    const lanes allowed = closing + effort + allowed_rebound(context, sums, direction, balanced);
    const lanes velocity_part =
        context->uses_avbd ? avbd_velocity_part(context, sums, direction, size, allowed, closing, effort)
                           : lanes_min(lanes_max_zero(allowed), size);
    const lanes rest = size - velocity_part;

    return (struct response){
        .delta_v = scale3(direction, velocity_part * params->per_h),
        .shift = scale3(direction, lanes_min(rest * (DAMPING / STIFFNESS), separation_speed(context, sums))),
        .load = lanes_max_zero(load - rest * context->mass_scale),
    };
}

/* Returns the velocity change from CCD, friction and sliding, scaled down if their sum would overshoot. */
INLINE lanes3 direct_push_delta_v(const struct step_params *params, const struct contact_sums *sums) {
    const lanes excess =
        lanes_at_least(words_int_to_float(sums->direct_push_share) * (1.0f / 65536.0f), 1.0f);
    return scale3(sum_to_lanes(sums->direct_push, params->fixed_unit), params->per_h / excess);
}

struct motion {
    lanes3 velocity, moved; /* `moved` is the displacement since the start of the frame */
};

/* Collides the motion with the floor, with restitution. Returns a mask of the lanes that stand on it. */
INLINE words land(const struct step_params *params, const struct motion_params *motion_params, words dynamic,
                  lanes floor, struct motion *motion) {
    const words landed = dynamic & lanes_less_equal(motion->moved.z, floor);
    const lanes falling = -motion->velocity.z;
    const lanes bounce =
        lanes_where(lanes_over(falling - motion_params->gravity_per_substep, params->bounce_speed),
                    falling * motion_params->restitution);
    motion->moved.z = lanes_select(landed, floor, motion->moved.z);
    motion->velocity.z = lanes_select(landed, lanes_max(motion->velocity.z, bounce), motion->velocity.z);
    return stands_on_floor(params, motion->moved.z - floor, motion->velocity.z);
}

/* A block's corrections from contacts and steering. A planar block never sets or reads the z components. */
struct corrections {
    lanes3 delta_v, shift;
    lanes3 velocity_error; /* the goal velocity minus the velocity after contacts */
    lanes yielded[2];      /* an extra horizontal shift, applied only to an agent that is at_goal */
    lanes budget, load;    /* see steering_budget and response.load */
};

INLINE void set_correction(const struct block_context *context, lanes3 *correction, lanes3 value) {
    correction->x = value.x;
    correction->y = value.y;
    if (!context->planar) correction->z = value.z;
}

INLINE void find_corrections(const struct block_context *context, const struct contact_sums *sums,
                             struct corrections *corrections) {
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own;
    const struct motion_params motion_params =
        load_motion_params(context->crowd, own->traits, context->planar);
    const words all = words_splat(UINT32_MAX),
                dynamic = context->planar ? all : words_lack(own->traits, TRAIT_KINEMATIC);
    const words on_floor =
        context->planar ? all : is_grounded(context->crowd, context->slot, own->velocity.z);
    const words riding = words_have(sums->support_count, UINT32_MAX) & ~on_floor;
    const lanes budget = steering_budget(context, &motion_params, on_floor | riding, sums);

    /* With no pairs the response would be all zeros, so skipping it changes no bit. */
    const bool has_pairs = context->pairs->first != context->pairs->end || context->uses_avbd;
    const struct response response =
        has_pairs ? split_push(context, sums, on_floor, budget, motion_params.gravity_per_substep)
                  : (struct response){.load = lanes_zero()};
    const bool has_direct_push = !context->planar || !has_only_plain_pairs(context->pairs);
    const lanes3 delta_v = limit_pinch(
        context, sums->count,
        has_direct_push ? where3(dynamic, add3(response.delta_v, direct_push_delta_v(params, sums)))
                        : response.delta_v);
    /* Steering sees the velocity after contacts, since the earlier one would amplify their oscillation. */
    lanes3 velocity_error = sub3(goal_velocity(context, sums, riding), add3(own->velocity, delta_v));
    velocity_error.z = lanes_where(words_have(own->traits, TRAIT_FLYING), velocity_error.z);
    set_correction(context, &corrections->delta_v, delta_v);
    set_correction(context, &corrections->shift, where3(dynamic, response.shift));
    set_correction(context, &corrections->velocity_error, velocity_error);
    /* An agent that steers against a push still yields a little, or a stopped jam would stay compressed. */
    corrections->yielded[0] = lanes_where(dynamic, response.delta_v.x * (DAMPING / STIFFNESS * params->h));
    corrections->yielded[1] = lanes_where(dynamic, response.delta_v.y * (DAMPING / STIFFNESS * params->h));
    corrections->budget = budget;
    corrections->load = response.load;
}

/* Returns a + correction, ignoring the correction's z for a planar block. */
INLINE lanes3 add_correction(const struct block_context *context, lanes3 a, const lanes3 *correction) {
    return (lanes3){a.x + correction->x, a.y + correction->y, context->planar ? a.z : a.z + correction->z};
}

/* Integrates one substep by semi-implicit Euler, before any collision with geometry. */
INLINE struct motion move(const struct block_context *context, const struct corrections *corrections) {
    const struct step_params *params = context->params;
    const bool planar = context->planar;
    const struct motion_params motion_params =
        load_motion_params(context->crowd, context->own.traits, planar);
    const lanes3 velocity_error = {corrections->velocity_error.x, corrections->velocity_error.y,
                                   planar ? lanes_zero() : corrections->velocity_error.z};
    const struct steering steering = steer(context, velocity_error, corrections->budget);
    lanes3 steered = add3(context->own.velocity, steering.change);
    steered.z = planar ? -motion_params.gravity_per_substep : steered.z - motion_params.gravity_per_substep;

    /* Pushes are added after the speed limit, or a faster agent would run through a slower one. */
    const lanes3 pushed =
        add_correction(context, limit3(steered, motion_params.max_speed), &corrections->delta_v);
    const lanes3 yielded =
        where3(steering.at_goal, (lanes3){corrections->yielded[0], corrections->yielded[1], lanes_zero()});
    const lanes3 shift = add_correction(context, yielded, &corrections->shift),
                 effective = {pushed.x - steering.lag.x, pushed.y - steering.lag.y,
                              planar ? pushed.z : pushed.z - steering.lag.z};
    const lanes3 step = add_correction(context, scale3(effective, lanes_splat(params->h)), &shift);
    return (struct motion){
        .velocity = limit3(pushed, motion_params.max_speed),
        .moved = add3(load3(STATE3(context->crowd, context->slot, moved)),
                      limit3(step, lanes_splat(1.01f * params->top_speed * params->h))),
    };
}

/* ---- Soft allies ----
 *
 * Separates teammates whose overlap is within what their softness allows, so that no contact force acts. An
 * idle agent's steering would cancel a force, so this corrects positions and leaves velocities alone. The
 * correction fades out under contact load, and never opposes the agent's own movement. */

INLINE void add_ally_overlap(const struct block_context *context, const uint32_t *row, words soft,
                             struct contact_sums *sums) {
    if (!mask_any(soft)) return;
    const struct step_params *params = context->params;
    const struct bodies *own = &context->own,
                        other = load_bodies(&context->crowd->slots, 0, row, context->version);
    const struct pair_geometry pair = pair_geometry_of(context, &other);
    const lanes gap =
        spine_gap(&(struct capsules){pair.delta, pair.radius, own->spine, other.spine}, pair.delta.z);
    const words upper = words_select(lanes_over(gap, 0.0f), own->traits, other.traits);
    const words stacked =
        load_surface(context->crowd, upper).stacks & lanes_less(pair.distance, lanes_abs(gap));
    const lanes overlap = lanes_where(soft & ~stacked, required_distance(pair.radius, gap) - pair.distance);
    add_ally_shift(params, overlap, pair.radius, pair.share,
                   planar_normal(context, row, pair.delta, pair.distance), sums);
}

/* Removes the component of a horizontal shift that opposes `velocity`; only partly below full_speed. */
INLINE lanes3 not_opposing(lanes3 shift, lanes3 velocity, float full_speed) {
    const lanes against = lanes_at_most(dot_of(true, shift, velocity), 0.0f) /
                          lanes_at_least(dot_of(true, velocity, velocity), full_speed * full_speed);
    return (lanes3){shift.x - velocity.x * against, shift.y - velocity.y * against, lanes_zero()};
}

INLINE void separate_allies(const struct block_context *context, const struct contact_sums *sums,
                            struct corrections *corrections) {
    const words separating = words_have(sums->ally_shift[0] | sums->ally_shift[1], UINT32_MAX) &
                             words_lack(context->own.traits, TRAIT_IMMOVABLE);
    if (!mask_any(separating)) return;
    const struct step_params *params = context->params;
    const float yield_speed = ALLY_YIELD_SPEED * params->metre;
    const words sum[3] = {sums->ally_shift[0], sums->ally_shift[1], words_splat(0)};
    lanes3 shift = limit3(sum_to_lanes(sum, params->push_unit), lanes_splat(params->separation_step));
    const float yield_load = ALLY_YIELD_ACCELERATION * params->metre * params->h * params->h;
    shift = scale3(shift, lanes_max_zero(1.0f - corrections->load / yield_load));
    shift = not_opposing(shift, context->own.velocity, yield_speed);
    shift = not_opposing(shift, load3(STATE3(context->crowd, context->slot, desired)), yield_speed);
    corrections->shift.x += lanes_where(separating, shift.x);
    corrections->shift.y += lanes_where(separating, shift.y);
}
