/* Tests the corners and lengths that path queries give, also against shortest paths found by brute force. */
#include <math.h>

#include "tests/support/physics/orders_sim.h"

#define POINT(...) ((const double[3]){__VA_ARGS__})

static void a_path_has_the_corners_of_the_route_and_ends_at_its_end(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(1);
    add_block_obstacle(sim, -5, -30, 0, 5, 10, 3);
    add_path_query(sim, POINT(-15, 0, 0), POINT(15, 0.25, 0));
    add_path_query(sim, POINT(-15, 0, 0), POINT(-18, 4, 0));
    sim_run(sim, 1);

    const jostle_hit *hits = &sim->hits[sim->answers[0].first_hit], *end = path_end(sim, 0);
    assert_int_equal(sim->answers[0].flags, 0);
    assert_in_range(sim->answers[0].hit_count, 3, 5);
    double length = hypot(hits->point[0] + 15, hits->point[1]);
    for (const jostle_hit *hit = hits; hit < end; hit++) {
        assert_int_equal(hit->kind, JOSTLE_KIND_CORNER);
        assert_near(hit->distance, length, 0.001);
        assert_real_in_range(hypot(fabs(hit->point[0]) - 5, hit->point[1] - 10), 0.25, 1.2);
        length += hypot(hit[1].point[0] - hit->point[0], hit[1].point[1] - hit->point[1]);
    }
    assert_memory_equal(end->point, POINT(15, 0.25, 0), sizeof end->point);
    assert_real_in_range(end->distance, 38.1, 39.5);

    assert_int_equal(sim->answers[1].hit_count, 1);
    assert_near(path_end(sim, 1)->distance, 5, 0.001);
    sim_free(sim);
}

static void a_truncated_path_still_gives_its_length(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(1);
    add_bridge(sim);
    add_path_query(sim, POINT(0, 0, 0), POINT(0, 0, 3));
    add_path_query(sim, POINT(0, 0, 0), POINT(0, 0, 3))->max_hits = 1;
    sim_run(sim, 1);
    assert_int_equal(sim->answers[1].flags, JOSTLE_ANSWER_TRUNCATED);
    assert_int_equal(sim->answers[1].hit_count, 1);
    assert_memory_equal(path_end(sim, 0), path_end(sim, 1), sizeof(jostle_hit));
    assert_real_in_range(path_end(sim, 1)->distance, 21, 26);
    sim_free(sim);
}

static void a_query_says_when_there_is_no_route(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(1);
    add_pen(sim, 0, 0, 5);
    add_path_query(sim, POINT(-15, 0, 0), POINT(0, 0, 0));
    add_path_query(sim, POINT(0, 0, 0), POINT(900, 0, 0));
    sim_run(sim, 1);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(sim->answers[i].flags, JOSTLE_ANSWER_NO_ROUTE);
        assert_int_equal(sim->answers[i].hit_count, 0);
    }
    sim->obstacle_count--;
    sim_run(sim, 1);
    assert_near(path_end(sim, 0)->distance, 15, 0.001);
    assert_real_in_range(path_end(sim, 1)->distance, 912, 918);
    sim_free(sim);
}

static void the_ends_of_a_path_are_put_on_the_ground(void **state) {
    (void)state;
    for (int has_crate = 0; has_crate < 2; has_crate++) {
        struct sim *sim = orders_sim_new(1);
        if (has_crate) add_block_obstacle(sim, 28, 3, 0, 29, 4, 1);
        add_path_query(sim, POINT(0, 0, 50), POINT(30, 0, 40));
        sim_run(sim, 1);
        assert_near(path_end(sim, 0)->distance, 30, 0.01);
        assert_near(path_end(sim, 0)->point[2], 0, 0.001);
        sim_free(sim);
    }
}

static void a_query_that_names_an_agent_has_its_size_and_profile(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(3);
    add_wall_with_gap(sim, -0.5, 0.5, 2);
    sim_add_square(sim, 3, 10, -50, 0);
    sim->agents[1].radius = sim->agents[2].radius = 1.5f;
    sim->agents[2].profile = 1;
    sim->profile_count = 2;
    sim->profiles[1].mask = 2;
    for (uint64_t id = 1; id <= 4; id++)
        add_path_query(sim, POINT(-10, 0, 0), POINT(10, 0, 0))->filter.ignore_id = id;
    sim_run(sim, 1);
    assert_near(path_end(sim, 0)->distance, 20, 0.01);
    assert_near(path_end(sim, 1)->distance, 405, 5);
    assert_near(path_end(sim, 2)->distance, 20, 0.01);
    assert_int_equal(sim->answers[3].flags, JOSTLE_ANSWER_REJECTED);
    sim_free(sim);
}

/* ---- Against a visibility graph */

enum { BOXES = 40, VERTICES = 4 * BOXES + 2 };

