/* Formations, steering and the final report for the groups of a scene file. */
#include "client/ctl/run/agents.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/run/obstacles.h"
#include "client/ctl/run/rotation.h"
#include "shm/base/integer_hash.h"
#include "shm/base/text.h"
#include "shm/validate/ranges.h"

static double length_of(struct offset offset) { return sqrt(offset.x * offset.x + offset.y * offset.y); }

/* ---- Formations. The first three functions return the position of one agent, in units of the group's
 * spacing, with the group facing along x. An incomplete last row is centred. */

static struct offset position_in_block(const struct scene_group *group, uint32_t index) {
    const uint32_t columns = group->columns ? group->columns : (uint32_t)ceil(sqrt(group->count));
    const uint32_t rows = (group->count + columns - 1) / columns, row = index / columns;
    const uint32_t row_length = row + 1 < rows ? columns : group->count - row * columns;
    return (struct offset){(rows - 1) / 2.0 - row, index % columns - (row_length - 1) / 2.0};
}

/* Row r has 2r + 1 agents, so it starts at index r * r. */
static struct offset position_in_wedge(const struct scene_group *group, uint32_t index) {
    const uint32_t last_row = (uint32_t)sqrt(group->count - 1), row = (uint32_t)sqrt(index);
    const uint32_t row_length = row < last_row ? 2 * row + 1 : group->count - row * row;
    return (struct offset){last_row / 2.0 - row, index - row * row - (row_length - 1) / 2.0};
}

/* Vogel's spiral fills a disc evenly: point i is at radius sqrt(i + 0.5), and at i times the golden angle.
 * Its closest two points are SPIRAL_MIN_DISTANCE apart. A disc is a ring with an inner radius of 0. */
#define GOLDEN_ANGLE_DEGREES 137.50776405003785
#define SPIRAL_MIN_DISTANCE 1.54

static struct offset position_in_ring(const struct scene_group *group, uint32_t index) {
    const double inner = (double)group->inner_radius / group->spacing;
    const double radius = sqrt(inner * inner + (index + 0.5) / (SPIRAL_MIN_DISTANCE * SPIRAL_MIN_DISTANCE));
    const struct direction direction = direction_at(index * GOLDEN_ANGLE_DEGREES);
    return (struct offset){radius * direction.x, radius * direction.y};
}

/* Without the key "facing", a group faces the first point of its route. */
static struct direction facing_of(const struct scene_group *group) {
    if (group->facing.count || group->goals.count == 0) return direction_at(group->facing.at[0]);
    const float *point = group_point(group, 0)->at;
    const struct offset ahead = {(double)point[0] - group->position.at[0],
                                 (double)point[1] - group->position.at[1]};
    const double length = length_of(ahead);
    return length > 0 ? (struct direction){ahead.x / length, ahead.y / length} : direction_at(0);
}

/* Returns a number in [-1, 1) that depends only on the arguments. */
static double noise(uint64_t seed, uint64_t index) {
    return (double)(mix64(seed + index * GOLDEN_GAMMA) >> 11) * 0x1p-52 - 1;
}

void formation_offsets(const struct scene_group *group, uint64_t seed, struct offset *offsets) {
    const struct direction facing = facing_of(group);
    for (uint32_t i = 0; i < group->count; i++) {
        const struct offset local = group->formation == FORMATION_BLOCK   ? position_in_block(group, i)
                                    : group->formation == FORMATION_WEDGE ? position_in_wedge(group, i)
                                                                          : position_in_ring(group, i);
        const double ahead = local.x * group->spacing + group->jitter * noise(seed, 2 * (uint64_t)i);
        const double left = local.y * group->spacing + group->jitter * noise(seed, 2 * (uint64_t)i + 1);
        offsets[i] = (struct offset){ahead * facing.x - left * facing.y, ahead * facing.y + left * facing.x};
    }
}

