/* Tests jostle_add_query, hostilities, sensors and the hash of the inputs through the daemon, in private and
 * in shared worlds. */
#include <math.h>
#include <pthread.h>

#include "tests/support/fixture.h"
#include "tests/support/walker.h"

static const jostle_query nearest = {.distance = 50, .kind = JOSTLE_QUERY_NEAREST};

/* ---- Adding queries */

enum { ASKERS = 4, ASKS = 3000 };

struct asker {
    jostle_frame *frame;
    uint32_t number, added_count, hit_count, indices[ASKS];
};

static void *ask_until_full(void *context) {
    struct asker *asker = context;
    for (uint32_t i = 0; i < ASKS; i++) {
        jostle_query query = nearest;
        query.position[1] = 1 + asker->number;
        query.max_hits = 1 + i % 7;
        if (jostle_add_query(asker->frame, &query, &asker->indices[asker->added_count]) != JOSTLE_OK)
            continue;
        asker->added_count++;
        asker->hit_count += query.max_hits;
    }
    return NULL;
}

static void every_query_that_threads_have_added_gets_its_hits(void **state) {
    start_daemon(*state, NULL);
    struct walker walker =
        walker_open(1, 0, (jostle_options){.name = "", .max_queries = ASKERS * ASKS, .max_hits = 30000});
    static struct asker askers[ASKERS];
    pthread_t threads[ASKERS];
    jostle_frame *frame = walker_fill(&walker);
    for (uint32_t i = 0; i < ASKERS; i++) {
        askers[i] = (struct asker){frame, .number = i};
        assert_int_equal(pthread_create(&threads[i], NULL, ask_until_full, &askers[i]), 0);
    }
    for (uint32_t i = 0; i < ASKERS; i++) pthread_join(threads[i], NULL);
    walker_send(&walker);
    const jostle_output *output = walker_finish(&walker);
    uint32_t query_count = 0, hit_count = 0;
    for (const struct asker *asker = askers; asker < askers + ASKERS; asker++) {
        query_count += asker->added_count;
        hit_count += asker->hit_count;
        for (uint32_t i = 0; i < asker->added_count; i++) {
            const jostle_answer *answer = &output->answers[asker->indices[i]];
            assert_true(answer->hit_count == 1 && answer->flags == 0);
            assert_real_in_range(output->hits[answer->first_hit].distance, 0.5 + asker->number,
                                 1 + asker->number);
        }
    }
    assert_int_equal(output->query_count, query_count);
    assert_int_equal(hit_count, 30000);
    jostle_close(walker.world);
}

static void a_query_that_is_refused_takes_nothing(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = walker_open(1, 0, (jostle_options){.name = "", .max_queries = 4, .max_hits = 10});
    jostle_frame *frame = walker_fill(&walker);
    uint32_t index = 99;
    jostle_query query = nearest;
    query.max_hits = 6;
    frame->queries[frame->query_count++] = query;
    frame->queries[frame->query_count++] = (jostle_query){.max_hits = 6};
    assert_fails(jostle_add_query(frame, &query, &index), JOSTLE_E_CAPACITY,
                 "wants 6 hits, the frame's queries have reserved 6");
    assert_fails(jostle_add_query(frame, &(jostle_query){.distance = NAN, .kind = 1}, &index),
                 JOSTLE_E_INVALID, "distance is nan");
    assert_fails(jostle_add_query(frame, &(jostle_query){.kind = 9}, &index), JOSTLE_E_INVALID, "kind is 9");
    assert_fails(
        jostle_add_query(frame, &(jostle_query){.kind = 1, .flags = JOSTLE_QUERY_FROM_AGENT}, &index),
        JOSTLE_E_INVALID, "filter.ignore_id must name");
    assert_fails(
        jostle_add_query(frame, &(jostle_query){.direction = {0, 0, 1}, .kind = JOSTLE_QUERY_BOX}, &index),
        JOSTLE_E_INVALID, "horizontal length");
    assert_int_equal(index, 99);
    assert_ok(jostle_add_query(frame, &nearest, &index));
    assert_int_equal(index, 2);
    assert_ok(jostle_add_query(frame, &nearest, NULL));
    assert_fails(jostle_add_query(frame, &nearest, &index), JOSTLE_E_CAPACITY, "max_queries 4");
    walker_send(&walker);
    assert_fails(jostle_add_query(frame, &nearest, &index), JOSTLE_E_INVALID, "has been submitted");
    assert_int_equal(walker_finish(&walker)->answers[3].hit_count, 1);
    jostle_close(walker.world);
}

