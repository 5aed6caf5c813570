/* Walks many trips at once through the daemon. Each has an agent and a goal of its own, and the agents pass
 * through each other. The studies route and pairs both consist of such trips. */
#pragma once
#include "tests/bench/navigation/game.h"

enum { TRIP_FRAMES_PER_S = 30, TRIP_PRINTED_FAILURES = 3 };

enum trip_outcome {
    TRIP_NO_ROUTE,  /* the first frame of its order said so */
    TRIP_ARRIVED,   /* it has JOSTLE_RESULT_ARRIVED, and is at its goal */
    TRIP_MISPLACED, /* it has that flag, but is somewhere else */
    TRIP_TIMED_OUT
};

struct trip {
    double start[3], goal[3];
    /* The results. The length is the distance walked plus what is left to the goal, so that stopping short
     * gains nothing. */
    enum trip_outcome outcome;
    double length, end[3];
    uint32_t end_flags; /* JOSTLE_RESULT_* */
};

struct trip_rules {
    const jostle_geometry *geometry;
    uint32_t up_axis;
    float radius, speed;
    double time_limit_s;
};

bool trips_walk(const struct plan *plan, const struct trip_rules *rules, struct trip *trips, uint32_t count,
                struct error *error);

/* Prints the places of the first few trips that did not arrive, so that they can be reproduced. Trips without
 * a route are left out unless `needs_route`. */
void trips_print_failures(const struct trip *trips, size_t count, bool needs_route);
