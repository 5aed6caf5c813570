/* The benchmark's measurements: overlap, core speed and percentiles of frame times. */
#include <math.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "shm/base/clock.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { COUNT = 300 };

static void assert_near(double value, double expected) {
    if (!(fabs(value - expected) < 1e-6)) fail_msg("%.8f is not %.8f", value, expected);
}

static jostle_agent standing_at(double x, double y, double z) {
    return (jostle_agent){.position = {x, y, z}, .radius = 0.5f, .height = 2.0f};
}

static struct overlap overlap_of(jostle_agent a, jostle_agent b) {
    const jostle_agent pair[] = {a, b};
    struct overlap overlap;
    assert_true(measure_overlap(pair, 2, &overlap));
    return overlap;
}

static void overlap_is_depth_over_the_sum_of_radii(void **state) {
    (void)state;
    const jostle_agent origin = standing_at(0, 0, 0);
    assert_near(overlap_of(origin, standing_at(-0.75, 0, 0)).mean_percent, 25.0);
    assert_near(overlap_of(origin, standing_at(0, 0.75, 0.9)).mean_percent, 25.0); /* still side by side */
    assert_near(overlap_of(origin, standing_at(0, 0, 1.9)).mean_percent, 10.0);    /* feet on head */
    assert_near(overlap_of(origin, standing_at(0.3, 0, -1.4)).mean_percent, 50.0); /* cap against cap */
    assert_int_equal(overlap_of(origin, standing_at(1, 0, 0)).pair_count, 0);
    assert_int_equal(overlap_of(origin, standing_at(0, 0, 2.1)).pair_count, 0);
}

static void disabled_agents_and_nan_positions_overlap_nothing(void **state) {
    (void)state;
    jostle_agent disabled = standing_at(0, 0, 0);
    disabled.flags = JOSTLE_AGENT_DISABLED;
    assert_int_equal(overlap_of(standing_at(0, 0, 0), disabled).pair_count, 0);
    assert_int_equal(overlap_of(standing_at(0, 0, 0), standing_at(NAN, INFINITY, 0)).pair_count, 0);

    struct overlap overlap = {.pair_count = 1};
    assert_true(measure_overlap(NULL, 0, &overlap));
    assert_int_equal(overlap.pair_count, 0);
}

/* Even seeds put the crowd 1,000 km from the origin. */
static void scatter(jostle_agent *agents, uint32_t count, uint64_t seed) {
    const double centre = seed % 2 ? 0.0 : -1e6, half_width = 0.5 * sqrt(count);
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 2; axis++)
            agents[i].position[axis] = centre + random_uniform(&seed, -half_width, half_width);
        agents[i].position[2] = random_uniform(&seed, 0.0, 3.0);
        agents[i].radius = (float)random_uniform(&seed, 0.2, i % 50 == 49 ? 3.0 : 0.8);
        agents[i].height = (float)random_uniform(&seed, 0.1, 3.0);
    }
}

/* Returns the height of the point nearest to z on the segment at the core of the agent's capsule. */
static double nearest_on_axis(const jostle_agent *agent, double z) {
    const double low = agent->position[2] + agent->radius;
    return fmax(low, fmin(z, agent->position[2] + agent->height - agent->radius));
}

static double brute_depth(const jostle_agent *a, const jostle_agent *b) {
    const double on_a = nearest_on_axis(a, nearest_on_axis(b, a->position[2]));
    const double across = hypot(a->position[0] - b->position[0], a->position[1] - b->position[1]);
    return 100.0 * (1.0 - hypot(across, on_a - nearest_on_axis(b, on_a)) / ((double)a->radius + b->radius));
}

static void compare_with_brute_force(const jostle_agent *agents, uint32_t count) {
    struct overlap overlap;
    assert_true(measure_overlap(agents, count, &overlap));
    uint64_t pairs = 0, above_p99 = 0;
    double sum = 0.0, deepest = 0.0;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < i; j++) {
            const double depth = brute_depth(&agents[i], &agents[j]);
            if (depth <= 0.0) continue;
            pairs++;
            sum += depth;
            deepest = fmax(deepest, depth);
            above_p99 += depth > overlap.p99_percent + 1e-9;
        }
    }
    assert_int_equal(overlap.pair_count, pairs);
    assert_int_equal(above_p99, pairs / 100);
    assert_near(overlap.mean_percent * (double)pairs, sum);
    assert_near(overlap.max_percent, deepest);
}

static void overlap_matches_brute_force(void **state) {
    (void)state;
    static jostle_agent agents[COUNT];
    for (uint32_t seed = 1; seed <= 60; seed++) {
        const uint32_t count = seed % 3 ? COUNT : 2 + seed / 6; /* In a small crowd, cells share buckets. */
        scatter(agents, count, seed);
        compare_with_brute_force(agents, count);
    }
}

static void core_speed_counts_only_agents_within_twenty_metres(void **state) {
    (void)state;
    const jostle_agent agents[] = {
        {.position = {15, 15, 0}, .velocity = {90, 0, 0}},
        {.position = {0, -19.9, 0}, .velocity = {3, -4, 0}},
        {.position = {1, 1, 0}, .velocity = {0, 0, 1}},
        {.velocity = {90, 0, 0}, .flags = JOSTLE_AGENT_DISABLED},
    };
    assert_near(measure_core_speed(agents, 4), 3.0);
    assert_near(measure_core_speed(agents, 1), 0.0);
}

static void only_the_last_frames_are_timed(void **state) {
    (void)state;
    struct duration_window laps = {0};
    for (uint64_t ms = SCENE_FRAMES; ms >= 1; ms--) {
        duration_window_add(&laps, ms * NS_PER_MS);
        assert_near(duration_window_percentile_ms(&laps, 0), (double)ms);
    }
    assert_near(duration_window_percentile_ms(&laps, 50), 60.0);
    assert_near(duration_window_percentile_ms(&laps, 99), 119.0);
    assert_near(duration_window_percentile_ms(&laps, 100), 120.0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_is_depth_over_the_sum_of_radii),
        cmocka_unit_test(disabled_agents_and_nan_positions_overlap_nothing),
        cmocka_unit_test(overlap_matches_brute_force),
        cmocka_unit_test(core_speed_counts_only_agents_within_twenty_metres),
        cmocka_unit_test(only_the_last_frames_are_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