static void bad_hostilities_sensors_and_flags_are_named(void **state) {
    start_daemon(*state, NULL);
    struct walker walker = walker_open(1, 0, (jostle_options){.name = ""});
    jostle_frame *frame = walker_fill(&walker);
    frame->hostilities[frame->hostility_count++] = (jostle_hostility){1, 2, 6};
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_INVALID,
                 "hostilities[0].flags has the unknown bits 0x6");
    walker_fill(&walker)->flags = 2;
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_INVALID, "flags have the unknown bits 0x2");
    jostle_obstacle sensor = {
        .half_extents = {1}, .shape = JOSTLE_SHAPE_SPHERE, .flags = JOSTLE_OBSTACLE_STARTS_EMPTY};
    frame = walker_fill(&walker);
    frame->obstacles[frame->obstacle_count++] = sensor;
    assert_fails(jostle_submit(walker.world, NULL), JOSTLE_E_INVALID, "without JOSTLE_OBSTACLE_SENSOR");
    sensor.flags = JOSTLE_OBSTACLE_SENSOR;
    jostle_level *level;
    assert_fails(jostle_create_level(
                     walker.world,
                     &(jostle_geometry){sizeof(jostle_geometry), .obstacle_count = 1, .obstacles = &sensor},
                     &level),
                 JOSTLE_E_INVALID, "obstacles[0] is a sensor");
    jostle_close(walker.world);
}

/* ---- Shared worlds */

static void members_share_hostilities_and_each_hears_of_its_own_agents(void **state) {
    start_daemon(*state, NULL);
    struct walker west = walker_open(1, 0, (jostle_options){.members = 2}),
                  east = walker_open(2, 5, (jostle_options){0});
    west.agent.team = 7;
    east.agent.team = 8;
    jostle_frame *frame = walker_fill(&west);
    frame->hostilities[frame->hostility_count++] = (jostle_hostility){8, 7, JOSTLE_HOSTILITY_ONE_WAY};
    frame->obstacles[frame->obstacle_count++] =
        (jostle_obstacle){.position = {5, 0, 0},
                          .half_extents = {2},
                          .id = 30,
                          .shape = JOSTLE_SHAPE_SPHERE,
                          .flags = JOSTLE_OBSTACLE_SENSOR | JOSTLE_OBSTACLE_STARTS_EMPTY};
    frame->flags = JOSTLE_FRAME_HASH_INPUTS;
    assert_ok(jostle_add_blast(
        frame, &(jostle_blast){{2, 0, 1}, .radius = 9, .flags = JOSTLE_BLAST_REPORTS, .id = 40}));
    for (uint16_t id = 1; id <= 2; id++)
        assert_ok(
            jostle_add_query(frame,
                             &(jostle_query){.distance = 9,
                                             .filter = {id, .team = 6 + id, .team_rule = JOSTLE_TEAM_HOSTILE},
                                             .kind = JOSTLE_QUERY_NEAREST,
                                             .flags = JOSTLE_QUERY_FROM_AGENT},
                             NULL));
    walker_send(&west);
    const jostle_output *theirs = walker_step(&east), *own = walker_finish(&west);
    assert_true(own->answers[0].hit_count == 0 && own->answers[1].hit_count == 1 &&
                own->hits[own->answers[1].first_hit].id == 1);
    assert_true(own->event_count == 1 && own->events[0].id == 1 && own->events[0].other_id == 40);
    assert_true(theirs->event_count == 2 && theirs->events[0].other_kind == JOSTLE_KIND_BLAST &&
                theirs->events[1].other_id == 30);
    assert_true(own->input_hash != 0 && theirs->input_hash == 0);
    jostle_close(west.world);
    jostle_close(east.world);
}

/* ---- The hash of the inputs */

/* Three agents far apart, of which the last is disabled, and one of each other record. */
static jostle_frame *fill_sample(jostle_world *world) {
    jostle_frame *frame;
    assert_ok(jostle_begin_frame(world, &frame));
    frame->flags = JOSTLE_FRAME_HASH_INPUTS;
    frame->agent_count = frame->profile_count = 3;
    for (uint16_t i = 0; i < 3; i++) {
        frame->agents[i] = (jostle_agent){i + 1U,
                                          {9.0 * i},
                                          .radius = 0.4f,
                                          .height = 1.8f,
                                          .mass = 80,
                                          .profile = i,
                                          .flags = i == 2 ? JOSTLE_AGENT_DISABLED : 0};
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 5};
        frame->orders[i] = (jostle_order){.goal = 0};
        frame->profiles[i] = jostle_default_profile(1);
        frame->profiles[i].friction = i;
    }
    frame->obstacles[frame->obstacle_count++] =
        (jostle_obstacle){.position = {0, 50, 0}, .half_extents = {1}, .shape = JOSTLE_SHAPE_SPHERE};
    frame->goals[frame->goal_count++] = (jostle_goal){.id = 1};
    frame->areas[frame->area_count++] = (jostle_area){.layer = 4, .cost = 2};
    frame->hostilities[frame->hostility_count++] = (jostle_hostility){1, 2, 0};
    return frame;
}

