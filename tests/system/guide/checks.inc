/* Calls each function of docs/guide/, and checks the claims that the pages make about it.
 *
 * This is a cmocka program. It is not a .c file because it compiles only with guide.c, which guide_test.sh
 * extracts from the pages. */
#define main first_crowd_main
#include "guide.c"
#undef main

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Unlike assert_float_equal, this fails for a NaN. */
#define assert_near(value, expected, tolerance)                               \
    do {                                                                      \
        const double actual = (value);                                        \
        if (!(fabs(actual - (expected)) <= (tolerance)))                      \
            fail_msg("%s is %g, not %g", #value, actual, (double)(expected)); \
    } while (0)

enum { SECOND = 60 }; /* frames */
static const float EAST[3] = {1, 0, 0}, NORTH[3] = {0, 1, 0};

/* Each test starts with a new world and an empty crowd. */
static jostle_world *world;
static struct crowd crowd;

static int set_up(void **state) {
    (void)state;
    memset(&crowd, 0, sizeof crowd);
    world = open_world();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    jostle_close(world);
    return 0;
}

static const jostle_output *stand_for(int frame_count) {
    const jostle_output *output = NULL;
    for (int i = 0; i < frame_count; i++) {
        begin_frame(world, &crowd);
        output = finish_frame(world, &crowd);
    }
    return output;
}

static jostle_agent *spawn_in_team(uint16_t team, double x, double y) {
    jostle_agent *agent = spawn(&crowd, x, y);
    agent->team = team;
    return agent;
}

/* ---- first-crowd.md ---- */

static void an_agent_runs_at_3_metres_a_second_and_stops_at_its_goal(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&crowd, 0, 0);
    for (int i = 0; i < 4 * SECOND; i++) {
        steer_to(begin_frame(world, &crowd), 0, 3, 4);
        finish_frame(world, &crowd);
        if (i == SECOND) assert_near(hypotf(agent->velocity[0], agent->velocity[1]), 3, 0.01);
    }
    assert_near(agent->position[0], 3, 0.02);
    assert_near(agent->position[1], 4, 0.02);
}

/* ---- orders.md ---- */

static struct army army;

static int set_up_army(void **state) {
    (void)state;
    memset(&army, 0, sizeof army);
    world = open_world_with_goals();
    return 0;
}

typedef void scenery_function(jostle_frame *frame);

static void add_nothing(jostle_frame *frame) { (void)frame; }
static void add_wall(jostle_frame *frame) { add_building(frame, 0, 5, 10, 1); }
static void add_small_pond(jostle_frame *frame) { add_pond(frame, 0, 5, 3); }

/* These walls enclose the point (0, 10). */
static void add_yard(jostle_frame *frame) {
    for (int side = -1; side <= 1; side += 2) {
        add_building(frame, 0, 10 + 3 * side, 7, 1);
        add_building(frame, 3 * side, 10, 1, 7);
    }
}

static const jostle_output *march_for(int frame_count, scenery_function *add_scenery) {
    const jostle_output *output = NULL;
    for (int i = 0; i < frame_count; i++) {
        add_scenery(begin_army_frame(world, &army));
        output = finish_army_frame(world, &army);
    }
    return output;
}

static void an_agent_walks_round_a_building_to_the_exit_with_the_shortest_route(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&army.crowd, 0, 3);
    add_goal(&army, 7, 0, 7, 0);
    add_goal(&army, 7, 0, -2, 0);
    send_to(&army, 0, 7);
    assert_int_equal(count_results(march_for(SECOND, add_wall), JOSTLE_RESULT_ARRIVED), 0);
    assert_int_not_equal(army.orders[0].memory, 0);
    assert_int_equal(count_results(march_for(5 * SECOND, add_wall), JOSTLE_RESULT_ARRIVED), 1);
    assert_near(agent->position[1], -2, 0.6);

    army.goal_count = 1;
    assert_int_equal(count_results(march_for(12 * SECOND, add_wall), JOSTLE_RESULT_ARRIVED), 1);
    assert_near(agent->position[1], 7, 0.6);
}

