/* Tests the frame loop of jostle.h (begin, submit and wait) against the real daemon. */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "daemon/engine/physics/simd/isa.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"

static const jostle_options defaults = {0};

static void an_output_has_the_hash_counts_and_timings(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1500, defaults);
    game_play(&game, 2);
    const jostle_output *output = NULL;
    assert_ok(jostle_wait(game.world, game_submit(&game), -1, &output));
    assert_int_equal(output->hash, expected_hash(1500, 3));
    assert_int_equal(output->sequence, 3);
    assert_int_equal(output->tick, 3);
    assert_int_equal(output->member_count, 1);
    assert_int_equal(output->agent_count, 1500);
    assert_int_equal(output->rejected_count, 0);
    assert_int_equal(output->flags, 0);
    assert_int_not_equal(output->register_ns, 0);
    assert_int_not_equal(output->gather_ns, 0);
    assert_int_not_equal(output->substep_ns, 0);
    assert_int_not_equal(output->writeback_ns, 0);
    assert_in_range(output->register_ns + output->gather_ns + output->substep_ns + output->writeback_ns, 0,
                    output->solve_ns);

    game.agents[7].mass = NAN;
    assert_ok(jostle_wait(game.world, game_submit(&game), -1, &output));
    assert_int_equal(output->rejected_count, 1);
    assert_true(output->results[7].flags & JOSTLE_RESULT_REJECTED);
    game_close(&game);
}

static void frames_may_be_empty_and_change_size(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(300, defaults);
    game.agent_count = 0;
    game_play(&game, 5);
    assert_int_equal(game.hash, expected_hash(0, 1));
    game.agent_count = 300;
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(300, 1));
    game_close(&game);
}

static uint64_t hash_through_daemon(struct test_daemon *daemon, const char *cores, const char *isa) {
    test_daemon_start(daemon,
                      &(struct test_daemon_options){.arguments = LIST("--cores", cores, "--isa", isa)});
    test_daemon_await_log(daemon, isa);
    struct game game = game_open(3001, defaults);
    game_play(&game, 4);
    const uint64_t hash = game.hash;
    game_close(&game);
    test_daemon_stop(daemon);
    return hash;
}

static void the_hash_is_the_same_for_any_workers_and_instruction_set(void **state) {
    const uint64_t expected = expected_hash(3001, 4);
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    char cores[64] = "";
    for (size_t cpu = 0, worker_count = 0; cpu < CPU_SETSIZE && worker_count < 4; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        (void)snprintf(cores + strlen(cores), sizeof cores - strlen(cores), "%s%zu",
                       worker_count++ ? "," : "", cpu);
        for (enum isa isa = ISA_SCALAR; isa < ISA_COUNT; isa++)
            if (isa_available(isa))
                assert_int_equal(hash_through_daemon(*state, cores, isa_name(isa)), expected);
    }
}

static void concurrent_worlds_do_not_affect_each_other(void **state) {
    start_daemon(*state, NULL);
    struct game games[12];
    for (uint32_t i = 0; i < COUNT_OF(games); i++) games[i] = game_open(1 + i * i * 12, defaults);
    for (uint64_t sequence = 1; sequence <= 4; sequence++) {
        for (size_t i = 0; i < COUNT_OF(games); i++) game_submit(&games[i]);
        for (size_t i = 0; i < COUNT_OF(games); i++) game_finish(&games[i], sequence);
    }
    for (size_t i = 0; i < COUNT_OF(games); i++) {
        assert_int_equal(games[i].hash, expected_hash(games[i].agent_count, 4));
        game_close(&games[i]);
    }
}

