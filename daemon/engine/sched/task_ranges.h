/* Hands out the tasks of one pass, each exactly once, without locks. Each worker has a contiguous range of
 * tasks and takes from its front. A worker whose range is empty steals from the back of the other ranges.
 *
 * Threads: any thread may take and finish tasks at any time. Only the job's owner publishes a pass, and only
 *          after the previous pass has finished. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Processors prefetch cache lines in pairs, so this alignment is what prevents false sharing. */
enum { CACHE_PAIR_BYTES = 128 };

/* A range's bounds are first + end * RANGE_END_UNIT, so that one compare-and-swap covers both. */
#define RANGE_END_UNIT (UINT64_C(1) << 32)

struct task_range {
    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t bounds;
};

struct task_ranges {
    _Atomic uint32_t unclaimed, unfinished;
    uint32_t worker_count;
    struct task_range *ranges; /* one for each worker; borrowed */
};

/* Splits a pass evenly among the workers. Other threads may finish the whole pass before this returns. */
static inline void task_ranges_publish(struct task_ranges *tasks, uint32_t task_count) {
    const uint32_t worker_count = tasks->worker_count;
    for (uint64_t worker = 0; worker < worker_count; worker++) {
        const uint64_t first = worker * task_count / worker_count;
        const uint64_t end = (worker + 1) * task_count / worker_count;
        atomic_store_explicit(&tasks->ranges[worker].bounds, first + end * RANGE_END_UNIT,
                              memory_order_relaxed);
    }
    atomic_store_explicit(&tasks->unfinished, task_count, memory_order_relaxed);
    /* This store is sequentially consistent to prevent a lost wake-up: the publisher next looks for sleeping
     * workers, and a worker reads this count after marking itself asleep. */
    atomic_store(&tasks->unclaimed, task_count);
}

static inline bool task_ranges_available(const struct task_ranges *tasks) {
    return atomic_load(&tasks->unclaimed) > 0;
}

static inline bool task_ranges_reserve(struct task_ranges *tasks) {
    uint32_t left = atomic_load_explicit(&tasks->unclaimed, memory_order_relaxed);
    while (left > 0)
        if (atomic_compare_exchange_weak_explicit(&tasks->unclaimed, &left, left - 1, memory_order_acquire,
                                                  memory_order_relaxed))
            return true;
    return false;
}

static inline bool task_range_pop(struct task_range *range, bool from_front, uint32_t *task) {
    uint64_t bounds = atomic_load_explicit(&range->bounds, memory_order_relaxed);
    for (;;) {
        const uint32_t first = (uint32_t)bounds, end = (uint32_t)(bounds / RANGE_END_UNIT);
        if (first == end) return false;
        *task = from_front ? first : end - 1;
        if (atomic_compare_exchange_weak_explicit(&range->bounds, &bounds,
                                                  from_front ? bounds + 1 : bounds - RANGE_END_UNIT,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
}

/* Returns false if every task of the pass has been taken. */
static inline bool task_ranges_take(struct task_ranges *tasks, uint32_t worker, uint32_t *task) {
    if (!task_ranges_reserve(tasks)) return false;
    /* The reservation guarantees that a task is left for this worker. Ranges only shrink during a pass, so
     * one visit to each range finds that task. */
    uint32_t owner = worker;
    while (!task_range_pop(&tasks->ranges[owner], owner == worker, task))
        owner = (owner + 1) % tasks->worker_count;
    return true;
}

/* Returns true for the last task of the pass to finish. The caller then sees the writes of all its tasks. */
static inline bool task_ranges_finish(struct task_ranges *tasks) {
    return atomic_fetch_sub_explicit(&tasks->unfinished, 1, memory_order_acq_rel) == 1;
}