static void an_agent_has_no_route_into_a_yard_until_its_walls_go(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&army.crowd, 0, 0);
    add_goal(&army, 1, 0, 9, 0);
    send_to(&army, 0, 1);
    assert_int_equal(count_results(march_for(5 * SECOND, add_yard), JOSTLE_RESULT_NO_ROUTE), 1);
    assert_near(agent->position[1], 5.8, 0.7);
    assert_int_equal(count_results(march_for(1, add_nothing), JOSTLE_RESULT_NO_ROUTE), 0);
    assert_int_equal(count_results(march_for(4 * SECOND, add_nothing), JOSTLE_RESULT_ARRIVED), 1);
}

static void a_squad_forms_ranks_beyond_a_building(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) spawn(&army.crowd, i - 2.5, 0);
    add_goal(&army, 1, 0, 15, 0);
    send_in_ranks(&army, 1, 3);
    assert_int_equal(count_results(march_for(20 * SECOND, add_wall), JOSTLE_RESULT_ARRIVED), 6);
    for (int i = 0; i < 6; i++) {
        assert_near(army.crowd.agents[i].position[0], 1.5 * (i % 3 - 1), 0.7);
        assert_near(army.crowd.agents[i].position[1], i < 3 ? 15 : 13.5, 0.7);
    }
}

static void an_agent_that_holds_is_walked_round_and_does_not_move(void **state) {
    (void)state;
    const jostle_agent *walker = spawn(&army.crowd, 0, 0), *sentry = spawn(&army.crowd, 0, 5);
    add_goal(&army, 1, 0, 10, 0);
    send_to(&army, 0, 1);
    hold_position(&army, 1);
    march_for(8 * SECOND, add_nothing);
    assert_near(walker->position[1], 10, 0.6);
    assert_near(hypot(sentry->position[0], sentry->position[1] - 5), 0, 0.001);
}

static void an_agent_keeps_out_of_the_pond(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&army.crowd, 0, 0);
    add_goal(&army, 1, 0, 10, 0);
    send_to(&army, 0, 1);
    for (int i = 0; i < 8 * SECOND; i++) {
        const jostle_output *output = march_for(1, add_small_pond);
        assert_int_equal(count_results(output, JOSTLE_RESULT_TOUCHED_WALL), 0);
        assert_true(hypot(agent->position[0], agent->position[1] - 5) > 2.5);
    }
    assert_near(agent->position[1], 10, 0.6);
}

static void a_path_query_gives_the_length_of_a_detour_or_no_route(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&army.crowd, 0, 0);
    jostle_frame *frame = begin_army_frame(world, &army);
    add_yard(frame);
    const uint32_t beyond = ask_route(frame, agent, (double[]){0, 20, 0});
    const uint32_t inside = ask_route(frame, agent, (double[]){0, 10, 0});
    const jostle_output *output = finish_army_frame(world, &army);
    assert_near(route_length(output, beyond), 23.5, 1.5); /* the shortest way round is over 22 m */
    assert_true(isinf(route_length(output, inside)));
}

/* ---- levels.md ---- */

/* Steers every agent due north, toward a point beyond the edge of the terrain. */
static const jostle_output *walk_north(const jostle_level *level, double *gate_x, bool is_opening,
                                       int frame_count) {
    const jostle_output *output = NULL;
    for (int tick = 0; tick < frame_count; tick++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        use_level(frame, level);
        add_gate(frame, gate_x, is_opening);
        for (uint32_t i = 0; i < crowd.count; i++) steer_to(frame, i, crowd.agents[i].position[0], 100);
        output = finish_frame(world, &crowd);
    }
    return output;
}

static void walkers_climb_the_field_and_stop_at_the_wall_the_gate_and_the_edge(void **state) {
    (void)state;
    const jostle_level *level = create_level(world);
    const jostle_agent *at_wall = spawn(&crowd, 10, 0), *at_gate = spawn(&crowd, 1, 0);
    double gate_x = 0;
    const jostle_output *output = walk_north(level, &gate_x, false, 5 * SECOND);
    assert_near(at_wall->position[1], 9.6, 0.05);
    assert_near(at_wall->position[2], 0.96, 0.01);
    assert_near(at_gate->position[1], 9.4, 0.05);
    assert_int_equal(output->results[0].ground_id, TERRAIN_ID);

    output = walk_north(level, &gate_x, true, 12 * SECOND);
    assert_near(gate_x, -4, 0.05);
    assert_near(at_wall->position[1], 9.6, 0.05);
    assert_near(at_gate->position[1], 32, 0.4);
    assert_true(output->results[1].flags & JOSTLE_RESULT_GROUNDED);
}

