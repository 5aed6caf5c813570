/* The pairs study: whether agents that are given a route between random places on a mesh arrive. */
#pragma once
#include "tests/bench/targets.h"

struct pairs_row {
    char mesh[48];
    uint32_t given_count, stuck_count;
};

/* All zero if the study did not run. */
struct pairs_study {
    bool ran;
    bool is_standard; /* ran with the default sizes and solver settings */
    uint32_t mesh_count, given_count, stuck_count;
    struct pairs_row most_stuck, fewest_given;
};

bool pairs_study_run(const struct plan *plan, struct pairs_study *study, struct error *error);

void pairs_study_add(struct pairs_study *study, const struct pairs_row *row);

extern const char pairs_target_description[];
struct judgement pairs_target_judge(const struct pairs_study *study);
