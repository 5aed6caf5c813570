/* Sleeps until a deadline, and computes percentiles of frame times. */
#include "client/ctl/cli/timing.h"

#include "client/ctl/bench/measure.h"

void timing_sleep_until(uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

void duration_window_add(struct duration_window *laps, uint64_t duration_ns) {
    laps->ms[laps->added++ % SCENE_TIMED_FRAMES] = (double)duration_ns / NS_PER_MS;
}

double duration_window_latest_ms(const struct duration_window *laps) {
    return laps->ms[(laps->added - 1) % SCENE_TIMED_FRAMES];
}

uint32_t duration_window_count(const struct duration_window *laps) {
    return laps->added < SCENE_TIMED_FRAMES ? (uint32_t)laps->added : SCENE_TIMED_FRAMES;
}

double duration_window_percentile_ms(const struct duration_window *laps, unsigned percent) {
    struct duration_window sorted = *laps; /* sorting in place would lose the ring's order */
    return measure_percentile(sorted.ms, duration_window_count(laps), percent);
}