static void walkers_climb_a_step_of_nearly_half_a_metre(void **state) {
    (void)state;
    const jostle_level *level = create_level(world);
    const jostle_agent *agent = spawn(&crowd, 0, 0);
    for (int i = 0; i < 2 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        use_level(frame, level);
        frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){
            .shape = JOSTLE_SHAPE_BOX, .position = {3, 0, 0}, .half_extents = {2, 2, 0.45f}};
        steer_to(frame, 0, 3, 0);
        finish_frame(world, &crowd);
    }
    assert_near(agent->position[2], 0.45, 0.001);
}

static void the_opening_gate_carries_an_agent_who_stands_on_it(void **state) {
    (void)state;
    jostle_agent *agent = spawn(&crowd, 0, 10);
    agent->position[2] = 5;
    double gate_x = 0;
    for (int i = 0; i < SECOND; i++) {
        add_gate(begin_frame(world, &crowd), &gate_x, true);
        finish_frame(world, &crowd);
    }
    assert_near(agent->velocity[0], -1.5, 0.01);
}

static void an_agent_stands_on_the_ground_height_of_its_handoff(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&crowd, 0, 0);
    for (int i = 0; i < SECOND; i++) {
        stand_at_height(begin_frame(world, &crowd), 0, -2);
        finish_frame(world, &crowd);
    }
    assert_near(agent->position[2], -2, 1e-6);
}

static void a_crater_lowers_the_ground_of_the_new_level_only(void **state) {
    (void)state;
    const jostle_level *level = create_level(world), *levels[] = {dig(level, 32, 32, 1), level};
    for (int i = 0; i < 2; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        frame->level = levels[i];
        const uint32_t query = ask_for_ground(frame, 0.5, 0);
        assert_near(first_hit(finish_frame(world, &crowd), query)->point[2], i == 0 ? -2.2 : 0, 1e-6);
    }
}

static void a_walker_crosses_onto_a_tile_that_was_built_meanwhile(void **state) {
    (void)state;
    const jostle_level *level = create_level(world);
    jostle_level *tile = start_tile(world, &(jostle_heightfield){.id = 9, .position = {-96, -32, 0}, .spacing = {64, 64}, .columns = 2, .rows = 2,
                                                                 .heights = (const float[]){-3.2f, -3.2f, 3.2f, 3.2f}});
    spawn(&crowd, -30, 0);
    const jostle_output *output = NULL;
    for (int i = 0; i < 3 * SECOND; i++) {
        if (i == 10) check(jostle_wait_level(tile, -1));
        jostle_frame *frame = begin_frame(world, &crowd);
        use_level(frame, level);
        use_tile_if_built(frame, tile);
        steer_to(frame, 0, -35, 0);
        output = finish_frame(world, &crowd);
    }
    assert_int_equal(output->results[0].ground_id, 9);
}

/* ---- jumping.md ---- */

static void a_jump_reaches_its_height_and_cannot_be_repeated_in_the_air(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&crowd, 0, 0);
    const jostle_output *output = stand_for(1);
    double apex = 0;
    for (int i = 0; i < 3 * SECOND / 4; i++) {
        jump(begin_frame(world, &crowd), 0, &output->results[0], 1.2f);
        output = finish_frame(world, &crowd);
        apex = fmax(apex, agent->position[2]);
    }
    assert_near(apex, 1.2, 0.02);
    assert_true(stand_for(SECOND / 2)->results[0].flags & JOSTLE_RESULT_GROUNDED);
}

static void only_the_player_profile_steers_in_the_air(void **state) {
    (void)state;
    jostle_agent *plain = spawn(&crowd, 0, 0), *player = spawn(&crowd, 0, 5);
    plain->position[2] = player->position[2] = 10;
    player->profile = 1;
    for (int i = 0; i < SECOND / 2; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        frame->profiles[frame->profile_count++] = jostle_default_profile(1);
        frame->profiles[frame->profile_count++] = player_profile();
        steer_to(frame, 0, 100, 0);
        steer_to(frame, 1, 100, 5);
        finish_frame(world, &crowd);
    }
    assert_near(plain->velocity[0], 0, 0);
    assert_near(player->velocity[0], 1.5, 0.01);
}

