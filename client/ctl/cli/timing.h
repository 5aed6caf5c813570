/* Sleeps until a deadline, and keeps the durations of the latest frames of a run. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/clock.h"

/* The deadline is on the clock of monotonic_ns. Returns early if a signal is handled. */
void timing_sleep_until(uint64_t deadline_ns);

/* A ring buffer of the latest durations. A zeroed one is empty. */
struct laps {
    double ms[SCENE_TIMED_FRAMES];
    uint64_t added;
};

void laps_add(struct laps *laps, uint64_t duration_ns);

/* The buffer must not be empty. */
double laps_latest_ms(const struct laps *laps);

/* Returns the number of durations in the buffer. */
uint32_t laps_count(const struct laps *laps);

double laps_percentile_ms(const struct laps *laps, unsigned percent);
