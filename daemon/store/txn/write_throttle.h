/* Admission control for commits. The store promises that a commit is on disk within a second. The throttle
 * predicts the duration of the next save from the speed of earlier ones, and holds back new commits while
 * they could not be saved in time. A zeroed throttle is ready for use.
 *
 * Threads: call these with the store's lock held. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/clock.h"

/* Delaying a save lets it combine many commits, so that a chunk which changes often is written once. */
#define SAVE_DELAY_NS (300.0 * NS_PER_MS)

/* The lag is the time from a commit to the end of its save. Saves are scheduled to meet the target. Beyond
 * the maximum no further commit is admitted, which leaves the other half of the promised second for the last
 * commit that was, and for errors in the prediction. */
#define TARGET_LAG_NS (400.0 * NS_PER_MS)
#define MAX_LAG_NS (500.0 * NS_PER_MS)

#define INITIAL_NS_PER_WORK 10.0

/* Work is measured in bytes of chunks, and each row that is written counts as ROW_WORK more. The duration of
 * a save below MIN_TIMED_WORK is dominated by its fsync, so it cannot show that the disk is slow. */
enum { MIN_TIMED_WORK = 2 << 20, ROW_WORK = 256 };

struct write_throttle {
    uint64_t pending_work, saving_work;
    uint64_t pending_since_ns, started_ns;
    double ns_per_work; /* 0 until a large enough save has been timed */
};

static inline double throttle_predict_ns(const struct write_throttle *throttle, uint64_t work) {
    return (double)work * (throttle->ns_per_work > 0 ? throttle->ns_per_work : INITIAL_NS_PER_WORK);
}

/* Accounts for a commit. */
static inline void throttle_add(struct write_throttle *throttle, uint64_t now_ns, uint64_t chunk_count,
                                uint64_t chunk_bytes, uint64_t id_count) {
    if (throttle->pending_work == 0) throttle->pending_since_ns = now_ns;
    throttle->pending_work += chunk_bytes + (chunk_count + id_count) * ROW_WORK;
}

/* A save of all pending work has started. */
static inline void throttle_start_save(struct write_throttle *throttle, uint64_t now_ns) {
    throttle->saving_work = throttle->pending_work;
    throttle->pending_work = 0;
    throttle->started_ns = now_ns;
}

/* The estimate follows a slowdown at once, and moves only halfway towards a speed-up. */
static inline void throttle_finish_save(struct write_throttle *throttle, uint64_t now_ns, bool has_saved) {
    if (has_saved && throttle->saving_work > 0) {
        const double measured = (double)(now_ns - throttle->started_ns) / (double)throttle->saving_work;
        if (measured < throttle->ns_per_work)
            throttle->ns_per_work = (measured + throttle->ns_per_work) / 2;
        else if (throttle->saving_work >= MIN_TIMED_WORK)
            throttle->ns_per_work = measured;
    }
    throttle->saving_work = 0;
}

/* The pending work has been saved as part of another transaction, whose duration says nothing about it. */
static inline void throttle_discard_pending(struct write_throttle *throttle) { throttle->pending_work = 0; }

/* How long after the oldest pending commit the next save should start. */
static inline uint64_t throttle_save_delay_ns(const struct write_throttle *throttle) {
    return (uint64_t)fmin(SAVE_DELAY_NS,
                          fmax(0, TARGET_LAG_NS - throttle_predict_ns(throttle, throttle->pending_work)));
}

/* Whether another commit may be made now. */
static inline bool throttle_admits(const struct write_throttle *throttle, uint64_t now_ns) {
    const double left_ns =
        throttle_predict_ns(throttle, throttle->saving_work) - (double)(now_ns - throttle->started_ns);
    const double waited_ns = throttle->pending_work ? (double)(now_ns - throttle->pending_since_ns) : 0;
    return waited_ns + fmax(0, left_ns) + throttle_predict_ns(throttle, throttle->pending_work) < MAX_LAG_NS;
}
