/* Generates random queries, and checks their answers against every agent. */
#include "tests/support/physics/query_oracle.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

struct expected_hit {
    float distance;
    uint64_t id;
};

static uint32_t up_axis_of(const struct sim *sim) {
    return sim->setup.settings.up_axis == JOSTLE_UP_Y ? 1 : 2;
}

jostle_filter random_filter(uint64_t *rng, uint64_t likely_id) {
    jostle_filter filter = {.ignore_id = random_below(rng, 2) ? likely_id : 0};
    if (random_below(rng, 3) == 0) filter.mask = random_below(rng, 4);
    filter.team = (uint16_t)random_below(rng, 3);
    filter.team_rule = (uint16_t)random_below(rng, 3);
    return filter;
}

static jostle_query random_query(const struct sim *sim, uint64_t *rng) {
    const float metre = sim->setup.settings.units_per_metre;
    const jostle_agent *near = &sim->agents[random_below(rng, sim->count)];
    const float spread = random_below(rng, 8) ? 1.5f : 100.0f;
    jostle_query query = {.kind = 1 + random_below(rng, 4)};
    for (uint32_t axis = 0; axis < 3; axis++) {
        query.position[axis] = near->position[axis] + random_between(rng, -spread, spread) * metre;
        query.direction[axis] = random_below(rng, 6) ? random_between(rng, -9, 9) : 0;
    }
    if (query.direction[0] == 0 && query.direction[3 - up_axis_of(sim)] == 0)
        query.direction[query.kind == JOSTLE_QUERY_SWEEP ? up_axis_of(sim) : 0] = -1;
    else if (random_below(rng, 2))
        query.direction[up_axis_of(sim)] *= 0.02f;
    const float max_distance = query.kind == JOSTLE_QUERY_SWEEP ? 60 : random_below(rng, 8) ? 6 : 40;
    query.distance = random_below(rng, 10) ? random_between(rng, 0, max_distance) * metre : FLT_MAX;
    query.radius = random_below(rng, 2) ? random_between(rng, 0, 2) * metre : 0;
    query.half_angle = random_between(rng, 0, 3.1415f);
    query.filter = random_filter(rng, near->id);
    query.flags = JOSTLE_QUERY_SKIP_GEOMETRY | (random_below(rng, 2) ? JOSTLE_QUERY_FIRST_HITS : 0);
    query.max_hits = random_below(rng, random_below(rng, 2) ? 3 : random_below(rng, 8) ? 30 : 600);
    return query;
}

void add_random_queries(struct sim *sim, uint64_t seed, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) sim->queries[sim->query_count++] = random_query(sim, &seed);
}

static bool are_hostile(const struct sim *sim, uint16_t team, uint16_t other) {
    for (const jostle_hostility *each = sim->hostilities; each < sim->hostilities + sim->hostility_count;
         each++)
        if ((each->team == team && each->other_team == other) ||
            (each->team == other && each->other_team == team && !(each->flags & JOSTLE_HOSTILITY_ONE_WAY)))
            return true;
    return false;
}

bool filter_accepts(const struct sim *sim, const jostle_filter *filter, const jostle_agent *agent) {
    const uint32_t layer = sim->profiles[agent->profile].layer ? sim->profiles[agent->profile].layer : 1;
    const bool ally = filter->team != 0 && agent->team == filter->team;
    if (agent->id == filter->ignore_id || (filter->mask != 0 && !(filter->mask & layer))) return false;
    if (filter->team_rule == JOSTLE_TEAM_HOSTILE) return are_hostile(sim, filter->team, agent->team);
    return filter->team_rule == JOSTLE_TEAM_ANY || ally == (filter->team_rule == JOSTLE_TEAM_ALLIES);
}

static double length_of(const double a[3]) { return sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2]); }

double capsule_gap(const struct sim *sim, const jostle_agent *agent, const double feet[3],
                   const double point[3], double outward[3]) {
    const double bottom = agent->radius, top = bottom + fmaxf(agent->height - 2 * agent->radius, 0);
    for (uint32_t axis = 0; axis < 3; axis++) outward[axis] = point[axis] - feet[axis];
    double *height = &outward[up_axis_of(sim)];
    *height = *height > top ? *height - top : *height < bottom ? *height - bottom : 0;
    return length_of(outward) - agent->radius;
}

static double gap_along_query(const struct sim *sim, const jostle_query *query, uint32_t index,
                              double travelled, double outward[3]) {
    const double direction[3] = {query->direction[0], query->direction[1], query->direction[2]};
    const double scale = query->kind == JOSTLE_QUERY_SWEEP ? travelled / length_of(direction) : 0;
    double point[3];
    for (uint32_t axis = 0; axis < 3; axis++) point[axis] = query->position[axis] + direction[axis] * scale;
    return capsule_gap(sim, &sim->agents[index], sim->results[index].position, point, outward);
}

