/* The craters study: what a patch of 16 by 16 heights costs, on terrains of several sizes, with an army whose
 * routes cross it. */
#pragma once
#include "tests/bench/targets.h"

/* Each of three terrains has a case with walkable craters, and one with steep craters. */
enum { CRATER_CASES = 6 };

/* Medians over the craters, apart from the first three. */
struct crater_cost {
    uint32_t side;
    bool is_steep;
    double create_ms; /* of the whole level */
    double patch_ms;  /* the call */
    double frames_ms; /* what it adds to the frames of the next second */
    double total_ms, version_bytes;
};

/* All zero if the study did not run. */
struct craters_study {
    bool ran;
    bool is_standard; /* ran with full-size terrains */
    struct crater_cost costs[CRATER_CASES];
};

bool craters_study_run(const struct plan *plan, struct craters_study *study, struct error *error);

extern const char craters_target_description[];
struct judgement craters_target_judge(const struct craters_study *study);
