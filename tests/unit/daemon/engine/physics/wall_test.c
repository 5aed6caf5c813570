/* Random crowds among random geometry, against brute force over all of it. */
#include <math.h>
#include <string.h>

#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/yard.h"

enum { AGENTS = 80, FRAMES = 70, SEEDS = 24 };

/* The solver's touch distance of 1 mm, and rounding. */
#define TOUCH_M 0.0012
/* A push out of an edge follows its tangent, so it leaves a round body a little clear of that edge. */
#define HOVER_RADII 0.04

/* One agent at the end of a frame, with what brute force says of its place. Lengths are in metres. */
struct sighting {
    const struct yard *yard;
    uint64_t seed;
    uint32_t frame;
    const jostle_agent *agent;
    const jostle_result *result;
    double travel;                        /* the most that it may have gone in the frame */
    double gaps[YARD_PARTS];              /* from its skin; infinite if out of reach, or not in its mask */
    double depth;                         /* in the deepest still part */
    const struct landscape_part *terrain; /* straight over or under its feet */
    double over_terrain;
};

struct history {
    bool clear; /* it has been outside everything still */
    bool side;  /* of the partition, at that time */
};

static void expect(const struct sighting *seen, bool holds, const char *fault, double value) {
    if (!holds)
        fail_msg("seed %u, frame %u, agent %u %s: %g", (unsigned)seen->seed, seen->frame,
                 (unsigned)seen->agent->id, fault, value);
}

static const jostle_profile *profile_of(const struct sighting *seen) {
    return &seen->yard->sim->profiles[seen->agent->profile];
}

static bool acts_on_capsule(const struct sighting *seen, const struct landscape_part *part) {
    if (!part->of_field) return true;
    double normal[3];
    face_normal(part, normal);
    return normal[part->up] < cosf(profile_of(seen)->max_slope) - 1e-4;
}

static void find_terrain(struct sighting *seen, const struct landscape_part *part) {
    if (!part->of_field || !is_beside(part, seen->agent->position, 0)) return;
    const double height = height_over_face(part, seen->agent->position);
    if (distance_over_feet(part, seen->agent, -height) > 1e-6 * seen->yard->metre) return;
    seen->terrain = part;
    seen->over_terrain = height / seen->yard->metre;
}

static void survey(struct sighting *seen) {
    const struct yard *yard = seen->yard;
    const struct landscape_part *parts[YARD_PARTS];
    seen->terrain = NULL;
    for (uint32_t i = 0; i < yard->part_count; i++) {
        const struct landscape_part *part = parts[i] = &yard->parts[i];
        seen->gaps[i] = HUGE_VAL;
        if (!(part->layer & profile_of(seen)->mask)) continue;
        seen->gaps[i] = body_gap(part, seen->agent, (seen->travel + 0.2) * yard->metre);
        if (!part->of_field || seen->gaps[i] < HUGE_VAL || !seen->terrain) find_terrain(seen, part);
    }
    seen->depth = body_depth(parts, seen->gaps, yard->part_count, seen->agent, profile_of(seen)->max_slope) /
                  yard->metre;
    for (uint32_t i = 0; i < yard->part_count; i++) seen->gaps[i] /= yard->metre;
}

/* Its whole capsule is outside everything still, but for the slope that it stands on. */
static bool is_clear(const struct sighting *seen) {
    for (uint32_t i = 0; i < seen->yard->part_count; i++) {
        const struct landscape_part *part = &seen->yard->parts[i];
        const bool is_its_slope =
            has_walkable_slope(part, profile_of(seen)->max_slope) &&
            (part->of_field || fabs(distance_over_feet(part, seen->agent, 0)) < TOUCH_M * seen->yard->metre);
        if (seen->gaps[i] < -0.1 * TOUCH_M && !part_moves(part) && !is_its_slope) return false;
    }
    return seen->depth < 0.1 * TOUCH_M;
}

/* Once an agent has been clear it stays so. Only a hole may have let it under the terrain. */
static void check_place(const struct sighting *seen, struct history *history) {
    const bool side = height_over_face(seen->yard->partition, seen->agent->position) > 0;
    const bool buried = seen->terrain && seen->over_terrain < -TOUCH_M && seen->yard->ground != YARD_HOLED;
    if (!history->clear) {
        *history = (struct history){.clear = is_clear(seen) && !buried, .side = side};
        return;
    }
    expect(seen, seen->depth < TOUCH_M, "is inside something still", seen->depth);
    expect(seen, side == history->side, "has crossed the partition", side);
    expect(seen, !buried, "is under the terrain", seen->over_terrain);
}

static double gap_to_id(const struct sighting *seen, uint32_t id) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < seen->yard->part_count; i++)
        if (seen->yard->parts[i].id == id) min = fmin(min, seen->gaps[i]);
    return min;
}

/* Both triangles of a cell act on the capsule if either is steep. They are next to each other in the list. */
static bool is_steep_cell(const struct sighting *seen, uint32_t index) {
    const struct landscape_part *part = &seen->yard->parts[index];
    const bool first = part->corners[1][0] > part->corners[0][0];
    return acts_on_capsule(seen, part) || acts_on_capsule(seen, first ? part + 1 : part - 1);
}

