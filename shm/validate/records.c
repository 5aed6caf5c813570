#include "shm/validate/records.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "shm/validate/queries.h"

/* These are rounded up slightly, so that any rounding of 90 or 180 degrees passes. */
#define QUARTER_TURN 1.5707965f
#define HALF_TURN 3.1416

/* Every comparison in this file is written so that NaN fails it. */

/* ---- Profiles */

bool check_profile(const jostle_profile *profile, uint32_t index, float units_per_metre,
                   struct error *error) {
    const struct {
        const char *name;
        float value, min, max;
    } fields[] = {
        {"max_speed", profile->max_speed, 0.0f, MAX_SPEED * units_per_metre},
        {"gravity_scale", profile->gravity_scale, -MAX_GRAVITY_SCALE, MAX_GRAVITY_SCALE},
        {"air_control", profile->air_control, 0.0f, 1.0f},
        {"friction", profile->friction, 0.0f, MAX_FRICTION},
        {"restitution", profile->restitution, 0.0f, 1.0f},
        {"step_height", profile->step_height, 0.0f, MAX_STEP_HEIGHT_M * units_per_metre},
        {"max_slope", profile->max_slope, 0.0f, QUARTER_TURN},
        {"push_resistance", profile->push_resistance, MIN_PUSH_RESISTANCE, MAX_PUSH_RESISTANCE},
        {"ally_softness", profile->ally_softness, 0.0f, 1.0f},
        {"event_impulse", profile->event_impulse, 0.0f, FLT_MAX},
        {"max_steering_speed", profile->max_steering_speed, 0.0f, MAX_SPEED * units_per_metre},
        {"ground_friction", profile->ground_friction, 0.0f, MAX_FRICTION},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (!(fields[i].value >= fields[i].min && fields[i].value <= fields[i].max))
            return error_set(error, "profiles[%u].%s is %g; it must be from %g to %g", index, fields[i].name,
                             (double)fields[i].value, (double)fields[i].min, (double)fields[i].max);
    const uint32_t known_flags = JOSTLE_PROFILE_STACKS | JOSTLE_PROFILE_EVENTS | JOSTLE_PROFILE_AVOIDS |
                                 JOSTLE_PROFILE_STAYS_ON_GROUND;
    const uint32_t unknown_flags = profile->flags & ~known_flags;
    if (unknown_flags)
        return error_set(error, "profiles[%u].flags has the unknown bits 0x%x", index, unknown_flags);
    if (profile->reserved[0])
        return error_set(error, "profiles[%u].reserved is not zero; start from jostle_default_profile()",
                         index);
    return true;
}

/* ---- Obstacles */

static bool check_shape_and_flags(const jostle_obstacle *obstacle, uint32_t index, struct error *error) {
    if (obstacle->shape < JOSTLE_SHAPE_SPHERE || obstacle->shape > JOSTLE_SHAPE_CYLINDER)
        return error_set(error, "obstacles[%u].shape is %u; it must be one of JOSTLE_SHAPE_*", index,
                         obstacle->shape);
    const uint32_t unknown_flags =
        obstacle->flags & ~(uint32_t)(JOSTLE_OBSTACLE_SENSOR | JOSTLE_OBSTACLE_STARTS_EMPTY);
    if (unknown_flags)
        return error_set(error, "obstacles[%u].flags has the unknown bits 0x%x", index, unknown_flags);
    if (obstacle->flags == JOSTLE_OBSTACLE_STARTS_EMPTY)
        return error_set(
            error, "obstacles[%u].flags has JOSTLE_OBSTACLE_STARTS_EMPTY without JOSTLE_OBSTACLE_SENSOR",
            index);
    if (obstacle->reserved)
        return error_set(error, "obstacles[%u].reserved is %u; it must be 0", index, obstacle->reserved);
    return true;
}

static bool check_pose(const jostle_obstacle *obstacle, uint32_t index, float metre, struct error *error) {
    const double limit = MAX_COORDINATE_M * (double)metre;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++)
        if (!(fabs(obstacle->position[i]) <= limit))
            return error_set(error, "obstacles[%u].position[%d] is %g; it must be from %g to %g", index, i,
                             obstacle->position[i], -limit, limit);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        if (!(fabsf(obstacle->rotation[i]) <= FLT_MAX))
            return error_set(error, "obstacles[%u].rotation[%d] is %g; it must be finite", index, i,
                             (double)obstacle->rotation[i]);
    return true;
}

