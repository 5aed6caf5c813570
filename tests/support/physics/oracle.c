/* The reference solver: first the contact between one pair of agents, then one agent's substep, then a whole
 * frame. The constants are explained in params.h. The order of floating-point operations matches the
 * solver's, because the results are compared bit for bit. */
#include "tests/support/physics/oracle.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/params.h"

typedef struct {
    float x, y, z;
} vec;

static vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static vec scale(vec a, float by) { return (vec){a.x * by, a.y * by, a.z * by}; }
static float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static float planar_square(vec a) { return a.x * a.x + a.y * a.y; }
static float length(vec a) { return sqrtf(dot(a, a)); }
static float positive(float a) { return a > 0 ? a : 0; }
static uint32_t to_int(float a) { return (uint32_t)(int32_t)a; }

/* An agent's state during the frame. Its spine is the segment between the centres of its capsule's two
 * spheres, and `spine` is that segment's length. */
struct body {
    const jostle_agent *agent;
    struct profile_params profile;
    bool kinematic, flying;
    double start[3], floor;
    uint32_t fixed[3]; /* the centre of the lower sphere, in wrapping fixed point */
    vec velocity, desired, moved;
    float radius, mass, spine, mass_scale, steering, max_speed, gravity_per_substep;
    float load, total_load, mean_depth;
    uint32_t contacts;
    bool touched, supported; /* supported: standing on another agent */
};

/* One agent's contacts in one substep. The sums are integers, so the order of neighbours cannot affect
 * them. */
struct contact_sums {
    uint32_t push[3], closing[3], direct_push[3], support_velocity[2], ally_shift[3];
    uint32_t load, direct_push_share, count, support_count;
    float deepest, largest_share;
    float fastest; /* the square of a touching neighbour's horizontal speed */
};

/* ---- One pair ---- */

/* A time of impact is a fraction of the substep, so any value from 1 up means no impact. */
#define NO_IMPACT 2.0f

struct pair {
    const struct body *own, *other;
    vec offset, normal;
    float radius, depth, normal_z;
    bool sideways, standing;
};

static void accumulate(uint32_t sum[3], vec value) {
    sum[0] += to_int(value.x);
    sum[1] += to_int(value.y);
    sum[2] += to_int(value.z);
}

/* The signed vertical gap between the two spines, for a vertical offset z. It is 0 where their heights
 * overlap. */
static float spine_gap(const struct pair *pair, float z) {
    if (z - pair->other->spine > 0) return z - pair->other->spine;
    return z + pair->own->spine < 0 ? z + pair->own->spine : 0;
}

/* The time at which the point from + time * step enters a sphere about the origin. */
static float entry_time(vec from, vec step, float radius) {
    const float outside = dot(from, from) - radius * radius, inward = -dot(from, step);
    const float discriminant = inward * inward - dot(step, step) * outside;
    if (outside <= 0) return 0;
    if (inward <= 0 || discriminant <= 0) return NO_IMPACT;
    return fminf(outside / (inward + sqrtf(discriminant)), NO_IMPACT);
}

static float impact_time(const struct pair *pair, vec step) {
    vec from = pair->offset;
    const float side = entry_time((vec){from.x, from.y, 0}, (vec){step.x, step.y, 0}, pair->radius);
    const float gap = spine_gap(pair, from.z + step.z * side);
    if (gap == 0) return side;
    from.z = gap > 0 ? from.z - pair->other->spine : from.z + pair->own->spine;
    return entry_time(from, step, pair->radius);
}

/* Sets the pair's contact normal and depth. Returns false if the capsules cannot overlap along that
 * normal. */