static void a_knock_back_slides_a_stunned_agent_further(void **state) {
    (void)state;
    const jostle_agent *alert = spawn(&crowd, 0, 0), *stunned = spawn(&crowd, 5, 0);
    for (int i = 0; i < 3 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        if (i == 0) knock_back(frame, alert->id, NORTH);
        if (i == 0) knock_back(frame, stunned->id, NORTH);
        stun(frame, 1);
        finish_frame(world, &crowd);
    }
    assert_near(alert->position[1], 1.25, 0.03);
    assert_near(stunned->position[1], 5, 0.03);
}

static void an_explosion_throws_only_enemies_within_its_radius(void **state) {
    (void)state;
    const jostle_agent *enemy = spawn_in_team(2, 12.4, 20), *ally = spawn_in_team(1, 7.6, 20),
                       *distant = spawn_in_team(2, 10, 27);
    explode(begin_frame(world, &crowd), 10, 20, 1);
    const jostle_output *output = finish_frame(world, &crowd);
    assert_near(enemy->velocity[0], 900 / 80.0 * 2 / 3, 0.5); /* a third of the way out */
    assert_near(enemy->velocity[2], 4.4, 0.5); /* the lift, and the upward part of the outward push */
    assert_false(output->results[0].flags & JOSTLE_RESULT_GROUNDED);
    assert_near(ally->velocity[0], 0, 0);
    assert_near(distant->velocity[1], 0, 0);
}

static float blast_damage[2];
static void add_blast_damage(uint64_t id, float damage) { blast_damage[id != crowd.agents[0].id] += damage; }

static void an_explosion_hurts_those_in_the_open_and_not_behind_the_gate(void **state) {
    (void)state;
    spawn_in_team(2, 2.4, 9);
    spawn_in_team(2, 0, 11);
    jostle_frame *frame = begin_frame(world, &crowd);
    add_gate(frame, &(double){0}, false);
    explode(frame, 0, 9, 1);
    report_blasts(finish_frame(world, &crowd), add_blast_damage);
    assert_near(blast_damage[0], 66, 1);
    assert_near(blast_damage[1], 0, 0);
}

/* ---- melee.md ---- */

static jostle_frame *begin_war(void) {
    jostle_frame *frame = begin_frame(world, &crowd);
    declare_war(frame);
    return frame;
}

static void a_site_is_free_until_someone_stands_on_it(void **state) {
    (void)state;
    spawn(&crowd, 0, 0);
    jostle_frame *frame = begin_frame(world, &crowd);
    const uint32_t taken = test_site(frame, 3.3, 0, 0), vacant = test_site(frame, 0, 2.5, 0);
    const jostle_output *output = finish_frame(world, &crowd);
    assert_non_null(first_hit(output, taken));
    assert_null(first_hit(output, vacant));
}

static void a_sensor_counts_a_walker_while_it_passes(void **state) {
    (void)state;
    const jostle_agent *agent = spawn(&crowd, -4, 0);
    int count = 0;
    for (int i = 0; i < 3 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        watch_flag(frame);
        steer_to(frame, 0, 9, 0);
        count_visitors(finish_frame(world, &crowd), &count);
        assert_int_equal(count, fabs(agent->position[0]) < 2.4);
    }
    assert_true(agent->position[0] > 3);
}

static void the_nearest_enemy_is_found_past_allies_and_neutrals_but_not_through_a_wall(void **state) {
    (void)state;
    const jostle_agent *seeker = spawn_in_team(1, 0, 0), *loner = spawn_in_team(1, 50, 0);
    spawn_in_team(1, 1, 0);
    spawn_in_team(2, 0, 6);
    spawn_in_team(VILLAGERS, 0, -2);
    spawn_in_team(2, 50, 5);
    const jostle_agent *nearest = spawn_in_team(2, -4, 0);
    jostle_frame *frame = begin_war();
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){.shape = JOSTLE_SHAPE_BOX, .position = {50, 2, 1}, .half_extents = {1, 0.1f, 1}};
    const uint32_t fruitless = seek_enemy(frame, loner), fruitful = seek_enemy(frame, seeker);
    const jostle_output *output = finish_frame(world, &crowd);
    assert_null(first_hit(output, fruitless));
    assert_non_null(first_hit(output, fruitful));
    assert_int_equal(first_hit(output, fruitful)->id, nearest->id);
    assert_near(first_hit(output, fruitful)->distance, 3.6, 0.001);
}