static const jostle_output *solve(jostle_world *world) {
    const jostle_output *output;
    uint64_t sequence;
    assert_ok(jostle_submit(world, &sequence));
    assert_ok(jostle_wait(world, sequence, TEST_TIMEOUT_MS, &output));
    return output;
}

static void the_input_hash_sees_what_the_state_hash_misses(void **state) {
    start_daemon(*state, NULL);
    jostle_world *world =
        walker_open(1, 0, (jostle_options){.name = "", .max_agents = 3, .max_goals = 1}).world;
    (void)fill_sample(world);
    const jostle_output first = *solve(world);
    for (uint32_t change = 0; change < 10; change++) {
        jostle_frame *frame = fill_sample(world);
        frame->agents[0].team = change == 0;
        frame->agents[1].mass += change == 1;
        frame->handoffs[1].max_acceleration += change == 2;
        frame->profiles[1].restitution = change == 3;
        frame->obstacles[0].position[0] = change == 4;
        frame->goals[0].radius = change == 5;
        frame->areas[0].mask = change == 6;
        frame->hostilities[0].flags = change == 7;
        if (change == 8) assert_ok(jostle_add_push(frame, &(jostle_push){.id = 77}));
        if (change == 9) frame->dt /= 2;
        const jostle_output *output = solve(world);
        assert_int_equal(output->hash, first.hash);
        assert_int_not_equal(output->input_hash, first.input_hash);
    }
    jostle_close(world);
}

static void the_input_hash_ignores_order_and_what_the_solver_does_not_read(void **state) {
    start_daemon(*state, NULL);
    jostle_world *world =
        walker_open(1, 0, (jostle_options){.name = "", .max_agents = 3, .max_goals = 1}).world;
    (void)fill_sample(world);
    const uint64_t expected = solve(world)->input_hash;
    jostle_frame *frame = fill_sample(world);
    frame->agents[2] = frame->agents[0];
    frame->agents[0] = (jostle_agent){.mass = NAN, .flags = JOSTLE_AGENT_DISABLED};
    frame->profiles[2] = frame->profiles[1];
    frame->agents[1].profile = 2;
    frame->handoffs[1].floor_height = 3;
    frame->orders[1].memory = 5;
    frame->game_tick = 9;
    assert_ok(jostle_add_query(frame, &nearest, NULL));
    assert_int_equal(solve(world)->input_hash, expected);

    assert_ok(jostle_continue_frame(world, &frame));
    assert_true(frame->flags == JOSTLE_FRAME_HASH_INPUTS && frame->hostility_count == 1 &&
                frame->game_tick == 0);
    frame->flags = 0;
    assert_int_equal(solve(world)->input_hash, 0);
    jostle_close(world);
}

/* Each of two members has an agent under orders to its own goal 1. */
static uint64_t hash_of_goals_at(const char *name, const double x[2]) {
    struct walker members[2];
    for (uint32_t i = 0; i < 2; i++)
        members[i] =
            walker_open(i + 1, 5.0 * i, (jostle_options){.name = name, .members = 2, .max_goals = 1});
    for (uint32_t i = 0; i < 2; i++) {
        jostle_frame *frame = walker_fill(&members[i]);
        frame->flags = JOSTLE_FRAME_HASH_INPUTS;
        frame->orders[0] = (jostle_order){.goal = 1, .speed = 3};
        frame->goals[frame->goal_count++] = (jostle_goal){.position = {x[i]}, .id = 1};
        walker_send(&members[i]);
    }
    const uint64_t hash = walker_finish(&members[0])->input_hash;
    for (uint32_t i = 0; i < 2; i++) jostle_close(members[i].world);
    return hash;
}

static void the_input_hash_knows_whose_goal_is_whose(void **state) {
    start_daemon(*state, NULL);
    const uint64_t hash = hash_of_goals_at("first", (const double[]){-20, 20});
    assert_int_equal(hash_of_goals_at("same", (const double[]){-20, 20}), hash);
    assert_int_not_equal(hash_of_goals_at("swapped", (const double[]){20, -20}), hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_query_that_threads_have_added_gets_its_hits),
        DAEMON_TEST(a_query_that_is_refused_takes_nothing),
        DAEMON_TEST(bad_hostilities_sensors_and_flags_are_named),
        DAEMON_TEST(members_share_hostilities_and_each_hears_of_its_own_agents),
        DAEMON_TEST(the_input_hash_sees_what_the_state_hash_misses),
        DAEMON_TEST(the_input_hash_ignores_order_and_what_the_solver_does_not_read),
        DAEMON_TEST(the_input_hash_knows_whose_goal_is_whose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
