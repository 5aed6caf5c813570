/* Tests worlds that solve in a game's job system. job_queue.c checks, in every test, that tasks keep off the
 * game's stack and leave its floating-point mode alone. */
#include <fenv.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/system/embedded/job_queue.h"
#include "tests/system/embedded/sample_game.h"

/* The frame runner schedules these three sizes differently. */
enum { TINY_CROWD = 101, CROWD = 300, LARGE_CROWD = 4201, FRAMES = 2 };
static const uint32_t crowds[] = {TINY_CROWD, CROWD, LARGE_CROWD};

static const jostle_options defaults, with_goals = {.max_goals = 2};
static struct job_queue queue;

/* These digests are from jostle's own threads. */
static uint64_t expected[COUNT_OF(crowds)], expected_with_goals;

static int play_on_threads(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(crowds); i++) expected[i] = sample_game_play(defaults, crowds[i], FRAMES);
    expected_with_goals = sample_game_play(with_goals, CROWD, FRAMES);
    return 0;
}

static void lend(uint32_t thread_count, uint32_t worker_count, uint32_t capacity) {
    queue = (struct job_queue){.capacity = capacity};
    job_queue_start(&queue, thread_count);
    job_queue_lend(&queue, worker_count);
}

static void stop_lending(void) {
    assert_ok(jostle_set_job_system(NULL));
    job_queue_stop(&queue);
    if (queue.fault) fail_msg("%s", queue.fault);
}

static void assert_same_bits(void) {
    for (size_t i = 0; i < COUNT_OF(crowds); i++)
        assert_int_equal(sample_game_play(defaults, crowds[i], FRAMES), expected[i]);
}

static bool poll_frame(const struct sample_game *game, uint64_t sequence) {
    const jostle_status status = jostle_wait(game->world, sequence, 0, NULL);
    if (status != JOSTLE_E_TIMEOUT) assert_ok(status);
    return status == JOSTLE_OK;
}

/* As sample_game_play, but as an event loop would. */
static uint64_t play_by_descriptor(jostle_options options, uint32_t agent_count) {
    struct sample_game game = sample_game_open(options, agent_count, 1);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < FRAMES; i++) {
        const uint64_t sequence = sample_game_submit(&game);
        do await_fd(jostle_fd(game.world));
        while (!poll_frame(&game, sequence));
        digest = digest_output(sample_game_finish(&game, sequence));
    }
    sample_game_close(&game);
    return digest;
}

static unsigned count_jostle_threads(void) {
    glob_t found;
    unsigned count = 0;
    assert_int_equal(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (!file) continue;
        count += fgets(name, sizeof name, file) && strncmp(name, "jostle-", 7) == 0;
        (void)fclose(file);
    }
    globfree(&found);
    return count;
}

/* ---- Job systems that run their tasks */

static void any_number_of_workers_gives_the_same_bits(void **state) {
    (void)state;
    const uint32_t counts[][2] = {{1, 1}, {1, 4}, {3, 3}, {8, 2}, {4, 256}};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        lend(counts[i][0], counts[i][1], JOB_QUEUE_SLOTS);
        assert_same_bits();
        stop_lending();
    }
}

/* A poll does not solve while a task is queued or running, so here the workers do it all. */
static void workers_with_small_stacks_and_another_rounding_mode_solve_whole_frames(void **state) {
    (void)state;
    lend(3, 3, JOB_QUEUE_SLOTS);
    for (size_t i = 0; i < COUNT_OF(crowds); i++)
        assert_int_equal(play_by_descriptor(defaults, crowds[i]), expected[i]);
    assert_int_equal(play_by_descriptor(with_goals, CROWD), expected_with_goals);
    stop_lending();
}

static void submit_and_poll_solve_nothing_and_a_task_returns_when_it_has_no_work(void **state) {
    (void)state;
    lend(0, 3, JOB_QUEUE_SLOTS);
    struct sample_game game = sample_game_open(defaults, LARGE_CROWD, 1);
    assert_int_equal(queue.enqueue_count, 0);
    for (int frame = 0; frame < FRAMES; frame++) {
        const int fd = jostle_fd(game.world);
        const uint64_t sequence = sample_game_submit(&game);
        for (int i = 0; i < 1000; i++) assert_false(poll_frame(&game, sequence));
        assert_false(is_readable(fd));
        assert_true(job_queue_run_one(&queue));
        assert_true(is_readable(fd));
        assert_true(poll_frame(&game, sequence));
        while (job_queue_run_one(&queue)) continue;
    }
    assert_in_range(queue.peak_count, 2, 3);
    sample_game_close(&game);
    stop_lending();
}

