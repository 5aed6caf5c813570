/* A worker's round: choose a job, run one of its tasks, and spin or sleep when there is none.
 *
 * The choice is fair queueing. A job is charged for the time that its tasks take, and the one charged least
 * goes first. A job that has rested cannot save up more than CREDIT_NS. */
#include <errno.h>
#include <sched.h>

#include "daemon/engine/sched/pool_state.h"
#include "shm/base/clock.h"

enum {
    CREDIT_NS = 500000,  /* enough for a small world's frame to overtake a large one's */
    LOYALTY_NS = 250000, /* how far ahead a job may get before its worker leaves a warm cache for another */
    LEVEL_STEP_NS = 100000, /* the level is shared, so it moves seldom */
    CPU_READ_EVERY_NS = 250000,
    SPIN_NS = 100000, /* covers the end of a pass, when the last tasks are in other hands */
};

enum {
    OFFER_EVERY_NS = 200000,
    LONG_ABSENCE_NS = 1000000,
    LEAST_PAUSE_NS = 10000000,
    MOST_PAUSE_NS = 640000000
};

enum { LOOK_AROUND_EVERY_NS = 100000, LEAST_NAP_GAP_NS = 1000000 };

struct survey {
    struct job *best; /* NULL if no job has a task to take */
    bool any_shared;
};

static struct survey survey_jobs(const struct pool *pool, const struct job *last_job) {
    struct survey survey = {0};
    int64_t best_ns = INT64_MAX;
    const uint32_t job_count = atomic_load(&pool->job_count);
    for (uint32_t first = 0; first < job_count; first += JOBS_PER_WORD)
        for (uint64_t bits = atomic_load(&pool->listed[first / JOBS_PER_WORD]); bits; bits &= bits - 1) {
            struct job *job = pool->jobs[first + (uint32_t)__builtin_ctzll(bits)];
            survey.any_shared |= atomic_load_explicit(&job->is_shared, memory_order_relaxed);
            if (!claims_available(&job->claims)) continue;
            const int64_t rank_ns = atomic_load_explicit(&job->service_ns, memory_order_relaxed) -
                                    (job == last_job ? LOYALTY_NS : 0);
            if (rank_ns >= best_ns) continue;
            best_ns = rank_ns;
            survey.best = job;
        }
    return survey;
}

bool pool_has_tasks(const struct pool *pool) { return survey_jobs(pool, NULL).best != NULL; }

/* Workers may race here. That can only lose a little of the credit or of the level's rise. */
static void charge(struct job *job, uint64_t spent_ns) {
    _Atomic int64_t *level = &job->pool->level_ns;
    const int64_t level_ns = atomic_load_explicit(level, memory_order_relaxed);
    const int64_t service_ns =
        atomic_fetch_add_explicit(&job->service_ns, (int64_t)spent_ns, memory_order_relaxed);
    if (service_ns < level_ns - CREDIT_NS)
        atomic_store_explicit(&job->service_ns, level_ns - CREDIT_NS + (int64_t)spent_ns,
                              memory_order_relaxed);
    else if (service_ns > level_ns + LEVEL_STEP_NS)
        atomic_store_explicit(level, service_ns, memory_order_relaxed);
}

/* A job must not pay for the time in which its worker was descheduled: it would then wait until every other
 * had had as much. The thread's own clock costs a system call, so it is read seldom. */
static uint64_t time_to_charge(struct worker *worker, uint64_t start_ns, uint64_t end_ns) {
    const uint64_t passed_ns = end_ns - start_ns;
    struct timespec used;
    if (end_ns - worker->cpu_read_ns < CPU_READ_EVERY_NS || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) < 0)
        return passed_ns;
    const uint64_t cpu_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec,
                   ran_ns = cpu_ns - worker->cpu_ns;
    worker->cpu_ns = cpu_ns;
    worker->cpu_read_ns = end_ns;
    return ran_ns < passed_ns ? ran_ns : passed_ns;
}

static void count_step(struct worker *worker) {
    const uint64_t steps = atomic_load_explicit(&worker->steps, memory_order_relaxed);
    atomic_store_explicit(&worker->steps, steps + 1, memory_order_relaxed);
}

/* It grows for as long as each pause is soon followed by another long absence. */
static uint64_t next_pause(struct worker *worker, uint64_t now_ns) {
    if (now_ns > worker->pause_end_ns + LEAST_PAUSE_NS)
        worker->pause_ns = LEAST_PAUSE_NS;
    else if (worker->pause_ns < MOST_PAUSE_NS)
        worker->pause_ns *= 4;
    worker->pause_end_ns = now_ns + worker->pause_ns;
    return worker->pause_ns;
}

/* A game or the event loop that wakes on this core may otherwise wait for the kernel's next tick, which is
 * milliseconds away, and then stop the worker in the middle of a task. Offers pause after one that was taken
 * for long, or a thread that never sleeps would get nearly all of the core. */
