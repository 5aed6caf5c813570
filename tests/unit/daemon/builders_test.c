/* The threads that build levels, with errands that end when the test says. */
#include <semaphore.h>

#include "daemon/os/builders.h"
#include "tests/support/test.h"

struct task {
    struct errand errand;
    struct loop *loop;
    sem_t begun, may_end;
    bool finished;
};

static void run_task(void *context) {
    struct task *task = context;
    sem_post(&task->begun);
    sem_wait(&task->may_end);
}

static void finish_task(void *context) {
    struct task *task = context;
    task->finished = true;
    loop_stop(task->loop);
}

static void add_task(struct builders *builders, struct task *task, uint64_t size_bytes) {
    *task = (struct task){.errand = {.run = run_task, .finish = finish_task, .context = task},
                          .loop = builders->loop};
    sem_init(&task->begun, 0, 0);
    sem_init(&task->may_end, 0, 0);
    builders_add(builders, &task->errand, size_bytes);
}

static void a_small_errand_overtakes_large_ones_and_a_queued_one_can_be_recalled(void **state) {
    (void)state;
    struct error error;
    struct builders builders;
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    struct loop *loop = loop_create(EVENT_LOOP_EPOLL, &error);
    assert_true(loop && builders_start(&builders, loop, &cpus, &error));
    struct task huge, queued, large, small;
    add_task(&builders, &huge, 1 << 30);
    add_task(&builders, &queued, 1 << 30);
    add_task(&builders, &large, 8 << 20);
    add_task(&builders, &small, 1000);
    sem_wait(&huge.begun);
    sem_wait(&large.begun);
    sem_post(&small.may_end);
    assert_true(loop_run(loop, &error));
    assert_true(small.finished && !large.finished && !huge.finished);

    assert_false(builders_recall(&builders, &huge.errand));
    assert_true(builders_recall(&builders, &queued.errand));
    sem_post(&huge.may_end);
    sem_post(&large.may_end);
    builders_stop(&builders);
    assert_true(huge.finished && large.finished && !queued.finished);
    loop_destroy(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_errand_overtakes_large_ones_and_a_queued_one_can_be_recalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
