/* Checks the queries that involve geometry, named agents and hostilities against brute force. */
#include <math.h>

#include "tests/support/physics/combat_oracle.h"

enum { AGENTS = 400, ALL_HITS = AGENTS + RANDOM_GEOMETRY_IDS };

/* How many expectations were definite, so that a test cannot pass by being unsure. */
struct tally {
    uint32_t agents, hidden, geometry, unsure;
};

struct question {
    const struct combat_scene *scene;
    const jostle_query *query;
    double start[3], eye[3];
    uint32_t mask;
    jostle_filter filter;
};

static struct question question_of(const struct combat_scene *scene, const jostle_query *query) {
    struct question question = {scene, query,
                                .mask = query->geometry_mask ? query->geometry_mask : UINT32_MAX,
                                .filter = query->filter};
    double feet[3] = {0, 0, 0}, head[3] = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    for (uint32_t i = 0; i < scene->sim->count && query->flags & JOSTLE_QUERY_FROM_AGENT; i++) {
        if (scene->sim->agents[i].id != query->filter.ignore_id) continue;
        memcpy(feet, scene->sim->results[i].position, sizeof feet);
        spine_point(scene, &scene->sim->agents[i], feet, 1, head);
        if (query->filter.team == 0) question.filter.team = scene->sim->agents[i].team;
    }
    for (uint32_t axis = 0; axis < 3; axis++)
        question.start[axis] = question.eye[axis] = feet[axis] + query->position[axis];
    question.eye[scene->up] = fmax(question.eye[scene->up], head[scene->up]);
    return question;
}

static uint32_t sight_mask(const struct question *question) {
    const jostle_query *query = question->query;
    const bool finds_geometry =
        query->kind == JOSTLE_QUERY_BOX ||
        (query->kind != JOSTLE_QUERY_SECTOR && query->flags & JOSTLE_QUERY_FIND_GEOMETRY);
    return finds_geometry ? UINT32_MAX : question->mask;
}

/* ---- Boxes. A point of the box is found axis by axis, each a search over the ones that remain. */

struct box_search {
    const struct question *question;
    const struct oracle_part *part; /* or else the agent */
    uint32_t agent, axis;
    double inset, point[3];
};

static double least_gap_in_box(const void *context, double at) {
    struct box_search search = *(const struct box_search *)context;
    const struct combat_scene *scene = search.question->scene;
    const jostle_query *query = search.question->query;
    const int side = 3 - scene->up;
    const double length = hypot((double)query->direction[0], (double)query->direction[side]);
    const double x = query->direction[0] / length, y = query->direction[side] / length;
    const double move = at * ((search.axis == 0   ? length
                               : search.axis == 1 ? query->radius
                                                  : query->distance) -
                              search.inset);
    search.point[0] += move * (search.axis == 0 ? x : search.axis == 1 ? -y : 0);
    search.point[side] += move * (search.axis == 0 ? y : search.axis == 1 ? x : 0);
    search.point[scene->up] += search.axis == 2 ? move : 0;
    if (++search.axis < 3) return convex_minimum(least_gap_in_box, &search, 14);
    double outward[3];
    return search.part ? part_distance(search.part, search.point)
                       : capsule_gap(scene->sim, &scene->sim->agents[search.agent],
                                     scene->sim->results[search.agent].position, search.point, outward);
}

static enum verdict overlaps_box(const struct question *question, const struct oracle_part *part,
                                 uint32_t agent) {
    const double error = 0.02 * question->scene->metre;
    struct box_search search = {question, part, agent, .inset = 2 * error};
    memcpy(search.point, question->start, sizeof search.point);
    const double gap = convex_minimum(least_gap_in_box, &search, 14);
    return gap < error ? YES : gap > 5 * error ? NO : UNSURE;
}

/* ---- One query */

