/* Formations, steering and the final report for the groups of a scene file. */
#include "client/ctl/run/agents.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/cli/format.h"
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
    if (group->facing.count || group->route.count == 0) return direction_at(group->facing.at[0]);
    const struct offset ahead = {(double)group->route.points[0][0] - group->position.at[0],
                                 (double)group->route.points[0][1] - group->position.at[1]};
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
        agents->records[i] = (jostle_agent){.id = i + 1,
                                            .position = {x, y, 0},
                                            .radius = group->radius,
                                            .height = group->height,
                                            .mass = group->mass,
                                            .profile = (uint16_t)group_index,
                                            .team = (uint16_t)group->team};
    }
    return true;
}

bool agents_create(const struct scene_file *file, struct scene_agents *agents, struct error *error) {
    *agents = (struct scene_agents){.records = calloc(file->agent_count, sizeof *agents->records),
                                    .offsets = calloc(file->agent_count, sizeof *agents->offsets),
                                    .next_points = calloc(file->agent_count, sizeof *agents->next_points)};
    if (!agents->records || !agents->offsets || !agents->next_points)
        return error_set(error, "not enough memory for %u agents", file->agent_count);
    for (uint32_t i = 0, first = 0; i < file->group_count; first += file->groups[i++].count)
        if (!create_group(file, i, first, agents, error)) return false;
    return true;
}

void agents_free(const struct scene_agents *agents) {
    free(agents->records);
    free(agents->offsets);
    free(agents->next_points);
}

/* ---- Steering. An agent heads straight for its next point, at min(speed, distance / ARRIVAL_TIME_S). */

#define ARRIVAL_TIME_S 0.5

/* Returns the vector from an agent to a point of its route. With keep_formation, the route is shifted by the
 * agent's offset in the formation. */
static struct offset vector_to_point(const struct scene_group *group, const struct scene_agents *agents,
                                     uint32_t agent, uint32_t point) {
    const struct offset shift = group->keep_formation ? agents->offsets[agent] : (struct offset){0, 0};
    const double *position = agents->records[agent].position;
    return (struct offset){group->route.points[point][0] + shift.x - position[0],
                           group->route.points[point][1] + shift.y - position[1]};
}

static void steer(const struct scene_group *group, struct scene_agents *agents, uint32_t agent,
                  float velocity[3]) {
    uint8_t *point = &agents->next_points[agent];
    struct offset vector = vector_to_point(group, agents, agent, *point);
    while (*point + 1u < group->route.count && length_of(vector) <= group->waypoint_radius)
        vector = vector_to_point(group, agents, agent, ++*point);
    const double distance = length_of(vector);
    const double rate =
        distance > group->speed * ARRIVAL_TIME_S ? group->speed / distance : 1 / ARRIVAL_TIME_S;
    velocity[0] = (float)(vector.x * rate);
    velocity[1] = (float)(vector.y * rate);
}

static jostle_profile profile_of(const struct scene_group *group) {
    jostle_profile profile = jostle_default_profile(1);
    profile.friction = group->friction;
    profile.push_resistance = group->push_resistance;
    profile.ally_softness = group->ally_softness;
    profile.step_height = group->step_height;
    profile.max_slope = (float)(group->max_slope * RADIANS_PER_DEGREE);
    if (group->stays_on_ground) profile.flags |= JOSTLE_PROFILE_STAYS_ON_GROUND;
    return profile;
}

void agents_steer(const struct scene_file *file, struct scene_agents *agents, uint32_t frame_index,
                  double min_height, jostle_frame *frame) {
    frame->profile_count = file->group_count;
    for (uint32_t group_index = 0, i = 0; group_index < file->group_count; group_index++) {
        const struct scene_group *group = &file->groups[group_index];
        const bool is_moving = group->route.count > 0 && frame_index >= scene_frame_at(file, group->start_ms);
        frame->profiles[group_index] = profile_of(group);
        for (const uint32_t end = i + group->count; i < end; i++) {
            if (agents->records[i].position[2] < min_height)
                agents->records[i].flags |= JOSTLE_AGENT_DISABLED;
            frame->handoffs[i] = (jostle_handoff){.max_acceleration = group->acceleration};
            if (is_moving) steer(group, agents, i, frame->handoffs[i].desired_velocity);
        }
    }
}

/* ---- The report */

static void report_group(const struct scene_group *group, const struct scene_agents *agents, uint32_t first) {
    uint32_t count = 0, past_waypoints_count = 0;
    double position_sum[3] = {0}, distance_sum = 0;
    for (uint32_t i = first; i < first + group->count; i++) {
        if (agents->records[i].flags & JOSTLE_AGENT_DISABLED) continue;
        count++;
        for (int axis = 0; axis < 3; axis++) position_sum[axis] += agents->records[i].position[axis];
        if (group->route.count == 0) continue;
        past_waypoints_count += agents->next_points[i] + 1u == group->route.count;
        distance_sum += length_of(vector_to_point(group, agents, i, group->route.count - 1));
    }
    struct scene_part part = group->part;
    make_printable(part.name, sizeof part.name);
    printf("  %-11s %s", part.name, format_count(count, "agent").text);

    /* Rounding first and adding zero keeps a small negative mean from printing as -0.0. */
    for (int axis = 0; count > 0 && axis < 3; axis++)
        printf("%s%.1f%s", axis ? ", " : " around [", round(10 * position_sum[axis] / count) / 10 + 0.0,
               axis == 2 ? "]" : "");
    if (count > 0 && group->route.count > 0) printf(", %.1f m from the goal", distance_sum / count);
    if (group->route.count > 1) printf("; %s past all waypoints", format_number(past_waypoints_count).text);
    if (count < group->count) printf("; %s fell off the level", format_number(group->count - count).text);
    putchar('\n');
}

void agents_report(const struct scene_file *file, const struct scene_agents *agents) {
    for (uint32_t i = 0, first = 0; i < file->group_count; first += file->groups[i++].count)
        report_group(&file->groups[i], agents, first);
}
