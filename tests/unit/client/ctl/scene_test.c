/* The agents of the benchmark scenes start and move as tests/bench/README.md defines. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "tests/support/test.h"

/* STRIDE is the prime by which agents are shuffled, so as a count it is a special case. */
enum { COUNT = 1003, STRIDE = 7919 };

static jostle_agent agents[STRIDE];
static jostle_handoff handoffs[COUNT];

static void assert_near(double value, double expected) {
    if (!(fabs(value - expected) < 2e-6)) fail_msg("%.7f is not %.7f", value, expected);
}

/* The expected values were computed independently, from the formulas in tests/bench/README.md. */
static void agents_start_and_steer_as_documented(void **state) {
    (void)state;
    static const struct {
        enum scene_kind scene;
        uint32_t index;
        double radius, position[2], desired[2];
    } samples[] = {
        {SCENE_MARCH, 0, 0.394166, {-24.027389, -24.189426}, {1.782529, -0.314923}},
        {SCENE_CLASH, 0, 0.394166, {-2.010956, -6.344521}, {4.000000, 0.000000}},
        {SCENE_SWARM, 0, 0.394166, {-13.441369, -11.689471}, {2.263706, 1.968663}},
        {SCENE_MARCH, 502, 0.372747, {-22.674383, -2.968492}, {1.662299, -0.240915}},
        {SCENE_CLASH, 502, 0.372747, {25.930247, -1.256147}, {-4.000000, 0.000000}},
        {SCENE_SWARM, 502, 0.372747, {-12.608719, -1.458425}, {2.980131, 0.344706}},
        {SCENE_MARCH, 1002, 0.372237, {-10.384956, -19.599858}, {1.282696, -0.217730}},
        {SCENE_CLASH, 1002, 0.372237, {14.046018, -5.308693}, {-4.000000, 0.000000}},
        {SCENE_SWARM, 1002, 0.372237, {-5.454248, -9.494993}, {1.494307, 2.601355}},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        scene_place(samples[i].scene, agents, COUNT);
        scene_steer(samples[i].scene, agents, handoffs, COUNT);
        const uint32_t index = samples[i].index;
        assert_int_equal(agents[index].id, index + 1);
        assert_near(agents[index].radius, samples[i].radius);
        assert_near(agents[index].height, 1.8);
        assert_near(agents[index].mass, 80.0);
        assert_near(handoffs[index].max_acceleration, 10.0);
        for (int axis = 0; axis < 2; axis++) {
            assert_near(agents[index].position[axis], samples[i].position[axis]);
            assert_near(handoffs[index].desired_velocity[axis], samples[i].desired[axis]);
        }
    }
}

static void press_is_swarm_with_a_tenth_heavy(void **state) {
    (void)state;
    static jostle_agent swarm[COUNT];
    scene_place(SCENE_SWARM, swarm, COUNT);
    scene_place(SCENE_PRESS, agents, COUNT);
    int heavy = 0;
    for (int i = 0; i < COUNT; i++) {
        if (agents[i].mass != 8000.0f) continue;
        agents[i].mass = 80.0f;
        heavy++;
    }
    assert_int_equal(heavy, 108);
    assert_memory_equal(agents, swarm, sizeof swarm);
}

static void the_swarm_slows_within_a_metre_of_the_origin(void **state) {
    (void)state;
    const jostle_agent near[] = {{.position = {0.5, 0.0, 0.0}}, {.position = {0.0, 0.0, 0.0}}};
    scene_steer(SCENE_SWARM, near, handoffs, 2);
    assert_near(handoffs[0].desired_velocity[0], -1.5);
    assert_near(handoffs[1].desired_velocity[0], 0.0);
}

static void no_agents_overlap_at_the_start_at_any_count(void **state) {
    (void)state;
    static const uint32_t counts[] = {1, 2, 81, COUNT, STRIDE};
    for (int scene = 0; scene < ALL_SCENE_COUNT; scene++) {
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            scene_place((enum scene_kind)scene, agents, counts[i]);
            struct overlap overlap;
            assert_true(measure_overlap(agents, counts[i], &overlap));
            assert_int_equal(overlap.pair_count, 0);
        }
    }
}