static void frames_are_pipelined_until_the_ring_is_full(void **state) {
    start_daemon(*state, "capacity: {ring_slots: 3}");
    struct game game = game_open(200, defaults);
    assert_int_equal(jostle_get_info(game.world)->ring_slots, 3);
    for (uint32_t i = 1; i <= 3; i++) {
        game.agent_count = i == 2 ? 0 : 200;
        assert_int_equal(game_submit(&game), i);
    }
    jostle_frame *frame = NULL;
    assert_fails(jostle_begin_frame(game.world, &frame), JOSTLE_E_BUSY, "frame 1");

    const jostle_output *first = NULL, *second = NULL, *third = NULL;
    assert_ok(jostle_wait(game.world, 3, -1, &third));
    assert_ok(jostle_wait(game.world, 2, 0, &second));
    assert_ok(jostle_wait(game.world, 1, 0, &first));
    assert_int_equal(first->sequence, 1);
    assert_int_equal(second->agent_count, 0);
    assert_int_equal(third->sequence, 3);
    assert_ptr_not_equal(first->results, third->results);
    assert_memory_equal(first->results, third->results, 200 * sizeof(jostle_result));

    assert_ok(jostle_begin_frame(game.world, &frame));
    assert_fails(jostle_wait(game.world, 1, 0, &first), JOSTLE_E_EXPIRED, "frame 1");
    assert_ok(jostle_wait(game.world, 2, 0, &second));
    game_close(&game);
}

static void beginning_twice_gives_the_same_slot_emptied(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, defaults);
    jostle_frame *first = game_fill(&game), *second = NULL;
    const jostle_agent *agents = first->agents;
    first->dt = 0.1f;
    assert_ok(jostle_begin_frame(game.world, &second));
    assert_ptr_equal(second->agents, agents);
    assert_int_equal(second->agent_count, 0);
    assert_real_in_range(second->dt, 1.0f / 60.0f, 1.0f / 60.0f);
    assert_int_equal(second->max_agents, 10);
    assert_int_equal(game_submit(&game), 1);
    game_close(&game);
}

static void a_bad_frame_gets_an_error_that_names_the_field_and_can_be_resubmitted(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, defaults);
    uint64_t sequence = 0;
    assert_fails(jostle_submit(game.world, &sequence), JOSTLE_E_INVALID, "jostle_begin_frame");
    jostle_frame *frame = game_fill(&game);
    const jostle_frame good = *frame;
    frame->profiles[0] = frame->profiles[1] = jostle_default_profile(1.0f);
    frame->profiles[1].friction = -1.0f;

    jostle_frame bad[] = {good, good, good, good, good, good, good};
    bad[0].dt = NAN;
    bad[1].agent_count = bad[1].max_agents = 11;
    bad[2].obstacle_count = good.max_obstacles + 1;
    bad[3].profile_count = good.max_profiles + 1;
    bad[4].profile_count = 2;
    bad[5].reserved = 1;
    bad[6].agents = game.agents;
    const char *const words[] = {"dt is",         "agent_count is 11",    "max_obstacles",
                                 "profile_count", "profiles[1].friction", "reserved",
                                 "pointer"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        *frame = bad[i];
        assert_fails(jostle_submit(game.world, &sequence), JOSTLE_E_INVALID, words[i]);
    }
    *frame = good;
    assert_ok(jostle_submit(game.world, &sequence));
    assert_int_equal(sequence, 1);
    game_finish(&game, 1);
    assert_int_equal(game.hash, expected_hash(10, 1));
    game_close(&game);
}

static void a_frame_corrupted_after_submit_does_not_affect_later_frames(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, defaults);
    test_daemon_pause(*state);
    jostle_frame *frame = game_fill(&game);
    frame->profile_count = 1;
    frame->profiles[0] = jostle_default_profile(1.0f);
    assert_ok(jostle_submit(game.world, NULL));
    frame->profiles[0].max_speed = NAN;
    test_daemon_resume(*state);
    assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_INVALID, "profiles[0].max_speed");
    game_play(&game, 2);
    assert_int_equal(game.hash, expected_hash(10, 2));
    game_close(&game);
}