static enum verdict is_in_shape(const struct question *question, double gap, const struct oracle_part *part,
                                uint32_t agent) {
    const jostle_query *query = question->query;
    if (query->kind != JOSTLE_QUERY_BOX) return is_below(gap, query->distance, question->scene->tolerance);
    const double corner =
        hypot(hypot((double)query->direction[0], (double)query->direction[3 - question->scene->up]),
              hypot((double)query->radius, (double)query->distance));
    return gap > corner ? NO : overlaps_box(question, part, agent);
}

static double distance_found(const struct question *question, uint32_t kind, uint64_t id) {
    const struct sim *sim = question->scene->sim;
    const jostle_answer *answer = &sim->answers[question->query - sim->queries];
    for (const jostle_hit *hit = sim->hits + answer->first_hit;
         hit < sim->hits + answer->first_hit + answer->hit_count; hit++)
        if (hit->kind == kind && hit->id == id) return hit->distance;
    return HUGE_VAL;
}

static void check_agent(const struct question *question, uint32_t index, struct tally *tally) {
    const struct combat_scene *scene = question->scene;
    const jostle_agent *agent = &scene->sim->agents[index];
    const double *feet = scene->sim->results[index].position;
    double outward[3], head[3];
    const double gap = fmax(capsule_gap(scene->sim, agent, feet, question->start, outward), 0);
    enum verdict verdict =
        filter_accepts(scene->sim, &question->filter, agent) ? is_in_shape(question, gap, NULL, index) : NO;
    if (verdict != NO && question->query->flags & JOSTLE_QUERY_IN_SIGHT) {
        spine_point(scene, agent, feet, 1, head);
        verdict = both(verdict, is_in_sight(scene, question->eye, head, sight_mask(question), UINT64_MAX));
        tally->hidden += verdict == NO;
    }
    const double found = distance_found(question, JOSTLE_KIND_AGENT, agent->id);
    if (verdict == NO) assert_true(found == HUGE_VAL);
    if (verdict == YES) assert_near(found, gap, scene->tolerance);
    tally->agents += verdict == YES;
    tally->unsure += verdict == UNSURE;
}

static enum verdict sees_part(const struct question *question, const struct oracle_part *part, double gap) {
    const struct combat_scene *scene = question->scene;
    if (gap < 0.01 * scene->metre) return UNSURE;
    const double step = 1e-3 * scene->metre;
    double target[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        double ahead[3], behind[3];
        memcpy(ahead, question->start, sizeof ahead);
        memcpy(behind, question->start, sizeof behind);
        ahead[axis] += step;
        behind[axis] -= step;
        target[axis] = question->eye[axis] -
                       gap * (part_distance(part, ahead) - part_distance(part, behind)) / (2 * step);
    }
    return is_in_sight(scene, question->eye, target, sight_mask(question), part->id);
}

/* A box under a heightfield is inside the ground only if that is one-sided, which the oracle cannot tell. */
static bool is_under(const struct question *question, const struct oracle_part *part) {
    double up[3] = {0, 0, 0};
    up[question->scene->up] = 1;
    return part->in_heightfield &&
           part_cast_distance(part, question->start, up, 100 * question->scene->metre, 0) < HUGE_VAL;
}

static void check_geometry(const struct question *question, struct tally *tally) {
    const struct random_geometry *geometry = question->scene->geometry;
    const jostle_query *query = question->query;
    const bool finds = query->kind == JOSTLE_QUERY_BOX || query->flags & JOSTLE_QUERY_FIND_GEOMETRY;
    double least[RANDOM_GEOMETRY_IDS], most[RANDOM_GEOMETRY_IDS];
    for (uint32_t id = 0; id < RANDOM_GEOMETRY_IDS; id++) least[id] = most[id] = HUGE_VAL;
    for (const struct oracle_part *part = geometry->parts;
         finds && part < geometry->parts + geometry->part_count; part++) {
        if (!(part->layer & question->mask)) continue;
        if (query->kind == JOSTLE_QUERY_BOX && is_under(question, part)) least[part->id] = 0;
        const double gap = fmax(part_distance(part, question->start), 0);
        enum verdict verdict = gap < most[part->id] ? is_in_shape(question, gap, part, 0) : NO;
        if (verdict != NO && query->flags & JOSTLE_QUERY_IN_SIGHT)
            verdict = both(verdict, sees_part(question, part, gap));
        if (verdict != NO) least[part->id] = fmin(least[part->id], gap);
        if (verdict == YES) most[part->id] = gap;
    }
    for (uint32_t id = 0; id < RANDOM_GEOMETRY_IDS; id++) {
        assert_real_in_range(distance_found(question, JOSTLE_KIND_GEOMETRY, id),
                             least[id] - question->scene->tolerance, most[id] + question->scene->tolerance);
        tally->geometry += most[id] < HUGE_VAL && least[id] == most[id];
        tally->unsure += least[id] != most[id];
    }
}

