/* Sends obstacles, pushes, blasts and queries through the daemon, and checks the outputs and the capacity
 * limits. */
#include <math.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/world.h"
#include "shm/base/version.h"
#include "tests/support/fixture.h"
#include "tests/support/peer.h"
#include "tests/support/test_level.h"

static void a_frame_with_every_record_type_matches_the_solver_run_in_process(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(200, (jostle_options){0});
    for (int i = 0; i < 3; i++) {
        const jostle_output *output = play_busy_frame(&game, NULL, NULL);
        assert_int_not_equal(output->event_count, 0);
        assert_int_equal(output->flags, 0);
        assert_int_not_equal(output->query_ns, 0);
        assert_int_equal(output->answers[1].hit_count, 2);
    }
    const jostle_output *plain = NULL;
    assert_ok(jostle_wait(game.world, game_submit(&game), -1, &plain));
    assert_int_equal(plain->event_count, 0);
    assert_int_equal(plain->query_count, 0);
    assert_int_equal(plain->query_ns, 0);
    game_close(&game);
}

static void truncated_events_and_hits_are_flagged_and_change_no_result(void **state) {
    start_daemon(*state, NULL);
    struct game large = game_open(200, (jostle_options){0});
    struct game small = game_open(200, (jostle_options){.max_events = 2, .max_hits = 1});
    play_busy_frame(&large, NULL, NULL);
    const jostle_output *output = play_busy_frame(&small, NULL, NULL);
    assert_in_range(output->event_count, 0, 2);
    assert_int_equal(output->flags, JOSTLE_OUTPUT_EVENTS_TRUNCATED);
    assert_true(output->answers[1].flags & JOSTLE_ANSWER_TRUNCATED);
    assert_int_equal(small.hash, large.hash);
    game_close(&large);
    game_close(&small);
}

enum { THREAD_COUNT = 4, PUSHES_EACH = 2000, BLASTS_EACH = 8, AGENT_COUNT = 100 };

struct pusher {
    jostle_frame *frame;
    uint32_t index;
    uint32_t accepted_count, full_count;
};

static void *push_and_blast(void *argument) {
    struct pusher *pusher = argument;
    for (uint32_t i = 0; i < PUSHES_EACH + BLASTS_EACH; i++) {
        const float strength = (float)(pusher->index + 1) / (float)(i % 13 + 1);
        const jostle_push push = {.id = i % AGENT_COUNT + 1, .impulse = {strength}};
        const jostle_blast blast = {.position = {pusher->index, 0, 1}, .radius = 4, .impulse = strength};
        const jostle_status status =
            i < BLASTS_EACH ? jostle_add_blast(pusher->frame, &blast) : jostle_add_push(pusher->frame, &push);
        pusher->accepted_count += status == JOSTLE_OK;
        pusher->full_count += status == JOSTLE_E_CAPACITY;
    }
    return NULL;
}

/* Plays one frame that THREAD_COUNT pushers fill, in parallel or in turn. Returns the totals of their
 * counts. */
static struct pusher play_pushed_frame(struct game *game, bool in_parallel) {
    struct pusher pushers[THREAD_COUNT], sum = {.frame = game_fill(game)};
    pthread_t threads[THREAD_COUNT];
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        pushers[i] = (struct pusher){.frame = sum.frame, .index = i};
        if (in_parallel)
            assert_int_equal(pthread_create(&threads[i], NULL, push_and_blast, &pushers[i]), 0);
        else
            push_and_blast(&pushers[i]);
    }
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        if (in_parallel) pthread_join(threads[i], NULL);
        sum.accepted_count += pushers[i].accepted_count;
        sum.full_count += pushers[i].full_count;
    }
    uint64_t sequence = 0;
    assert_ok(jostle_submit(game->world, &sequence));
    game_finish(game, sequence);
    return sum;
}

static void pushes_from_many_threads_give_the_same_result_as_from_one(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.max_pushes = THREAD_COUNT * PUSHES_EACH};
    struct game serial = game_open(AGENT_COUNT, options), parallel = game_open(AGENT_COUNT, options);
    for (uint32_t frame = 1; frame <= 3; frame++) {
        assert_int_equal(play_pushed_frame(&serial, false).full_count, 0);
        assert_int_equal(play_pushed_frame(&parallel, true).full_count, 0);
        assert_int_equal(parallel.hash, serial.hash);
        assert_int_not_equal(parallel.hash, expected_hash(AGENT_COUNT, frame));
    }
    game_close(&serial);
    game_close(&parallel);
}

static void every_concurrent_push_is_either_accepted_or_refused(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(AGENT_COUNT, (jostle_options){.max_pushes = 5000, .max_blasts = 20});
    const struct pusher sum = play_pushed_frame(&game, true);
    assert_int_equal(sum.accepted_count, 5020);
    assert_int_equal(sum.accepted_count + sum.full_count, THREAD_COUNT * (PUSHES_EACH + BLASTS_EACH));
    const struct frame_header *header = &ring_input(&game.world->backend->ring)->slots[0].header;
    assert_int_equal(header->counts.pushes, 5000);
    assert_int_equal(header->counts.blasts, 20);
    game_close(&game);
}