static void a_swing_hurts_the_three_nearest_enemies_in_its_arc(void **state) {
    (void)state;
    const struct {
        uint16_t team;
        double x, y;
        int health;
    } fighters[] = {
        {1, 0, 0, 100}, /* attacks to the east */
        {2, 1, 0, 90},       {2, 1.2, 1.2, 90},
        {2, 1.2, -1.2, 90},  {2, 2.2, 0, 100}, /* a fourth enemy in the arc */
        {2, -0.1, 1.3, 100},                   /* just outside the arc */
        {1, 20, 0, 100},                       /* attacks to the east too */
        {1, 21, 0, 100},                       /* an ally */
        {2, 22.6, 0, 100},                     /* just out of reach */
    };
    enum { COUNT = sizeof fighters / sizeof *fighters };
    int health[COUNT];
    for (int i = 0; i < COUNT; i++) {
        spawn_in_team(fighters[i].team, fighters[i].x, fighters[i].y);
        health[i] = 100;
    }
    jostle_frame *frame = begin_war();
    const uint32_t miss = swing(frame, &crowd.agents[6], EAST), hit = swing(frame, &crowd.agents[0], EAST);
    const jostle_output *output = finish_frame(world, &crowd);
    deal_damage(output, miss, health);
    deal_damage(output, hit, health);
    for (int i = 0; i < COUNT; i++) assert_int_equal(health[i], fighters[i].health);
}

static void a_shot_hits_an_enemy_in_the_open_and_the_gate_in_front_of_another(void **state) {
    (void)state;
    const jostle_agent *archer = spawn_in_team(1, 0, 0), *exposed = spawn_in_team(2, 30, 0);
    spawn_in_team(2, 0, 30);
    jostle_frame *frame = begin_war();
    add_gate(frame, &(double){0}, false);
    const uint32_t east = shoot(frame, archer, EAST), north = shoot(frame, archer, NORTH);
    const jostle_output *output = finish_frame(world, &crowd);
    assert_non_null(first_hit(output, east));
    assert_int_equal(first_hit(output, east)->kind, JOSTLE_KIND_AGENT);
    assert_int_equal(first_hit(output, east)->id, exposed->id);
    assert_non_null(first_hit(output, north));
    assert_int_equal(first_hit(output, north)->kind, JOSTLE_KIND_GEOMETRY);
    assert_int_equal(first_hit(output, north)->id, GATE_ID);
}

static float impulse_by_id[8];
static void add_impulse(uint64_t id, float impulse) { impulse_by_id[id] += impulse; }

static void a_charge_hurts_its_victim_and_leaning_does_not(void **state) {
    (void)state;
    jostle_agent *charger = spawn(&crowd, 0, 0), *leaner = spawn(&crowd, 0, 10);
    jostle_agent *victim = spawn(&crowd, 2, 0), *post = spawn(&crowd, 0.8, 10);
    charger->mass = leaner->mass = 600;
    charger->profile = leaner->profile = 1;
    charger->velocity[0] = 10;
    post->flags = JOSTLE_AGENT_KINEMATIC;
    for (int i = 0; i < SECOND / 2; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        frame->profiles[frame->profile_count++] = jostle_default_profile(1);
        frame->profiles[frame->profile_count++] = cavalry_profile();
        steer_to(frame, 1, 100, 10);
        const jostle_output *output = finish_frame(world, &crowd);
        report_impacts(output, add_impulse);
        if (i == SECOND / 2 - 1) assert_near(output->results[1].pressure / SECOND, 100, 5);
    }
    assert_in_range(impulse_by_id[victim->id], 400, 900);
    assert_near(impulse_by_id[post->id], 0, 0);
    assert_near(impulse_by_id[0], 0, 0); /* the floor */
}

/* ---- corpses.md ---- */

static void the_living_walk_through_a_corpse_that_stays_on_the_level(void **state) {
    (void)state;
    const jostle_level *level = create_level(world);
    jostle_agent *walker = spawn(&crowd, 0, 0), *corpse = spawn(&crowd, 2, 0), *other = spawn(&crowd, 6, 0);
    make_corpse(corpse);
    for (int i = 0; i < 4 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        frame->level = level;
        set_profiles(frame);
        steer_to(frame, 0, 5, 0);
        steer_to(frame, 2, 5, 0);
        finish_frame(world, &crowd);
    }
    assert_near(corpse->position[0], 2, 0.001);
    assert_near(corpse->position[2], 0, 0.001);
    assert_near(walker->position[0], 5, 0.8);
    assert_near(other->position[0] - walker->position[0], 0.8, 0.02); /* the living still collide */
}

