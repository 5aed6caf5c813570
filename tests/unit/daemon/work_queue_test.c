/* Tests the work queues, with items that block until the test releases them. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/level/level_cache.h"
#include "daemon/os/work_queue.h"
#include "tests/support/test.h"

/* The queues as the server uses them for level builds. */
struct queues {
    struct work_queue builds[LEVEL_SIZE_CLASS_COUNT], on_loop;
};

struct build {
    struct work_item run, finish;
    struct work_queue *queue, *on_loop;
    sem_t started, may_end;
    bool is_finished;
};

static void run_build(void *context) {
    struct build *build = context;
    sem_post(&build->started);
    sem_wait(&build->may_end);
    work_queue_add(build->on_loop, &build->finish);
}

static void finish_build(void *context) {
    struct build *build = context;
    build->is_finished = true;
    loop_stop(build->on_loop->loop);
}

static void add_build(struct queues *queues, struct build *build, uint64_t size_bytes) {
    *build = (struct build){.run = {.run = run_build, .context = build},
                            .finish = {.run = finish_build, .context = build},
                            .queue = &queues->builds[level_size_class(size_bytes)],
                            .on_loop = &queues->on_loop};
    sem_init(&build->started, 0, 0);
    sem_init(&build->may_end, 0, 0);
    work_queue_add(build->queue, &build->run);
}

static void a_small_build_overtakes_large_ones_and_a_queued_one_can_be_cancelled(void **state) {
    (void)state;
    struct error error;
    struct queues queues;
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    struct loop *loop = loop_create(EVENT_LOOP_EPOLL, &error);
    assert_non_null(loop);
    assert_true(work_queue_start_on_loop(&queues.on_loop, loop, &error));
    for (int i = 0; i < LEVEL_SIZE_CLASS_COUNT; i++)
        assert_true(work_queue_start_background(&queues.builds[i], "test", 0, &cpus, &error));
    struct build huge, queued, large, small;
    add_build(&queues, &huge, 1 << 30);
    add_build(&queues, &queued, 1 << 30);
    add_build(&queues, &large, 8 << 20);
    add_build(&queues, &small, 1000);
    sem_wait(&huge.started);
    sem_wait(&large.started);
    sem_post(&small.may_end);
    assert_true(loop_run(loop, &error));
    assert_true(small.is_finished);
    assert_false(large.is_finished);
    assert_false(huge.is_finished);

    assert_int_equal(work_queue_backlog(huge.queue), 2);
    assert_false(work_queue_cancel(huge.queue, &huge.run));
    assert_true(work_queue_cancel(queued.queue, &queued.run));
    assert_int_equal(work_queue_backlog(huge.queue), 1);
    sem_post(&huge.may_end);
    sem_post(&large.may_end);
    for (int i = 0; i < LEVEL_SIZE_CLASS_COUNT; i++) work_queue_stop(&queues.builds[i]);
    work_queue_stop(&queues.on_loop);
    assert_true(huge.is_finished);
    assert_true(large.is_finished);
    assert_false(queued.is_finished);
    loop_destroy(loop);
}

static void block_until_signal(void *context) {
    int *err = context;
    *err = pause() < 0 ? errno : 0;
}

static void the_cleanup_queue_interrupts_an_item_that_blocks(void **state) {
    (void)state;
    struct error error;
    struct work_queue queue;
    int err = 0;
    struct work_item item = {.run = block_until_signal, .context = &err};
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    assert_int_equal(pthread_sigmask(SIG_BLOCK, &alarm_only, NULL), 0);
    assert_true(work_queue_start_cleanup(&queue, &error));
    work_queue_add(&queue, &item);
    work_queue_stop(&queue);
    assert_int_equal(err, EINTR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_build_overtakes_large_ones_and_a_queued_one_can_be_cancelled),
        cmocka_unit_test(the_cleanup_queue_interrupts_an_item_that_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
