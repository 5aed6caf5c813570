#include "tests/support/physics/oracle.h"

#include <stdlib.h>

#include "daemon/engine/physics/state_hash.h"
#include "tests/support/physics/oracle_body.h"

static vec limit(vec a, float most) { return dot(a, a) > most * most ? scale(a, most / length(a)) : a; }
static float signed_sum(uint32_t sum) { return (float)(int32_t)sum; }

static vec from_sum(const uint32_t sum[3], float unit) {
    return scale((vec){signed_sum(sum[0]), signed_sum(sum[1]), signed_sum(sum[2])}, unit);
}

static vec from_game(const struct rules *rules, const float parts[3]) {
    return (vec){parts[0], parts[rules->y_axis], parts[rules->z_axis]};
}

static void place(const struct rules *rules, const jostle_handoff *handoff, struct body *body) {
    const jostle_agent *agent = body->agent;
    double *start = body->start;
    start[0] = agent->position[0];
    start[1] = agent->position[rules->y_axis];
    start[2] = agent->position[rules->z_axis];
    body->floor = agent->flags & JOSTLE_AGENT_OWN_FLOOR ? handoff->floor_height
                  : rules->has_floor                    ? 0
                                                        : NO_FLOOR;
    const bool follows = (agent->carry & CARRY_ON_FLOOR) && body->velocity.z <= 0 && body->fall_speed > 0 &&
                         start[2] - body->floor <= body->profile.body.step_height;
    if (!body->kinematic && (start[2] < body->floor || follows)) start[2] = body->floor;
    for (uint32_t axis = 0; axis < 3; axis++)
        body->ticks[axis] = (uint32_t)(int64_t)(start[axis] * rules->per_tick);
    body->ticks[2] += whole(agent->radius * rules->per_tick);
}

static struct body make_body(const struct sim *sim, const struct rules *rules, uint32_t index) {
    const jostle_agent *agent = &sim->agents[index];
    const jostle_handoff *handoff = &sim->handoffs[index];
    const jostle_profile profile =
        sim->profile_count ? sim->profiles[agent->profile] : jostle_default_profile(rules->metre);
    struct body body = {
        .agent = agent,
        .profile = rules_for_profile(&sim->setup.settings, rules, &profile),
        .kinematic = agent->flags & JOSTLE_AGENT_KINEMATIC,
        .flying = agent->flags & JOSTLE_AGENT_FLYING,
        .velocity = from_game(rules, agent->velocity),
        .radius = agent->radius,
        .mass = KINEMATIC_MASS,
        .spine = positive(agent->height - 2 * agent->radius),
        .max_speed = 2 * rules->top_speed,
    };
    if (!body.kinematic) {
        const vec impulse = from_game(rules, handoff->impulse);
        const vec knock = {impulse.x / agent->mass, impulse.y / agent->mass, impulse.z / agent->mass};
        body.max_speed = profile.max_speed;
        body.velocity = limit(add(body.velocity, knock), body.max_speed);
        body.desired = from_game(rules, handoff->desired_velocity);
        if (!body.flying) body.desired.z = 0;
        body.desired = limit(body.desired, body.max_speed);
        body.radius *= 1 - (float)(agent->carry >> CARRY_GIVE_SHIFT) * GIVE_STEP;
        body.mass = agent->mass * profile.push_resistance;
        body.steering = handoff->max_acceleration * rules->h;
        body.fall_speed = body.flying ? 0 : body.profile.motion.fall_speed;
    }
    body.leverage = fminf(body.mass / agent->mass, 1e38f);
    place(rules, handoff, &body);
    return body;
}

static float floor_offset(const struct body *body) { return (float)(body->floor - body->start[2]); }

static bool stands_on_floor(const struct rules *rules, const struct body *body) {
    return fabsf(body->moved.z - floor_offset(body)) < rules->touch_distance && body->velocity.z <= 0;
}

static float release_for(const struct rules *rules, const struct body *body, const struct sums *sums,
                         vec direction, float balanced) {
    float release =
        fminf(sums->largest_share * (2 * rules->release_step) + JAM_SHARE * balanced, rules->jam_step);
    if (sums->count > 1)
        release *= positive(1 - positive(dot(body->velocity, direction)) * rules->per_fleeing_speed);
    return release * positive(1 - sums->deepest / (body->radius * DEEP_OVERLAP));
}