static void a_corpse_rests_on_top_of_another(void **state) {
    (void)state;
    jostle_agent *lower = spawn(&crowd, 0, 0), *upper = spawn(&crowd, 0.1, 0);
    make_corpse(lower);
    make_corpse(upper);
    upper->position[2] = 1.5;
    for (int i = 0; i < 2 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        set_profiles(frame);
        let_corpses_pile_up(frame);
        finish_frame(world, &crowd);
    }
    assert_near(upper->position[2], 0.8, 0.05);
}

static void a_thrown_corpse_is_removed_only_once_it_has_settled(void **state) {
    (void)state;
    make_corpse(spawn(&crowd, 2, 0));
    const uint64_t survivor_id = spawn(&crowd, 50, 0)->id;
    make_corpse(spawn(&crowd, 60, 0));
    for (int i = 0; i < 3 * SECOND; i++) {
        jostle_frame *frame = begin_frame(world, &crowd);
        set_profiles(frame);
        if (i == 0) explode(frame, 0, 0, 1);
        remove_settled_corpses(&crowd, finish_frame(world, &crowd));
        if (i == 0 || i == SECOND) assert_int_equal(crowd.count, 2);
    }
    assert_int_equal(crowd.count, 1);
    assert_int_equal(crowd.agents[0].id, survivor_id);
}

/* ---- large-crowds.md ---- */

static void only_the_agent_that_walks_through_a_resting_camp_is_visited(void **state) {
    (void)state;
    enum { COUNT = 100 };
    static struct transform transforms[COUNT];
    jostle_frame *frame = continue_frame(world);
    assert_int_equal(frame->agent_count, 0);
    for (int i = 0; i < COUNT; i++) assert_true(enlist(frame, spawn(&crowd, 5 * (i % 10), 5 * (i / 10))));
    solve_and_update(world, transforms);

    frame = continue_frame(world);
    dismiss(frame, 0);
    frame->handoffs[0].desired_velocity[0] = 2;
    for (int i = 0; i < SECOND; i++) {
        assert_int_equal(solve_and_update(world, transforms), 1);
        frame = continue_frame(world);
    }
    assert_int_equal(frame->agent_count, COUNT - 1);
    assert_int_equal(frame->agents[0].id, COUNT);
    assert_near(frame->agents[0].position[0], 45 + 1.8, 0.05);
    assert_near(transforms[0].x, frame->agents[0].position[0], 1e-5);
    assert_int_equal(finish_frame(world, &crowd)->resting_count, COUNT - 2);
}

/* ---- lockstep.md ---- */

static struct input true_input(uint64_t tick) { return (struct input){{(double)(tick % 7), -2}}; }

static uint64_t last_hash(const struct match *match) {
    return match->history[(match->tick - 1) % HISTORY].hash;
}

static void a_rollback_gives_the_hash_of_a_peer_that_never_mispredicted(void **state) {
    (void)state;
    enum { TICKS = 50, WRONG_TICK = TICKS - HISTORY };
    static struct match reference, predicting;
    for (int row = 0; row < 10; row++)
        for (int column = 0; column < 10; column++) spawn(&crowd, 0.8 * column, 0.8 * row);
    reference.crowd = predicting.crowd = crowd;
    reference.world = open_lockstep_world(jostle_get_info(world)->simulation_version);
    predicting.world = open_lockstep_world(jostle_get_info(world)->simulation_version);
    for (uint64_t tick = 0; tick < TICKS; tick++) {
        play_tick(&reference, true_input(tick));
        play_tick(&predicting, tick == WRONG_TICK ? (struct input){{-50, 50}} : true_input(tick));
    }
    assert_int_not_equal(last_hash(&predicting), last_hash(&reference));

    assert_false(correct_input(&predicting, WRONG_TICK - 1, true_input(0)));
    assert_false(correct_input(&predicting, TICKS, true_input(0)));
    assert_true(correct_input(&predicting, WRONG_TICK, true_input(WRONG_TICK)));
    assert_int_equal(predicting.tick, TICKS);
    assert_int_equal(last_hash(&predicting), last_hash(&reference));
    assert_memory_equal(predicting.crowd.agents, reference.crowd.agents, sizeof crowd.agents);
    jostle_close(reference.world);
    jostle_close(predicting.world);
}