static bool find_normal(const struct step_params *params, struct pair *pair) {
    const vec offset = pair->offset;
    const float gap = spine_gap(pair, offset.z), height = fabsf(gap), radius = pair->radius;
    const float planar_distance = sqrtf(offset.x * offset.x + offset.y * offset.y);
    const float distance = fmaxf(length((vec){offset.x, offset.y, gap}), TINY_LENGTH);
    float planar_normal[2] = {offset.x * (1 / planar_distance), offset.y * (1 / planar_distance)};
    if (planar_distance < 0.5f * params->fixed_unit)
        separation_direction(pair->own->agent->id, pair->other->agent->id, planar_normal);

    const struct body *upper = gap > 0 ? pair->own : pair->other;
    pair->normal_z = gap / distance;
    pair->sideways = gap == 0 || !(upper->flying || (upper->profile.surface.flags & JOSTLE_PROFILE_STACKS));
    if (pair->sideways) {
        pair->normal = (vec){planar_normal[0], planar_normal[1], 0};
        pair->depth =
            (gap == 0 ? radius : sqrtf(positive(radius * radius - height * height))) - planar_distance;
        return height < radius;
    }
    if (!upper->flying && upper->profile.surface.slope_cosine * distance <= height) {
        pair->standing = gap > 0;
        pair->normal = (vec){0, 0, gap > 0 ? 1.0f : -1.0f};
        pair->depth = sqrtf(positive(radius * radius - planar_distance * planar_distance)) - height;
        return planar_distance < radius;
    }
    pair->normal = (vec){planar_normal[0] * (planar_distance / distance),
                         planar_normal[1] * (planar_distance / distance), gap / distance};
    pair->depth = radius - distance;
    return true;
}

static void add_direct_push(const struct step_params *params, vec direct_push, float share,
                            struct contact_sums *sums) {
    accumulate(sums->direct_push, scale(direct_push, params->per_fixed));
    sums->direct_push_share += to_int(share * 65536);
}

/* Adds the contact's push along its normal, and returns the push's length. `share` is this agent's part of
 * the correction, from the two masses. */
static float add_push(const struct step_params *params, const struct pair *pair, float closing, float share,
                      struct contact_sums *sums) {
    const float overlap = positive(pair->depth), predicted_depth = pair->depth + closing;
    if (fmaxf(pair->depth, predicted_depth) > -params->touch_distance) {
        sums->count++;
        sums->fastest = fmaxf(sums->fastest, planar_square(pair->other->velocity));
    }
    sums->deepest = fmaxf(sums->deepest, overlap);
    const float correction = DAMPING * predicted_depth + (STIFFNESS - DAMPING) * overlap;
    if (correction <= 0) return 0;

    const float units = share * params->per_push_unit, push = fminf(correction * units, MAX_PUSH_UNITS);
    accumulate(sums->push, scale(pair->normal, push));
    accumulate(sums->closing, scale(pair->normal, (predicted_depth - overlap) * units));
    sums->load += to_int(fminf(push * pair->own->mass_scale, MAX_PUSH_UNITS));
    sums->largest_share = fmaxf(sums->largest_share, share);
    return push * params->push_unit;
}

static void add_friction_and_support(const struct step_params *params, const struct pair *pair, vec approach,
                                     float push, float share, struct contact_sums *sums) {
    const float max_friction =
        push * (pair->own->profile.surface.friction + pair->other->profile.surface.friction) * 0.5f;
    if (max_friction > 0) {
        vec slip = sub(approach, scale(pair->normal, dot(approach, pair->normal)));
        if (pair->sideways) slip.z = 0;
        const float direct_push_share =
            fminf(DAMPING * share, max_friction / fmaxf(length(slip), TINY_LENGTH));
        add_direct_push(params, scale(slip, direct_push_share), direct_push_share * FRICTION_WEIGHT, sums);
    }
    const float up = fmaxf(fminf(pair->normal_z, SLIDE_NORMAL), -SLIDE_NORMAL), out = sqrtf(1 - up * up);
    const vec slope = {pair->normal.x * out, pair->normal.y * out, up};
    const float falling = fminf(dot(approach, slope), up * approach.z);
    if (pair->sideways && pair->depth > 0 && falling > 0)
        add_direct_push(params, scale(slope, falling * (params->slide_rate * share)),
                        params->slide_rate * share, sums);
    if (pair->standing && pair->depth > -params->touch_distance) {
        sums->support_velocity[0] +=
            to_int(pair->other->velocity.x * (params->per_fixed / SUPPORT_VELOCITY_UNIT));
        sums->support_velocity[1] +=
            to_int(pair->other->velocity.y * (params->per_fixed / SUPPORT_VELOCITY_UNIT));
        sums->support_count++;
    }
}

/* The fraction by which the pair's combined radius shrinks. It is 1 for agents that never collide. */
static float softness_of(const struct body *own, const struct body *other) {
    if (!(own->profile.body.layer & other->profile.body.mask)) return 1;
    if (!(own->profile.body.mask & other->profile.body.layer)) return 1;
    const bool allies = own->agent->team != 0 && own->agent->team == other->agent->team;
    return allies ? fminf(own->profile.surface.ally_softness, other->profile.surface.ally_softness) : 0;
}

