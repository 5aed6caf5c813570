/* Tests sight, building sites, blasts, sensors and knock-backs in the situations that a game has. */
#include <math.h>

#include "tests/support/physics/combat_oracle.h"
#include "tests/support/physics/test_geometry.h"

static struct sim *new_battle(uint32_t max_agents) {
    struct sim *sim = sim_new(max_agents);
    sim_reserve(
        sim, (struct record_counts){
                 .obstacles = 256, .blasts = 256, .queries = 16, .hits = 64, .events = 1 << 16, .goals = 1});
    return sim;
}

static jostle_query *ask(struct sim *sim, jostle_query query) {
    sim->queries[sim->query_count] = query;
    return &sim->queries[sim->query_count++];
}

static const jostle_hit *first_hit(const struct sim *sim, uint32_t query) {
    assert_true(sim->answers[query].hit_count > 0);
    return &sim->hits[sim->answers[query].first_hit];
}

static jostle_query look_for_target(const struct sim *sim, uint32_t asker) {
    return (jostle_query){.distance = 50,
                          .filter.ignore_id = sim->agents[asker].id,
                          .kind = JOSTLE_QUERY_NEAREST,
                          .flags = JOSTLE_QUERY_FROM_AGENT | JOSTLE_QUERY_IN_SIGHT};
}

/* A plane that rises along x, from 0 to 64 m on both axes. */
static void set_hillside(struct sim *sim, float slope) {
    static float heights[65 * 65];
    for (uint32_t i = 0; i < 65 * 65; i++) heights[i] = slope * (float)(i % 65);
    const jostle_heightfield field = {
        .heights = heights, .columns = 65, .rows = 65, .spacing = {1, 1}, .id = 9};
    sim_set_level(sim, (jostle_geometry){.heightfields = &field, .heightfield_count = 1});
}

/* ---- Queries */

static void an_archer_sees_over_a_fence_and_out_of_a_tower_but_not_through_a_wall(void **state) {
    (void)state;
    struct sim *sim = new_battle(3);
    sim->agents[sim_add(sim, 0, 0, 0)].flags = JOSTLE_AGENT_KINEMATIC;
    const uint32_t behind_wall = sim_add(sim, 4, 0, 0), behind_fence = sim_add(sim, -9, 0, 0);
    add_block_obstacle(sim, 2, -5, 0, 2.2, 5, 3)->layer = 2;
    add_block_obstacle(sim, -2.2, -5, 0, -2, 5, 1);
    add_block_obstacle(sim, -1, -1, 0, 1, 1, 9);
    ask(sim, look_for_target(sim, 0));
    ask(sim, look_for_target(sim, 0))->geometry_mask = 1;
    ask(sim, look_for_target(sim, 0))->filter.mask = 1;
    sim_solve(sim);
    assert_int_equal(first_hit(sim, 0)->index, behind_fence);
    assert_int_equal(first_hit(sim, 1)->index, behind_wall);
    assert_int_equal(first_hit(sim, 2)->index, behind_fence);
    sim_free(sim);
}

static void a_search_for_buildings_does_not_see_through_other_layers(void **state) {
    (void)state;
    struct sim *sim = new_battle(2);
    sim_add(sim, 0, 0, 0);
    sim_add(sim, 4, 0, 0);
    add_block_obstacle(sim, 2, -9, 0, 2.2, 9, 5);
    jostle_obstacle *hidden = add_block_obstacle(sim, 6, -1, 0, 8, 1, 3),
                    *seen = add_block_obstacle(sim, -22, -1, 0, -20, 1, 3);
    hidden->layer = seen->layer = 2;
    seen->id = 77;
    jostle_query *query = ask(sim, look_for_target(sim, 0));
    query->flags |= JOSTLE_QUERY_FIND_GEOMETRY;
    query->geometry_mask = 2;
    sim_solve(sim);
    assert_int_equal(first_hit(sim, 0)->id, 77);
    sim_free(sim);
}