static void only_worlds_that_are_opened_without_a_job_system_have_threads(void **state) {
    (void)state;
    assert_ok(jostle_set_threads(2));
    lend(2, 2, JOB_QUEUE_SLOTS);
    struct sample_game lent = sample_game_open(defaults, LARGE_CROWD, 1);
    sample_game_finish(&lent, sample_game_submit(&lent));
    AWAIT(count_jostle_threads() == 0);

    assert_ok(jostle_set_job_system(NULL));
    struct sample_game threaded = sample_game_open(defaults, CROWD, 1);
    AWAIT(count_jostle_threads() == 2);
    assert_int_equal(digest_output(sample_game_finish(&lent, sample_game_submit(&lent))), expected[2]);
    sample_game_close(&lent);
    const uint32_t enqueue_count = queue.enqueue_count;
    sample_game_finish(&threaded, sample_game_submit(&threaded));
    assert_int_equal(queue.enqueue_count, enqueue_count);
    sample_game_close(&threaded);
    stop_lending();
    assert_ok(jostle_set_threads(0));
}

/* ---- Job systems that do not */

static void a_wait_solves_the_frame_if_every_task_is_refused_or_run_inline(void **state) {
    (void)state;
    for (unsigned when_full = WHEN_FULL_REFUSE; when_full <= WHEN_FULL_RUN_AND_RETURN_0; when_full++) {
        lend(0, 3, 0);
        queue.when_full = when_full;
        assert_same_bits();
        assert_int_equal(play_by_descriptor(defaults, LARGE_CROWD), expected[2]);
        stop_lending();
    }
}

/* Once the queue has room, the poll queues a task, and the frame is unsolved until that has run. */
static void submit_does_not_solve_in_a_task_that_is_run_inline(void **state) {
    (void)state;
    lend(0, 1, 0);
    queue.when_full = WHEN_FULL_RUN;
    struct sample_game game = sample_game_open(defaults, TINY_CROWD, 1);
    const uint64_t sequence = sample_game_submit(&game);
    queue.capacity = 1;
    assert_false(poll_frame(&game, sequence));
    assert_true(job_queue_run_one(&queue));
    assert_true(poll_frame(&game, sequence));
    sample_game_close(&game);
    stop_lending();
}

/* The wait for the first frame starts the second, and must hand it over as it returns. */
static void a_frame_behind_the_awaited_one_is_not_forgotten(void **state) {
    (void)state;
    lend(0, 2, 0);
    struct sample_game game = sample_game_open(defaults, LARGE_CROWD, 1);
    const uint64_t first = sample_game_submit(&game), second = sample_game_submit(&game);
    assert_ok(jostle_wait(game.world, first, -1, NULL));
    do await_fd(jostle_fd(game.world));
    while (!poll_frame(&game, second));
    sample_game_close(&game);
    stop_lending();
}

struct game_job {
    uint64_t digest;
    atomic_bool has_ended;
};

/* The sample game makes its records in the default mode. */
static void play_and_abandon_a_frame(void *context) {
    struct game_job *job = context;
    fenv_t workers_mode;
    fegetenv(&workers_mode);
    fesetenv(FE_DFL_ENV);
    job->digest = sample_game_play(defaults, LARGE_CROWD, FRAMES);
    struct sample_game game = sample_game_open(defaults, LARGE_CROWD, 1);
    sample_game_submit(&game);
    sample_game_close(&game);
    fesetenv(&workers_mode);
    job->has_ended = true;
}

static void the_only_worker_can_wait_and_close(void **state) {
    (void)state;
    lend(1, 1, JOB_QUEUE_SLOTS);
    struct game_job job = {0};
    job_queue_add(&queue, play_and_abandon_a_frame, &job);
    AWAIT(job.has_ended);
    assert_int_equal(job.digest, expected[2]);
    stop_lending();
}

static void worlds_on_every_worker_share_a_queue_that_is_often_full(void **state) {
    (void)state;
    for (unsigned when_full = WHEN_FULL_REFUSE; when_full <= WHEN_FULL_RUN; when_full++) {
        lend(3, 4, 2);
        queue.when_full = when_full;
        struct game_job jobs[4] = {0};
        for (size_t i = 0; i < COUNT_OF(jobs); i++) job_queue_add(&queue, play_and_abandon_a_frame, &jobs[i]);
        assert_int_equal(play_by_descriptor(defaults, CROWD), expected[1]);
        for (size_t i = 0; i < COUNT_OF(jobs); i++) {
            AWAIT(jobs[i].has_ended);
            assert_int_equal(jobs[i].digest, expected[2]);
        }
        stop_lending();
    }
}