static void teams_are_the_armies_of_clash_and_elsewhere_mixed(void **state) {
    (void)state;
    scene_place(SCENE_CLASH, agents, COUNT);
    scene_assign_teams(SCENE_CLASH, agents, COUNT);
    for (int i = 0; i < COUNT; i++) assert_int_equal(agents[i].team, agents[i].position[0] < 0.0 ? 1 : 2);

    scene_place(SCENE_SWARM, agents, COUNT);
    scene_assign_teams(SCENE_SWARM, agents, COUNT);
    int counts[2][3] = {0};
    for (int i = 0; i < COUNT; i++) counts[agents[i].position[0] < 0.0][agents[i].team]++;
    for (int i = 0; i < 4; i++) assert_in_range(counts[i / 2][1 + i % 2], COUNT / 5, COUNT / 3);
}

static void churn_replaces_a_tenth_in_place_and_shuffles_all(void **state) {
    (void)state;
    static jostle_agent before[COUNT];
    scene_place(SCENE_CHURN, agents, COUNT);
    for (uint32_t frame = 1; frame <= 3; frame++) {
        memcpy(before, agents, sizeof before);
        uint64_t highest_id = 0;
        for (int i = 0; i < COUNT; i++) highest_id = before[i].id > highest_id ? before[i].id : highest_id;
        scene_advance(SCENE_CHURN, agents, COUNT, frame);
        int new_count = 0, unmoved = 0;
        for (int i = 0; i < COUNT; i++) {
            int same_id = 0, same_place = 0;
            for (int k = 0; k < COUNT; k++) {
                same_id += agents[k].id == agents[i].id;
                same_place += agents[k].position[0] == before[i].position[0] &&
                              agents[k].position[1] == before[i].position[1];
            }
            assert_int_equal(same_id, 1);
            assert_int_equal(same_place, 1);
            new_count += agents[i].id > highest_id;
            unmoved += agents[i].id == before[i].id;
        }
        assert_int_equal(new_count, 101);
        assert_in_range(unmoved, 0, 5);
    }
}

static void sizes_gives_each_octave_of_radius_a_similar_area(void **state) {
    (void)state;
    scene_place(SCENE_SIZES, agents, STRIDE);
    double areas[3] = {0}, total = 0.0;
    float smallest = INFINITY, largest = 0.0f;
    for (int i = 0; i < STRIDE; i++) {
        const float radius = agents[i].radius;
        smallest = fminf(smallest, radius);
        largest = fmaxf(largest, radius);
        areas[(radius > 0.43f) + (radius > 1.0f)] += radius * radius;
        total += radius * radius;
        assert_float_equal(agents[i].mass / (radius * radius), 568.89, 0.01);
    }
    assert_real_in_range(smallest, 0.2f, 0.201f);
    assert_real_in_range(largest, 1.99f, 2.0f);
    for (int i = 0; i < 3; i++) assert_in_range((int)(100.0 * areas[i] / total), 22, 44);
}

static void clumps_are_a_hundred_swarms_over_500_km(void **state) {
    (void)state;
    scene_place(SCENE_CLUMPS, agents, COUNT);
    scene_steer(SCENE_CLUMPS, agents, handoffs, COUNT);
    double west = 0.0, east = 0.0;
    int clumps = 0;
    for (int i = 0; i < COUNT; i++) {
        const double *position = agents[i].position;
        west = fmin(west, position[0]);
        east = fmax(east, position[0]);
        int first = 0;
        while (hypot(agents[first].position[0] - position[0], agents[first].position[1] - position[1]) > 1e3)
            first++;
        clumps += first == i;
        /* Two agents of one clump always steer toward each other. */
        double separation_rate = 0.0;
        for (int axis = 0; axis < 2; axis++)
            separation_rate += (position[axis] - agents[first].position[axis]) *
                               (handoffs[i].desired_velocity[axis] - handoffs[first].desired_velocity[axis]);
        if (first != i) assert_real_in_range(separation_rate, -INFINITY, -0.01);
    }
    assert_int_equal(clumps, 100);
    assert_in_range((int)((east - west) / 1e3), 500, 515);
}

