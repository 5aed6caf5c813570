/* The pool, with made-up jobs. */
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/sched/pool.h"
#include "daemon/engine/sched/task_ranges.h"
#include "shm/base/clock.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

enum { STACK_BYTES = 1 << 20, MAX_TASKS = 64 };

/* Its plain fields are guarded only by the pool's promises, which ThreadSanitizer thus checks. */
struct sample {
    struct job *job;
    _Atomic uint32_t passes_wanted, passes_done, tasks_begun, mistakes;
    uint32_t fixed_task_count; /* 0: random */
    uint32_t task_us;          /* of processor time */
    sem_t *gate;               /* task 0 waits at it */
    bool gates_every_task;
    uint64_t seed;
    uint32_t task_count, runs[MAX_TASKS];
};

static uint32_t next_pass(void *context) {
    struct sample *sample = context;
    for (uint32_t task = 0; task < MAX_TASKS; task++) {
        if (sample->runs[task] != (task < sample->task_count)) sample->mistakes++;
        sample->runs[task] = 0;
    }
    if (sample->task_count) sample->passes_done++;
    const uint32_t count = sample->fixed_task_count
                               ? sample->fixed_task_count
                               : 1 + random_below(&sample->seed, 1 + random_below(&sample->seed, MAX_TASKS));
    sample->task_count = sample->passes_done < sample->passes_wanted ? count : 0;
    return sample->task_count;
}

static uint64_t thread_time_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void burn(uint32_t span_us) {
    const uint64_t end_ns = thread_time_ns() + span_us * NS_PER_US;
    while (thread_time_ns() < end_ns) continue;
}

static void run_task(void *context, uint32_t task) {
    struct sample *sample = context;
    atomic_fetch_add_explicit(&sample->tasks_begun, 1, memory_order_relaxed);
    if (sample->gate && (task == 0 || sample->gates_every_task)) sem_wait(sample->gate);
    if (sample->task_us) burn(sample->task_us);
    sample->runs[task]++;
}

static void add(struct pool *pool, struct sample *sample) {
    sample->job = pool_add_job(pool, (struct job_work){next_pass, run_task, sample, NULL});
    assert_non_null(sample->job);
}

static void ask(struct sample *sample, uint32_t pass_count) {
    sample->passes_wanted += pass_count;
    job_wake(sample->job);
}

static void end(const struct sample *sample) {
    job_cancel(sample->job);
    job_remove(sample->job);
    assert_int_equal(sample->mistakes, 0);
}

static void a_worker_takes_its_own_range_in_order_and_then_steals_from_the_back(void **state) {
    (void)state;
    struct task_range ranges[3];
    struct claims claims = {.worker_count = 3, .ranges = ranges};
    claims_deal(&claims, 7);
    const uint32_t expected[] = {2, 3, 6, 5, 4, 1, 0};
    uint32_t task = 0;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(claims_take(&claims, 1, &task));
        assert_int_equal(task, expected[i]);
        assert_int_equal(claims_finish(&claims), i + 1 == COUNT_OF(expected));
    }
    assert_false(claims_take(&claims, 0, &task));
}

static void every_task_runs_once_and_no_wake_is_lost(void **state) {
    (void)state;
    for (uint32_t worker_count = 1; worker_count <= 7; worker_count += 2) {
        struct pool *pool = pool_create("test", worker_count, STACK_BYTES);
        struct sample samples[70] = {0};
        for (size_t i = 0; i < COUNT_OF(samples); i++) {
            samples[i].seed = i;
            add(pool, &samples[i]);
        }
        for (uint64_t seed = worker_count, round = 0; round < 2000; round++) {
            ask(&samples[random_below(&seed, 1 + random_below(&seed, COUNT_OF(samples)))],
                1 + random_below(&seed, 3));
            if (random_below(&seed, 20) == 0) usleep(random_below(&seed, 300));
        }
        for (size_t i = 0; i < COUNT_OF(samples); i++) {
            AWAIT(samples[i].passes_done == samples[i].passes_wanted);
            end(&samples[i]);
        }
        pool_destroy(pool);
    }
}

static void a_stuck_worker_holds_up_only_its_own_task_and_is_noticed(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 2, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct sample stuck = {.fixed_task_count = 40, .gate = &gate}, other = {.fixed_task_count = 10};
    add(pool, &stuck);
    add(pool, &other);
    assert_true(pool_made_progress(pool) && pool_made_progress(pool));
    ask(&stuck, 1);
    AWAIT(stuck.tasks_begun == 40);
    (void)pool_made_progress(pool);
    ask(&other, 20);
    AWAIT(other.passes_done == 20);
    assert_false(pool_made_progress(pool));
    assert_int_equal(stuck.passes_done, 0);

    sem_post(&gate);
    AWAIT(stuck.passes_done == 1);
    AWAIT(pool_made_progress(pool));
    end(&stuck);
    end(&other);
    pool_destroy(pool);
}

static _Atomic bool is_frozen, may_thaw;

static void freeze(int number) {
    (void)number;
    is_frozen = true;
    while (!may_thaw) (void)poll(NULL, 0, 1);
}

static bool is_never_short(void *context) {
    (void)context;
    return false;
}