static bool create_group(const struct scene_file *file, uint32_t group_index, uint32_t first,
                         struct scene_agents *agents, struct error *error) {
    const struct scene_group *group = &file->groups[group_index];
    formation_offsets(group, mix64((uint64_t)file->seed << 32 | group_index), agents->offsets + first);
    for (uint32_t i = first; i < first + group->count; i++) {
        const double x = group->position.at[0] + agents->offsets[i].x;
        const double y = group->position.at[1] + agents->offsets[i].y;
        if (fabs(x) > MAX_COORDINATE_M / 2 || fabs(y) > MAX_COORDINATE_M / 2)
            return scene_part_error(error, file, &group->part,
                                    "the formation reaches over 1,000 km from the origin");
        if (group->pathfinding && group->keep_formation &&
            fmax(fabs(agents->offsets[i].x), fabs(agents->offsets[i].y)) > MAX_ORDER_OFFSET_M)
            return scene_part_error(
                error, file, &group->part,
                "a formation that reaches over 10 km from its centre can be kept only with pathfinding: no");
        agents->records[i] = (jostle_agent){.id = i + 1,
                                            .position = {x, y, 0},
                                            .radius = group->radius,
                                            .height = group->height,
                                            .mass = group->mass,
                                            .profile = (uint16_t)group_index,
                                            .team = (uint16_t)group->team,
                                            .flags = group->holds ? JOSTLE_AGENT_HOLDS : 0};
    }
    return true;
}

/* A waypoint has no radius as a goal, because an agent should not slow down for it. */
static void create_goals(const struct scene_group *group, jostle_goal *goals, uint32_t first_id) {
    for (uint32_t i = 0; i < group_point_count(group); i++) {
        const bool is_waypoint = i < group->waypoints.count;
        const float *point = group_point(group, i)->at;
        goals[i] = (jostle_goal){.position = {point[0], point[1]},
                                 .radius = is_waypoint ? 0 : group->goal_radius,
                                 .id = first_id + (is_waypoint ? i : group->waypoints.count)};
    }
}

bool agents_create(const struct scene_file *file, struct scene_agents *agents, struct error *error) {
    *agents =
        (struct scene_agents){.records = calloc(file->agent_count, sizeof *agents->records),
                              .offsets = calloc(file->agent_count, sizeof *agents->offsets),
                              .passed_counts = calloc(file->agent_count, sizeof *agents->passed_counts),
                              .goals = calloc(file->group_count, sizeof(jostle_goal[2 * SCENE_MAX_POINTS]))};
    if (!agents->records || !agents->offsets || !agents->passed_counts || !agents->goals)
        return error_set(error, "not enough memory for %u agents", file->agent_count);
    for (uint32_t i = 0, first = 0; i < file->group_count; first += file->groups[i++].count) {
        if (!create_group(file, i, first, agents, error)) return false;
        if (!file->groups[i].pathfinding) continue;
        agents->first_goals[i] = agents->goal_count;
        create_goals(&file->groups[i], agents->goals + agents->goal_count, agents->goal_count + 1);
        agents->goal_count += group_point_count(&file->groups[i]);
    }
    return true;
}

void agents_free(const struct scene_agents *agents) {
    free(agents->records);
    free(agents->offsets);
    free(agents->passed_counts);
    free(agents->goals);
}

void agents_remove_fallen(const struct scene_file *file, struct scene_agents *agents, double min_height) {
    for (uint32_t i = 0; i < file->agent_count; i++)
        if (agents->records[i].position[2] < min_height) agents->records[i].flags |= JOSTLE_AGENT_DISABLED;
}

/* ---- Progress along a route */

/* With keep_formation, each agent's route is shifted by its offset in the formation. */
static struct offset route_shift(const struct scene_group *group, const struct scene_agents *agents,
                                 uint32_t agent) {
    return group->keep_formation ? agents->offsets[agent] : (struct offset){0, 0};
}

static struct offset vector_to_point(const struct scene_group *group, const struct scene_agents *agents,
                                     uint32_t agent, const struct scene_vector *point) {
    const struct offset shift = route_shift(group, agents, agent);
    const double *position = agents->records[agent].position;
    return (struct offset){point->at[0] + shift.x - position[0], point->at[1] + shift.y - position[1]};
}

static struct offset vector_to_nearest_goal(const struct scene_group *group,
                                            const struct scene_agents *agents, uint32_t agent) {
    struct offset nearest = vector_to_point(group, agents, agent, &group->goals.points[0]);
    for (uint32_t i = 1; i < group->goals.count; i++) {
        const struct offset vector = vector_to_point(group, agents, agent, &group->goals.points[i]);
        if (length_of(vector) < length_of(nearest)) nearest = vector;
    }
    return nearest;
}

