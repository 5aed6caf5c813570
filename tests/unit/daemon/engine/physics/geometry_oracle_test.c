/* Runs random crowds among random geometry, and checks each agent in each frame against every part of the
 * geometry by brute force. A part is one primitive, plane or triangle. */
#include <math.h>
#include <string.h>

#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/mixed_scene.h"

enum { AGENTS = 80, FRAMES = 70, SEEDS = 24 };

/* The solver's touch distance of 1 mm, plus an allowance for rounding. */
#define TOUCH_M 0.0012
/* The solver pushes an agent off an edge's tangent plane, which can leave the round capsule hovering above
 * the edge itself. This is the allowed gap, as a fraction of the radius. */
#define HOVER_RADII 0.04

/* One agent at the end of a frame, with the brute-force measurements of its position. Lengths are in
 * metres. */
struct observation {
    const struct mixed_scene *scene;
    uint64_t seed;
    uint32_t frame;
    const jostle_agent *agent;
    const jostle_result *result;
    double travel;                     /* an upper bound on its path length in this frame */
    double gaps[MIXED_PARTS];          /* from the capsule; infinite if far away or masked out */
    double depth;                      /* the deepest penetration into a static part */
    const struct oracle_part *terrain; /* the heightfield triangle above or below its feet */
    double height_above_terrain;
};

struct history {
    bool clear; /* the agent has been outside all static geometry at least once */
    bool side;  /* the side of the scene's partition that it was on at that time */
};

static void expect(const struct observation *observed, bool condition, const char *message, double value) {
    if (!condition)
        fail_msg("seed %u, frame %u, agent %u %s: %g", (unsigned)observed->seed, observed->frame,
                 (unsigned)observed->agent->id, message, value);
}

static const jostle_profile *profile_of(const struct observation *observed) {
    return &observed->scene->sim->profiles[observed->agent->profile];
}

/* Walkable heightfield triangles only support the feet. All other parts collide with the whole capsule. */
static bool collides_with_capsule(const struct observation *observed, const struct oracle_part *part) {
    if (!part->in_heightfield) return true;
    double normal[3];
    face_normal(part, normal);
    return normal[part->up] < cosf(profile_of(observed)->max_slope) - 1e-4;
}

static void find_terrain(struct observation *observed, const struct oracle_part *part) {
    if (!part->in_heightfield || !may_be_near(part, observed->agent->position, 0)) return;
    const double height = height_above_face(part, observed->agent->position);
    if (axis_point_distance(part, observed->agent, -height) > 1e-6 * observed->scene->metre) return;
    observed->terrain = part;
    observed->height_above_terrain = height / observed->scene->metre;
}

static void measure_gaps(struct observation *observed) {
    const struct mixed_scene *scene = observed->scene;
    const struct oracle_part *parts[MIXED_PARTS];
    observed->terrain = NULL;
    for (uint32_t i = 0; i < scene->part_count; i++) {
        const struct oracle_part *part = parts[i] = &scene->parts[i];
        observed->gaps[i] = HUGE_VAL;
        if (!(part->layer & profile_of(observed)->mask)) continue;
        observed->gaps[i] = body_gap(part, observed->agent, (observed->travel + 0.2) * scene->metre);
        if (!part->in_heightfield || observed->gaps[i] < HUGE_VAL || !observed->terrain)
            find_terrain(observed, part);
    }
    observed->depth = body_depth(parts, observed->gaps, scene->part_count, observed->agent,
                                 profile_of(observed)->max_slope) /
                      scene->metre;
    for (uint32_t i = 0; i < scene->part_count; i++) observed->gaps[i] /= scene->metre;
}

/* Whether the capsule is outside all static geometry, apart from the slope that the agent stands on. */
static bool is_clear(const struct observation *observed) {
    for (uint32_t i = 0; i < observed->scene->part_count; i++) {
        const struct oracle_part *part = &observed->scene->parts[i];
        const bool is_supporting_slope =
            has_walkable_slope(part, profile_of(observed)->max_slope) &&
            (part->in_heightfield ||
             fabs(axis_point_distance(part, observed->agent, 0)) < TOUCH_M * observed->scene->metre);
        if (observed->gaps[i] < -0.1 * TOUCH_M && !part_moves(part) && !is_supporting_slope) return false;
    }
    return observed->depth < 0.1 * TOUCH_M;
}

/* Once an agent is outside the geometry, it must stay outside. It may be under the terrain only if the
 * terrain has holes. */
static void check_position(const struct observation *observed, struct history *history) {
    const bool side = height_above_face(observed->scene->partition, observed->agent->position) > 0;
    const bool is_under_terrain = observed->terrain && observed->height_above_terrain < -TOUCH_M &&
                                  observed->scene->ground != MIXED_HOLED;
    if (!history->clear) {
        *history = (struct history){.clear = is_clear(observed) && !is_under_terrain, .side = side};
        return;
    }
    expect(observed, observed->depth < TOUCH_M, "is inside static geometry", observed->depth);
    expect(observed, side == history->side, "has crossed the partition", side);
    expect(observed, !is_under_terrain, "is under the terrain", observed->height_above_terrain);
}

static double gap_to_id(const struct observation *observed, uint32_t id) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < observed->scene->part_count; i++)
        if (observed->scene->parts[i].id == id) min = fmin(min, observed->gaps[i]);
    return min;
}

/* Both triangles of a heightfield cell collide with the capsule if either is steep. The two are adjacent in
 * the list of parts. */
static bool is_steep_cell(const struct observation *observed, uint32_t index) {
    const struct oracle_part *part = &observed->scene->parts[index];
    const bool first = part->corners[1][0] > part->corners[0][0];
    return collides_with_capsule(observed, part) ||
           collides_with_capsule(observed, first ? part + 1 : part - 1);
}

