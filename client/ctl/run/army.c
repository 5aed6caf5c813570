#include "client/ctl/run/army.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/words.h"
#include "client/ctl/run/turn.h"
#include "shm/base/mix.h"
#include "shm/base/text.h"
#include "shm/validate/ranges.h"

/* An agent slows so that its goal would always be this far off in time. */
#define ARRIVAL_S 0.5

static bool muster_group(const struct scene_file *scene, uint32_t index, uint32_t first, struct army *army,
                         struct error *error) {
    const struct scene_group *group = &scene->groups[index];
    formation_lay_out(group, mix64((uint64_t)scene->seed << 32 | index), army->offsets + first);
    for (uint32_t i = first; i < first + group->count; i++) {
        const double x = group->position.at[0] + army->offsets[i].x;
        const double y = group->position.at[1] + army->offsets[i].y;
        if (fabs(x) > MAX_COORDINATE_M / 2 || fabs(y) > MAX_COORDINATE_M / 2)
            return refuse_part(error, scene, &group->part, "its formation reaches over 1,000 km away");
        army->agents[i] = (jostle_agent){.id = i + 1,
                                         .position = {x, y, 0},
                                         .radius = group->radius,
                                         .height = group->height,
                                         .mass = group->mass,
                                         .profile = (uint16_t)index,
                                         .team = (uint16_t)group->team};
    }
    return true;
}

bool army_muster(const struct scene_file *scene, struct army *army, struct error *error) {
    *army = (struct army){.agents = calloc(scene->agent_count, sizeof *army->agents),
                          .offsets = calloc(scene->agent_count, sizeof *army->offsets),
                          .legs = calloc(scene->agent_count, sizeof *army->legs)};
    if (!army->agents || !army->offsets || !army->legs)
        return error_set(error, "not enough memory for %u agents", scene->agent_count);
    for (uint32_t i = 0, first = 0; i < scene->group_count; first += scene->groups[i++].count)
        if (!muster_group(scene, i, first, army, error)) return false;
    return true;
}

void army_free(const struct army *army) {
    free(army->agents);
    free(army->offsets);
    free(army->legs);
}

static double length_of(struct offset offset) { return sqrt(offset.x * offset.x + offset.y * offset.y); }

/* From an agent to where that point of the route is for it. */
static struct offset way_to(const struct scene_group *group, const struct army *army, uint32_t agent,
                            uint32_t point) {
    const struct offset shift = group->keep_formation ? army->offsets[agent] : (struct offset){0, 0};
    const double *position = army->agents[agent].position;
    return (struct offset){group->route.points[point][0] + shift.x - position[0],
                           group->route.points[point][1] + shift.y - position[1]};
}

static void steer(const struct scene_group *group, struct army *army, uint32_t agent, float velocity[3]) {
    uint8_t *leg = &army->legs[agent];
    struct offset way = way_to(group, army, agent, *leg);
    while (*leg + 1u < group->route.count && length_of(way) <= group->waypoint_radius)
        way = way_to(group, army, agent, ++*leg);
    const double distance = length_of(way);
    const double rate = distance > group->speed * ARRIVAL_S ? group->speed / distance : 1 / ARRIVAL_S;
    velocity[0] = (float)(way.x * rate);
    velocity[1] = (float)(way.y * rate);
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

void army_fill_frame(const struct scene_file *scene, struct army *army, uint32_t frame_index, double abyss,
                     jostle_frame *frame) {
    frame->agent_count = scene->agent_count;
    frame->profile_count = scene->group_count;
    for (uint32_t index = 0, i = 0; index < scene->group_count; index++) {
        const struct scene_group *group = &scene->groups[index];
        const bool marches = group->route.count > 0 && frame_index >= scene_frame_at(scene, group->start_ms);
        frame->profiles[index] = profile_of(group);
        for (const uint32_t end = i + group->count; i < end; i++) {
            if (army->agents[i].position[2] < abyss) army->agents[i].flags |= JOSTLE_AGENT_DISABLED;
            frame->handoffs[i] = (jostle_handoff){.max_acceleration = group->acceleration};
            if (marches) steer(group, army, i, frame->handoffs[i].desired_velocity);
        }
    }
    memcpy(frame->agents, army->agents, scene->agent_count * sizeof *frame->agents);
}

struct tally {
    uint32_t standing_count, last_leg_count;
    double position_sum[3], distance_sum;
};

static struct tally tally_group(const struct scene_group *group, const struct army *army, uint32_t first) {
    struct tally tally = {0};
    for (uint32_t i = first; i < first + group->count; i++) {
        if (army->agents[i].flags & JOSTLE_AGENT_DISABLED) continue;
        tally.standing_count++;
        for (int axis = 0; axis < 3; axis++) tally.position_sum[axis] += army->agents[i].position[axis];
        if (group->route.count == 0) continue;
        tally.last_leg_count += army->legs[i] + 1u == group->route.count;
        tally.distance_sum += length_of(way_to(group, army, i, group->route.count - 1));
    }
    return tally;
}

static void report_group(const struct scene_group *group, const struct tally *tally) {
    struct part part = group->part;
    make_printable(part.name, sizeof part.name);
    printf("  %-11s %s", part.name, words_counted(tally->standing_count, "agent").text);
    for (int axis = 0; tally->standing_count > 0 && axis < 3; axis++)
        printf("%s%.1f%s", axis ? ", " : " around [",
               round(10 * tally->position_sum[axis] / tally->standing_count) / 10 + 0.0,
               axis == 2 ? "]" : "");
    if (tally->standing_count > 0 && group->route.count > 0)
        printf(", %.1f m from the goal", tally->distance_sum / tally->standing_count);
    if (group->route.count > 1) printf("; %s past all waypoints", words_grouped(tally->last_leg_count).text);
    if (tally->standing_count < group->count)
        printf("; %s fell off the level", words_grouped(group->count - tally->standing_count).text);
    putchar('\n');
}

void army_report(const struct scene_file *scene, const struct army *army) {
    for (uint32_t i = 0, first = 0; i < scene->group_count; first += scene->groups[i++].count) {
        const struct tally tally = tally_group(&scene->groups[i], army, first);
        report_group(&scene->groups[i], &tally);
    }
}