/* Soft allies that overlap drift apart by a position shift, which does not change their velocities. */
static void add_ally_overlap(const struct step_params *params, const struct pair *pair,
                             struct contact_sums *sums) {
    const struct body *own = pair->own, *other = pair->other;
    const vec offset = pair->offset;
    const float gap = spine_gap(pair, offset.z),
                planar_distance = sqrtf(offset.x * offset.x + offset.y * offset.y);
    if (((gap > 0 ? own : other)->profile.surface.flags & JOSTLE_PROFILE_STACKS) &&
        planar_distance < fabsf(gap))
        return;
    const float radius = own->radius + other->radius, share = other->mass / (own->mass + other->mass);
    const float overlap = sqrtf(positive(radius * radius - gap * gap)) - planar_distance;
    if (overlap <= radius * ALLY_SLOP) return;

    const float units = fminf(ALLY_STIFFNESS * overlap * share * params->per_push_unit, MAX_PUSH_UNITS);
    float planar_normal[2] = {offset.x * (1 / planar_distance), offset.y * (1 / planar_distance)};
    if (planar_distance < 0.5f * params->fixed_unit)
        separation_direction(own->agent->id, other->agent->id, planar_normal);
    accumulate(sums->ally_shift, scale((vec){planar_normal[0], planar_normal[1], 0}, units));
}

static void add_pair(const struct step_params *params, const struct body *own, const struct body *other,
                     struct contact_sums *sums) {
    float offset[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (fabs(own->start[axis] - other->start[axis]) > 1000 * params->metre)
            return; /* fixed point would wrap */
        offset[axis] = (float)(int32_t)(own->fixed[axis] - other->fixed[axis]) * params->fixed_unit;
    }
    const float softness = softness_of(own, other);
    struct pair pair = {.own = own,
                        .other = other,
                        .offset = {offset[0], offset[1], offset[2]},
                        .radius = (own->radius + other->radius) * (1 - softness)};
    if (softness == 1) return;
    if (softness > 0) add_ally_overlap(params, &pair, sums);

    const vec velocity = sub(other->velocity, own->velocity), approach = scale(velocity, params->h);
    const float ccd_step = (own->radius + other->radius) * CCD_STEP;
    const bool needs_ccd = dot(approach, approach) > ccd_step * ccd_step;
    const float time = needs_ccd ? impact_time(&pair, scale(approach, -1)) : 0;
    pair.offset = sub(pair.offset, scale(approach, time));
    if (time >= 1 || !find_normal(params, &pair)) return;

    const float share = own->kinematic && other->kinematic ? 0 : other->mass / (own->mass + other->mass);
    const float closing = dot(velocity, pair.normal) * params->h, stop = closing * (1 - time) * share;
    if (needs_ccd && stop > 0) {
        add_direct_push(params, scale(pair.normal, stop), share, sums);
        sums->load += to_int(fminf(stop * params->per_push_unit * own->mass_scale, MAX_PUSH_UNITS));
    }
    if (time > 0) pair.depth = 0;
    add_friction_and_support(params, &pair, approach,
                             add_push(params, &pair, needs_ccd ? 0 : closing, share, sums), share, sums);
}

/* ---- One agent ---- */

static vec limit(vec a, float max) { return dot(a, a) > max * max ? scale(a, max / length(a)) : a; }
static float signed_sum(uint32_t sum) { return (float)(int32_t)sum; }

static vec from_sum(const uint32_t sum[3], float unit) {
    return scale((vec){signed_sum(sum[0]), signed_sum(sum[1]), signed_sum(sum[2])}, unit);
}

static vec from_game(const struct step_params *params, const float vector[3]) {
    return (vec){vector[0], vector[params->y_axis], vector[params->z_axis]};
}

static void set_start_position(const struct step_params *params, const jostle_handoff *handoff,
                               struct body *body) {
    const jostle_agent *agent = body->agent;
    double *start = body->start;
    start[0] = agent->position[0];
    start[1] = agent->position[params->y_axis];
    start[2] = agent->position[params->z_axis];
    body->floor = agent->flags & JOSTLE_AGENT_OWN_FLOOR ? handoff->floor_height
                  : params->has_floor                   ? 0
                                                        : NO_FLOOR;
    const bool snaps_to_floor = (agent->carry & CARRY_ON_FLOOR) && body->velocity.z <= 0 &&
                                body->gravity_per_substep > 0 &&
                                start[2] - body->floor <= body->profile.body.step_height;
    if (!body->kinematic && (start[2] < body->floor || snaps_to_floor)) start[2] = body->floor;
    for (uint32_t axis = 0; axis < 3; axis++)
        body->fixed[axis] = (uint32_t)(int64_t)(start[axis] * params->per_fixed);
    body->fixed[2] += to_int(agent->radius * params->per_fixed);
}

