/* Implements the worker pool.
 *
 * Between two passes exactly one thread owns a job: the thread that woke it, or the one that finished the
 * last task. Only the owner calls next_pass.
 *
 * Workers choose jobs by fair queueing. A job's virtual time advances by the processor time of its tasks, and
 * the job with the lowest virtual time runs first. A job that has been idle resumes at most MAX_CREDIT_NS
 * behind the pool's virtual time, so it cannot save up a long turn.
 *
 * A worker that publishes a pass goes on until the pass is taken. So in a lent pool, a job whose helper finds
 * nothing to take is sure to advance, even if the lender never starts another call. */
#include "daemon/engine/sched/pool.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/port/port.h"
#include "daemon/engine/port/stack.h"
#include "daemon/engine/port/thread.h"
#include "daemon/engine/sched/cpu_time.h"
#include "daemon/engine/sched/task_ranges.h"
#include "shm/base/clock.h"

enum { MAX_JOBS = 1 << 17, JOBS_PER_WORD = 64 };

enum {
    MAX_CREDIT_NS = 500000,      /* enough for a small world's frame to overtake a large one's */
    WARM_CACHE_BIAS_NS = 250000, /* how far a worker's last job may lead before the worker switches jobs */
    POOL_TIME_STEP_NS = 100000,  /* all workers read the pool's virtual time, so it is written seldom */
    SPIN_NS = 100000,            /* covers the end of a pass, while other workers run its last tasks */
    INLINE_BUDGET_NS = 50000,    /* about the wake-up latency of a sleeping worker */
    POLL_HELP_NS = 1000000,      /* how long a poll works on a job that nothing else would */
};

/* For avoid_shared_cpu. */
enum { CPU_CHECK_INTERVAL_NS = 100000, MIN_SLEEP_INTERVAL_NS = 1000000 };

enum {
    JOB_OWNED = 1 << 0, /* a pass is running, or a thread is calling next_pass */
    JOB_WOKEN = 1 << 1, /* job_wake has been called since next_pass last started */
    JOB_CANCELLED = 1 << 2,
};

/* A removed job is kept for reuse until the pool is destroyed, so a worker can read any job without a lock.
 */
struct job {
    alignas(CACHE_PAIR_BYTES) struct task_ranges tasks;
    _Atomic bool is_parallel; /* a pass has had several tasks since the job was last idle */
    _Atomic int64_t virtual_ns;

    alignas(CACHE_PAIR_BYTES) _Atomic uint32_t state;
    struct job_work work;
    struct pool *pool;
    uint32_t index;
    bool is_active; /* the owner's copy of the job's bit in active_jobs */
    bool owned_when_cancelled;
    bool in_use;    /* guarded by the pool's lock */
    sem_t released; /* posted once, by the owner of a cancelled job */

    /* Only a lent pool uses these three. */
    struct stack *helper_stack;
    const struct event *event; /* guarded by the pool's lock */
    _Atomic bool is_helper_asleep;

    struct task_range ranges[];
};

/* A lent worker is asleep while it has no call, and searching while its call is queued. During `enqueue`, its
 * state is WORKER_OFFERED plus the id of the calling thread. */
enum worker_state { WORKER_BUSY, WORKER_SEARCHING, WORKER_ASLEEP, WORKER_OFFERED };

struct worker {
    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t state;
    sem_t wake;      /* posted by any other thread that changes the state from WORKER_ASLEEP */
    _Atomic int cpu; /* where the worker last ran; -1 while it sleeps */

    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t
        progress;           /* rises before and after a task, so it is odd during one */
    uint64_t progress_seen; /* by pool_made_progress */
    const struct job *last_job;
    struct cpu_time time;
    uint64_t next_cpu_check_ns;
    struct pool *pool;
    uint32_t index;
    pthread_t thread;
    struct stack *stack; /* NULL if the worker has a thread of its own */
};

struct pool {
    uint32_t worker_count, started_count;
    struct worker *workers;
    _Atomic bool stopping, yielding;
    bool tasks_were_waiting; /* at the previous call of pool_made_progress */

    struct lender lender; /* all zero if the pool has threads */
    size_t stack_bytes;