/* ---- The tests */

static jostle_query random_query(struct combat_scene *scene, uint32_t kind) {
    uint64_t *random = &scene->random;
    const float metre = (float)scene->metre, size = (kind == JOSTLE_QUERY_BOX ? 5.0f : 16.0f) * metre;
    jostle_query query = {.filter = random_combat_filter(scene), .kind = kind, .max_hits = ALL_HITS};
    query.distance = random_between(random, 0.2f * metre, size);
    query.radius = random_between(random, 0.2f * metre, size);
    for (uint32_t axis = 0; axis < 3; axis++)
        query.direction[axis] =
            random_between(random, 0.2f * metre, size) * (random_below(random, 2) ? 1.0f : -1.0f);
    query.geometry_mask = random_below(random, 8);
    query.flags = random_below(random, 8) * JOSTLE_QUERY_FROM_AGENT;
    if (!(query.flags & JOSTLE_QUERY_FROM_AGENT))
        random_geometry_point(scene->geometry, random, query.position);
    else if (random_below(random, 2))
        for (uint32_t axis = 0; axis < 3; axis++)
            query.position[axis] = random_between(random, -3, 3) * metre;
    return query;
}

static struct tally check_kind(uint32_t kind, uint32_t seed_count, uint32_t query_count) {
    struct tally tally = {0};
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        struct combat_scene scene = combat_scene_new(seed, AGENTS);
        struct sim *sim = scene.sim;
        while (sim->query_count < query_count) sim->queries[sim->query_count++] = random_query(&scene, kind);
        sim_solve(sim);
        for (uint32_t i = 0; i < query_count; i++) {
            const struct question question = question_of(&scene, &sim->queries[i]);
            assert_int_equal(sim->answers[i].flags, 0);
            for (uint32_t agent = 0; agent < AGENTS; agent++) check_agent(&question, agent, &tally);
            check_geometry(&question, &tally);
        }
        assert_same_in_any_order(sim);
        combat_scene_free(&scene);
    }
    print_message("# %u agents, %u hidden, %u pieces of geometry, %u unsure\n", tally.agents, tally.hidden,
                  tally.geometry, tally.unsure);
    assert_in_range(tally.unsure, 0, (tally.agents + tally.geometry) / 5);
    return tally;
}

static void spheres_match_brute_force(void **state) {
    (void)state;
    const uint32_t seeds = scaled_count(12);
    const struct tally tally = check_kind(JOSTLE_QUERY_SPHERE, seeds, 60);
    assert_true(tally.agents > 100 * seeds && tally.hidden > 20 * seeds && tally.geometry > 50 * seeds);
}

static void boxes_match_brute_force(void **state) {
    (void)state;
    const uint32_t seeds = scaled_count(12);
    const struct tally tally = check_kind(JOSTLE_QUERY_BOX, seeds, 50);
    assert_true(tally.agents > 3 * seeds && tally.geometry > 20 * seeds);
}

