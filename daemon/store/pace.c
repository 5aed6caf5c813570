#include "daemon/store/pace.h"

#include <math.h>

#include "shm/base/clock.h"

/* Waiting spares the disk the commits in between. */
#define SAVE_DELAY_NS (300.0 * NS_PER_MS)

/* From a commit to the end of its save. Past MOST_LAG_NS no other commit may join it: the rest of the
 * promised second is for the last that did, and for a forecast that is wrong. */
#define AIMED_LAG_NS (400.0 * NS_PER_MS)
#define MOST_LAG_NS (500.0 * NS_PER_MS)

#define FIRST_NS_PER_WORK 10.0

/* A smaller save takes the time of its flush, so it cannot show that the disk is slow. */
enum { LEAST_TIMED_WORK = 2 << 20, ROW_WORK = 256 };

static double forecast_ns(const struct pace *pace, uint64_t work) {
    return (double)work * (pace->ns_per_work > 0 ? pace->ns_per_work : FIRST_NS_PER_WORK);
}

void pace_add(struct pace *pace, uint64_t now_ns, uint64_t chunk_count, uint64_t chunk_bytes,
              uint64_t id_count) {
    if (pace->waiting_work == 0) pace->waiting_since_ns = now_ns;
    pace->waiting_work += chunk_bytes + (chunk_count + id_count) * ROW_WORK;
}

void pace_start(struct pace *pace, uint64_t now_ns) {
    pace->saving_work = pace->waiting_work;
    pace->waiting_work = 0;
    pace->started_ns = now_ns;
}

/* A slower disk is believed at once, and a faster one by halves. */
void pace_finish(struct pace *pace, uint64_t now_ns, bool has_saved) {
    if (has_saved && pace->saving_work > 0) {
        const double measured = (double)(now_ns - pace->started_ns) / (double)pace->saving_work;
        if (measured < pace->ns_per_work)
            pace->ns_per_work = (measured + pace->ns_per_work) / 2;
        else if (pace->saving_work >= LEAST_TIMED_WORK)
            pace->ns_per_work = measured;
    }
    pace->saving_work = 0;
}

void pace_skip(struct pace *pace) { pace->waiting_work = 0; }

uint64_t pace_delay_ns(const struct pace *pace) {
    return (uint64_t)fmin(SAVE_DELAY_NS, fmax(0, AIMED_LAG_NS - forecast_ns(pace, pace->waiting_work)));
}

bool pace_has_room(const struct pace *pace, uint64_t now_ns) {
    const double left_ns = forecast_ns(pace, pace->saving_work) - (double)(now_ns - pace->started_ns);
    const double waited_ns = pace->waiting_work ? (double)(now_ns - pace->waiting_since_ns) : 0;
    return waited_ns + fmax(0, left_ns) + forecast_ns(pace, pace->waiting_work) < MOST_LAG_NS;
}