static bool is_past_waypoints(const struct scene_group *group, const struct scene_agents *agents,
                              uint32_t agent) {
    return agents->passed_counts[agent] == group->waypoints.count;
}

/* The agent's group must have pathfinding. */
static const jostle_goal *next_goal(const struct scene_agents *agents, uint32_t agent) {
    return &agents->goals[agents->first_goals[agents->records[agent].profile] + agents->passed_counts[agent]];
}

/* A waypoint that states its height cannot be passed from another storey. */
static bool is_at_waypoint(const struct scene_group *group, const struct scene_agents *agents,
                           uint32_t agent) {
    const struct scene_vector *waypoint = &group->waypoints.points[agents->passed_counts[agent]];
    return length_of(vector_to_point(group, agents, agent, waypoint)) <= group->waypoint_radius &&
           (waypoint->count == 2 || !group->pathfinding ||
            fabs(next_goal(agents, agent)->position[2] - agents->records[agent].position[2]) <=
                group->height);
}

/* An agent can arrive outside a waypoint's radius, as when the waypoint is inside a wide obstacle. */
static void pass_waypoints(const struct scene_group *group, struct scene_agents *agents, uint32_t agent,
                           bool has_arrived) {
    if (has_arrived && !is_past_waypoints(group, agents, agent)) agents->passed_counts[agent]++;
    while (!is_past_waypoints(group, agents, agent) && is_at_waypoint(group, agents, agent))
        agents->passed_counts[agent]++;
}

/* ---- Steering */

#define ARRIVAL_TIME_S 0.5

/* Heads straight for the next point, at min(speed, distance / ARRIVAL_TIME_S). */
static void steer_straight(const struct scene_group *group, const struct scene_agents *agents, uint32_t agent,
                           float velocity[3]) {
    const struct offset vector =
        is_past_waypoints(group, agents, agent)
            ? vector_to_nearest_goal(group, agents, agent)
            : vector_to_point(group, agents, agent, &group->waypoints.points[agents->passed_counts[agent]]);
    const double distance = length_of(vector);
    const double rate =
        distance > group->speed * ARRIVAL_TIME_S ? group->speed / distance : 1 / ARRIVAL_TIME_S;
    velocity[0] = (float)(vector.x * rate);
    velocity[1] = (float)(vector.y * rate);
}

static jostle_order order_of(const struct scene_group *group, const struct scene_agents *agents,
                             uint32_t agent, const jostle_output *previous) {
    const uint32_t goal = next_goal(agents, agent)->id;
    const struct offset shift = route_shift(group, agents, agent);
    return (jostle_order){
        .goal = goal,
        .speed = group->speed,
        .offset = {(float)shift.x, (float)shift.y},
        .memory = previous && previous->orders[agent].goal == goal ? previous->orders[agent].memory : 0};
}

jostle_profile group_profile(const struct scene_file *file, uint32_t index) {
    const struct scene_group *group = &file->groups[index];
    jostle_profile profile = jostle_default_profile(1);
    if (file->area_count > 0) profile.mask = SOLID_LAYER;
    profile.friction = group->friction;
    profile.push_resistance = group->push_resistance;
    profile.ally_softness = group->ally_softness;
    profile.step_height = group->step_height;
    profile.max_slope = (float)(group->max_slope * RADIANS_PER_DEGREE);
    if (group->stays_on_ground) profile.flags |= JOSTLE_PROFILE_STAYS_ON_GROUND;
    if (group->avoidance) profile.flags |= JOSTLE_PROFILE_AVOIDS;
    return profile;
}

