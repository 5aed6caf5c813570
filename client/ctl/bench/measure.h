/* Measures a run: its frame times, and the quality of its crowd. The quality comes from the agent records
 * alone and shares no code with the solver, so that one bug cannot both cause an overlap and hide it. Lengths
 * are in metres, and z is up. Disabled agents are ignored. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Statistics of penetration depth / sum of radii, over the pairs that overlap. All zero if no pair does. */
struct overlap {
    double mean_percent, p99_percent, max_percent;
    uint64_t pair_count;
};

/* Returns false if memory runs out. */
bool measure_overlap(const jostle_agent *agents, uint32_t count, struct overlap *out);

/* Returns the mean speed of the agents within 20 m of the origin, or 0 if there are none. The core of a jam
 * should be at rest, so a high speed there shows that the solver is unstable. */
double measure_core_speed(const jostle_agent *agents, uint32_t count);

/* Sorts the values, and returns their percentile by the nearest-rank method, or 0 if there are none. */
double measure_percentile(double *values, size_t count, unsigned percent);

/* Only the last frames of a run are timed, because by then the crowd has jammed. */
enum { TIMED_FRAMES = 120 };

/* A ring buffer of the latest frame times. A zeroed one is empty. */
struct duration_window {
    double ms[TIMED_FRAMES];
    uint64_t added;
};

void duration_window_add(struct duration_window *window, uint64_t duration_ns);

/* The buffer must not be empty. */
double duration_window_latest_ms(const struct duration_window *window);

/* Returns the number of durations in the buffer. */
uint32_t duration_window_count(const struct duration_window *window);

double duration_window_percentile_ms(const struct duration_window *window, unsigned percent);

/* The statistics by which a run is compared, whichever physics engine ran it. A time means something only
 * together with the overlap and the core speed, because a solver can be fast by being soft or unstable. */
struct run_stats {
    double median_ms, p99_ms;
    struct overlap overlap;
    double core_speed;
};

/* The agents are as the last frame left them. Returns false if memory runs out. */
bool measure_run(const struct duration_window *frame_times, const jostle_agent *agents, uint32_t count,
                 struct run_stats *out);

#ifdef __cplusplus
}
#endif