/* The pool takes it for asleep or searching, and so counts on it. */
static void a_worker_that_never_gets_its_core_holds_up_nothing(void **state) {
    (void)state;
    assert_int_equal(sigaction(SIGPROF, &(struct sigaction){.sa_handler = freeze}, NULL), 0);
    for (uint32_t frozen = 0; frozen < 2; frozen++) {
        struct pool *pool = pool_create("test", 2, STACK_BYTES);
        is_frozen = may_thaw = false;
        /* TSan loses a signal that comes before the thread has started. */
        AWAIT(pthread_kill(pool_thread(pool, frozen), SIGPROF) == 0 && is_frozen);
        for (uint32_t task_count = 0; task_count < 4; task_count++) {
            struct sample sample = {.fixed_task_count = task_count};
            sample.job = pool_add_job(pool, (struct job_work){next_pass, run_task, &sample, is_never_short});
            for (uint32_t round = 1; round <= 5; round++) {
                ask(&sample, 3);
                AWAIT(sample.passes_done == 3 * round);
            }
            end(&sample);
        }
        may_thaw = true;
        pool_destroy(pool);
    }
}

/* Were it charged for the stall, the rival would have about two hundred tasks before its next. */
static void a_job_does_not_pay_for_time_in_which_its_worker_did_not_run(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct sample stalled = {.fixed_task_count = 2, .gate = &gate, .gates_every_task = true};
    struct sample rival = {.fixed_task_count = MAX_TASKS, .task_us = 500};
    add(pool, &stalled);
    add(pool, &rival);
    ask(&stalled, 1);
    AWAIT(stalled.tasks_begun == 1);
    ask(&rival, UINT32_MAX);
    usleep(100000);
    sem_post(&gate);
    AWAIT(stalled.tasks_begun == 2);
    assert_in_range(rival.tasks_begun, 0, 50);
    sem_post(&gate);
    end(&stalled);
    end(&rival);
    pool_destroy(pool);
}

static void one_job_can_occupy_every_worker(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 5, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct sample sample = {.fixed_task_count = 5, .gate = &gate, .gates_every_task = true};
    add(pool, &sample);
    ask(&sample, 1);
    AWAIT(sample.tasks_begun == 5);
    for (int i = 0; i < 5; i++) sem_post(&gate);
    end(&sample);
    pool_destroy(pool);
}

/* Neither endless job would ever let the others finish if it kept the worker. */
static void endless_jobs_starve_neither_each_other_nor_a_small_one(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    struct sample large = {.fixed_task_count = MAX_TASKS, .task_us = 200}, busy = {.fixed_task_count = 2},
                  small = {.fixed_task_count = 2};
    add(pool, &large);
    add(pool, &busy);
    add(pool, &small);
    ask(&large, UINT32_MAX);
    AWAIT(large.tasks_begun > 20);
    ask(&busy, UINT32_MAX);
    ask(&small, 12);
    AWAIT(small.passes_done == 12 && large.passes_done >= 2 && busy.passes_done >= 2);
    end(&large);
    end(&busy);
    end(&small);
    pool_destroy(pool);
}

static void a_small_job_overtakes_in_the_middle_of_a_large_ones_pass(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct sample large = {
        .fixed_task_count = MAX_TASKS, .task_us = 1000, .gate = &gate, .gates_every_task = true};
    struct sample small = {.fixed_task_count = 2, .gate = &gate, .gates_every_task = true};
    add(pool, &large);
    add(pool, &small);
    ask(&large, 1);
    AWAIT(large.tasks_begun == 1);
    ask(&small, 1);
    sem_post(&gate);
    AWAIT(small.tasks_begun == 1);
    assert_int_equal(large.tasks_begun, 1);

    /* Cancelled, the large one begins no more of its tasks. */
    job_cancel(large.job);
    sem_post(&gate);
    sem_post(&gate);
    job_remove(large.job);
    assert_int_equal(large.tasks_begun, 1);
    end(&small);
    pool_destroy(pool);
}

static void a_removed_jobs_work_is_never_touched_again(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 4, STACK_BYTES);
    for (uint64_t seed = 0, round = 0; round < 1000; round++) {
        struct sample *sample = calloc(1, sizeof *sample);
        assert_non_null(sample);
        sample->seed = round;
        add(pool, sample);
        ask(sample, random_below(&seed, 50));
        if (random_below(&seed, 2)) usleep(random_below(&seed, 100));
        end(sample);
        memset(sample, 0xff, sizeof *sample);
        free(sample);
    }
    pool_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_takes_its_own_range_in_order_and_then_steals_from_the_back),
        cmocka_unit_test(every_task_runs_once_and_no_wake_is_lost),
        cmocka_unit_test(a_stuck_worker_holds_up_only_its_own_task_and_is_noticed),
        cmocka_unit_test(a_worker_that_never_gets_its_core_holds_up_nothing),
        cmocka_unit_test(a_job_does_not_pay_for_time_in_which_its_worker_did_not_run),
        cmocka_unit_test(one_job_can_occupy_every_worker),
        cmocka_unit_test(endless_jobs_starve_neither_each_other_nor_a_small_one),
        cmocka_unit_test(a_small_job_overtakes_in_the_middle_of_a_large_ones_pass),
        cmocka_unit_test(a_removed_jobs_work_is_never_touched_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