static struct body make_body(const struct sim *sim, const struct step_params *params, uint32_t index) {
    const jostle_agent *agent = &sim->agents[index];
    const jostle_handoff *handoff = &sim->handoffs[index];
    const jostle_profile profile =
        sim->profile_count ? sim->profiles[agent->profile] : jostle_default_profile(params->metre);
    struct body body = {
        .agent = agent,
        .profile = params_for_profile(&sim->setup.settings, params, &profile),
        .kinematic = agent->flags & JOSTLE_AGENT_KINEMATIC,
        .flying = agent->flags & JOSTLE_AGENT_FLYING,
        .velocity = from_game(params, agent->velocity),
        .radius = agent->radius,
        .mass = KINEMATIC_MASS,
        .spine = positive(agent->height - 2 * agent->radius),
        .max_speed = 2 * params->top_speed,
    };
    if (!body.kinematic) {
        const vec impulse = from_game(params, handoff->impulse);
        const vec impulse_delta_v = {impulse.x / agent->mass, impulse.y / agent->mass,
                                     impulse.z / agent->mass};
        body.max_speed = profile.max_speed;
        body.velocity = limit(add(body.velocity, impulse_delta_v), body.max_speed);
        body.desired = from_game(params, handoff->desired_velocity);
        if (!body.flying) body.desired.z = 0;
        body.desired = limit(body.desired, body.max_speed);
        body.radius *= 1 - (float)(agent->carry >> CARRY_COMPRESSION_SHIFT) * COMPRESSION_STEP;
        body.mass = agent->mass * profile.push_resistance;
        body.steering = handoff->max_acceleration * params->h;
        body.gravity_per_substep = body.flying ? 0 : body.profile.motion.gravity_per_substep;
    }
    body.mass_scale = fminf(body.mass / agent->mass, 1e38f);
    set_start_position(params, handoff, &body);
    return body;
}

static float floor_offset(const struct body *body) { return (float)(body->floor - body->start[2]); }

static bool stands_on_floor(const struct step_params *params, const struct body *body) {
    return fabsf(body->moved.z - floor_offset(body)) < params->touch_distance && body->velocity.z <= 0;
}

/* How much of a push may become velocity, beyond the part that cancels closing speed, steering and
 * gravity. */
static float allowed_rebound(const struct step_params *params, const struct body *body,
                             const struct contact_sums *sums, vec direction, float balanced) {
    float rebound =
        fminf(sums->largest_share * (2 * params->rebound_step) + JAM_SHARE * balanced, params->jam_step);
    if (sums->count > 1)
        rebound *= positive(1 - positive(dot(body->velocity, direction)) * params->per_rebound_speed);
    return rebound * positive(1 - sums->deepest / (body->radius * DEEP_OVERLAP));
}

/* Splits the summed push into a change of velocity, which is returned, and a position-only `shift`. This
 * keeps old overlap from turning into speed. */
static vec split_push(const struct step_params *params, struct body *body, const struct contact_sums *sums,
                      float budget, vec *shift) {
    vec push = from_sum(sums->push, params->push_unit);
    if (stands_on_floor(params, body)) push.z = positive(push.z);
    const float size = length(push), load = signed_sum(sums->load) * params->push_unit;
    const vec direction = scale(push, 1 / fmaxf(size, TINY_LENGTH));
    const float contact_weight = (float)sums->count * sums->largest_share;
    const float closing =
        dot(from_sum(sums->closing, params->push_unit), direction) / fmaxf(contact_weight * 0.5f, 1);
    const float effort = (budget + positive(body->gravity_per_substep * direction.z)) * params->h;
    const float rebound =
        allowed_rebound(params, body, sums, direction, positive(load / body->mass_scale - size));
    const float velocity_part = fminf(positive(closing + effort + rebound), size),
                position_part = size - velocity_part;

    body->load = positive(load - position_part * body->mass_scale);
    body->total_load += body->load;
    body->mean_depth = positive(load / body->mass_scale) / fmaxf(contact_weight * STIFFNESS, TINY_LENGTH);
    if (body->kinematic) return (vec){0, 0, 0};
    float speed_limit = fminf(2 * sums->largest_share, 1) * params->separation_step;
    if (sums->count > 2 && sums->deepest > body->radius * DEEP_OVERLAP)
        speed_limit =
            speed_limit * PILE_SPEED_FACTOR * sqrtf((float)(pile_hash(body->agent->id) + 1) / 65536);
    *shift = scale(direction, fminf(position_part * (DAMPING / STIFFNESS), speed_limit));
    return scale(direction, velocity_part * params->per_h);
}

