#include "daemon/engine/sched/task_ranges.h"

#define ONE_AT_END (UINT64_C(1) << 32)

void claims_deal(struct claims *claims, uint32_t task_count) {
    const uint32_t worker_count = claims->worker_count;
    for (uint64_t worker = 0; worker < worker_count; worker++) {
        const uint64_t first = worker * task_count / worker_count,
                       end = (worker + 1) * task_count / worker_count;
        atomic_store_explicit(&claims->ranges[worker].bounds, first + end * ONE_AT_END, memory_order_relaxed);
    }
    atomic_store_explicit(&claims->unfinished, task_count, memory_order_relaxed);
    /* This publishes the pass. It is sequentially consistent because the dealer next looks for sleepers, and
     * a worker looks here after saying that it sleeps. */
    atomic_store(&claims->unclaimed, task_count);
}

static bool take_ticket(struct claims *claims) {
    uint32_t left = atomic_load_explicit(&claims->unclaimed, memory_order_relaxed);
    while (left > 0)
        if (atomic_compare_exchange_weak_explicit(&claims->unclaimed, &left, left - 1, memory_order_acquire,
                                                  memory_order_relaxed))
            return true;
    return false;
}

static bool take_from(struct task_range *range, bool from_front, uint32_t *task) {
    uint64_t bounds = atomic_load_explicit(&range->bounds, memory_order_relaxed);
    for (;;) {
        const uint32_t first = (uint32_t)bounds, end = (uint32_t)(bounds / ONE_AT_END);
        if (first == end) return false;
        *task = from_front ? first : end - 1;
        if (atomic_compare_exchange_weak_explicit(&range->bounds, &bounds,
                                                  from_front ? bounds + 1 : bounds - ONE_AT_END,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
}

bool claims_take(struct claims *claims, uint32_t worker, uint32_t *task) {
    if (!take_ticket(claims)) return false;
    /* A ticket keeps the pass from ending and leaves a task for its holder. Ranges only shrink, so one round
     * finds it. */
    uint32_t owner = worker;
    while (!take_from(&claims->ranges[owner], owner == worker, task))
        owner = (owner + 1) % claims->worker_count;
    return true;
}

bool claims_finish(struct claims *claims) {
    return atomic_fetch_sub_explicit(&claims->unfinished, 1, memory_order_acq_rel) == 1;
}