/* Most of these are answered in packets, and confirmed afterwards. */
static void the_nearest_are_the_first_of_a_sphere(void **state) {
    (void)state;
    enum { PAIRS = 1000 };
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct combat_scene scene = combat_scene_new(seed, 3000);
        struct sim *sim = scene.sim;
        while (sim->query_count < 2 * PAIRS) {
            jostle_query *pair = &sim->queries[sim->query_count];
            pair[0] = random_query(&scene, JOSTLE_QUERY_SPHERE);
            pair[0].max_hits = 3;
            if (random_below(&scene.random, 2)) pair[0].flags &= ~(uint32_t)JOSTLE_QUERY_FIND_GEOMETRY;
            pair[1] = pair[0];
            pair[1].kind = JOSTLE_QUERY_NEAREST;
            pair[1].max_hits = random_below(&scene.random, 3);
            sim->query_count += 2;
        }
        sim_solve(sim);
        uint32_t total = 0;
        for (uint32_t i = 0; i < 2 * PAIRS; i += 2) {
            const jostle_answer *sphere = &sim->answers[i], *nearest = sphere + 1;
            assert_int_equal(nearest->flags, 0);
            assert_int_equal(nearest->hit_count,
                             min_u32(sphere->hit_count, max_u32(sim->queries[i + 1].max_hits, 1)));
            assert_memory_equal(&sim->hits[nearest->first_hit], &sim->hits[sphere->first_hit],
                                nearest->hit_count * sizeof *sim->hits);
            total += nearest->hit_count;
        }
        assert_in_range(total, PAIRS / 2, 2 * PAIRS);
        assert_same_in_any_order(sim);
        combat_scene_free(&scene);
    }
}

static double highest_ground(const struct question *question, double margin) {
    const struct combat_scene *scene = question->scene;
    const double range = question->query->distance;
    double top[3] = {question->start[0], question->start[1], question->start[2]}, down[3] = {0, 0, 0},
           first = HUGE_VAL;
    top[scene->up] += range;
    down[scene->up] = -1;
    for (const struct oracle_part *part = scene->geometry->parts;
         part < scene->geometry->parts + scene->geometry->part_count; part++)
        if (part->layer & question->mask && part_distance(part, top) > -0.02 * scene->metre - margin)
            first = fmin(first, part_cast_distance(part, top, down, 2 * range + margin, margin));
    return top[scene->up] - first;
}

static void the_ground_matches_brute_force(void **state) {
    (void)state;
    uint32_t hit_count = 0;
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct combat_scene scene = combat_scene_new(seed, 10);
        struct sim *sim = scene.sim;
        for (; sim->query_count < 100; sim->query_count++) {
            jostle_query *query = &sim->queries[sim->query_count];
            *query = random_query(&scene, JOSTLE_QUERY_GROUND);
            query->flags &= JOSTLE_QUERY_FROM_AGENT;
            query->distance *= sim->query_count % 2 ? 1.0f : 50.0f;
        }
        sim_solve(sim);
        for (uint32_t i = 0; i < sim->query_count; i++) {
            const struct question question = question_of(&scene, &sim->queries[i]);
            const jostle_hit *hit = &sim->hits[sim->answers[i].first_hit];
            assert_in_range(sim->answers[i].hit_count, 0, 1);
            /* A cast that starts just inside a solid hits its nearest surface, wherever that is. */
            const double slack =
                0.02 * scene.metre * (hit->distance > sim->queries[i].distance - 0.03 * scene.metre) +
                scene.tolerance;
            assert_real_in_range(sim->answers[i].hit_count ? hit->point[scene.up] : -HUGE_VAL,
                                 highest_ground(&question, -scene.tolerance) - slack,
                                 highest_ground(&question, scene.tolerance) + slack);
            hit_count += sim->answers[i].hit_count;
        }
        combat_scene_free(&scene);
    }
    assert_true(hit_count > 30 * scaled_count(12));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spheres_match_brute_force),
        cmocka_unit_test(boxes_match_brute_force),
        cmocka_unit_test(the_nearest_are_the_first_of_a_sphere),
        cmocka_unit_test(the_ground_matches_brute_force),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