static bool uses_half_extent(uint32_t shape, uint32_t up_axis, int i) {
    if (shape == JOSTLE_SHAPE_CYLINDER && i == (int)up_index(up_axis)) return true;
    return shape == JOSTLE_SHAPE_BOX || i == 0;
}

/* Also computes the square of the radius of the obstacle's bounding sphere. */
static bool check_size(const jostle_obstacle *obstacle, uint32_t index, float metre, uint32_t up_axis,
                       double *radius_squared, struct error *error) {
    const float limit = MAX_HALF_EXTENT_M * metre;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        if (!uses_half_extent(obstacle->shape, up_axis, i)) continue;
        const float half = obstacle->half_extents[i];
        if (!(half > 0.0f && half <= limit))
            return error_set(error, "obstacles[%u].half_extents[%d] is %g; it must be above 0 and at most %g",
                             index, i, (double)half, (double)limit);
        *radius_squared += (double)half * (double)half;
    }
    return true;
}

static double length_squared(const float vector[3]) {
    const double x = vector[0], y = vector[1], z = vector[2];
    return x * x + y * y + z * z;
}

/* Squares are compared so that the client library needs no libm. */
static bool check_motion(const jostle_obstacle *obstacle, uint32_t index, float metre, float dt,
                         double radius_squared, struct error *error) {
    const float *velocity = obstacle->velocity, *spin = obstacle->angular_velocity;
    const double limit = (double)(MAX_SPEED * metre), spin_squared = length_squared(spin);
    if (!(length_squared(velocity) <= limit * limit))
        return error_set(error, "obstacles[%u].velocity is (%g, %g, %g); its length must be at most %g",
                         index, (double)velocity[0], (double)velocity[1], (double)velocity[2], limit);
    if (!(spin_squared * (double)dt * (double)dt <= HALF_TURN * HALF_TURN))
        return error_set(
            error,
            "obstacles[%u].angular_velocity is (%g, %g, %g); it must make at most half a turn in "
            "a frame, which is %g seconds",
            index, (double)spin[0], (double)spin[1], (double)spin[2], (double)dt);
    if (!(spin_squared * radius_squared <= limit * limit))
        return error_set(error,
                         "obstacles[%u].angular_velocity is (%g, %g, %g); its length times the distance from "
                         "the centre to the farthest point must be at most %g",
                         index, (double)spin[0], (double)spin[1], (double)spin[2], limit);
    return true;
}

bool check_obstacle(const jostle_obstacle *obstacle, uint32_t index, float units_per_metre, uint32_t up_axis,
                    float dt, struct error *error) {
    double radius_squared = 0.0;
    return check_shape_and_flags(obstacle, index, error) &&
           check_pose(obstacle, index, units_per_metre, error) &&
           check_size(obstacle, index, units_per_metre, up_axis, &radius_squared, error) &&
           check_motion(obstacle, index, units_per_metre, dt, radius_squared, error);
}

/* ---- Pushes, blasts and hostilities */

bool check_push(const jostle_push *push, float units_per_metre, struct error *error) {
    const double max = MAX_IMPULSE * units_per_metre;
    if (push->reserved) return error_set(error, "reserved is %u; it must be 0", push->reserved);
    return check_field("impulse[0]", push->impulse[0], -max, max, error) &&
           check_field("impulse[1]", push->impulse[1], -max, max, error) &&
           check_field("impulse[2]", push->impulse[2], -max, max, error);
}

bool check_blast(const jostle_blast *blast, float units_per_metre, struct error *error) {
    const uint32_t known_flags =
        JOSTLE_BLAST_NO_FALLOFF | JOSTLE_BLAST_IGNORE_MASS | JOSTLE_BLAST_SHIELDED | JOSTLE_BLAST_REPORTS;
    if (blast->flags & ~known_flags)
        return error_set(error, "flags has the unknown bits 0x%x", blast->flags & ~known_flags);
    if (!check_filter(&blast->filter, error)) return false;

    const double edge = MAX_COORDINATE_M * (double)units_per_metre, max = MAX_IMPULSE * units_per_metre;
    return check_field("position[0]", blast->position[0], -edge, edge, error) &&
           check_field("position[1]", blast->position[1], -edge, edge, error) &&
           check_field("position[2]", blast->position[2], -edge, edge, error) &&
           check_field("radius", blast->radius, MIN_BLAST_RADIUS_M * units_per_metre,
                       MAX_BLAST_RADIUS_M * units_per_metre, error) &&
           check_field("impulse", blast->impulse, -max, max, error) &&
           check_field("lift", blast->lift, -max, max, error);
}