/* Returns the change of velocity. */
static vec respond(const struct rules *rules, struct body *body, const struct sums *sums, float budget,
                   vec *shift) {
    vec push = from_sum(sums->push, rules->push_part);
    if (stands_on_floor(rules, body)) push.z = positive(push.z);
    const float size = length(push), load = signed_sum(sums->load) * rules->push_part;
    const vec direction = scale(push, 1 / fmaxf(size, TINY_LENGTH));
    const float bearing = (float)sums->count * sums->largest_share;
    const float closing =
        dot(from_sum(sums->closing, rules->push_part), direction) / fmaxf(bearing * 0.5f, 1);
    const float effort = (budget + positive(body->fall_speed * direction.z)) * rules->h;
    const float release = release_for(rules, body, sums, direction, positive(load / body->leverage - size));
    const float taken = fminf(positive(closing + effort + release), size), left = size - taken;

    body->load = positive(load - left * body->leverage);
    body->pushed += body->load;
    body->squeeze = positive(load / body->leverage) / fmaxf(bearing * STIFFNESS, TINY_LENGTH);
    if (body->kinematic) return (vec){0, 0, 0};
    float pace = fminf(2 * sums->largest_share, 1) * rules->parting_step;
    if (sums->count > 2 && sums->deepest > body->radius * DEEP_OVERLAP)
        pace = pace * PILE_PACE * sqrtf((float)(pile_rank(body->agent->id) + 1) / 65536);
    *shift = scale(direction, fminf(left * (DAMPING / STIFFNESS), pace));
    return scale(direction, taken * rules->per_h);
}

static vec unpinched(const struct rules *rules, const struct body *body, const struct sums *sums, vec kick) {
    const vec after = add(body->velocity, kick);
    const float speed = PINCH_SPEED * rules->metre,
                allowed = fmaxf(fmaxf(level_square(body->velocity), sums->fastest),
                                level_square(body->desired) + speed * speed);
    if (sums->count < 2 || level_square(after) <= allowed) return kick;
    return sub(kick, scale((vec){after.x, after.y, 0}, 1 - sqrtf(allowed / level_square(after))));
}

static vec not_opposing(const struct rules *rules, vec shift, vec velocity) {
    const float full_speed = ALLY_YIELD_SPEED * rules->metre;
    velocity.z = 0;
    return sub(shift, scale(velocity, fminf(dot(shift, velocity), 0) /
                                          fmaxf(dot(velocity, velocity), full_speed * full_speed)));
}

static vec ally_shift(const struct rules *rules, const struct body *body, const struct sums *sums) {
    const float yield_load = ALLY_YIELD_ACCELERATION * rules->metre * rules->h * rules->h;
    const vec shift = scale(limit(from_sum(sums->ally_shift, rules->push_part), rules->parting_step),
                            positive(1 - body->load / yield_load));
    return not_opposing(rules, not_opposing(rules, shift, body->velocity), body->desired);
}

static void travel(const struct rules *rules, struct body *body, vec step) {
    const vec before = body->moved;
    body->moved = add(before, limit(step, 1.01f * rules->top_speed * rules->h));
    if (!body->kinematic && body->moved.z <= floor_offset(body)) {
        const float falling = -body->velocity.z;
        const bool bounces = falling - body->fall_speed > rules->bounce_speed;
        body->moved.z = floor_offset(body);
        body->velocity.z = fmaxf(body->velocity.z, bounces ? falling * body->profile.motion.restitution : 0);
    }
    body->ticks[0] += whole(body->moved.x * rules->per_tick) - whole(before.x * rules->per_tick);
    body->ticks[1] += whole(body->moved.y * rules->per_tick) - whole(before.y * rules->per_tick);
    body->ticks[2] += whole(body->moved.z * rules->per_tick) - whole(before.z * rules->per_tick);
}

