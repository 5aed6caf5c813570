/* Sleeps until a deadline, and keeps the durations of the latest frames of a run. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/clock.h"

/* The deadline is on the clock of monotonic_ns. Returns early if a signal is handled. */
void timing_sleep_until(uint64_t deadline_ns);

/* A ring buffer of the latest durations. A zeroed one is empty. */
struct duration_window {
    double ms[SCENE_TIMED_FRAMES];
    uint64_t added;
};

void duration_window_add(struct duration_window *laps, uint64_t duration_ns);

/* The buffer must not be empty. */
double duration_window_latest_ms(const struct duration_window *laps);

/* Returns the number of durations in the buffer. */
uint32_t duration_window_count(const struct duration_window *laps);

double duration_window_percentile_ms(const struct duration_window *laps, unsigned percent);