bool check_hostility(const jostle_hostility *hostility, struct error *error) {
    const uint32_t unknown_flags = hostility->flags & ~(uint32_t)JOSTLE_HOSTILITY_ONE_WAY;
    return !unknown_flags || error_set(error, "flags has the unknown bits 0x%x", unknown_flags);
}

/* ---- Goals, areas and orders */

bool check_goal(const jostle_goal *goal, float units_per_metre, struct error *error) {
    if (goal->id == 0) return error_set(error, "id must not be 0");
    if (goal->flags) return error_set(error, "flags has the unknown bits 0x%x", goal->flags);
    if (goal->reserved) return error_set(error, "reserved is %u; it must be 0", goal->reserved);
    const double edge = MAX_COORDINATE_M * (double)units_per_metre;
    return check_field("position[0]", goal->position[0], -edge, edge, error) &&
           check_field("position[1]", goal->position[1], -edge, edge, error) &&
           check_field("position[2]", goal->position[2], -edge, edge, error) &&
           check_field("radius", goal->radius, 0.0, MAX_GOAL_RADIUS_M * units_per_metre, error);
}

bool check_area(const jostle_area *area, struct error *error) {
    const uint32_t unknown_flags = area->flags & ~(uint32_t)JOSTLE_AREA_BARRED;
    if (area->layer == 0) return error_set(error, "layer must not be 0");
    if (unknown_flags) return error_set(error, "flags has the unknown bits 0x%x", unknown_flags);
    return area->flags & JOSTLE_AREA_BARRED ||
           check_field("cost", area->cost, MIN_AREA_COST, MAX_AREA_COST, error);
}

static bool check_order(const jostle_order *order, uint32_t goal_count, float units_per_metre,
                        struct error *error) {
    if (goal_count == 0)
        return error_set(error, "order.goal is %u, and the frame has no goal with that id", order->goal);
    if (goal_count > MAX_GOALS_PER_ID)
        return error_set(error, "order.goal is %u, and %u goals have that id; at most %d may share one",
                         order->goal, goal_count, MAX_GOALS_PER_ID);
    const double max_offset = MAX_ORDER_OFFSET_M * units_per_metre;
    return check_field("order.speed", order->speed, 0.0, MAX_SPEED * units_per_metre, error) &&
           check_field("order.offset[0]", order->offset[0], -max_offset, max_offset, error) &&
           check_field("order.offset[1]", order->offset[1], -max_offset, max_offset, error);
}

/* ---- Any array */

bool check_record_counts(const struct record_counts *counts, const struct record_counts *capacity,
                         struct error *error) {
    if (counts->profiles > MAX_PROFILES)
        return error_set(error, "profile_count is %u; it may be at most %d", counts->profiles, MAX_PROFILES);
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        if (array_is_input(array) && array != ARRAY_PROFILES && counts->of[array] > capacity->of[array])
            return error_set(error, "%s_count is %u, and the world was opened with max_%s %u",
                             array_info(array)->record_name, counts->of[array], array_info(array)->name,
                             capacity->of[array]);
    return true;
}

static bool check_record(const struct frame *frame, enum frame_array array, uint32_t index,
                         const struct world_settings *settings, struct error *error) {
    const float metre = settings->units_per_metre;
    struct error field;
    switch (array) {
    case ARRAY_PROFILES:
        return check_profile(&frame->profiles[index], index, metre, error);
    case ARRAY_OBSTACLES:
        return check_obstacle(&frame->obstacles[index], index, metre, settings->up_axis, frame->dt, error);
    case ARRAY_PUSHES:
        return check_push(&frame->pushes[index], metre, &field) ||
               error_set(error, "pushes[%u].%s", index, field.text);
    case ARRAY_BLASTS:
        return check_blast(&frame->blasts[index], metre, &field) ||
               error_set(error, "blasts[%u].%s", index, field.text);
    case ARRAY_GOALS:
        return check_goal(&frame->goals[index], metre, &field) ||
               error_set(error, "goals[%u].%s", index, field.text);
    case ARRAY_AREAS:
        return check_area(&frame->areas[index], &field) ||
               error_set(error, "areas[%u].%s", index, field.text);
    case ARRAY_HOSTILITIES:
        return check_hostility(&frame->hostilities[index], &field) ||
               error_set(error, "hostilities[%u].%s", index, field.text);
    default:
        return true;
    }
}