static void a_query_follows_its_agent_and_is_rejected_without_it(void **state) {
    (void)state;
    struct sim *sim = new_battle(500);
    const uint32_t runner = sim_add_coasting(sim, -50, 0, 60), dead = sim_add(sim, 0, 30, 0),
                   twin = sim_add(sim, 0, 40, 0);
    sim->agents[dead].flags = JOSTLE_AGENT_DISABLED;
    sim->agents[sim_add(sim, 0, 50, 0)].id = sim->agents[twin].id;
    const uint32_t idler = sim_add(sim, 100, 0, 0);
    sim_add_square(sim, 400, 2, 140, 0);
    for (uint32_t i = 0; i < 5; i++)
        ask(sim, (jostle_query){.position = {0.5, 0, 0},
                                .filter.ignore_id = sim->agents[i].id,
                                .kind = JOSTLE_QUERY_GROUND,
                                .flags = JOSTLE_QUERY_FROM_AGENT});
    sim_run(sim, 10);
    assert_true(sim->report.skipped_count > 300);
    assert_near(first_hit(sim, runner)->point[0], -39.5, 1e-4);
    assert_true(first_hit(sim, idler)->point[0] == 100.5);
    assert_int_equal(sim->answers[dead].flags, JOSTLE_ANSWER_REJECTED);
    assert_int_equal(sim->answers[twin].flags, JOSTLE_ANSWER_REJECTED);
    sim_free(sim);
}

static void a_site_is_free_if_it_only_touches_the_ground_and_its_neighbours(void **state) {
    (void)state;
    struct sim *sim = new_battle(1);
    sim_add(sim, 20, 0, 0);
    add_block_obstacle(sim, 2, -2, 0, 6, 2, 3);
    const double centres[] = {0, 0.01, 17.6, 17.61};
    for (uint32_t i = 0; i < 4; i++)
        ask(sim, (jostle_query){.position = {centres[i], 0, 1.5},
                                .direction = {2, 0, 0},
                                .radius = 2,
                                .distance = 1.5f,
                                .kind = JOSTLE_QUERY_BOX});
    sim_solve(sim);
    assert_int_equal(sim->answers[0].hit_count + sim->answers[2].hit_count, 0);
    assert_int_equal(first_hit(sim, 1)->kind, JOSTLE_KIND_GEOMETRY);
    assert_int_equal(first_hit(sim, 3)->kind, JOSTLE_KIND_AGENT);
    sim_free(sim);
}

static void a_site_inside_a_hill_is_not_free(void **state) {
    (void)state;
    struct sim *sim = new_battle(1);
    set_hillside(sim, 0.5f);
    for (uint32_t i = 0; i < 3; i++)
        ask(sim, (jostle_query){.position = {40, 30, 10.0 + 10 * i},
                                .direction = {2, 1, 0},
                                .radius = 2,
                                .distance = 1,
                                .kind = JOSTLE_QUERY_BOX});
    sim_solve(sim);
    assert_int_equal(first_hit(sim, 0)->id, 9);
    assert_int_equal(first_hit(sim, 1)->id, 9);
    assert_int_equal(sim->answers[2].hit_count, 0);
    sim_free_with_level(sim);
}

static void the_ground_is_found_from_any_height_and_by_storey(void **state) {
    (void)state;
    struct sim *sim = new_battle(1);
    set_hillside(sim, 0.25f);
    add_block_obstacle(sim, 30, 0, 20, 40, 10, 20.5);
    add_block_obstacle(sim, 30, 0, 20, 40, 10, 20.501);
    ask(sim, (jostle_query){.position = {10.5, 5, -1000}, .kind = JOSTLE_QUERY_GROUND});
    ask(sim, (jostle_query){.position = {36, 5, 0}, .kind = JOSTLE_QUERY_GROUND});
    ask(sim, (jostle_query){.position = {36, 5, 10}, .distance = 2, .kind = JOSTLE_QUERY_GROUND});
    ask(sim, (jostle_query){.position = {-1, 5, 0}, .kind = JOSTLE_QUERY_GROUND});
    sim_solve(sim);
    assert_near(first_hit(sim, 0)->point[2], 2.625, 1e-9);
    assert_near(first_hit(sim, 0)->distance, 1002.625, 1e-3);
    assert_near(first_hit(sim, 0)->normal[0], -0.25 / hypot(0.25, 1), 1e-6);
    assert_near(first_hit(sim, 1)->point[2], 20.501, 1e-5);
    assert_near(first_hit(sim, 2)->point[2], 9, 1e-9);
    assert_int_equal(sim->answers[3].hit_count + sim->answers[3].flags, 0);
    sim_free_with_level(sim);
}

static void an_army_behind_a_wall_does_not_use_up_the_search(void **state) {
    (void)state;
    struct sim *sim = new_battle(3002);
    sim_add(sim, 0, 0, 0);
    const uint32_t scout = sim_add(sim, -80, 0, 0);
    sim_add_square(sim, 3000, 1, 35, 0);
    add_block_obstacle(sim, 3, -90, 0, 4, 90, 5);
    convert_boxes_to_mesh(sim, 2, true);
    ask(sim, look_for_target(sim, 0))->distance = 100;
    sim_solve(sim);
    assert_int_equal(sim->answers[0].flags, 0);
    assert_int_equal(first_hit(sim, 0)->index, scout);
    sim_free_with_level(sim);
}

