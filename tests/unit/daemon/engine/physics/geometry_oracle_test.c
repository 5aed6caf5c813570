/* Random crowds among random geometry, against brute force over all of it. */
#include <math.h>
#include <string.h>

#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/mixed_scene.h"

enum { AGENTS = 80, FRAMES = 70, SEEDS = 24 };

/* The solver's touch distance of 1 mm, and rounding. */
#define TOUCH_M 0.0012
/* A push out of an edge follows its tangent, so it leaves a round body a little clear of that edge. */
#define HOVER_RADII 0.04

/* One agent at the end of a frame, with what brute force says of its place. Lengths are in metres. */
struct observation {
    const struct mixed_scene *scene;
    uint64_t seed;
    uint32_t frame;
    const jostle_agent *agent;
    const jostle_result *result;
    double travel;                     /* the most that it may have gone in the frame */
    double gaps[MIXED_PARTS];          /* from its skin; infinite if out of reach, or not in its mask */
    double depth;                      /* in the deepest still part */
    const struct oracle_part *terrain; /* straight over or under its feet */
    double over_terrain;
};

struct history {
    bool clear; /* it has been outside everything still */
    bool side;  /* of the partition, at that time */
};

static void expect(const struct observation *seen, bool holds, const char *fault, double value) {
    if (!holds)
        fail_msg("seed %u, frame %u, agent %u %s: %g", (unsigned)seen->seed, seen->frame,
                 (unsigned)seen->agent->id, fault, value);
}

static const jostle_profile *profile_of(const struct observation *seen) {
    return &seen->scene->sim->profiles[seen->agent->profile];
}

static bool acts_on_capsule(const struct observation *seen, const struct oracle_part *part) {
    if (!part->of_field) return true;
    double normal[3];
    face_normal(part, normal);
    return normal[part->up] < cosf(profile_of(seen)->max_slope) - 1e-4;
}

static void find_terrain(struct observation *seen, const struct oracle_part *part) {
    if (!part->of_field || !is_beside(part, seen->agent->position, 0)) return;
    const double height = height_over_face(part, seen->agent->position);
    if (distance_over_feet(part, seen->agent, -height) > 1e-6 * seen->scene->metre) return;
    seen->terrain = part;
    seen->over_terrain = height / seen->scene->metre;
}

static void measure_gaps(struct observation *seen) {
    const struct mixed_scene *scene = seen->scene;
    const struct oracle_part *parts[MIXED_PARTS];
    seen->terrain = NULL;
    for (uint32_t i = 0; i < scene->part_count; i++) {
        const struct oracle_part *part = parts[i] = &scene->parts[i];
        seen->gaps[i] = HUGE_VAL;
        if (!(part->layer & profile_of(seen)->mask)) continue;
        seen->gaps[i] = body_gap(part, seen->agent, (seen->travel + 0.2) * scene->metre);
        if (!part->of_field || seen->gaps[i] < HUGE_VAL || !seen->terrain) find_terrain(seen, part);
    }
    seen->depth = body_depth(parts, seen->gaps, scene->part_count, seen->agent, profile_of(seen)->max_slope) /
                  scene->metre;
    for (uint32_t i = 0; i < scene->part_count; i++) seen->gaps[i] /= scene->metre;
}

/* Its whole capsule is outside everything still, but for the slope that it stands on. */
static bool is_clear(const struct observation *seen) {
    for (uint32_t i = 0; i < seen->scene->part_count; i++) {
        const struct oracle_part *part = &seen->scene->parts[i];
        const bool is_its_slope =
            has_walkable_slope(part, profile_of(seen)->max_slope) &&
            (part->of_field || fabs(distance_over_feet(part, seen->agent, 0)) < TOUCH_M * seen->scene->metre);
        if (seen->gaps[i] < -0.1 * TOUCH_M && !part_moves(part) && !is_its_slope) return false;
    }
    return seen->depth < 0.1 * TOUCH_M;
}

/* Once an agent has been clear it stays so. Only a hole may have let it under the terrain. */
static void check_place(const struct observation *seen, struct history *history) {
    const bool side = height_over_face(seen->scene->partition, seen->agent->position) > 0;
    const bool buried = seen->terrain && seen->over_terrain < -TOUCH_M && seen->scene->ground != MIXED_HOLED;
    if (!history->clear) {
        *history = (struct history){.clear = is_clear(seen) && !buried, .side = side};
        return;
    }
    expect(seen, seen->depth < TOUCH_M, "is inside something still", seen->depth);
    expect(seen, side == history->side, "has crossed the partition", side);
    expect(seen, !buried, "is under the terrain", seen->over_terrain);
}

static double gap_to_id(const struct observation *seen, uint32_t id) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < seen->scene->part_count; i++)
        if (seen->scene->parts[i].id == id) min = fmin(min, seen->gaps[i]);
    return min;
}