static void bad_late_and_surplus_records_get_clear_errors(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, (jostle_options){.max_pushes = 1, .max_queries = 1});
    const jostle_push push = {.id = 1, .impulse = {500}};
    jostle_frame *frame = game_fill(&game);
    assert_fails(jostle_add_push(frame, &(jostle_push){.id = 1, .impulse = {0, NAN}}), JOSTLE_E_INVALID,
                 "impulse[1]");
    assert_fails(jostle_add_blast(frame, &(jostle_blast){.radius = -1}), JOSTLE_E_INVALID, "radius");
    assert_fails(jostle_add_push(frame, NULL), JOSTLE_E_INVALID, "NULL");
    assert_ok(jostle_add_push(frame, &push));
    assert_fails(jostle_add_push(frame, &push), JOSTLE_E_CAPACITY, "max_pushes 1");
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){.shape = 9};
    assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "obstacles[0].shape");
    frame->query_count = 2;
    assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "max_queries 1");

    /* Beginning the frame again discards all of these records. */
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(10, 1));
    assert_fails(jostle_add_push(frame, &push), JOSTLE_E_INVALID, "submitted");
    game_close(&game);
}

static void a_push_corrupted_after_submit_fails_only_its_frame(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, (jostle_options){0});
    test_daemon_pause(*state);
    fill_busy_frame(&game, NULL);
    assert_ok(jostle_submit(game.world, NULL));
    ((jostle_push *)ring_array(&game.world->backend->ring, ARRAY_PUSHES, 1))[2].impulse[0] = NAN;
    test_daemon_resume(*state);
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_INVALID, "pushes[2]");
    play_busy_frame(&game, NULL, NULL);
    game_close(&game);
}

static void capacities_come_from_the_options_or_else_the_configuration(void **state) {
    start_daemon(*state, "capacity: {obstacles_per_client: 1, pushes_per_client: 0, blasts_per_client: 3,"
                         " queries_per_client: 4, hits_per_client: 5, events_per_client: 6}");
    struct game game = game_open(10, (jostle_options){0});
    const jostle_options *options = jostle_get_info(game.world)->options;
    assert_int_equal(options->max_obstacles, 1);
    assert_int_equal(options->max_pushes, 0);
    assert_int_equal(options->max_blasts, 3);
    assert_int_equal(options->max_queries, 4);
    assert_int_equal(options->max_hits, 5);
    assert_int_equal(options->max_events, 6);
    jostle_frame *frame = game_fill(&game);
    assert_int_equal(frame->max_obstacles, 1);
    assert_int_equal(frame->max_queries, 4);
    assert_status(jostle_add_push(frame, &(jostle_push){.id = 1}), JOSTLE_E_CAPACITY);
    game_play(&game, 1);
    game_close(&game);

    game = game_open(10, (jostle_options){.max_queries = 500});
    assert_int_equal(jostle_get_info(game.world)->options->max_hits, 500);
    game_close(&game);
}

static void each_array_counts_against_its_own_daemon_wide_limit(void **state) {
    start_daemon(*state,
                 "capacity: {obstacles: 9, pushes: 9, blasts: 9, queries: 9, hits: 9, events: 9, goals: 9, "
                 "areas: 9, hostilities: 9}");
    const jostle_options fits = {.max_obstacles = 4,
                                 .max_pushes = 4,
                                 .max_blasts = 4,
                                 .max_queries = 4,
                                 .max_hits = 4,
                                 .max_events = 4,
                                 .max_goals = 4,
                                 .max_areas = 4,
                                 .max_hostilities = 4};
    struct game game = game_open(1, fits);
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++) {
        jostle_options requested = fits;
        uint32_t *const fields[OPTIONAL_ARRAY_COUNT] = {
            &requested.max_obstacles, &requested.max_pushes, &requested.max_blasts,
            &requested.max_queries,   &requested.max_hits,   &requested.max_events,
            &requested.max_goals,     &requested.max_areas,  &requested.max_hostilities};
        *fields[array] = 5;
        assert_ok(try_open(requested));
        *fields[array] = 6;
        assert_fails(try_open(requested), JOSTLE_E_CAPACITY, "raise capacity.");
        assert_contains(jostle_last_error(), array_info(array)->name);
        *fields[array] = UINT32_MAX;
        assert_fails(try_open(requested), JOSTLE_E_CAPACITY, "one world may have at most");
        assert_int_equal(summary_of(*state).arrays[array].used, 4);
    }
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_frame_with_every_record_type_matches_the_solver_run_in_process),
        DAEMON_TEST(truncated_events_and_hits_are_flagged_and_change_no_result),
        DAEMON_TEST(pushes_from_many_threads_give_the_same_result_as_from_one),
        DAEMON_TEST(every_concurrent_push_is_either_accepted_or_refused),
        DAEMON_TEST(bad_late_and_surplus_records_get_clear_errors),
        DAEMON_TEST(a_push_corrupted_after_submit_fails_only_its_frame),
        DAEMON_TEST(capacities_come_from_the_options_or_else_the_configuration),
        DAEMON_TEST(each_array_counts_against_its_own_daemon_wide_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