/* Finds the distance to first contact by Newton's method. The gap is convex along the sweep, so no step
 * overshoots. */
static double sweep_distance(const struct sim *sim, const jostle_query *query, uint32_t index) {
    const double direction[3] = {query->direction[0], query->direction[1], query->direction[2]};
    double travelled = 0, outward[3];
    for (uint32_t step = 0; step < 100; step++) {
        const double gap = gap_along_query(sim, query, index, travelled, outward) - query->radius;
        if (gap <= 1e-9 * sim->setup.settings.units_per_metre) break;
        const double closing =
            -(outward[0] * direction[0] + outward[1] * direction[1] + outward[2] * direction[2]);
        if (closing <= 0) return INFINITY;
        travelled += gap * length_of(outward) * length_of(direction) / closing;
    }
    return travelled;
}

static bool in_sector(const struct sim *sim, const jostle_query *query, uint32_t index) {
    const uint32_t side = 3 - up_axis_of(sim);
    const double *feet = sim->results[index].position, radius = sim->agents[index].radius;
    const double x = feet[0] - query->position[0], y = feet[side] - query->position[side];
    if (hypot(x, y) <= radius) return true;
    const double angle = atan2(y, x) - atan2((double)query->direction[side], (double)query->direction[0]);
    return fabs(remainder(angle, 2 * M_PI)) <= query->half_angle + asin(radius / hypot(x, y));
}

static int nearest_first(const void *left, const void *right) {
    const struct expected_hit *a = left, *b = right;
    if (a->distance != b->distance) return a->distance < b->distance ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static uint32_t find_expected_hits(const struct sim *sim, const jostle_query *query,
                                   struct expected_hit *hits) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < sim->count; i++) {
        if (sim->agents[i].flags & JOSTLE_AGENT_DISABLED || sim->results[i].flags & JOSTLE_RESULT_REJECTED ||
            !filter_accepts(sim, &query->filter, &sim->agents[i]))
            continue;
        double outward[3];
        const double distance = query->kind == JOSTLE_QUERY_SWEEP
                                    ? sweep_distance(sim, query, i)
                                    : fmax(gap_along_query(sim, query, i, 0, outward), 0);
        if (distance > query->distance || (query->kind == JOSTLE_QUERY_SECTOR && !in_sector(sim, query, i)))
            continue;
        hits[count++] = (struct expected_hit){(float)distance, sim->agents[i].id};
    }
    qsort(hits, count, sizeof *hits, nearest_first);
    return count;
}

static void check_hit(const struct sim *sim, const jostle_query *query, const jostle_hit *hit,
                      const struct expected_hit *expected) {
    const double tolerance = 1e-6 * (sim->setup.settings.units_per_metre + expected->distance);
    assert_int_equal(hit->id, expected->id);
    assert_near(hit->distance, expected->distance, tolerance);
    assert_int_equal(hit->kind, JOSTLE_KIND_AGENT);
    const jostle_agent *agent = &sim->agents[hit->index];
    assert_int_equal(agent->id, hit->id);

    /* The hit point must be on the capsule's surface. The normal must be the surface normal there, and must
     * point toward the query. */
    double outward[3], toward[3];
    assert_near(capsule_gap(sim, agent, sim->results[hit->index].position, hit->point, outward), 0,
                tolerance);
    (void)gap_along_query(sim, query, hit->index, hit->distance, toward);
    for (uint32_t axis = 0; axis < 3; axis++) {
        assert_near(hit->normal[axis], outward[axis] / agent->radius, 1e-5);
        assert_near(hit->normal[axis] * length_of(toward), toward[axis], 2 * tolerance);
    }
}

uint32_t check_answers(const struct sim *sim) {
    struct expected_hit *expected = calloc(sim->count, sizeof *expected);
    if (!expected) abort();
    uint32_t first_hit = 0, total = 0;
    for (uint32_t i = 0; i < sim->query_count; i++) {
        const jostle_query *query = &sim->queries[i];
        const jostle_answer *answer = &sim->answers[i];
        const uint32_t count = find_expected_hits(sim, query, expected),
                       capacity = query->max_hits ? query->max_hits : 1;
        const bool wants_only_nearest =
            query->kind == JOSTLE_QUERY_NEAREST ||
            (query->kind == JOSTLE_QUERY_SWEEP && query->flags & JOSTLE_QUERY_FIRST_HITS);
        assert_int_equal(answer->first_hit, first_hit);
        assert_int_equal(answer->hit_count, count < capacity ? count : capacity);
        assert_int_equal(answer->flags,
                         count > capacity && !wants_only_nearest ? JOSTLE_ANSWER_TRUNCATED : 0);
        for (uint32_t hit = 0; hit < answer->hit_count; hit++)
            check_hit(sim, query, &sim->hits[first_hit + hit], &expected[hit]);
        first_hit += capacity;
        total += answer->hit_count;
    }
    free(expected);
    return total;
}