/* ---- Closing and forking */

/* AddressSanitizer sees a late task that touches what the close has freed, or that leaves the rest behind. */
static void worlds_share_the_limit_on_tasks_and_late_tasks_do_nothing(void **state) {
    (void)state;
    lend(0, 3, JOB_QUEUE_SLOTS);
    struct sample_game games[5];
    for (size_t i = 0; i < COUNT_OF(games); i++) {
        games[i] = sample_game_open(defaults, LARGE_CROWD, 1);
        sample_game_submit(&games[i]);
    }
    sample_game_finish(&games[0], 1);
    for (size_t i = 0; i < COUNT_OF(games); i++) sample_game_close(&games[i]);
    assert_int_equal(queue.count, 3);
    stop_lending();
}

/* The test holds however far the frame has come. */
static void no_task_is_queued_after_a_close_in_the_middle_of_a_frame(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++) {
        lend(3, 6, JOB_QUEUE_SLOTS);
        struct sample_game game = sample_game_open(defaults, LARGE_CROWD, 1);
        (void)jostle_wait(game.world, sample_game_submit(&game), i % 4, NULL);
        sample_game_close(&game);
        stop_lending();
    }
}

static void a_forked_child_does_not_call_the_job_system_of_an_inherited_world(void **state) {
    (void)state;
    lend(0, 1, JOB_QUEUE_SLOTS);
    struct sample_game game = sample_game_open(defaults, CROWD, 1);
    const pid_t child = fork_child();
    if (child == 0) {
        const jostle_status status = jostle_wait(game.world, sample_game_submit(&game), -1, NULL);
        sample_game_close(&game);
        _exit(status == JOSTLE_E_INVALID && queue.enqueue_count == 0 ? 0 : 1);
    }
    assert_int_equal(await_exit(child), 0);
    sample_game_close(&game);
    stop_lending();
}

/* ---- Arguments */

static int refuse(jostle_task task, void *argument, void *context) {
    (void)task, (void)argument, (void)context;
    return 0;
}

static void a_bad_job_system_gets_a_clear_error_and_changes_nothing(void **state) {
    (void)state;
    const uint32_t size = sizeof(jostle_job_system);
    const struct {
        jostle_job_system jobs;
        const char *message;
    } bad[] = {{{0, 1, refuse, NULL}, "jobs.size is 0; set it to sizeof(jostle_job_system)"},
               {{size - 4, 1, refuse, NULL}, "set it to sizeof(jostle_job_system)"},
               {{size, 0, refuse, NULL}, "jobs.worker_count is 0; it must be from 1 to 256"},
               {{size, 257, refuse, NULL}, "jobs.worker_count is 257"},
               {{size, 1, NULL, NULL}, "jobs.enqueue is NULL"}};
    lend(0, 1, JOB_QUEUE_SLOTS);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(jostle_set_job_system(&bad[i].jobs), JOSTLE_E_INVALID, bad[i].message);
    const struct {
        jostle_job_system jobs;
        uint64_t added;
    } newer = {{sizeof newer, 1, refuse, NULL}, 1};
    assert_fails(jostle_set_job_system(&newer.jobs), JOSTLE_E_INVALID, "install a newer one");
    assert_int_equal(sample_game_play(defaults, TINY_CROWD, FRAMES), expected[0]);
    assert_int_equal(queue.enqueue_count, 1);
    stop_lending();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_workers_gives_the_same_bits),
        cmocka_unit_test(workers_with_small_stacks_and_another_rounding_mode_solve_whole_frames),
        cmocka_unit_test(submit_and_poll_solve_nothing_and_a_task_returns_when_it_has_no_work),
        cmocka_unit_test(only_worlds_that_are_opened_without_a_job_system_have_threads),
        cmocka_unit_test(a_wait_solves_the_frame_if_every_task_is_refused_or_run_inline),
        cmocka_unit_test(submit_does_not_solve_in_a_task_that_is_run_inline),
        cmocka_unit_test(a_frame_behind_the_awaited_one_is_not_forgotten),
        cmocka_unit_test(the_only_worker_can_wait_and_close),
        cmocka_unit_test(worlds_on_every_worker_share_a_queue_that_is_often_full),
        cmocka_unit_test(worlds_share_the_limit_on_tasks_and_late_tasks_do_nothing),
        cmocka_unit_test(no_task_is_queued_after_a_close_in_the_middle_of_a_frame),
        cmocka_unit_test(a_forked_child_does_not_call_the_job_system_of_an_inherited_world),
        cmocka_unit_test(a_bad_job_system_gets_a_clear_error_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, play_on_threads, NULL);
}
