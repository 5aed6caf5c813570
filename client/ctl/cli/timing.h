/* Sleeping, and the times of a run's latest frames. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/clock.h"

/* The deadline is on the clock of monotonic_ns. Returns early if a signal is handled. */
void timing_sleep_until(uint64_t deadline_ns);

/* Forgets all but the latest laps. All zero: none yet. */
struct laps {
    double ms[SCENE_TIMED_FRAMES];
    uint64_t added;
};

void laps_add(struct laps *laps, uint64_t duration_ns);

/* Needs at least one. */
double laps_latest_ms(const struct laps *laps);

/* How many are remembered. */
uint32_t laps_count(const struct laps *laps);

double laps_percentile_ms(const struct laps *laps, unsigned percent);