/* ---- production.md ---- */

/* The linker sends calls of jostle_wait here, so that a test can simulate an absent daemon without waiting
 * ten seconds for the real error. */
static int waits_to_fail;
__typeof__(jostle_wait) __real_jostle_wait, __wrap_jostle_wait;

jostle_status __wrap_jostle_wait(jostle_world *waiter, uint64_t sequence, int timeout_ms,
                                 const jostle_output **output) {
    if (waits_to_fail == 0) return __real_jostle_wait(waiter, sequence, timeout_ms, output);
    waits_to_fail--;
    return JOSTLE_E_UNAVAILABLE;
}

static void a_server_keeps_waiting_while_the_daemon_is_away(void **state) {
    (void)state;
    uint64_t sequence;
    begin_frame(world, &crowd);
    check(jostle_submit(world, &sequence));
    waits_to_fail = 2;
    assert_int_equal(wait_through_restarts(world, sequence)->sequence, sequence);
    assert_int_equal(waits_to_fail, 0);
}

static void only_the_rejected_agent_is_logged_with_its_bad_field(void **state) {
    (void)state;
    char line[512];
    spawn(&crowd, 0, 0);
    spawn(&crowd, 5, 0)->mass = NAN;
    FILE *log = tmpfile();
    assert_non_null(log);
    log_rejections(world, stand_for(1), log);
    rewind(log);
    assert_non_null(fgets(line, sizeof line, log));
    assert_memory_equal(line, "agent 1: ", strlen("agent 1: "));
    assert_non_null(strstr(line, "mass"));
    assert_null(fgets(line, sizeof line, log));
    fclose(log);
}

#define guide_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define army_test(name) cmocka_unit_test_setup_teardown(name, set_up_army, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        guide_test(an_agent_runs_at_3_metres_a_second_and_stops_at_its_goal),
        army_test(an_agent_walks_round_a_building_to_the_exit_with_the_shortest_route),
        army_test(an_agent_has_no_route_into_a_yard_until_its_walls_go),
        army_test(a_squad_forms_ranks_beyond_a_building),
        army_test(an_agent_that_holds_is_walked_round_and_does_not_move),
        army_test(an_agent_keeps_out_of_the_pond),
        army_test(a_path_query_gives_the_length_of_a_detour_or_no_route),
        guide_test(walkers_climb_the_field_and_stop_at_the_wall_the_gate_and_the_edge),
        guide_test(walkers_climb_a_step_of_nearly_half_a_metre),
        guide_test(the_opening_gate_carries_an_agent_who_stands_on_it),
        guide_test(an_agent_stands_on_the_ground_height_of_its_handoff),
        guide_test(a_crater_lowers_the_ground_of_the_new_level_only),
        guide_test(a_walker_crosses_onto_a_tile_that_was_built_meanwhile),
        guide_test(a_jump_reaches_its_height_and_cannot_be_repeated_in_the_air),
        guide_test(only_the_player_profile_steers_in_the_air),
        guide_test(a_knock_back_slides_a_stunned_agent_further),
        guide_test(an_explosion_throws_only_enemies_within_its_radius),
        guide_test(an_explosion_hurts_those_in_the_open_and_not_behind_the_gate),
        guide_test(the_nearest_enemy_is_found_past_allies_and_neutrals_but_not_through_a_wall),
        guide_test(a_site_is_free_until_someone_stands_on_it),
        guide_test(a_sensor_counts_a_walker_while_it_passes),
        guide_test(a_swing_hurts_the_three_nearest_enemies_in_its_arc),
        guide_test(a_shot_hits_an_enemy_in_the_open_and_the_gate_in_front_of_another),
        guide_test(a_charge_hurts_its_victim_and_leaning_does_not),
        guide_test(the_living_walk_through_a_corpse_that_stays_on_the_level),
        guide_test(a_corpse_rests_on_top_of_another),
        guide_test(a_thrown_corpse_is_removed_only_once_it_has_settled),
        guide_test(only_the_agent_that_walks_through_a_resting_camp_is_visited),
        guide_test(a_rollback_gives_the_hash_of_a_peer_that_never_mispredicted),
        guide_test(a_server_keeps_waiting_while_the_daemon_is_away),
        guide_test(only_the_rejected_agent_is_logged_with_its_bad_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
