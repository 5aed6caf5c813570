/* Obstacles, pushes, blasts, queries and events through the daemon, and the room that they take. */
#include <math.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/world.h"
#include "shm/base/version.h"
#include "tests/support/fixture.h"
#include "tests/support/peer.h"
#include "tests/support/test_level.h"

static void a_busy_frame_gives_what_the_solver_gives(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(200, (jostle_options){0});
    for (int i = 0; i < 3; i++) {
        const jostle_output *output = play_busy_frame(&game, NULL, NULL);
        assert_true(output->event_count > 0 && output->flags == 0 && output->query_ns > 0);
        assert_int_equal(output->answers[1].hit_count, 2);
    }
    const jostle_output *plain = NULL;
    assert_ok(jostle_wait(game.world, game_submit(&game), -1, &plain));
    assert_true(plain->event_count == 0 && plain->query_count == 0 && plain->query_ns == 0);
    game_close(&game);
}

static void too_little_room_for_events_and_hits_is_flagged_and_changes_no_result(void **state) {
    start_daemon(*state, NULL);
    struct game roomy = game_open(200, (jostle_options){0});
    struct game cramped = game_open(200, (jostle_options){.max_events = 2, .max_hits = 1});
    play_busy_frame(&roomy, NULL, NULL);
    const jostle_output *output = play_busy_frame(&cramped, NULL, NULL);
    assert_true(output->event_count <= 2 && output->flags == JOSTLE_OUTPUT_EVENTS_TRUNCATED);
    assert_true(output->answers[1].flags & JOSTLE_ANSWER_TRUNCATED);
    assert_int_equal(cramped.hash, roomy.hash);
    game_close(&roomy);
    game_close(&cramped);
}

enum { THREAD_COUNT = 4, PUSHES_EACH = 2000, BLASTS_EACH = 8, CROWD = 100 };

struct pusher {
    jostle_frame *frame;
    uint32_t index;
    uint32_t taken_count, full_count;
};

static void *push_and_blast(void *argument) {
    struct pusher *pusher = argument;
    for (uint32_t i = 0; i < PUSHES_EACH + BLASTS_EACH; i++) {
        const float strength = (float)(pusher->index + 1) / (float)(i % 13 + 1);
        const jostle_push push = {.id = i % CROWD + 1, .impulse = {strength}};
        const jostle_blast blast = {.position = {pusher->index, 0, 1}, .radius = 4, .impulse = strength};
        const jostle_status status =
            i < BLASTS_EACH ? jostle_add_blast(pusher->frame, &blast) : jostle_add_push(pusher->frame, &push);
        pusher->taken_count += status == JOSTLE_OK;
        pusher->full_count += status == JOSTLE_E_CAPACITY;
    }
    return NULL;
}

/* Plays one frame, and gives the sum of the counts. */
static struct pusher play_pushed_frame(struct game *game, bool at_once) {
    struct pusher pushers[THREAD_COUNT], sum = {.frame = game_fill(game)};
    pthread_t threads[THREAD_COUNT];
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        pushers[i] = (struct pusher){.frame = sum.frame, .index = i};
        if (at_once)
            assert_int_equal(pthread_create(&threads[i], NULL, push_and_blast, &pushers[i]), 0);
        else
            push_and_blast(&pushers[i]);
    }
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        if (at_once) pthread_join(threads[i], NULL);
        sum.taken_count += pushers[i].taken_count;
        sum.full_count += pushers[i].full_count;
    }
    uint64_t sequence = 0;
    assert_ok(jostle_submit(game->world, &sequence));
    game_finish(game, sequence);
    return sum;
}

static void pushes_from_many_threads_give_the_bits_of_one(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.max_pushes = THREAD_COUNT * PUSHES_EACH};
    struct game serial = game_open(CROWD, options), parallel = game_open(CROWD, options);
    for (uint32_t frame = 1; frame <= 3; frame++) {
        assert_int_equal(play_pushed_frame(&serial, false).full_count, 0);
        assert_int_equal(play_pushed_frame(&parallel, true).full_count, 0);
        assert_int_equal(parallel.hash, serial.hash);
        assert_int_not_equal(parallel.hash, expected_hash(CROWD, frame));
    }
    game_close(&serial);
    game_close(&parallel);
}

