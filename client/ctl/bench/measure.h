/* Measures the quality of a simulated crowd from its agent records alone. It shares no code with the solver,
 * so that one bug cannot both cause an overlap and hide it. Lengths are in metres, and z is up. Disabled
 * agents are ignored. */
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

#ifdef __cplusplus
}
#endif