/* Limits the speed that several contacts can give an agent, so that a wedge of agents cannot eject it. */
static vec limit_pinch(const struct step_params *params, const struct body *body,
                       const struct contact_sums *sums, vec delta_v) {
    const vec after = add(body->velocity, delta_v);
    const float speed = PINCH_SPEED * params->metre,
                allowed = fmaxf(fmaxf(planar_square(body->velocity), sums->fastest),
                                planar_square(body->desired) + speed * speed);
    if (sums->count < 2 || planar_square(after) <= allowed) return delta_v;
    return sub(delta_v, scale((vec){after.x, after.y, 0}, 1 - sqrtf(allowed / planar_square(after))));
}

/* Removes the component of `shift` that opposes a horizontal velocity. The removal fades out at low speed. */
static vec remove_opposing(const struct step_params *params, vec shift, vec velocity) {
    const float full_speed = ALLY_YIELD_SPEED * params->metre;
    velocity.z = 0;
    return sub(shift, scale(velocity, fminf(dot(shift, velocity), 0) /
                                          fmaxf(dot(velocity, velocity), full_speed * full_speed)));
}

static vec ally_shift(const struct step_params *params, const struct body *body,
                      const struct contact_sums *sums) {
    const float yield_load = ALLY_YIELD_ACCELERATION * params->metre * params->h * params->h;
    const vec shift = scale(limit(from_sum(sums->ally_shift, params->push_unit), params->separation_step),
                            positive(1 - body->load / yield_load));
    return remove_opposing(params, remove_opposing(params, shift, body->velocity), body->desired);
}

static void integrate_position(const struct step_params *params, struct body *body, vec step) {
    const vec before = body->moved;
    body->moved = add(before, limit(step, 1.01f * params->top_speed * params->h));
    if (!body->kinematic && body->moved.z <= floor_offset(body)) {
        const float falling = -body->velocity.z;
        const bool bounces = falling - body->gravity_per_substep > params->bounce_speed;
        body->moved.z = floor_offset(body);
        body->velocity.z = fmaxf(body->velocity.z, bounces ? falling * body->profile.motion.restitution : 0);
    }
    body->fixed[0] += to_int(body->moved.x * params->per_fixed) - to_int(before.x * params->per_fixed);
    body->fixed[1] += to_int(body->moved.y * params->per_fixed) - to_int(before.y * params->per_fixed);
    body->fixed[2] += to_int(body->moved.z * params->per_fixed) - to_int(before.z * params->per_fixed);
}

static void step_body(const struct step_params *params, struct body *body, const struct contact_sums *sums) {
    const bool on_floor = stands_on_floor(params, body), riding = sums->support_count > 0 && !on_floor;
    float budget =
        body->steering * (on_floor || riding || body->flying ? 1 : body->profile.motion.air_control);
    if (sums->count > 0) budget = fminf(budget, params->contact_steering_speed);
    vec shift = {0, 0, 0}, goal = body->desired;
    const vec pushed = split_push(params, body, sums, budget, &shift);
    if (!body->kinematic) shift = add(shift, ally_shift(params, body, sums));
    const float excess = fmaxf(signed_sum(sums->direct_push_share) / 65536, 1);
    const vec delta_v = body->kinematic
                            ? pushed
                            : limit_pinch(params, body, sums,
                                          add(pushed, scale(from_sum(sums->direct_push, params->fixed_unit),
                                                            params->per_h / excess)));
    if (riding) {
        const uint32_t carried[3] = {sums->support_velocity[0], sums->support_velocity[1], 0};
        goal = add(
            goal, from_sum(carried, SUPPORT_VELOCITY_UNIT * params->fixed_unit / (float)sums->support_count));
    }
    vec velocity_error = sub(goal, add(body->velocity, delta_v));
    if (!body->flying) velocity_error.z = 0;
    const float wanted = fmaxf(length(velocity_error), TINY_LENGTH), used = fminf(wanted, budget);
    const vec lag =
        scale(velocity_error, positive(used - body->radius * (STEER_STEP * params->per_h)) / wanted);
    if (wanted < 2 * budget)
        shift = add(shift, scale((vec){pushed.x, pushed.y, 0}, DAMPING / STIFFNESS * params->h));
    vec velocity = add(body->velocity, scale(velocity_error, used / wanted));
    velocity.z -= body->gravity_per_substep;
    velocity = add(limit(velocity, body->max_speed), delta_v);
    body->velocity = limit(velocity, body->max_speed);
    integrate_position(params, body, add(scale(sub(velocity, lag), params->h), shift));

    body->contacts = sums->count;
    body->touched |= sums->count > 0;
    body->supported = sums->support_count > 0;
}