/* Whether a segment enters any of the boxes, each grown by a margin. */
static bool crosses_box(const struct sim *sim, const double a[2], const double b[2], double margin) {
    for (const jostle_obstacle *box = sim->obstacles; box < sim->obstacles + sim->obstacle_count; box++) {
        double enter = 0, leave = 1;
        for (int axis = 0; axis < 2; axis++) {
            const double half = box->half_extents[axis] + margin, per_step = 1 / (b[axis] - a[axis] + 1e-12);
            const double low = (box->position[axis] - half - a[axis]) * per_step,
                         high = (box->position[axis] + half - a[axis]) * per_step;
            enter = fmax(enter, fmin(low, high));
            leave = fmin(leave, fmax(low, high));
        }
        if (enter < leave) return true;
    }
    return false;
}

/* Dijkstra's algorithm over the corners of the grown boxes. Returns infinity if there is no path. */
static double shortest_length(const struct sim *sim, const double from[2], const double to[2],
                              double margin) {
    double vertices[VERTICES][2] = {{from[0], from[1]}, {to[0], to[1]}}, lengths[VERTICES];
    for (uint32_t i = 0; i < 4 * BOXES; i++)
        for (uint32_t axis = 0; axis < 2; axis++)
            vertices[i + 2][axis] =
                sim->obstacles[i / 4].position[axis] +
                (i >> axis & 1 ? 1 : -1) * (sim->obstacles[i / 4].half_extents[axis] + margin + 1e-6);
    bool is_closed[VERTICES] = {false};
    for (uint32_t i = 0; i < VERTICES; i++) lengths[i] = i == 0 ? 0 : INFINITY;
    for (uint32_t at = 0; at != 1;) {
        is_closed[at] = true;
        uint32_t next = 1;
        for (uint32_t i = 1; i < VERTICES; i++) {
            const double length =
                lengths[at] + hypot(vertices[i][0] - vertices[at][0], vertices[i][1] - vertices[at][1]);
            if (length < lengths[i] && !crosses_box(sim, vertices[at], vertices[i], margin))
                lengths[i] = length;
            if (!is_closed[i] && lengths[i] < lengths[next]) next = i;
        }
        at = next;
    }
    return lengths[1];
}

static void random_free_point(const struct sim *sim, uint64_t *seed, double point[3]) {
    do
        for (int axis = 0; axis < 2; axis++) point[axis] = random_between(seed, -40, 40);
    while (crosses_box(sim, point, point, 0.8));
}

/* A passage is sure to be found if it is a cell wider than the walker, hence the two margins. */
static void paths_among_random_boxes_are_clear_and_nearly_shortest(void **state) {
    (void)state;
    enum { PATHS = 20 };
    double ratio_sum = 0;
    uint32_t found_count = 0;
    for (uint64_t round = 1, seed = 1; round <= scaled_count(24); round++) {
        struct sim *sim = orders_sim_new(1);
        for (int i = 0; i < BOXES; i++) {
            const double x = random_between(&seed, -45, 35), y = random_between(&seed, -45, 35);
            const double length = random_between(&seed, 2, 30), width = random_between(&seed, 0.1f, 4);
            add_block_obstacle(sim, x, y, 0, x + (i % 2 ? length : width), y + (i % 2 ? width : length), 3);
        }
        double ends[PATHS][2][3] = {{{0}}};
        for (int i = 0; i < 2 * PATHS; i++) random_free_point(sim, &seed, ends[i / 2][i % 2]);
        for (int i = 0; i < PATHS; i++) add_path_query(sim, ends[i][0], ends[i][1]);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < PATHS; i++) {
            const double upper = shortest_length(sim, ends[i][0], ends[i][1], 0.55);
            if (sim->answers[i].flags == JOSTLE_ANSWER_NO_ROUTE && upper == INFINITY) continue;
            const jostle_hit *first = &sim->hits[sim->answers[i].first_hit], *end = path_end(sim, i);
            for (const jostle_hit *hit = first; hit <= end; hit++)
                assert_false(crosses_box(sim, hit == first ? ends[i][0] : hit[-1].point, hit->point, 0.12));
            assert_real_in_range(end->distance, 0, 1.1 * upper + 1);
            ratio_sum += end->distance / shortest_length(sim, ends[i][0], ends[i][1], 0.27);
            found_count++;
        }
        sim_free(sim);
    }
    assert_real_in_range(ratio_sum / found_count, 1, 1.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_has_the_corners_of_the_route_and_ends_at_its_end),
        cmocka_unit_test(a_truncated_path_still_gives_its_length),
        cmocka_unit_test(a_query_says_when_there_is_no_route),
        cmocka_unit_test(the_ends_of_a_path_are_put_on_the_ground),
        cmocka_unit_test(a_query_that_names_an_agent_has_its_size_and_profile),
        cmocka_unit_test(paths_among_random_boxes_are_clear_and_nearly_shortest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
