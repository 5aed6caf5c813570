/* Several runs of jostle, each with a daemon of its own, that take turns every few frames. A shared machine
 * drifts from one second to the next, and a ratio of whole runs would mostly show that. */
#pragma once
#include "tests/bench/round.h"

enum { RELAY_MAX_LEGS = 5 };

struct leg {
    struct trial trial;
    bool has_one_worker;
    /* Filled in: the median of the timed frames of all rounds, and the rest from the last round. */
    double median_ms;
    uint32_t worker_count;
    struct outcome outcome;
};

bool relay_run(const struct plan *plan, const char *title, struct leg *legs, size_t leg_count,
               struct error *error);