    pthread_mutex_t lock; /* only for adding and removing jobs, and for signalling their events */
    struct job **jobs;    /* an entry is written once, before job_count includes it */
    _Atomic uint32_t job_count;

    /* One for the pool's creator, and one for each call that the lender has not finished. */
    alignas(CACHE_PAIR_BYTES) _Atomic uint32_t reference_count;
    _Atomic uint32_t running_call_count;
    sem_t calls_ended; /* posted when that count reaches 0 in a stopping pool */

    /* Follows the virtual time of the jobs that are running. */
    alignas(CACHE_PAIR_BYTES) _Atomic int64_t virtual_ns;
    /* A bit for each job that has published a pass and has not become idle since. */
    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t active_jobs[MAX_JOBS / JOBS_PER_WORD];
};

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) < 0 && errno == EINTR) {
    }
}

static bool is_lent(const struct pool *pool) { return pool->lender.enqueue != NULL; }

/* ---- Waking workers */

static bool try_change_state(struct worker *worker, uint64_t from, uint64_t to) {
    return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static bool try_mark_awake(struct worker *worker) {
    return try_change_state(worker, WORKER_ASLEEP, WORKER_SEARCHING);
}

static void run_lent_call(void *argument);

/* Queues a call for a sleeping worker, unless another thread does so first. Returns false if the worker is
 * asleep again, so that further offers would be wasted. */
static bool offer(struct worker *worker) {
    struct pool *pool = worker->pool;
    const uint64_t offered = WORKER_OFFERED + port_thread_id();
    if (!try_change_state(worker, WORKER_ASLEEP, offered)) return true;
    atomic_fetch_add(&pool->reference_count, 1);
    const bool is_queued = pool->lender.enqueue(run_lent_call, worker, pool->lender.context) != 0;
    /* If the state has changed, the call has started, and it releases the reference itself. */
    if (try_change_state(worker, offered, is_queued ? WORKER_SEARCHING : WORKER_ASLEEP) && !is_queued)
        atomic_fetch_sub(&pool->reference_count, 1);
    return atomic_load(&worker->state) != WORKER_ASLEEP;
}

static bool are_all_asleep(const struct pool *pool) {
    for (uint32_t i = 0; i < pool->worker_count; i++)
        if (atomic_load(&pool->workers[i].state) != WORKER_ASLEEP) return false;
    return true;
}

/* The job may have been removed since its pass was published. */
static void signal_job(struct job *job) {
    pthread_mutex_lock(&job->pool->lock);
    if (job->event) event_signal(job->event);
    pthread_mutex_unlock(&job->pool->lock);
}

/* Other jobs may have counted on a call while it was being offered, so a refusal concerns them all. */
static void signal_stranded_jobs(const struct pool *pool) {
    const uint32_t job_count = are_all_asleep(pool) ? atomic_load(&pool->job_count) : 0;
    for (uint32_t i = 0; i < job_count; i++)
        if (task_ranges_available(&pool->jobs[i]->tasks)) signal_job(pool->jobs[i]);
}

/* Makes up to wanted_count idle workers look for tasks. A worker that is already searching counts as one. */
static void wake_workers(struct pool *pool, uint32_t first_worker, uint32_t wanted_count) {
    for (uint32_t i = 0; i < pool->worker_count && wanted_count > 0; i++) {
        struct worker *worker = &pool->workers[(first_worker + i) % pool->worker_count];
        const uint64_t state = atomic_load(&worker->state);
        if (state == WORKER_BUSY) continue;
        wanted_count--;
        if (state != WORKER_ASLEEP) continue;
        if (!is_lent(pool)) {
            if (try_mark_awake(worker)) sem_post(&worker->wake);
        } else if (!offer(worker)) {
            signal_stranded_jobs(pool);
            return;
        }
    }
}

/* Each job starts from a different worker, so that small jobs spread out and return to warm caches. */
static void wake_workers_for(const struct job *job, uint32_t wanted_count) {
    wake_workers(job->pool, job->index % job->pool->worker_count, wanted_count);
}

/* ---- Moving a job from pass to pass */

static void set_active(struct job *job, bool is_active) {
    if (job->is_active == is_active) return;
    job->is_active = is_active;
    const uint64_t bit = UINT64_C(1) << job->index % JOBS_PER_WORD;
    atomic_fetch_xor(&job->pool->active_jobs[job->index / JOBS_PER_WORD], bit);
}

/* Gives up ownership, unless the job has been woken since next_pass last started. */
static bool try_release(struct job *job) {
    set_active(job, false);
    atomic_store_explicit(&job->is_parallel, false, memory_order_relaxed);
    uint32_t state = atomic_load(&job->state);
    while (!(state & JOB_WOKEN)) {
        if (!atomic_compare_exchange_weak(&job->state, &state, state & ~(uint32_t)JOB_OWNED)) continue;
        if (state & JOB_CANCELLED) sem_post(&job->released);
        return true;
    }
    return false;
}

/* Returns the next pass's task count. After 0 the caller no longer owns the job. */
static uint32_t next_pass_or_release(struct job *job) {
    do {
        /* Workers read this cache line for every task, so it is written only when necessary. */
        uint32_t state = atomic_load(&job->state);
        if (state & JOB_WOKEN) state = atomic_fetch_and(&job->state, ~(uint32_t)JOB_WOKEN);
        const uint32_t task_count = state & JOB_CANCELLED ? 0 : job->work.next_pass(job->work.context);
        if (task_count > 0) return task_count;
    } while (!try_release(job));
    return 0;
}

static void publish_pass(struct job *job, uint32_t task_count, uint32_t wanted_workers) {
    set_active(job, true);
    if (task_count > 1) atomic_store_explicit(&job->is_parallel, true, memory_order_relaxed);
    task_ranges_publish(&job->tasks, task_count);
    wake_workers_for(job, wanted_workers);
}

static bool is_short(const struct job *job) {
    return !job->work.is_short || job->work.is_short(job->work.context);
}

void job_wake(struct job *job) {
    if (atomic_fetch_or(&job->state, JOB_OWNED | JOB_WOKEN) & JOB_OWNED) return;
    const uint64_t budget_end_ns = monotonic_ns() + INLINE_BUDGET_NS;
    uint32_t task_count = next_pass_or_release(job);
    while (task_count == 1 && is_short(job) && monotonic_ns() < budget_end_ns) {
        job->work.run_task(job->work.context, 0);
        task_count = next_pass_or_release(job);
    }
    /* One extra thread is woken, in case another thread occupies the CPU of one of the others. */
    if (task_count > 0) publish_pass(job, task_count, task_count + !is_lent(job->pool));
}

bool job_could_have_help(const struct job *job) {
    const struct pool *pool = job->pool;
    for (uint32_t i = 0; i < pool->worker_count; i++)
        if (atomic_load_explicit(&pool->workers[i].state, memory_order_relaxed) != WORKER_BUSY) return true;
    return false;
}

void job_cancel(struct job *job) {
    job->owned_when_cancelled = (atomic_fetch_or(&job->state, JOB_CANCELLED) & JOB_OWNED) != 0;
}

/* ---- Fair queueing */

struct job_choice {
    struct job *best; /* NULL if no job has an unclaimed task */
    bool any_parallel;
};

static struct job_choice choose_job(const struct pool *pool, const struct job *last_job) {
    struct job_choice choice = {0};
    int64_t best_ns = INT64_MAX;
    const uint32_t job_count = atomic_load(&pool->job_count);
    for (uint32_t first = 0; first < job_count; first += JOBS_PER_WORD)
        for (uint64_t bits = atomic_load(&pool->active_jobs[first / JOBS_PER_WORD]); bits; bits &= bits - 1) {
            struct job *job = pool->jobs[first + (uint32_t)__builtin_ctzll(bits)];
            choice.any_parallel |= atomic_load_explicit(&job->is_parallel, memory_order_relaxed);
            if (!task_ranges_available(&job->tasks)) continue;
            const int64_t rank_ns = atomic_load_explicit(&job->virtual_ns, memory_order_relaxed) -
                                    (job == last_job ? WARM_CACHE_BIAS_NS : 0);
            if (rank_ns >= best_ns) continue;
            best_ns = rank_ns;
            choice.best = job;
        }
    return choice;
}

static bool has_tasks(const struct pool *pool) { return choose_job(pool, NULL).best != NULL; }

/* Workers may race here. At worst a small update of a virtual time is lost, which affects only fairness. */
static void charge(struct job *job, uint64_t spent_ns) {
    struct pool *pool = job->pool;
    const int64_t pool_ns = atomic_load_explicit(&pool->virtual_ns, memory_order_relaxed);
    const int64_t job_ns =
        atomic_fetch_add_explicit(&job->virtual_ns, (int64_t)spent_ns, memory_order_relaxed);
    if (job_ns < pool_ns - MAX_CREDIT_NS)
        atomic_store_explicit(&job->virtual_ns, pool_ns - MAX_CREDIT_NS + (int64_t)spent_ns,
                              memory_order_relaxed);
    else if (job_ns > pool_ns + POOL_TIME_STEP_NS)
        atomic_store_explicit(&pool->virtual_ns, job_ns, memory_order_relaxed);
}

/* ---- Sharing CPUs with other threads */

static void yield_if_enabled(const struct pool *pool) {
    if (atomic_load_explicit(&pool->yielding, memory_order_relaxed)) (void)sched_yield();
}

/* Returns a negative number if the CPU is unknown. */
static int current_cpu(void) {
#ifdef __linux__
    return sched_getcpu();
#else
    return -1;
#endif
}

static bool earlier_worker_is_on(const struct worker *worker, int cpu) {
    for (const struct worker *other = worker->pool->workers; other < worker; other++)
        if (atomic_load_explicit(&other->cpu, memory_order_relaxed) == cpu) return true;
    return false;
}

/* The kernel may put two unpinned workers that wake together on one CPU, and leave them there for 10 ms while
 * another CPU is idle. If one of them sleeps briefly, the kernel places it again, and finds this CPU busy. */
static void avoid_shared_cpu(struct worker *worker, uint64_t now_ns) {
    if (now_ns < worker->next_cpu_check_ns) return;
    worker->next_cpu_check_ns = now_ns + CPU_CHECK_INTERVAL_NS;
    const int cpu = current_cpu();
    if (cpu != atomic_load_explicit(&worker->cpu, memory_order_relaxed))
        atomic_store_explicit(&worker->cpu, cpu, memory_order_relaxed);
    if (cpu < 0 || !earlier_worker_is_on(worker, cpu)) return;
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    atomic_store_explicit(&worker->cpu, current_cpu(), memory_order_relaxed);
    worker->next_cpu_check_ns = now_ns + MIN_SLEEP_INTERVAL_NS;
}

/* ---- A worker's loop */

static void count_progress(struct worker *worker) {
    const uint64_t progress = atomic_load_explicit(&worker->progress, memory_order_relaxed);
    atomic_store_explicit(&worker->progress, progress + 1, memory_order_relaxed);
}

struct turn {
    struct worker *worker;
    struct job *job;
    uint32_t task;
    uint32_t next_task_count; /* not 0: the task was its pass's last, and the worker must publish the next */
    uint64_t end_ns;
};

/* Makes all of a turn's calls into the job. */
static inline void take_turn(void *context) {
    struct turn *turn = context;
    struct worker *worker = turn->worker;
    struct job *job = turn->job;
    worker->last_job = job;
    const uint64_t start_ns = monotonic_ns();
    if (!(atomic_load_explicit(&job->state, memory_order_relaxed) & JOB_CANCELLED))
        job->work.run_task(job->work.context, turn->task);
    turn->end_ns = monotonic_ns();
    charge(job, time_to_charge(&worker->time, start_ns, turn->end_ns));
    if (task_ranges_finish(&job->tasks)) turn->next_task_count = next_pass_or_release(job);
}

/* The pass is published from the lender's own stack and floating-point mode, which `enqueue` may rely on. */
static void run_lent_task(struct worker *worker, struct job *job, uint32_t task) {
    struct turn turn = {.worker = worker, .job = job, .task = task};
    stack_call(worker->stack, take_turn, &turn);
    if (turn.next_task_count == 0) return;
    publish_pass(job, turn.next_task_count, turn.next_task_count - 1);
    if (turn.next_task_count > 1 && atomic_exchange(&job->is_helper_asleep, false)) signal_job(job);
}

static void run_task(struct worker *worker, struct job *job, uint32_t task) {
    struct turn turn = {.worker = worker, .job = job, .task = task};
    count_progress(worker);
    take_turn(&turn);
    const bool has_published = turn.next_task_count > 0;
    if (has_published) publish_pass(job, turn.next_task_count, turn.next_task_count - 1);
    count_progress(worker);
    /* A worker that publishes a pass wakes no worker for its own share, so it must not give up its CPU now.
     */
    if (has_published) return;
    yield_periodically(&worker->time, turn.end_ns);
    avoid_shared_cpu(worker, turn.end_ns);
}

static void cpu_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Spins only while a parallel job is between passes, so that an idle pool uses no processor time. */
static bool spin_for_tasks(const struct pool *pool) {
    const uint64_t end_ns = monotonic_ns() + SPIN_NS;
    for (;;) {
        const struct job_choice choice = choose_job(pool, NULL);
        if (choice.best) return true;
        if (!choice.any_parallel || monotonic_ns() >= end_ns) return false;
        cpu_relax();
        yield_if_enabled(pool);
    }
}

/* Returns false for a lent worker, which must then return to the lender. */
static bool sleep_for_tasks(struct worker *worker) {
    atomic_store(&worker->state, WORKER_ASLEEP);
    /* A thread that published a pass before that store has not woken this worker, so check once more. */
    if (has_tasks(worker->pool) && try_mark_awake(worker)) return true;
    if (is_lent(worker->pool)) return false;
    atomic_store_explicit(&worker->cpu, -1, memory_order_relaxed);
    wait_for(&worker->wake);
    atomic_store_explicit(&worker->cpu, current_cpu(), memory_order_relaxed);
    return true;
}

static void *worker_main(void *argument) {
    struct worker *worker = argument;
    const struct pool *pool = worker->pool;
    while (!atomic_load_explicit(&pool->stopping, memory_order_relaxed)) {
        struct job *job = choose_job(pool, worker->last_job).best;
        uint32_t task = 0;
        if (!job) {
            atomic_store(&worker->state, WORKER_SEARCHING);
            if (!spin_for_tasks(pool) && !sleep_for_tasks(worker)) break;
            atomic_store(&worker->state, WORKER_BUSY);
        } else if (task_ranges_take(&job->tasks, worker->index, &task)) {
            if (is_lent(pool))
                run_lent_task(worker, job, task);
            else
                run_task(worker, job, task);
            yield_if_enabled(pool);
        }
    }
    return NULL;
}

/* ---- Lent workers and helpers */

static void release_pool(struct pool *pool);

/* A call inside `enqueue` does no work, or job_wake would block for the whole job. */
static void run_lent_call(void *argument) {
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    if (!try_change_state(worker, WORKER_OFFERED + port_thread_id(), WORKER_ASLEEP)) {
        atomic_store(&worker->state, WORKER_BUSY);
        /* Either pool_destroy sees this count, or this call sees that the pool is stopping. */
        atomic_fetch_add(&pool->running_call_count, 1);
        if (!atomic_load(&pool->stopping)) worker_main(worker);
        if (atomic_fetch_sub(&pool->running_call_count, 1) == 1 && atomic_load(&pool->stopping))
            sem_post(&pool->calls_ended);
    }
    release_pool(pool);
}

void job_set_event(struct job *job, const struct event *event) {
    pthread_mutex_lock(&job->pool->lock);
    job->event = event;
    pthread_mutex_unlock(&job->pool->lock);
}

bool job_is_stranded(const struct job *job) {
    return task_ranges_available(&job->tasks) && are_all_asleep(job->pool);
}

/* A helper shares the range of the job's last worker, which is the last to be woken. */
static struct worker helper_for(const struct job *job) {
    const uint32_t worker_count = job->pool->worker_count;
    return (struct worker){.index = (job->index + worker_count - 1) % worker_count,
                           .stack = job->helper_stack};
}

/* Returns false if it stopped for lack of tasks. */
static bool help_until(struct job *job, uint64_t deadline_ns, bool (*is_done)(void *), void *context) {
    struct worker helper = helper_for(job);
    uint64_t now_ns = monotonic_ns(), spin_end_ns = now_ns + SPIN_NS;
    for (uint32_t task = 0; now_ns < deadline_ns && !is_done(context); now_ns = monotonic_ns()) {
        if (task_ranges_take(&job->tasks, helper.index, &task)) {
            run_lent_task(&helper, job, task);
            spin_end_ns = monotonic_ns() + SPIN_NS;
        } else if (now_ns >= spin_end_ns || !atomic_load_explicit(&job->is_parallel, memory_order_relaxed)) {
            return false;
        } else {
            cpu_relax();
        }
    }
    return true;
}

void job_help(struct job *job, uint64_t deadline_ns, bool (*is_done)(void *context), void *context) {
    if (job_is_stranded(job)) wake_workers_for(job, 1);
    const uint64_t now_ns = monotonic_ns();
    if (now_ns >= deadline_ns) {
        if (!job_is_stranded(job)) return;
        (void)help_until(job, now_ns + POLL_HELP_NS, is_done, context);
    } else if (!help_until(job, deadline_ns, is_done, context)) {
        /* A wake-up that is lost here costs only this thread's help. */
        atomic_store(&job->is_helper_asleep, true);
        if (!is_done(context)) (void)event_wait(job->event, -1, deadline_ns);
        atomic_store(&job->is_helper_asleep, false);
    }
    /* The helper woke no worker for its own share of the last pass that it published. */
    if (task_ranges_available(&job->tasks)) wake_workers_for(job, 1);
}

static bool is_never_done(void *context) {
    (void)context;
    return false;
}

/* ---- Creating and destroying pools and jobs */

/* aligned_alloc needs a size that is a multiple of the alignment, which holds for every struct here. */
static void *allocate_aligned(size_t size_bytes) {
    void *memory = aligned_alloc(CACHE_PAIR_BYTES, size_bytes);
    return memory ? memset(memory, 0, size_bytes) : NULL;
}

static int start_workers(struct pool *pool, const char *name) {
    for (; pool->started_count < pool->worker_count; pool->started_count++) {
        struct worker *worker = &pool->workers[pool->started_count];
        worker->pool = pool;
        worker->index = pool->started_count;
        sem_init(&worker->wake, 0, 0);
        char numbered[16];
        (void)snprintf(numbered, sizeof numbered, "%.9s-%u", name, (uint16_t)worker->index);
        const int err = thread_start(&worker->thread, numbered, pool->stack_bytes, worker_main, worker);
        if (err) return err;
    }
    return 0;
}

static int create_lent_workers(struct pool *pool) {
    for (; pool->started_count < pool->worker_count; pool->started_count++) {
        struct stack *stack = stack_create(pool->stack_bytes);
        if (!stack) return ENOMEM;
        pool->workers[pool->started_count] = (struct worker){
            .state = WORKER_ASLEEP, .pool = pool, .index = pool->started_count, .stack = stack};
    }
    return 0;
}

static struct pool *create(const char *name, struct lender lender, uint32_t worker_count,
                           size_t stack_bytes) {
    struct pool *pool = allocate_aligned(sizeof *pool);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    sem_init(&pool->calls_ended, 0, 0);
    pool->reference_count = 1;
    pool->lender = lender;
    pool->stack_bytes = stack_bytes;
    pool->worker_count = worker_count;
    pool->workers = allocate_aligned(worker_count * sizeof *pool->workers);
    pool->jobs = calloc(MAX_JOBS, sizeof(struct job *));
    int err = ENOMEM;
    if (pool->workers && pool->jobs) err = name ? start_workers(pool, name) : create_lent_workers(pool);
    if (!err) return pool;
    pool_destroy(pool);
    errno = err;
    return NULL;
}

struct pool *pool_create(const char *name, uint32_t worker_count, size_t stack_bytes) {
    return create(name, (struct lender){0}, worker_count, stack_bytes);
}

struct pool *pool_create_lent(struct lender lender, uint32_t worker_count, size_t stack_bytes) {
    return create(NULL, lender, worker_count, stack_bytes);
}

/* Frees the little that a call needs if it starts after pool_destroy. */
static void release_pool(struct pool *pool) {
    if (atomic_fetch_sub(&pool->reference_count, 1) > 1) return;
    sem_destroy(&pool->calls_ended);
    free(pool->workers);
    free(pool);
}

static void stop_threads(struct pool *pool) {
    for (uint32_t i = 0; i < pool->started_count; i++) sem_post(&pool->workers[i].wake);
    for (uint32_t i = 0; i < pool->started_count; i++) pthread_join(pool->workers[i].thread, NULL);
    for (uint32_t i = 0; i < pool->started_count; i++) sem_destroy(&pool->workers[i].wake);
}

static void stop_lent_workers(struct pool *pool) {
    while (atomic_load(&pool->running_call_count) > 0) wait_for(&pool->calls_ended);
    for (uint32_t i = 0; i < pool->started_count; i++) stack_destroy(pool->workers[i].stack);
}

void pool_destroy(struct pool *pool) {
    atomic_store(&pool->stopping, true);
    if (is_lent(pool))
        stop_lent_workers(pool);
    else
        stop_threads(pool);
    for (uint32_t i = 0; pool->jobs && i < atomic_load(&pool->job_count); i++) {
        sem_destroy(&pool->jobs[i]->released);
        free(pool->jobs[i]);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool->jobs);
    release_pool(pool);
}

pthread_t pool_thread(const struct pool *pool, uint32_t worker) { return pool->workers[worker].thread; }

void pool_set_yielding(struct pool *pool, bool yielding) { atomic_store(&pool->yielding, yielding); }

/* Reuses the lowest free index, which keeps the scan in choose_job short. */
static struct job *find_free_job(struct pool *pool) {
    const uint32_t job_count = atomic_load(&pool->job_count);
    for (uint32_t i = 0; i < job_count; i++)
        if (!pool->jobs[i]->in_use) return pool->jobs[i];
    if (job_count == MAX_JOBS) return NULL;

    struct job *job = allocate_aligned(sizeof *job + pool->worker_count * sizeof *job->ranges);
    if (!job) return NULL;
    job->pool = pool;
    job->index = job_count;
    job->tasks.worker_count = pool->worker_count;
    job->tasks.ranges = job->ranges;
    sem_init(&job->released, 0, 0);
    pool->jobs[job_count] = job;
    atomic_store(&pool->job_count, job_count + 1);
    return job;
}

struct job *pool_add_job(struct pool *pool, struct job_work work) {
    struct stack *helper_stack = is_lent(pool) ? stack_create(pool->stack_bytes) : NULL;
    if (is_lent(pool) && !helper_stack) return NULL;
    pthread_mutex_lock(&pool->lock);
    struct job *job = find_free_job(pool);
    if (job) {
        job->in_use = true;
        job->work = work;
        job->helper_stack = helper_stack;
        atomic_store(&job->state, 0);
    }
    pthread_mutex_unlock(&pool->lock);
    if (!job) stack_destroy(helper_stack);
    return job;
}

void job_remove(struct job *job) {
    struct pool *pool = job->pool;
    /* The tasks of a cancelled job do nothing, but must be taken, and the lender may never come for them. */
    if (is_lent(pool)) (void)help_until(job, UINT64_MAX, is_never_done, NULL);
    if (job->owned_when_cancelled) wait_for(&job->released);
    stack_destroy(job->helper_stack);
    pthread_mutex_lock(&pool->lock);
    job->event = NULL;
    job->in_use = false;
    pthread_mutex_unlock(&pool->lock);
}

bool pool_made_progress(struct pool *pool) {
    bool any_stuck = false, any_progressed = false;
    for (uint32_t i = 0; i < pool->worker_count; i++) {
        struct worker *worker = &pool->workers[i];
        const uint64_t progress = atomic_load_explicit(&worker->progress, memory_order_relaxed);
        if (progress != worker->progress_seen)
            any_progressed = true;
        else if (progress % 2)
            any_stuck = true;
        worker->progress_seen = progress;
    }
    const bool tasks_are_stalled = pool->tasks_were_waiting && !any_progressed;
    pool->tasks_were_waiting = has_tasks(pool);
    return !any_stuck && !tasks_are_stalled;
}