void agents_steer(const struct scene_file *file, struct scene_agents *agents, uint32_t frame_index,
                  const jostle_output *previous, jostle_frame *frame) {
    frame->profile_count = file->group_count;
    frame->goal_count = agents->goal_count;
    if (agents->goal_count > 0)
        memcpy(frame->goals, agents->goals, agents->goal_count * sizeof *frame->goals);
    for (uint32_t group_index = 0, i = 0; group_index < file->group_count; group_index++) {
        const struct scene_group *group = &file->groups[group_index];
        const bool is_moving = group->goals.count > 0 && frame_index >= scene_frame_at(file, group->start_ms);
        frame->profiles[group_index] = group_profile(file, group_index);
        for (const uint32_t end = i + group->count; i < end; i++) {
            frame->handoffs[i] = (jostle_handoff){.max_acceleration = group->acceleration};
            if (agents->goal_count > 0) frame->orders[i] = (jostle_order){0};
            if (!is_moving) continue;
            pass_waypoints(group, agents, i, previous && previous->results[i].flags & JOSTLE_RESULT_ARRIVED);
            if (group->pathfinding)
                frame->orders[i] = order_of(group, agents, i, previous);
            else
                steer_straight(group, agents, i, frame->handoffs[i].desired_velocity);
        }
    }
}

/* ---- The report */

static void add_arrival(struct arrivals *arrivals, const struct scene_group *group,
                        const struct scene_agents *agents, uint32_t agent, const jostle_result *results) {
    if (!group->pathfinding || agents->records[agent].flags & JOSTLE_AGENT_DISABLED) return;
    arrivals->ordered_count++;
    arrivals->arrived_count +=
        results[agent].flags & JOSTLE_RESULT_ARRIVED && is_past_waypoints(group, agents, agent);
    arrivals->no_route_count += (results[agent].flags & JOSTLE_RESULT_NO_ROUTE) != 0;
}

struct arrivals agents_count_arrivals(const struct scene_file *file, const struct scene_agents *agents,
                                      const jostle_result *results) {
    struct arrivals arrivals = {0};
    for (uint32_t i = 0; i < file->agent_count; i++)
        add_arrival(&arrivals, &file->groups[agents->records[i].profile], agents, i, results);
    return arrivals;
}

void agents_report_arrivals(const struct scene_file *file, const struct scene_agents *agents,
                            const jostle_result *results) {
    if (agents->goal_count == 0) return;
    const struct arrivals all = agents_count_arrivals(file, agents, results);
    printf("  arrived     %s of %s; %s had no route\n", format_number(all.arrived_count).text,
           format_number(all.ordered_count).text, format_number(all.no_route_count).text);
}

static void report_group(const struct scene_group *group, const struct scene_agents *agents, uint32_t first,
                         const jostle_result *results) {
    uint32_t count = 0, past_waypoints_count = 0;
    double position_sum[3] = {0}, distance_sum = 0;
    struct arrivals arrivals = {0};
    for (uint32_t i = first; i < first + group->count; i++) {
        if (agents->records[i].flags & JOSTLE_AGENT_DISABLED) continue;
        count++;
        for (int axis = 0; axis < 3; axis++) position_sum[axis] += agents->records[i].position[axis];
        if (group->goals.count == 0) continue;
        past_waypoints_count += is_past_waypoints(group, agents, i);
        distance_sum += length_of(vector_to_nearest_goal(group, agents, i));
        add_arrival(&arrivals, group, agents, i, results);
    }
    struct scene_part part = group->part;
    make_printable(part.name, sizeof part.name);
    printf("  %-11s %s", part.name, format_count(count, "agent").text);

    /* Rounding first and adding zero keeps a small negative mean from printing as -0.0. */
    for (int axis = 0; count > 0 && axis < 3; axis++)
        printf("%s%.1f%s", axis ? ", " : " around [", round(10 * position_sum[axis] / count) / 10 + 0.0,
               axis == 2 ? "]" : "");
    if (count > 0 && group->goals.count > 0) printf(", %.1f m from the goal", distance_sum / count);
    if (group->waypoints.count > 0)
        printf("; %s past all waypoints", format_number(past_waypoints_count).text);
    if (arrivals.ordered_count > 0) printf("; %s arrived", format_number(arrivals.arrived_count).text);
    if (arrivals.no_route_count > 0) printf("; %s had no route", format_number(arrivals.no_route_count).text);
    if (count < group->count) printf("; %s fell off the level", format_number(group->count - count).text);
    putchar('\n');
}

void agents_report_groups(const struct scene_file *file, const struct scene_agents *agents,
                          const jostle_result *results) {
    for (uint32_t i = 0, first = 0; i < file->group_count; first += file->groups[i++].count)
        report_group(&file->groups[i], agents, first, results);
}
