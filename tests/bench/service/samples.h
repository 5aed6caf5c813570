/* Measured values, pooled over all rounds. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Starts all zero. */
struct samples {
    double *values;
    size_t count, capacity;
};

struct spread {
    size_t count;
    double median, p99, most;
};

/* Ends the program when memory runs out. */
void samples_add(struct samples *samples, double value);

/* Also empties them. */
struct spread samples_sum_up(struct samples *samples);
