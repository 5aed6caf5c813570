/* Tests the worker pool with synthetic jobs. Gates and CPU clocks fix the order of events, so that no test
 * depends on the machine's speed or load. */
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/port/port.h"
#include "daemon/engine/sched/pool.h"
#include "daemon/engine/sched/task_ranges.h"
#include "shm/base/clock.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

enum { STACK_BYTES = 1 << 20, MAX_TASKS = 64 };

/* Only the pool's ordering guarantees protect the fields that are not atomic, so ThreadSanitizer checks those
 * guarantees. */
struct test_job {
    struct job *job;
    _Atomic uint32_t passes_wanted, passes_done, tasks_started, wrong_run_count;
    uint32_t fixed_task_count; /* 0: random */
    uint32_t task_us;          /* each task takes at least this much processor time and wall time */
    sem_t *gate;               /* task 0, or every task, waits on this */
    bool gates_every_task;
    uint64_t seed;
    uint64_t first_task_cpu_ns; /* the thread's processor time when the first task started */
    uint32_t task_count, runs[MAX_TASKS];
};

static uint32_t next_pass(void *context) {
    struct test_job *test = context;
    for (uint32_t task = 0; task < MAX_TASKS; task++) {
        if (test->runs[task] != (task < test->task_count)) test->wrong_run_count++;
        test->runs[task] = 0;
    }
    if (test->task_count) test->passes_done++;
    const uint32_t count = test->fixed_task_count
                               ? test->fixed_task_count
                               : 1 + random_below(&test->seed, 1 + random_below(&test->seed, MAX_TASKS));
    test->task_count = test->passes_done < test->passes_wanted ? count : 0;
    return test->task_count;
}

static uint64_t thread_time_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void burn(uint32_t span_us) {
    const uint64_t cpu_end_ns = thread_time_ns() + span_us * NS_PER_US,
                   wall_end_ns = monotonic_ns() + span_us * NS_PER_US;
    while (thread_time_ns() < cpu_end_ns || monotonic_ns() < wall_end_ns) continue;
}

static void run_task(void *context, uint32_t task) {
    struct test_job *test = context;
    if (atomic_fetch_add_explicit(&test->tasks_started, 1, memory_order_relaxed) == 0)
        test->first_task_cpu_ns = thread_time_ns();
    if (test->gate && (task == 0 || test->gates_every_task)) sem_wait(test->gate);
    if (test->task_us) burn(test->task_us);
    test->runs[task]++;
}

static void add_job(struct pool *pool, struct test_job *test) {
    test->job = pool_add_job(pool, (struct job_work){next_pass, run_task, test, NULL});
    assert_non_null(test->job);
}

static void request_passes(struct test_job *test, uint32_t pass_count) {
    test->passes_wanted += pass_count;
    job_wake(test->job);
}

static void remove_job(const struct test_job *test) {
    job_cancel(test->job);
    job_remove(test->job);
    assert_int_equal(test->wrong_run_count, 0);
}

static void a_worker_takes_its_own_range_in_order_and_then_steals_from_the_back(void **state) {
    (void)state;
    struct task_range ranges[3];
    struct task_ranges tasks = {.worker_count = 3, .ranges = ranges};
    task_ranges_publish(&tasks, 7);
    const uint32_t expected[] = {2, 3, 6, 5, 4, 1, 0};
    uint32_t task = 0;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(task_ranges_take(&tasks, 1, &task));
        assert_int_equal(task, expected[i]);
        assert_int_equal(task_ranges_finish(&tasks), i + 1 == COUNT_OF(expected));
    }
    assert_false(task_ranges_take(&tasks, 0, &task));
}

static void every_task_runs_once_and_no_wake_is_lost(void **state) {
    (void)state;
    for (uint32_t worker_count = 1; worker_count <= 7; worker_count += 2) {
        struct pool *pool = pool_create("test", worker_count, STACK_BYTES);
        struct test_job jobs[70] = {0};
        for (size_t i = 0; i < COUNT_OF(jobs); i++) {
            jobs[i].seed = i;
            add_job(pool, &jobs[i]);
        }
        for (uint64_t seed = worker_count, round = 0; round < 2000; round++) {
            request_passes(&jobs[random_below(&seed, 1 + random_below(&seed, COUNT_OF(jobs)))],
                           1 + random_below(&seed, 3));
            if (random_below(&seed, 20) == 0) usleep(random_below(&seed, 300));
        }
        for (size_t i = 0; i < COUNT_OF(jobs); i++) {
            AWAIT(jobs[i].passes_done == jobs[i].passes_wanted);
            remove_job(&jobs[i]);
        }
        pool_destroy(pool);
    }
}

