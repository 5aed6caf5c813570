#include "tests/bench/service/samples.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/bench/measure.h"

void samples_add(struct samples *samples, double value) {
    if (samples->count == samples->capacity) {
        samples->capacity = 2 * samples->capacity + 1024;
        double *values = reallocarray(samples->values, samples->capacity, sizeof *values);
        if (!values) {
            perror("benchmark");
            exit(EXIT_FAILURE);
        }
        samples->values = values;
    }
    samples->values[samples->count++] = value;
}

struct spread samples_sum_up(struct samples *samples) {
    const struct spread spread = {.count = samples->count,
                                  .median = measure_percentile(samples->values, samples->count, 50),
                                  .p99 = measure_percentile(samples->values, samples->count, 99),
                                  .most = measure_percentile(samples->values, samples->count, 100)};
    free(samples->values);
    *samples = (struct samples){0};
    return spread;
}