static bool rests_on_terrain(const struct observation *observed) {
    return observed->terrain && fabs(observed->height_above_terrain) < 1e-6 &&
           observed->agent->velocity[observed->scene->up] == 0 &&
           !collides_with_capsule(observed, observed->terrain);
}

/* Checks that the reported normal is the terrain's. The check is skipped next to a steep cell, where the
 * capsule may be supported somewhere other than at its feet. */
static void check_terrain_normal(const struct observation *observed) {
    const float *normal = observed->result->ground_normal;
    const struct oracle_part *terrain = observed->terrain;
    if (!terrain || terrain->id != observed->result->ground_id ||
        fabs(observed->height_above_terrain) > TOUCH_M)
        return;
    for (uint32_t i = 0; i < observed->scene->part_count; i++) {
        const struct oracle_part *part = &observed->scene->parts[i];
        if (part->in_heightfield && part != terrain && observed->gaps[i] < TOUCH_M &&
            is_steep_cell(observed, i))
            return;
    }
    /* On an edge between triangles, the normal of either is accepted. */
    double best_cosine = -1;
    for (const struct oracle_part *part = observed->scene->parts;
         part < observed->scene->parts + observed->scene->part_count; part++) {
        if (part != terrain && !(part->in_heightfield && axis_point_distance(part, observed->agent, 0) <
                                                             TOUCH_M * observed->scene->metre))
            continue;
        double face[3];
        face_normal(part, face);
        best_cosine = fmax(best_cosine, face[0] * normal[0] + face[1] * normal[1] + face[2] * normal[2]);
    }
    expect(observed, best_cosine > 0.9999, "has a normal that differs from the terrain's", best_cosine);
}

static void check_ground(const struct observation *observed) {
    const jostle_result *result = observed->result;
    const float *normal = result->ground_normal;
    const double size = hypotf(hypotf(normal[0], normal[1]), normal[2]);
    if (!(result->flags & (JOSTLE_RESULT_GROUNDED | JOSTLE_RESULT_ON_STEEP))) {
        expect(observed, size == 0, "has a ground normal in the air", size);
        expect(observed, result->ground_id == 0, "has a ground id in the air", result->ground_id);
        expect(observed, !rests_on_terrain(observed), "stands on terrain without being grounded",
               observed->height_above_terrain);
        return;
    }
    expect(observed, fabs(size - 1) < 1e-3, "has a normal of the wrong length", size);
    if (!(result->flags & JOSTLE_RESULT_GROUNDED)) return;
    const double upward = normal[observed->scene->up], gap = gap_to_id(observed, result->ground_id);
    expect(observed, upward > cosf(profile_of(observed)->max_slope) - 1e-3, "is grounded on a steep slope",
           upward);
    expect(observed, gap < TOUCH_M + HOVER_RADII * observed->agent->radius / observed->scene->metre,
           "is away from its ground", gap);
    check_terrain_normal(observed);
}

static void check_wall_flag(const struct observation *observed) {
    double min = HUGE_VAL;
    for (uint32_t i = 0; i < observed->scene->part_count; i++) min = fmin(min, observed->gaps[i]);
    if (observed->result->flags & JOSTLE_RESULT_TOUCHED_WALL)
        expect(observed, min < observed->travel, "touched a wall that is not there", min);
}

/* Adds a margin to the straight-line distance, because a path that bounced is longer than that. */
static double max_travel(const struct mixed_scene *scene, const jostle_agent *before, uint32_t index) {
    const double *from = before->position, *to = scene->sim->agents[index].position;
    const double line = hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]);
    return (line + sim_speed(scene->sim, index) * scene->sim->dt) / scene->metre + 0.1;
}

static void check_scene(uint64_t seed, bool moving) {
    struct mixed_scene *scene =
        mixed_scene_new((struct mixed_scene_options){.seed = seed, .agent_count = AGENTS, .moving = moving});
    struct sim *sim = scene->sim;
    struct history histories[AGENTS] = {0};
    struct observation observed = {.scene = scene, .seed = seed};
    for (observed.frame = 0; observed.frame < FRAMES; observed.frame++) {
        jostle_agent before[AGENTS];
        memcpy(before, sim->agents, sizeof before);
        mixed_scene_perturb(scene, sim, observed.frame);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < AGENTS; i++) {
            observed.agent = &sim->agents[i];
            observed.result = &sim->results[i];
            observed.travel = max_travel(scene, &before[i], i);
            measure_gaps(&observed);
            if (histories[i].clear) {
                check_ground(&observed);
                check_wall_flag(&observed);
            }
            check_position(&observed, &histories[i]);
        }
    }
    mixed_scene_free(scene);
}

static void agents_stay_outside_static_geometry_and_report_contacts_correctly(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < scaled_count(SEEDS); seed++) check_scene(seed, false);
    /* These seeds have exposed faults that the others miss. */
    static const uint64_t regression_seeds[] = {2024, 3003, 3057};
    for (uint32_t i = 0; i < scaled_count(3); i++) {
        check_scene(regression_seeds[i], false);
        check_scene(regression_seeds[i], true);
    }
}

static void moving_obstacles_press_no_agent_into_static_geometry(void **state) {
    (void)state;
    for (uint64_t seed = 600; seed < 600 + scaled_count(SEEDS / 2); seed++) check_scene(seed, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_stay_outside_static_geometry_and_report_contacts_correctly),
        cmocka_unit_test(moving_obstacles_press_no_agent_into_static_geometry),
    };
    return run_with_both_solvers(tests);
}