static void a_wait_can_time_out_and_be_repeated(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, defaults);
    assert_status(jostle_wait(game.world, 0, -1, NULL), JOSTLE_E_INVALID);
    assert_status(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_INVALID);
    test_daemon_pause(*state);
    game_submit(&game);
    assert_status(jostle_wait(game.world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    assert_status(jostle_wait(game.world, 1, 5, NULL), JOSTLE_E_TIMEOUT);
    test_daemon_resume(*state);
    AWAIT(jostle_wait(game.world, 1, 0, NULL) == JOSTLE_OK);
    game_close(&game);
}

static void the_descriptor_is_readable_for_each_frame_and_then_drained(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(100, defaults);
    const int fd = jostle_fd(game.world);
    assert_false(is_readable(fd));
    for (uint64_t sequence = 1; sequence <= 20; sequence++) {
        game_submit(&game);
        await_fd(fd);
        assert_ok(jostle_wait(game.world, sequence, 0, NULL));
        assert_false(is_readable(fd));
    }
    game_close(&game);
}

static uint64_t frames_solved(const struct test_daemon *daemon) {
    struct daemon_status status;
    assert_ok(daemon_status_fetch(daemon->socket, &status));
    const uint64_t frame_count = status.worlds[0].frame_count;
    daemon_status_free(&status);
    return frame_count;
}

static void the_descriptor_reports_frames_solved_before_the_first_jostle_fd_call(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(100, defaults);
    game_submit(&game);
    game_submit(&game);
    AWAIT(frames_solved(*state) == 2);
    for (uint64_t sequence = 1; sequence <= 2; sequence++) {
        await_fd(jostle_fd(game.world));
        assert_ok(jostle_wait(game.world, sequence, 0, NULL));
    }
    game_close(&game);
}

static void ignore_signal(int number) { (void)number; }

static void signals_interrupt_no_call(void **state) {
    start_daemon(*state, NULL);
    const struct itimerval often = {.it_interval.tv_usec = 200, .it_value.tv_usec = 200}, never = {0};
    assert_int_equal(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    assert_int_equal(setitimer(ITIMER_REAL, &often, NULL), 0);
    struct game game = game_open(2000, (jostle_options){.max_agents = 100000});
    for (int i = 0; i < 3; i++) assert_ok(jostle_wait(game.world, game_submit(&game), -1, NULL));
    game_play(&game, 3);
    assert_int_equal(setitimer(ITIMER_REAL, &never, NULL), 0);
    assert_int_equal(game.hash, expected_hash(2000, 3));
    game_close(&game);
}

static void *fail_in_another_call(void *unused) {
    (void)jostle_submit(NULL, NULL);
    return unused;
}

static void each_thread_has_its_own_last_error(void **state) {
    (void)state;
    assert_status(jostle_wait(NULL, 1, 0, NULL), JOSTLE_E_INVALID);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_in_another_call, NULL), 0);
    pthread_join(thread, NULL);
    assert_contains(jostle_last_error(), "jostle_wait");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(an_output_has_the_hash_counts_and_timings),
        DAEMON_TEST(frames_may_be_empty_and_change_size),
        DAEMON_TEST(the_hash_is_the_same_for_any_workers_and_instruction_set),
        DAEMON_TEST(concurrent_worlds_do_not_affect_each_other),
        DAEMON_TEST(frames_are_pipelined_until_the_ring_is_full),
        DAEMON_TEST(beginning_twice_gives_the_same_slot_emptied),
        DAEMON_TEST(a_bad_frame_gets_an_error_that_names_the_field_and_can_be_resubmitted),
        DAEMON_TEST(a_frame_corrupted_after_submit_does_not_affect_later_frames),
        DAEMON_TEST(a_wait_can_time_out_and_be_repeated),
        DAEMON_TEST(the_descriptor_is_readable_for_each_frame_and_then_drained),
        DAEMON_TEST(the_descriptor_reports_frames_solved_before_the_first_jostle_fd_call),
        DAEMON_TEST(signals_interrupt_no_call),
        DAEMON_TEST(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