/* ---- Events */

static void sensors_count_a_marching_column_once_and_stop_nobody(void **state) {
    (void)state;
    struct sim *sim = new_battle(500);
    sim_add_square(sim, 100, 0.85, -8, 0);
    for (uint32_t i = 0; i < 100; i++) sim_steer(sim, i, 4, 0);
    sim_add_square(sim, 400, 2, 0, 100);
    add_block_obstacle(sim, 5, -1, 0, 6, 1, 2);
    struct sim *unwatched = sim_copy(sim);
    sim->obstacles[1] = *sim->obstacles;
    sim->obstacle_count = 0;
    add_block_obstacle(sim, 0, -20, 0, 0.01, 20, 2)->flags = JOSTLE_OBSTACLE_SENSOR;
    sim->obstacle_count = 2;
    jostle_obstacle *searchlight = add_block_obstacle(sim, -24, 70, 0, -23, 130, 2);
    searchlight->flags = JOSTLE_OBSTACLE_SENSOR;
    searchlight->velocity[0] = 12;
    uint32_t event_counts[500] = {0};
    for (uint32_t frame = 0; frame < 300; frame++) {
        sim_run(sim, 1);
        sim_run(unwatched, 1);
        assert_int_equal(sim->report.hash, unwatched->report.hash);
        assert_int_equal(sim->report.skipped_count, unwatched->report.skipped_count);
        for (const jostle_event *event = sim->events; event < sim->events + sim->report.event_count; event++)
            assert_int_equal(event->other_kind, event_counts[event->id - 1]++ ? JOSTLE_KIND_SENSOR_LEFT
                                                                              : JOSTLE_KIND_SENSOR_ENTERED);
    }
    assert_true(sim->report.skipped_count > 300);
    for (uint32_t i = 0; i < 500; i++) assert_int_equal(event_counts[i], 2);
    sim_free(sim);
    sim_free(unwatched);
}

static void queries_and_routes_ignore_a_sensor(void **state) {
    (void)state;
    struct sim *sim = new_battle(1);
    add_block_obstacle(sim, 2, -20, 0, 3, 20, 5)->flags = JOSTLE_OBSTACLE_SENSOR;
    ask(sim, (jostle_query){
                 .position = {0, 0, 1}, .direction = {1, 0, 0}, .distance = 9, .kind = JOSTLE_QUERY_SWEEP});
    ask(sim,
        (jostle_query){.direction = {9, 0, 0}, .distance = 1.8f, .radius = 0.4f, .kind = JOSTLE_QUERY_PATH});
    sim_solve(sim);
    assert_int_equal(sim->answers[0].hit_count, 0);
    assert_near(first_hit(sim, 1)->distance, 9, 0.01);
    sim_free(sim);
}

static void blasts_report_before_contacts_and_skip_ghosts(void **state) {
    (void)state;
    struct sim *sim = new_battle(4);
    sim->profile_count = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_EVENTS;
    sim_add_coasting(sim, 50, 0, 1);
    sim_add(sim, 50.7, 0, 0);
    sim->agents[sim_add(sim, 1, 0, 0)].flags = JOSTLE_AGENT_GHOST;
    const uint32_t tower = sim_add(sim, -2.4, 0, 0);
    sim->agents[tower].flags = JOSTLE_AGENT_KINEMATIC;
    sim->blasts[sim->blast_count++] = (jostle_blast){
        .position = {0, 0, 1}, .radius = 8, .impulse = 500, .flags = JOSTLE_BLAST_REPORTS, .id = 77};
    struct sim *cramped = sim_copy(sim);
    cramped->setup.capacity.events = 1;
    sim_solve(sim);
    sim_solve(cramped);
    assert_true(sim->report.event_count >= 2 && !sim->report.events_truncated);
    assert_true(sim->events[0].id == sim->agents[tower].id && sim->events[0].other_id == 77 &&
                sim->events[0].impulse == 0);
    assert_near(sim->events[0].strength, 0.75, 1e-6);
    assert_true(sim->events[1].id == sim->agents[0].id && sim->events[1].other_kind == JOSTLE_KIND_AGENT);
    assert_true(cramped->report.event_count == 1 && cramped->report.events_truncated);
    assert_memory_equal(cramped->events, sim->events, sizeof *sim->events);
    sim_free(sim);
    sim_free(cramped);
}