static void a_stuck_worker_delays_only_its_own_task_and_is_noticed(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 2, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct test_job stuck = {.fixed_task_count = 40, .gate = &gate}, other = {.fixed_task_count = 10};
    add_job(pool, &stuck);
    add_job(pool, &other);
    assert_true(pool_made_progress(pool));
    assert_true(pool_made_progress(pool));
    request_passes(&stuck, 1);
    AWAIT(stuck.tasks_started == 40);
    (void)pool_made_progress(pool);
    request_passes(&other, 20);
    AWAIT(other.passes_done == 20);
    assert_false(pool_made_progress(pool));
    assert_int_equal(stuck.passes_done, 0);

    sem_post(&gate);
    AWAIT(stuck.passes_done == 1);
    AWAIT(pool_made_progress(pool));
    remove_job(&stuck);
    remove_job(&other);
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

/* The pool believes that the frozen worker is asleep or searching, and so counts it among those that it has
 * woken. */
static void a_worker_that_never_gets_its_cpu_delays_nothing(void **state) {
    (void)state;
    assert_int_equal(sigaction(SIGPROF, &(struct sigaction){.sa_handler = freeze}, NULL), 0);
    for (uint32_t frozen = 0; frozen < 2; frozen++) {
        struct pool *pool = pool_create("test", 2, STACK_BYTES);
        is_frozen = may_thaw = false;
        /* TSan loses a signal that comes before the thread has started. */
        AWAIT(pthread_kill(pool_thread(pool, frozen), SIGPROF) == 0 && is_frozen);
        for (uint32_t task_count = 0; task_count < 4; task_count++) {
            struct test_job test = {.fixed_task_count = task_count};
            test.job = pool_add_job(pool, (struct job_work){next_pass, run_task, &test, is_never_short});
            for (uint32_t round = 1; round <= 5; round++) {
                request_passes(&test, 3);
                AWAIT(test.passes_done == 3 * round);
            }
            remove_job(&test);
        }
        may_thaw = true;
        pool_destroy(pool);
    }
}

/* The stalled job may be charged at most the processor time that the worker has used when the rival's first
 * task starts. Each of the rival's tasks costs at least task_us, which bounds how many can run before the
 * stalled job's turn. If the stall itself were charged, about two hundred more would run. */
static void a_job_is_not_charged_for_time_in_which_its_worker_did_not_run(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct test_job stalled = {.fixed_task_count = 2, .gate = &gate, .gates_every_task = true};
    struct test_job rival = {.fixed_task_count = MAX_TASKS, .task_us = 500};
    add_job(pool, &stalled);
    add_job(pool, &rival);
    request_passes(&stalled, 1);
    AWAIT(stalled.tasks_started == 1);
    request_passes(&rival, UINT32_MAX);
    usleep(100000);
    sem_post(&gate);
    AWAIT(stalled.tasks_started == 2);
    const uint32_t rival_task_count =
        rival.tasks_started; /* stable, since the only worker waits at the gate */
    sem_post(&gate);
    remove_job(&stalled);
    remove_job(&rival);
    assert_in_range(rival_task_count, 0, rival.first_task_cpu_ns / (rival.task_us * NS_PER_US) + 2);
    pool_destroy(pool);
}

static void one_job_can_occupy_every_worker(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 5, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct test_job test = {.fixed_task_count = 5, .gate = &gate, .gates_every_task = true};
    add_job(pool, &test);
    request_passes(&test, 1);
    AWAIT(test.tasks_started == 5);
    for (int i = 0; i < 5; i++) sem_post(&gate);
    remove_job(&test);
    pool_destroy(pool);
}

/* If either endless job kept the worker, the other jobs would never finish. */
static void endless_jobs_starve_neither_each_other_nor_a_small_one(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    struct test_job large = {.fixed_task_count = MAX_TASKS, .task_us = 200}, busy = {.fixed_task_count = 2},
                    small = {.fixed_task_count = 2};
    add_job(pool, &large);
    add_job(pool, &busy);
    add_job(pool, &small);
    request_passes(&large, UINT32_MAX);
    AWAIT(large.tasks_started > 20);
    request_passes(&busy, UINT32_MAX);
    request_passes(&small, 12);
    AWAIT(small.passes_done == 12);
    AWAIT(large.passes_done >= 2);
    AWAIT(busy.passes_done >= 2);
    remove_job(&large);
    remove_job(&busy);
    remove_job(&small);
    pool_destroy(pool);
}

static void a_small_job_overtakes_in_the_middle_of_a_large_ones_pass(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 1, STACK_BYTES);
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct test_job large = {
        .fixed_task_count = MAX_TASKS, .task_us = 1000, .gate = &gate, .gates_every_task = true};
    struct test_job small = {.fixed_task_count = 2, .gate = &gate, .gates_every_task = true};
    add_job(pool, &large);
    add_job(pool, &small);
    request_passes(&large, 1);
    AWAIT(large.tasks_started == 1);
    request_passes(&small, 1);
    sem_post(&gate);
    AWAIT(small.tasks_started == 1);
    assert_int_equal(large.tasks_started, 1);

    /* Once it is cancelled, the large job starts no more tasks. */
    job_cancel(large.job);
    sem_post(&gate);
    sem_post(&gate);
    job_remove(large.job);
    assert_int_equal(large.tasks_started, 1);
    remove_job(&small);
    pool_destroy(pool);
}