static void step_body(const struct rules *rules, struct body *body, const struct sums *sums) {
    const bool on_floor = stands_on_floor(rules, body), riding = sums->support_count > 0 && !on_floor;
    float budget =
        body->steering * (on_floor || riding || body->flying ? 1 : body->profile.motion.air_control);
    if (sums->count > 0) budget = fminf(budget, rules->lean_speed);
    vec shift = {0, 0, 0}, goal = body->desired;
    const vec pushed = respond(rules, body, sums, budget, &shift);
    if (!body->kinematic) shift = add(shift, ally_shift(rules, body, sums));
    const float excess = fmaxf(signed_sum(sums->drag_share) / 65536, 1);
    const vec kick =
        body->kinematic
            ? pushed
            : unpinched(rules, body, sums,
                        add(pushed, scale(from_sum(sums->drag, rules->tick), rules->per_h / excess)));
    if (riding) {
        const uint32_t carried[3] = {sums->support_velocity[0], sums->support_velocity[1], 0};
        goal = add(goal, from_sum(carried, SUPPORT_TICKS * rules->tick / (float)sums->support_count));
    }
    vec wish = sub(goal, add(body->velocity, kick));
    if (!body->flying) wish.z = 0;
    const float wanted = fmaxf(length(wish), TINY_LENGTH), used = fminf(wanted, budget);
    const vec lag = scale(wish, positive(used - body->radius * (STEER_STEP * rules->per_h)) / wanted);
    if (wanted < 2 * budget)
        shift = add(shift, scale((vec){pushed.x, pushed.y, 0}, DAMPING / STIFFNESS * rules->h));
    vec velocity = add(body->velocity, scale(wish, used / wanted));
    velocity.z -= body->fall_speed;
    velocity = add(limit(velocity, body->max_speed), kick);
    body->velocity = limit(velocity, body->max_speed);
    travel(rules, body, add(scale(sub(velocity, lag), rules->h), shift));

    body->contacts = sums->count;
    body->touched |= sums->count > 0;
    body->supported = sums->support_count > 0;
}

static jostle_result result_of(const struct rules *rules, const struct body *body) {
    const bool on_floor = stands_on_floor(rules, body), grounded = on_floor || body->supported;
    const float give = (float)(body->agent->carry >> CARRY_GIVE_SHIFT);
    const float wanted = fminf(body->squeeze * (0.5f * GIVE_SHARE / GIVE_STEP) / body->radius, MOST_GIVE);
    const uint32_t next_give = body->kinematic ? 0 : whole(give + (wanted - give) * rules->give_rate);
    jostle_result result = {
        .pressure = body->pushed * rules->pressure_scale * body->agent->mass,
        .flags =
            (grounded ? JOSTLE_RESULT_GROUNDED : 0U) | (body->touched ? JOSTLE_RESULT_TOUCHED_AGENT : 0U),
        .contacts = (uint16_t)body->contacts,
        .carry = (uint16_t)(next_give << CARRY_GIVE_SHIFT | (on_floor ? CARRY_ON_FLOOR : 0U)),
    };
    const uint32_t axes[3] = {0, rules->y_axis, rules->z_axis};
    const float moved[3] = {body->moved.x, body->moved.y, body->moved.z};
    const float velocity[3] = {body->velocity.x, body->velocity.y, body->velocity.z};
    for (uint32_t axis = 0; axis < 3; axis++) {
        result.position[axes[axis]] = body->start[axis] + (moved[axis] + 0.0f);
        result.velocity[axes[axis]] = velocity[axis] + 0.0f;
    }
    if (moved[2] != 0 && moved[2] == floor_offset(body)) result.position[rules->z_axis] = body->floor;
    result.ground_normal[rules->z_axis] = grounded;
    return result;
}

uint64_t oracle_solve(const struct sim *sim, jostle_result *results) {
    const struct rules rules = rules_for_frame(&sim->setup.settings, sim->dt);
    const uint32_t count = sim->count;
    struct body *bodies = calloc(count, sizeof *bodies);
    struct sums *sums = calloc(count, sizeof *sums);
    if (!bodies || !sums) abort();
    for (uint32_t i = 0; i < count; i++) bodies[i] = make_body(sim, &rules, i);

    for (uint32_t substep = 0; substep < rules.substeps; substep++) {
        for (uint32_t i = 0; i < count; i++) {
            sums[i] = (struct sums){.count = 0};
            for (uint32_t j = 0; j < count; j++)
                if (j != i) oracle_add_pair(&rules, &bodies[i], &bodies[j], &sums[i]);
        }
        for (uint32_t i = 0; i < count; i++) step_body(&rules, &bodies[i], &sums[i]);
    }

    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++) {
        results[i] = result_of(&rules, &bodies[i]);
        hash += state_hash(sim->agents[i].id, results[i].position, results[i].velocity, results[i].carry);
    }
    free(bodies);
    free(sums);
    return mix64(hash + GOLDEN_GAMMA);
}