bool check_records(const struct frame *frame, enum frame_array array, uint32_t first, uint32_t end,
                   const struct world_settings *settings, struct error *error) {
    if (array_info(array)->counted_by == ARRAY_AGENTS || array == ARRAY_QUERIES) return true;
    for (uint32_t i = first; i < end; i++)
        if (!check_record(frame, array, i, settings, error)) return false;
    return true;
}

/* ---- Agents */

static bool check_component(const char *name, int axis, double value, double max, struct error *error) {
    char field[32];
    (void)snprintf(field, sizeof field, "%s[%d]", name, axis);
    return check_field(field, value, -max, max, error);
}

static bool check_vector(const char *name, const float vector[3], float max, struct error *error) {
    for (int axis = 0; axis < 3; axis++)
        if (!check_component(name, axis, vector[axis], max, error)) return false;
    return true;
}

static bool check_agent(const jostle_agent *agent, uint32_t profile_count, float metre, struct error *error) {
    const uint32_t unknown_flags = agent->flags & ~(uint32_t)KNOWN_AGENT_FLAGS;
    if (agent->id == 0) return error_set(error, "id must not be 0");
    if (unknown_flags) return error_set(error, "flags has the unknown bits 0x%x", unknown_flags);
    if (agent->profile >= profile_count)
        return error_set(error, "profile is %u, which the frame does not have", (unsigned)agent->profile);
    for (int axis = 0; axis < 3; axis++)
        if (!check_component("position", axis, agent->position[axis], MAX_COORDINATE_M * (double)metre,
                             error))
            return false;
    return check_field("radius", agent->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre, error) &&
           check_field("height", agent->height, 0.0, MAX_HEIGHT_M * metre, error) &&
           check_field("mass", agent->mass, MIN_MASS_KG, MAX_MASS_KG, error) &&
           check_vector("velocity", agent->velocity, MAX_INPUT_SPEED * metre, error);
}

static bool check_handoff(const jostle_agent *agent, const jostle_handoff *handoff, float metre,
                          struct error *error) {
    const float speed = MAX_INPUT_SPEED * metre, edge = (float)MAX_COORDINATE_M * metre;
    return check_vector("desired_velocity", handoff->desired_velocity, speed, error) &&
           check_field("max_acceleration", handoff->max_acceleration, 0.0, MAX_ACCELERATION * metre, error) &&
           check_vector("impulse", handoff->impulse, speed * agent->mass, error) &&
           (!(agent->flags & JOSTLE_AGENT_OWN_FLOOR) ||
            check_field("floor_height", handoff->floor_height, -edge, edge, error));
}

static bool check_kinematic_speed(const jostle_agent *agent, float metre, struct error *error) {
    const float *velocity = agent->velocity, max = MAX_SPEED * metre;
    return !(agent->flags & JOSTLE_AGENT_KINEMATIC) ||
           velocity[0] * velocity[0] + velocity[1] * velocity[1] + velocity[2] * velocity[2] <= max * max ||
           error_set(error, "velocity is over %g, the limit for a kinematic agent", (double)max);
}

/* An order replaces the handoff's desired velocity, which is then not read. */
static bool check_movement(const struct agent_records *records, float metre, struct error *error) {
    jostle_handoff handoff = records->handoff;
    if (records->order.goal != 0) {
        if (!check_order(&records->order, records->goal_count, metre, error)) return false;
        memset(handoff.desired_velocity, 0, sizeof handoff.desired_velocity);
    }
    return check_handoff(&records->agent, &handoff, metre, error) &&
           check_kinematic_speed(&records->agent, metre, error);
}

void explain_rejection(const struct agent_records *records, float units_per_metre, struct error *reason) {
    const jostle_agent *agent = &records->agent;
    struct error field;
    const bool is_valid =
        check_agent(agent, records->profile_count ? records->profile_count : 1, units_per_metre, &field) &&
        (agent->flags & JOSTLE_AGENT_GHOST || check_movement(records, units_per_metre, &field));
    (void)error_set(reason, "agent %" PRIu64 ": %s", agent->id,
                    is_valid ? "another agent of the world has the same id" : field.text);
}
