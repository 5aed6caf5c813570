/* Collects measurements and computes their percentiles. */
#include "tests/bench/samples.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/bench/measure.h"

void samples_add(struct samples *samples, double value) {
    double *slot = array_add(&samples->values, sizeof *slot);
    if (!slot) {
        perror("benchmark");
        exit(EXIT_FAILURE);
    }
    *slot = value;
}

struct summary samples_summarise(struct samples *samples) {
    double *values = samples->values.items;
    const size_t count = samples->values.count;
    const struct summary summary = {.count = count,
                                    .median = measure_percentile(values, count, 50),
                                    .p99 = measure_percentile(values, count, 99),
                                    .max = measure_percentile(values, count, 100)};
    array_free(&samples->values);
    return summary;
}