/* Both triangles of a cell act on the capsule if either is steep. They are next to each other in the list. */
static bool is_steep_cell(const struct observation *seen, uint32_t index) {
    const struct oracle_part *part = &seen->scene->parts[index];
    const bool first = part->corners[1][0] > part->corners[0][0];
    return acts_on_capsule(seen, part) || acts_on_capsule(seen, first ? part + 1 : part - 1);
}

static bool rests_on_terrain(const struct observation *seen) {
    return seen->terrain && fabs(seen->over_terrain) < 1e-6 && seen->agent->velocity[seen->scene->up] == 0 &&
           !acts_on_capsule(seen, seen->terrain);
}

/* Beside a steep cell, it may be the capsule that rests on the terrain. */
static void check_terrain_normal(const struct observation *seen) {
    const float *normal = seen->result->ground_normal;
    const struct oracle_part *terrain = seen->terrain;
    if (!terrain || terrain->id != seen->result->ground_id || fabs(seen->over_terrain) > TOUCH_M) return;
    for (uint32_t i = 0; i < seen->scene->part_count; i++) {
        const struct oracle_part *part = &seen->scene->parts[i];
        if (part->of_field && part != terrain && seen->gaps[i] < TOUCH_M && is_steep_cell(seen, i)) return;
    }
    /* On a crease, either side will do. */
    double agreement = -1;
    for (const struct oracle_part *part = seen->scene->parts;
         part < seen->scene->parts + seen->scene->part_count; part++) {
        if (part != terrain &&
            !(part->of_field && distance_over_feet(part, seen->agent, 0) < TOUCH_M * seen->scene->metre))
            continue;
        double face[3];
        face_normal(part, face);
        agreement = fmax(agreement, face[0] * normal[0] + face[1] * normal[1] + face[2] * normal[2]);
    }
    expect(seen, agreement > 0.9999, "has another normal than the terrain's", agreement);
}

static void check_ground(const struct observation *seen) {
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
    const double upward = normal[seen->scene->up], gap = gap_to_id(seen, result->ground_id);
    expect(seen, upward > cosf(profile_of(seen)->max_slope) - 1e-3, "is grounded on a steep slope", upward);
    expect(seen, gap < TOUCH_M + HOVER_RADII * seen->agent->radius / seen->scene->metre,
           "is away from its ground", gap);
    check_terrain_normal(seen);
}

static void check_wall_flag(const struct observation *seen) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < seen->scene->part_count; i++) min = fmin(min, seen->gaps[i]);
    if (seen->result->flags & JOSTLE_RESULT_TOUCHED_WALL)
        expect(seen, min < seen->travel, "touched a wall that is not there", min);
}

/* A path that bounced is longer than the line between its ends. */
static double travel_of(const struct mixed_scene *scene, const jostle_agent *before, uint32_t index) {
    const double *from = before->position, *to = scene->sim->agents[index].position;
    const double line = hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]);
    return (line + sim_speed(scene->sim, index) * scene->sim->dt) / scene->metre + 0.1;
}

static void check_scene(uint64_t seed, bool moving) {
    struct mixed_scene *scene =
        mixed_scene_new((struct mixed_scene_options){.seed = seed, .agent_count = AGENTS, .moving = moving});
    struct sim *sim = scene->sim;
    struct history histories[AGENTS] = {0};
    struct observation seen = {.scene = scene, .seed = seed};
    for (seen.frame = 0; seen.frame < FRAMES; seen.frame++) {
        jostle_agent before[AGENTS];
        memcpy(before, sim->agents, sizeof before);
        mixed_scene_perturb(scene, sim, seen.frame);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < AGENTS; i++) {
            seen.agent = &sim->agents[i];
            seen.result = &sim->results[i];
            seen.travel = travel_of(scene, &before[i], i);
            measure_gaps(&seen);
            if (histories[i].clear) {
                check_ground(&seen);
                check_wall_flag(&seen);
            }
            check_place(&seen, &histories[i]);
        }
    }
    mixed_scene_free(scene);
}

static void agents_keep_out_of_still_geometry_and_report_it_truly(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < effort(SEEDS); seed++) check_scene(seed, false);
    /* These have found faults that the others miss. */
    static const uint64_t hard_seeds[] = {2024, 3003, 3057};
    for (uint32_t i = 0; i < effort(3); i++) {
        check_scene(hard_seeds[i], false);
        check_scene(hard_seeds[i], true);
    }
}

static void moving_obstacles_press_no_agent_into_still_geometry(void **state) {
    (void)state;
    for (uint64_t seed = 600; seed < 600 + effort(SEEDS / 2); seed++) check_scene(seed, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_keep_out_of_still_geometry_and_report_it_truly),
        cmocka_unit_test(moving_obstacles_press_no_agent_into_still_geometry),
    };
    return run_with_both_solvers(tests);
}