static void offer_core(struct worker *worker, uint64_t now_ns) {
    if (now_ns < worker->offer_ns) return;
    (void)sched_yield();
    const uint64_t back_ns = monotonic_ns(), away_ns = back_ns - now_ns;
    worker->offer_ns =
        back_ns + (away_ns < LONG_ABSENCE_NS ? OFFER_EVERY_NS + away_ns : next_pause(worker, back_ns));
}

/* Negative where that cannot be known. */
static int present_cpu(void) {
#ifdef __linux__
    return sched_getcpu();
#else
    return -1;
#endif
}

static bool shares_cpu(const struct worker *worker, int cpu) {
    for (const struct worker *other = worker->pool->workers; other < worker; other++)
        if (atomic_load_explicit(&other->cpu, memory_order_relaxed) == cpu) return true;
    return false;
}

/* Two unpinned workers that are woken together may be put on one CPU, and left there for ten milliseconds
 * beside an idle one. The shortest nap makes the kernel choose again, while the other worker keeps the CPU
 * busy. */
static void keep_apart(struct worker *worker, uint64_t now_ns) {
    if (now_ns < worker->look_around_ns) return;
    worker->look_around_ns = now_ns + LOOK_AROUND_EVERY_NS;
    const int cpu = present_cpu();
    if (cpu != atomic_load_explicit(&worker->cpu, memory_order_relaxed))
        atomic_store_explicit(&worker->cpu, cpu, memory_order_relaxed);
    if (cpu < 0 || !shares_cpu(worker, cpu)) return;
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    atomic_store_explicit(&worker->cpu, present_cpu(), memory_order_relaxed);
    worker->look_around_ns = now_ns + LEAST_NAP_GAP_NS;
}

static void run_task(struct worker *worker, struct job *job, uint32_t task) {
    count_step(worker);
    worker->last_job = job;
    const uint64_t start_ns = monotonic_ns();
    if (!(atomic_load_explicit(&job->state, memory_order_relaxed) & JOB_CANCELLED))
        job->work.run_task(job->work.context, task);
    const uint64_t end_ns = monotonic_ns();
    charge(job, time_to_charge(worker, start_ns, end_ns));
    const bool has_dealt = claims_finish(&job->claims) && job_continue(job);
    count_step(worker);
    /* The dealer of a pass has woken nobody for its own share. */
    if (has_dealt) return;
    offer_core(worker, end_ns);
    keep_apart(worker, end_ns);
}

static void give_way(const struct pool *pool) {
    if (atomic_load_explicit(&pool->yielding, memory_order_relaxed)) (void)sched_yield();
}

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Only while some job that has work for several is between passes, so that an idle pool uses no processor
 * time. */
static bool spin_for_tasks(const struct pool *pool) {
    const uint64_t end_ns = monotonic_ns() + SPIN_NS;
    for (;;) {
        const struct survey survey = survey_jobs(pool, NULL);
        if (survey.best) return true;
        if (!survey.any_shared || monotonic_ns() >= end_ns) return false;
        relax();
        give_way(pool);
    }
}

static bool rouse(struct worker *worker) {
    uint32_t expected = WORKER_ASLEEP;
    return atomic_compare_exchange_strong(&worker->state, &expected, WORKER_SEARCHING);
}

static void sleep_for_tasks(struct worker *worker) {
    atomic_store(&worker->state, WORKER_ASLEEP);
    /* Whoever published a pass before that store has not seen it. */
    if (pool_has_tasks(worker->pool) && rouse(worker)) return;
    atomic_store_explicit(&worker->cpu, -1, memory_order_relaxed);
    while (sem_wait(&worker->alarm) < 0 && errno == EINTR) {
    }
    atomic_store_explicit(&worker->cpu, present_cpu(), memory_order_relaxed);
}

void *worker_main(void *argument) {
    struct worker *worker = argument;
    const struct pool *pool = worker->pool;
    while (!atomic_load_explicit(&pool->stopping, memory_order_relaxed)) {
        struct job *job = survey_jobs(pool, worker->last_job).best;
        uint32_t task = 0;
        if (!job) {
            atomic_store(&worker->state, WORKER_SEARCHING);
            if (!spin_for_tasks(pool)) sleep_for_tasks(worker);
            atomic_store(&worker->state, WORKER_BUSY);
        } else if (claims_take(&job->claims, worker->index, &task)) {
            run_task(worker, job, task);
            give_way(pool);
        }
    }
    return NULL;
}

void workers_wake(struct pool *pool, uint32_t first_worker, uint32_t wanted_count) {
    for (uint32_t i = 0; i < pool->worker_count && wanted_count > 0; i++) {
        struct worker *worker = &pool->workers[(first_worker + i) % pool->worker_count];
        const uint32_t state = atomic_load(&worker->state);
        if (state == WORKER_BUSY) continue;
        if (state == WORKER_ASLEEP && rouse(worker)) sem_post(&worker->alarm);
        wanted_count--;
    }
}