static bool rests_on_terrain(const struct sighting *seen) {
    return seen->terrain && fabs(seen->over_terrain) < 1e-6 && seen->agent->velocity[seen->yard->up] == 0 &&
           !acts_on_capsule(seen, seen->terrain);
}

/* Beside a steep cell, it may be the capsule that rests on the terrain. */
static void check_terrain_normal(const struct sighting *seen) {
    const float *normal = seen->result->ground_normal;
    const struct landscape_part *terrain = seen->terrain;
    if (!terrain || terrain->id != seen->result->ground_id || fabs(seen->over_terrain) > TOUCH_M) return;
    for (uint32_t i = 0; i < seen->yard->part_count; i++) {
        const struct landscape_part *part = &seen->yard->parts[i];
        if (part->of_field && part != terrain && seen->gaps[i] < TOUCH_M && is_steep_cell(seen, i)) return;
    }
    /* On a crease, either side will do. */
    double agreement = -1;
    for (const struct landscape_part *part = seen->yard->parts;
         part < seen->yard->parts + seen->yard->part_count; part++) {
        if (part != terrain &&
            !(part->of_field && distance_over_feet(part, seen->agent, 0) < TOUCH_M * seen->yard->metre))
            continue;
        double face[3];
        face_normal(part, face);
        agreement = fmax(agreement, face[0] * normal[0] + face[1] * normal[1] + face[2] * normal[2]);
    }
    expect(seen, agreement > 0.9999, "has another normal than the terrain's", agreement);
}

static void check_ground(const struct sighting *seen) {
    const jostle_result *result = seen->result;
    const float *normal = result->ground_normal;
    const double size = hypotf(hypotf(normal[0], normal[1]), normal[2]);
    if (!(result->flags & (JOSTLE_RESULT_GROUNDED | JOSTLE_RESULT_ON_STEEP))) {
        expect(seen, size == 0 && result->ground_id == 0, "has ground in the air", size);
        expect(seen, !rests_on_terrain(seen), "stands on terrain without being grounded", seen->over_terrain);
        return;
    }
    expect(seen, fabs(size - 1) < 1e-3, "has a normal of the wrong length", size);
    if (!(result->flags & JOSTLE_RESULT_GROUNDED)) return;
    const double upward = normal[seen->yard->up], gap = gap_to_id(seen, result->ground_id);
    expect(seen, upward > cosf(profile_of(seen)->max_slope) - 1e-3, "is grounded on a steep slope", upward);
    expect(seen, gap < TOUCH_M + HOVER_RADII * seen->agent->radius / seen->yard->metre,
           "is away from its ground", gap);
    check_terrain_normal(seen);
}

static void check_wall_flag(const struct sighting *seen) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < seen->yard->part_count; i++) min = fmin(min, seen->gaps[i]);
    if (seen->result->flags & JOSTLE_RESULT_TOUCHED_WALL)
        expect(seen, min < seen->travel, "touched a wall that is not there", min);
}

/* A path that bounced is longer than the line between its ends. */
static double travel_of(const struct yard *yard, const jostle_agent *before, uint32_t index) {
    const double *from = before->position, *to = yard->sim->agents[index].position;
    const double line = hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]);
    return (line + sim_speed(yard->sim, index) * yard->sim->dt) / yard->metre + 0.1;
}

static void watch_yard(uint64_t seed, bool moving) {
    struct yard *yard =
        yard_new((struct yard_options){.seed = seed, .agent_count = AGENTS, .moving = moving});
    struct sim *sim = yard->sim;
    struct history histories[AGENTS] = {0};
    struct sighting seen = {.yard = yard, .seed = seed};
    for (seen.frame = 0; seen.frame < FRAMES; seen.frame++) {
        jostle_agent before[AGENTS];
        memcpy(before, sim->agents, sizeof before);
        yard_stir(yard, sim, seen.frame);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < AGENTS; i++) {
            seen.agent = &sim->agents[i];
            seen.result = &sim->results[i];
            seen.travel = travel_of(yard, &before[i], i);
            survey(&seen);
            if (histories[i].clear) {
                check_ground(&seen);
                check_wall_flag(&seen);
            }
            check_place(&seen, &histories[i]);
        }
    }
    yard_free(yard);
}

static void agents_keep_out_of_still_geometry_and_report_it_truly(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < effort(SEEDS); seed++) watch_yard(seed, false);
    /* These have found faults that the others miss. */
    static const uint64_t hard_seeds[] = {2024, 3003, 3057};
    for (uint32_t i = 0; i < effort(3); i++) {
        watch_yard(hard_seeds[i], false);
        watch_yard(hard_seeds[i], true);
    }
}

static void moving_obstacles_press_no_agent_into_still_geometry(void **state) {
    (void)state;
    for (uint64_t seed = 600; seed < 600 + effort(SEEDS / 2); seed++) watch_yard(seed, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_keep_out_of_still_geometry_and_report_it_truly),
        cmocka_unit_test(moving_obstacles_press_no_agent_into_still_geometry),
    };
    return run_with_both_solvers(tests);
}
