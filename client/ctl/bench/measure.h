/* Judges a crowd from its records alone. It shares no code with the solver, so that one mistake cannot
 * both cause an overlap and hide it. Metres, z up; disabled agents are left out. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Depth over the sum of radii, among the pairs that overlap. All zero where none does. */
struct overlap {
    double mean_percent, p99_percent, max_percent;
    uint64_t pair_count;
};

/* False when memory runs out. */
bool measure_overlap(const jostle_agent *agents, uint32_t count, struct overlap *out);

/* The mean speed within 20 m of the origin, which shows a crowd that boils; 0 if nobody is there. */
double measure_core_speed(const jostle_agent *agents, uint32_t count);

/* Sorts the values, and gives the smallest that the percentage of them do not exceed; 0 of none. */
double measure_percentile(double *values, size_t count, unsigned percent);

#ifdef __cplusplus
}
#endif
