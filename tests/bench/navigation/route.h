/* The route study: how long jostle's routes are on grid maps, relative to the published optima. */
#pragma once
#include "tests/bench/targets.h"

struct route_row {
    char map[48];
    uint32_t trip_count, arrived_count;
    double mean_ratio, worst_ratio; /* of the length walked to the optimum, over the trips that arrived */
};

/* All zero if the study did not run. */
struct route_study {
    bool ran;
    bool is_standard; /* ran with the default sizes and solver settings */
    uint32_t map_count, trip_count, arrived_count;
    struct route_row worst_mean, worst_trip; /* the maps with the highest ratios */
};

bool route_study_run(const struct plan *plan, struct route_study *study, struct error *error);

void route_study_add(struct route_study *study, const struct route_row *row);

extern const char route_target_description[];
struct judgement route_target_judge(const struct route_study *study);
