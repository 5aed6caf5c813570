#include "tests/support/physics/combat_oracle.h"

#include <math.h>

static uint16_t random_team(uint64_t *random) {
    static const uint16_t teams[] = {0, 1, 2, 33, 34, 65505};
    return teams[random_below(random, COUNT_OF(teams))];
}

static void add_agent(struct combat_scene *scene) {
    const float metre = (float)scene->metre;
    uint64_t *random = &scene->random;
    jostle_agent *agent = &scene->sim->agents[sim_add_coasting(scene->sim, 0, 0, 0)];
    random_geometry_point(scene->geometry, random, agent->position);
    const float speed = random_below(random, 3) ? 3.0f : 50.0f;
    for (uint32_t axis = 0; axis < 3; axis++)
        agent->velocity[axis] = random_between(random, -speed, speed) * metre;
    agent->radius = random_between(random, 0.1f, 1.0f) * metre;
    agent->height = random_between(random, 0.0f, 4.0f) * metre;
    agent->mass = random_between(random, 10, 500);
    agent->team = random_team(random);
    agent->profile = (uint16_t)random_below(random, 2);
    agent->flags = JOSTLE_AGENT_FLYING;
}

struct combat_scene combat_scene_new(uint64_t seed, uint32_t agent_count) {
    const struct geometry_space *space = &geometry_spaces[seed % GEOMETRY_SPACES];
    struct combat_scene scene = {
        random_geometry_new(space, seed),     sim_new(agent_count), seed, space->metre, 1e-4 * space->metre,
        space->up_axis == JOSTLE_UP_Y ? 1 : 2};
    struct sim *sim = scene.sim;
    sim->setup.settings.units_per_metre = space->metre;
    sim->setup.settings.up_axis = space->up_axis;
    sim->dt = RANDOM_GEOMETRY_DT_S;
    sim_reserve(sim, (struct record_counts){.obstacles = scene.geometry->frame_obstacle_count,
                                            .blasts = 64,
                                            .queries = 2048,
                                            .hits = 1 << 17,
                                            .events = 1 << 14,
                                            .hostilities = 8});
    sim->level = scene.geometry->built.level;
    sim->obstacle_count = scene.geometry->frame_obstacle_count;
    memcpy(sim->obstacles, scene.geometry->frame_obstacles, sim->obstacle_count * sizeof *sim->obstacles);
    for (; sim->profile_count < 2; sim->profile_count++) {
        jostle_profile *profile = &sim->profiles[sim->profile_count];
        *profile = jostle_default_profile(space->metre);
        profile->layer = 1U << sim->profile_count;
        profile->mask = 0;
        profile->max_speed = 1000 * space->metre;
    }
    while (sim->hostility_count < 8)
        sim->hostilities[sim->hostility_count++] = (jostle_hostility){
            random_team(&scene.random), random_team(&scene.random), random_below(&scene.random, 2)};
    while (sim->count < agent_count) add_agent(&scene);
    return scene;
}

void combat_scene_free(struct combat_scene *scene) {
    sim_free(scene->sim);
    random_geometry_free(scene->geometry);
}

jostle_filter random_combat_filter(struct combat_scene *scene) {
    uint64_t *random = &scene->random;
    jostle_filter filter = {.ignore_id = scene->sim->agents[random_below(random, scene->sim->count)].id};
    filter.mask = random_below(random, 3) ? 0 : random_below(random, 4);
    filter.team = random_team(random);
    filter.team_rule = random_below(random, 2) ? JOSTLE_TEAM_HOSTILE : (uint16_t)random_below(random, 3);
    return filter;
}

void spine_point(const struct combat_scene *scene, const jostle_agent *agent, const double feet[3],
                 double share, double point[3]) {
    memcpy(point, feet, sizeof(double[3]));
    point[scene->up] += agent->radius + share * fmaxf(agent->height - 2 * agent->radius, 0);
}

enum verdict is_in_sight(const struct combat_scene *scene, const double from[3], const double to[3],
                         uint32_t mask, uint64_t skipped_id) {
    const double skin = 0.01 * scene->metre, tolerance = scene->tolerance;
    const double length = hypot(hypot(to[0] - from[0], to[1] - from[1]), to[2] - from[2]),
                 span = length - 2 * skin;
    if (span < tolerance) return span < -tolerance ? YES : UNSURE;
    double start[3], direction[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        direction[axis] = (to[axis] - from[axis]) / length;
        start[axis] = from[axis] + skin * direction[axis];
    }
    enum verdict verdict = YES;
    for (const struct oracle_part *part = scene->geometry->parts;
         part < scene->geometry->parts + scene->geometry->part_count; part++) {
        if (!(part->layer & mask) || part->id == skipped_id ||
            part_cast_distance(part, start, direction, span + tolerance, tolerance) == HUGE_VAL)
            continue;
        const enum verdict encloses = is_below(part_distance(part, start), -2 * skin, tolerance);
        if (encloses == NO &&
            part_cast_distance(part, start, direction, span - tolerance, -tolerance) < HUGE_VAL)
            return NO;
        if (encloses != YES) verdict = UNSURE;
    }
    return verdict;
}

double convex_minimum(double (*function)(const void *context, double at), const void *context,
                      uint32_t iterations) {
    const double ratio = (sqrt(5.0) - 1) / 2;
    double near = -1, far = 1, best = near + ratio * (far - near), least = function(context, best);
    for (uint32_t i = 0; i < iterations; i++) {
        const double at = far + ratio * (near - far), value = function(context, at);
        if (value < least) {
            far = best;
            best = at;
            least = value;
        } else {
            near = far;
            far = at;
        }
    }
    return least;
}

static void assert_same_hits(const struct sim *sim, const struct sim *reversed) {
    for (const jostle_answer *answer = sim->answers; answer < sim->answers + sim->query_count; answer++) {
        assert_memory_equal(answer, &reversed->answers[answer - sim->answers], sizeof *answer);
        for (uint32_t i = answer->first_hit; i < answer->first_hit + answer->hit_count; i++) {
            jostle_hit hit = reversed->hits[i];
            if (hit.kind == JOSTLE_KIND_AGENT) hit.index = sim->count - 1 - hit.index;
            assert_memory_equal(&sim->hits[i], &hit, sizeof hit);
        }
    }
}

void assert_same_in_any_order(const struct sim *sim) {
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa)) continue;
        struct sim *other = sim_copy(sim);
        other->setup.isa = isa;
        other->thread_count = 1 + isa;
        for (uint32_t i = 0; i < sim->count; i++) {
            other->agents[i] = sim->agents[sim->count - 1 - i];
            other->handoffs[i] = sim->handoffs[sim->count - 1 - i];
        }
        for (uint32_t i = 0; i < sim->obstacle_count; i++)
            other->obstacles[i] = sim->obstacles[sim->obstacle_count - 1 - i];
        for (uint32_t i = 0; i < sim->blast_count; i++)
            other->blasts[i] = sim->blasts[sim->blast_count - 1 - i];
        sim_solve(other);
        assert_int_equal(sim_digest(other), sim_digest(sim));
        assert_same_hits(sim, other);
        assert_int_equal(other->report.event_count, sim->report.event_count);
        if (sim->report.event_count > 0)
            assert_memory_equal(other->events, sim->events, sim->report.event_count * sizeof *sim->events);
        sim_free(other);
    }
}