static void a_removed_jobs_work_is_never_touched_again(void **state) {
    (void)state;
    struct pool *pool = pool_create("test", 4, STACK_BYTES);
    for (uint64_t seed = 0, round = 0; round < 1000; round++) {
        struct test_job *test = calloc(1, sizeof *test);
        assert_non_null(test);
        test->seed = round;
        add_job(pool, test);
        request_passes(test, random_below(&seed, 50));
        if (random_below(&seed, 2)) usleep(random_below(&seed, 100));
        remove_job(test);
        memset(test, 0xff, sizeof *test);
        free(test);
    }
    pool_destroy(pool);
}

/* ---- Lent pools */

struct lent_call {
    void (*run)(void *);
    void *argument;
};

static _Atomic uint32_t offer_count, unfinished_call_count;

static void *run_call(void *context) {
    const struct lent_call call = *(struct lent_call *)context;
    free(context);
    call.run(call.argument);
    unfinished_call_count--;
    return NULL;
}

/* Refuses, makes the call inline, or gives it a new thread. It dawdles, so that other threads meet the offer.
 */
static int enqueue_erratically(void (*run)(void *), void *argument, void *context) {
    uint64_t seed = offer_count++;
    const uint32_t choice = random_below(&seed, 4);
    (void)context;
    if (random_below(&seed, 2)) sched_yield();
    if (choice == 0) run(argument);
    if (choice < 3) return choice == 0;
    struct lent_call *call = malloc(sizeof *call);
    pthread_t thread;
    if (!call) abort();
    *call = (struct lent_call){run, argument};
    unfinished_call_count++;
    if (pthread_create(&thread, NULL, run_call, call) || pthread_detach(thread)) abort();
    return 1;
}

static bool has_done_its_passes(void *context) {
    const struct test_job *test = context;
    return test->passes_done == test->passes_wanted;
}

/* Helps only when the event asks for it, as an event loop does. */
static void *drive_lent_job(void *pool) {
    struct test_job test = {0};
    struct event event;
    assert_true(event_open(&event));
    add_job(pool, &test);
    job_set_event(test.job, &event);
    for (int round = 0; round < 200; round++) {
        request_passes(&test, 3);
        for (const uint64_t end_ns = timeout_end_ns(); !has_done_its_passes(&test);) {
            if (!is_readable(event.fd)) {
                sleep_or_fail(end_ns, "the job ends, or its event is signalled");
                continue;
            }
            event_clear(&event);
            job_help(test.job, 0, has_done_its_passes, &test);
        }
    }
    request_passes(&test, 100);
    remove_job(&test);
    event_close(&event);
    return NULL;
}

static void a_lent_job_either_advances_or_signals_its_event(void **state) {
    (void)state;
    for (uint32_t worker_count = 1; worker_count <= 3; worker_count++) {
        struct pool *pool =
            pool_create_lent((struct lender){enqueue_erratically, NULL}, worker_count, STACK_BYTES);
        pthread_t threads[4];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, drive_lent_job, pool), 0);
        for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
        pool_destroy(pool);
        AWAIT(unfinished_call_count == 0);
    }
}

static struct lent_call queued_call;

static bool has_done_a_pass(void *context) { return ((const struct test_job *)context)->passes_done > 0; }

static int enqueue_after_a_pass(void (*run)(void *), void *argument, void *test) {
    if (has_done_a_pass(test)) queued_call = (struct lent_call){run, argument};
    return has_done_a_pass(test);
}

static void a_helper_that_leaves_hands_the_rest_of_the_job_to_the_lender(void **state) {
    (void)state;
    struct test_job test = {.fixed_task_count = 1};
    struct pool *pool = pool_create_lent((struct lender){enqueue_after_a_pass, &test}, 1, STACK_BYTES);
    struct event event;
    assert_true(event_open(&event));
    test.job = pool_add_job(pool, (struct job_work){next_pass, run_task, &test, is_never_short});
    job_set_event(test.job, &event);
    request_passes(&test, 3);
    assert_true(job_is_stranded(test.job));
    job_help(test.job, UINT64_MAX, has_done_a_pass, &test);
    assert_int_equal(test.passes_done, 1);
    assert_false(job_is_stranded(test.job));
    queued_call.run(queued_call.argument);
    assert_int_equal(test.passes_done, 3);
    remove_job(&test);
    pool_destroy(pool);
    event_close(&event);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_takes_its_own_range_in_order_and_then_steals_from_the_back),
        cmocka_unit_test(every_task_runs_once_and_no_wake_is_lost),
        cmocka_unit_test(a_stuck_worker_delays_only_its_own_task_and_is_noticed),
        cmocka_unit_test(a_worker_that_never_gets_its_cpu_delays_nothing),
        cmocka_unit_test(a_job_is_not_charged_for_time_in_which_its_worker_did_not_run),
        cmocka_unit_test(one_job_can_occupy_every_worker),
        cmocka_unit_test(endless_jobs_starve_neither_each_other_nor_a_small_one),
        cmocka_unit_test(a_small_job_overtakes_in_the_middle_of_a_large_ones_pass),
        cmocka_unit_test(a_removed_jobs_work_is_never_touched_again),
        cmocka_unit_test(a_lent_job_either_advances_or_signals_its_event),
        cmocka_unit_test(a_helper_that_leaves_hands_the_rest_of_the_job_to_the_lender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
