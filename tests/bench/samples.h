/* A growing list of measurements, and the percentiles that summarise it. */
#pragma once
#include "shm/base/array.h"

/* A zeroed struct is an empty list. */
struct samples {
    struct array values; /* of double */
};

struct summary {
    size_t count;
    double median, p99, max;
};

static inline double samples_at(const struct samples *samples, size_t index) {
    return ((const double *)samples->values.items)[index];
}

/* Exits the program if memory runs out. */
void samples_add(struct samples *samples, double value);

/* Also frees the samples, leaving the list empty. */
struct summary samples_summarise(struct samples *samples);