/* Every task has more work than it may do at once, and so stops in the middle of some agent. */
static void a_barrage_gives_the_same_as_unshielded_blasts_in_the_open(void **state) {
    (void)state;
    struct sim *sim = new_battle(250);
    sim_add_square(sim, 250, 1, 0, 0);
    add_block_obstacle(sim, 90, 0, 0, 91, 1, 1);
    for (; sim->blast_count < 256; sim->blast_count++)
        sim->blasts[sim->blast_count] = (jostle_blast){.position = {0.1 * sim->blast_count, 3, 4},
                                                       .radius = 60,
                                                       .impulse = 1,
                                                       .flags = JOSTLE_BLAST_REPORTS};
    struct sim *shielded = sim_copy(sim);
    for (uint32_t i = 0; i < 256; i++) shielded->blasts[i].flags |= JOSTLE_BLAST_SHIELDED;
    sim_solve(sim);
    sim_solve(shielded);
    assert_int_equal(shielded->report.event_count, 250 * 256);
    assert_memory_equal(shielded->events, sim->events, sizeof(jostle_event[250 * 256]));
    assert_int_equal(sim_digest(shielded), sim_digest(sim));
    assert_same_in_any_order(shielded);
    sim_free(sim);
    sim_free(shielded);
}

/* ---- Profiles */

static void a_steering_limit_holds_for_orders_and_leaves_a_knock_back_whole(void **state) {
    (void)state;
    struct sim *sim = new_battle(3);
    sim->profile_count = 1;
    sim->profiles[0].max_steering_speed = 2;
    sim_steer(sim, sim_add(sim, 0, 0, 0), 30, 40);
    sim->goals[sim->goal_count++] = (jostle_goal){.position = {60, -10, 0}, .id = 1};
    sim->orders[sim_add(sim, 0, -10, 0)] = (jostle_order){.goal = 1, .speed = 9};
    sim->handoffs[sim_add(sim, 0, -20, 0)].impulse[0] = 80 * 15;
    sim_run(sim, 60);
    assert_near(sim_speed(sim, 0), 2, 1e-4);
    assert_near(sim_speed(sim, 1), 2, 1e-4);
    assert_near(sim_speed(sim, 2), 15 - 10, 1e-2);
    sim_free(sim);
}

static void ground_friction_halts_a_body_on_the_ground_and_not_in_the_air(void **state) {
    (void)state;
    struct sim *sim = new_battle(4);
    sim->profile_count = 1;
    sim->profiles[0].ground_friction = 0.5f;
    sim->profiles[0].air_control = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_AVOIDS;
    add_block_obstacle(sim, -5, 15, 0, 50, 25, 1);
    const uint32_t on_floor = sim_add_coasting(sim, 0, 0, 8), on_roof = sim_add_coasting(sim, 0, 20, 8),
                   falling = sim_add_coasting(sim, 0, 40, 8);
    const uint32_t walker = sim_add(sim, 0, 60, 0);
    sim->agents[on_roof].position[2] = 1;
    sim->agents[falling].position[2] = 500;
    sim_steer(sim, on_floor, 0, 5);
    sim_steer(sim, walker, 3, 0);
    sim_run(sim, 150);
    for (uint32_t i = on_floor; i <= on_roof; i++) {
        assert_near(sim->agents[i].position[0], 8.0 * 8.0 / (2 * 0.5 * 9.81), 0.05);
        assert_true(sim_speed(sim, i) == 0);
    }
    assert_true(sim->agents[falling].velocity[0] == 8);
    assert_near(sim_speed(sim, walker), 3, 1e-4);
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_archer_sees_over_a_fence_and_out_of_a_tower_but_not_through_a_wall),
        cmocka_unit_test(a_search_for_buildings_does_not_see_through_other_layers),
        cmocka_unit_test(a_query_follows_its_agent_and_is_rejected_without_it),
        cmocka_unit_test(a_site_is_free_if_it_only_touches_the_ground_and_its_neighbours),
        cmocka_unit_test(a_site_inside_a_hill_is_not_free),
        cmocka_unit_test(the_ground_is_found_from_any_height_and_by_storey),
        cmocka_unit_test(an_army_behind_a_wall_does_not_use_up_the_search),
        cmocka_unit_test(sensors_count_a_marching_column_once_and_stop_nobody),
        cmocka_unit_test(queries_and_routes_ignore_a_sensor),
        cmocka_unit_test(blasts_report_before_contacts_and_skip_ghosts),
        cmocka_unit_test(a_barrage_gives_the_same_as_unshielded_blasts_in_the_open),
        cmocka_unit_test(a_steering_limit_holds_for_orders_and_leaves_a_knock_back_whole),
        cmocka_unit_test(ground_friction_halts_a_body_on_the_ground_and_not_in_the_air),
    };
    return run_with_both_solvers(tests);
}