/* ---- The frame ---- */

static bool is_zero(vec a) { return a.x == 0 && a.y == 0 && a.z == 0; }

static uint32_t next_compression(const struct step_params *params, const struct body *body) {
    if (body->kinematic) return 0;
    const float compression = (float)(body->agent->carry >> CARRY_COMPRESSION_SHIFT);
    if (body->contacts > 0 && is_zero(body->velocity) && is_zero(body->desired)) {
        const float growth =
            body->mean_depth * (0.5f / COMPRESSION_STEP) / body->radius * params->compression_rate;
        return to_int(fminf(compression + (body->mean_depth > 0 ? growth + 1 : 0), MAX_COMPRESSION));
    }

    const float wanted = fminf(
        body->mean_depth * (0.5f * COMPRESSION_SHARE / COMPRESSION_STEP) / body->radius, MAX_COMPRESSION);
    return to_int(compression + (wanted - compression) * params->compression_rate);
}

static jostle_result result_of(const struct step_params *params, const struct body *body) {
    const bool on_floor = stands_on_floor(params, body), grounded = on_floor || body->supported;

    jostle_result result = {
        .pressure = body->total_load * params->pressure_scale * body->agent->mass,
        .flags =
            (grounded ? JOSTLE_RESULT_GROUNDED : 0U) | (body->touched ? JOSTLE_RESULT_TOUCHED_AGENT : 0U),
        .contacts = (uint16_t)body->contacts,
        .carry = (uint16_t)(next_compression(params, body) << CARRY_COMPRESSION_SHIFT |
                            (on_floor ? CARRY_ON_FLOOR : 0U)),
    };
    const uint32_t axes[3] = {0, params->y_axis, params->z_axis};
    const float moved[3] = {body->moved.x, body->moved.y, body->moved.z};
    const float velocity[3] = {body->velocity.x, body->velocity.y, body->velocity.z};
    for (uint32_t axis = 0; axis < 3; axis++) {
        result.position[axes[axis]] = body->start[axis] + (moved[axis] + 0.0f);
        result.velocity[axes[axis]] = velocity[axis] + 0.0f;
    }
    if (moved[2] != 0 && moved[2] == floor_offset(body)) result.position[params->z_axis] = body->floor;
    result.ground_normal[params->z_axis] = grounded;
    return result;
}

uint64_t oracle_solve(const struct sim *sim, jostle_result *results) {
    const struct step_params params = params_for_frame(&sim->setup.settings, sim->dt);
    const uint32_t count = sim->count;
    struct body *bodies = calloc(count, sizeof *bodies);
    struct contact_sums *sums = calloc(count, sizeof *sums);
    if (!bodies || !sums) abort();
    for (uint32_t i = 0; i < count; i++) bodies[i] = make_body(sim, &params, i);

    for (uint32_t substep = 0; substep < params.substeps; substep++) {
        for (uint32_t i = 0; i < count; i++) {
            sums[i] = (struct contact_sums){.count = 0};
            for (uint32_t j = 0; j < count; j++)
                if (j != i) add_pair(&params, &bodies[i], &bodies[j], &sums[i]);
        }
        for (uint32_t i = 0; i < count; i++) step_body(&params, &bodies[i], &sums[i]);
    }

    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++) {
        results[i] = result_of(&params, &bodies[i]);
        hash += state_hash(sim->agents[i].id, results[i].position, results[i].velocity, results[i].carry);
    }
    free(bodies);
    free(sums);
    return mix64(hash + GOLDEN_GAMMA);
}