static void every_push_is_either_taken_or_refused(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(CROWD, (jostle_options){.max_pushes = 5000, .max_blasts = 20});
    const struct pusher sum = play_pushed_frame(&game, true);
    assert_int_equal(sum.taken_count, 5020);
    assert_int_equal(sum.taken_count + sum.full_count, THREAD_COUNT * (PUSHES_EACH + BLASTS_EACH));
    const struct frame_header *header = &ring_input(&game.world->backend->ring)->slots[0].header;
    assert_true(header->counts.pushes == 5000 && header->counts.blasts == 20);
    game_close(&game);
}

static void bad_late_and_surplus_records_are_named(void **state) {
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

    /* Beginning again forgets them all. */
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(10, 1));
    assert_fails(jostle_add_push(frame, &push), JOSTLE_E_INVALID, "submitted");
    game_close(&game);
}

static void a_push_spoilt_after_submitting_fails_its_frame_alone(void **state) {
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

static void room_comes_from_the_options_or_else_the_configuration(void **state) {
    start_daemon(*state, "capacity: {obstacles_per_client: 1, pushes_per_client: 0, blasts_per_client: 3,"
                         " queries_per_client: 4, hits_per_client: 5, events_per_client: 6}");
    struct game game = game_open(10, (jostle_options){0});
    const jostle_options *options = jostle_get_info(game.world)->options;
    assert_true(options->max_obstacles == 1 && options->max_pushes == 0 && options->max_blasts == 3 &&
                options->max_queries == 4 && options->max_hits == 5 && options->max_events == 6);
    jostle_frame *frame = game_fill(&game);
    assert_true(frame->max_obstacles == 1 && frame->max_queries == 4);
    assert_status(jostle_add_push(frame, &(jostle_push){.id = 1}), JOSTLE_E_CAPACITY);
    game_play(&game, 1);
    game_close(&game);

    game = game_open(10, (jostle_options){.max_queries = 500});
    assert_int_equal(jostle_get_info(game.world)->options->max_hits, 500);
    game_close(&game);
}

static void each_kind_of_room_counts_against_its_capacity(void **state) {
    start_daemon(*state, "capacity: {obstacles: 9, pushes: 9, blasts: 9, queries: 9, hits: 9, events: 9}");
    const jostle_options fits = {.max_obstacles = 4,
                                 .max_pushes = 4,
                                 .max_blasts = 4,
                                 .max_queries = 4,
                                 .max_hits = 4,
                                 .max_events = 4};
    struct game game = game_open(1, fits);
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++) {
        jostle_options asked = fits;
        uint32_t *const fields[] = {&asked.max_obstacles, &asked.max_pushes, &asked.max_blasts,
                                    &asked.max_queries,   &asked.max_hits,   &asked.max_events};
        *fields[array] = 5;
        assert_ok(try_open(asked));
        *fields[array] = 6;
        assert_fails(try_open(asked), JOSTLE_E_CAPACITY, "raise capacity.");
        assert_contains(jostle_last_error(), array_info(array)->name);
        *fields[array] = UINT32_MAX;
        assert_fails(try_open(asked), JOSTLE_E_CAPACITY, "one world may have at most");
        assert_int_equal(summary_of(*state).records[array].used, 4);
    }
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_busy_frame_gives_what_the_solver_gives),
        DAEMON_TEST(too_little_room_for_events_and_hits_is_flagged_and_changes_no_result),
        DAEMON_TEST(pushes_from_many_threads_give_the_bits_of_one),
        DAEMON_TEST(every_push_is_either_taken_or_refused),
        DAEMON_TEST(bad_late_and_surplus_records_are_named),
        DAEMON_TEST(a_push_spoilt_after_submitting_fails_its_frame_alone),
        DAEMON_TEST(room_comes_from_the_options_or_else_the_configuration),
        DAEMON_TEST(each_kind_of_room_counts_against_its_capacity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