static void flyers_keep_their_speed_and_stay_in_the_jam(void **state) {
    (void)state;
    scene_place(SCENE_FLYERS, agents, COUNT);
    int reversals = 0;
    for (uint32_t frame = 1; frame <= SCENE_FRAMES; frame++) {
        const jostle_agent before = agents[100];
        scene_advance(SCENE_FLYERS, agents, COUNT, frame);
        for (int i = 0; i < COUNT; i++) {
            const bool flies = i % 100 == 0;
            assert_float_equal(hypotf(agents[i].velocity[0], agents[i].velocity[1]), (flies ? 80 : 0), 1e-3);
            if (flies) assert_real_in_range(hypot(agents[i].position[0], agents[i].position[1]), 0, 11.2);
        }
        const bool has_reversed = before.velocity[0] != agents[100].velocity[0];
        reversals += has_reversed;
        for (int axis = 0; axis < 2 && !has_reversed; axis++)
            assert_near(agents[100].position[axis], before.position[axis] + before.velocity[axis] / 60.0);
    }
    assert_in_range(reversals, 35, 37); /* It flies 560 m along a segment of 15.8 m. */
}

static void a_twentieth_of_each_camp_walks(void **state) {
    (void)state;
    for (enum scene_kind scene = SCENE_CAMP; scene <= SCENE_PATROL; scene++) {
        if (!scene_is_camp(scene)) continue;
        scene_place(scene, agents, COUNT);
        scene_steer(scene, agents, handoffs, COUNT);
        int walker_count = 0;
        for (int i = 0; i < COUNT; i++) walker_count += handoffs[i].desired_velocity[1] >= 1.2f;
        const int slack = scene == SCENE_PATROL ? 15 : 0;
        assert_in_range(walker_count, COUNT / 20 - slack, COUNT / 20 + slack);
    }
}

static void a_third_of_a_battle_marches_and_a_third_asks(void **state) {
    (void)state;
    static jostle_order orders[COUNT];
    static jostle_query queries[COUNT];
    scene_place(SCENE_BATTLE, agents, COUNT);
    battle_give_orders(orders, COUNT);
    int marcher_count = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_in_range(orders[i].goal, 0, BATTLE_GOALS);
        assert_int_equal(orders[i].goal != 0, agents[i].profile == BATTLE_AVOIDING_PROFILE);
        marcher_count += orders[i].goal != 0;
    }
    assert_in_range(marcher_count, COUNT / 3 - 1, COUNT / 3 + 1);
    assert_in_range(battle_ask(agents, COUNT, false, queries), COUNT / 3 - 1, COUNT / 3 + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_start_and_steer_as_documented),
        cmocka_unit_test(press_is_swarm_with_a_tenth_heavy),
        cmocka_unit_test(the_swarm_slows_within_a_metre_of_the_origin),
        cmocka_unit_test(no_agents_overlap_at_the_start_at_any_count),
        cmocka_unit_test(teams_are_the_armies_of_clash_and_elsewhere_mixed),
        cmocka_unit_test(churn_replaces_a_tenth_in_place_and_shuffles_all),
        cmocka_unit_test(sizes_gives_each_octave_of_radius_a_similar_area),
        cmocka_unit_test(clumps_are_a_hundred_swarms_over_500_km),
        cmocka_unit_test(flyers_keep_their_speed_and_stay_in_the_jam),
        cmocka_unit_test(a_twentieth_of_each_camp_walks),
        cmocka_unit_test(a_third_of_a_battle_marches_and_a_third_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
