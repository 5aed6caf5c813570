/* The walk study: the cost of a character walking on a triangle mesh, in jostle and in Jolt. */
#pragma once
#include "tests/bench/targets.h"

struct walk_figures {
    double walker_us; /* per walker and frame; the median over all timed frames */
    double speed;     /* mean horizontal speed in those frames, in m/s */
    uint32_t grounded_count;
};

struct walk_row {
    char mesh[48];
    struct walk_figures jostle, jolt;
};

/* All zero if the study did not run. */
struct walk_study {
    bool ran;
    bool is_standard;                        /* ran with the default sizes and solver settings */
    uint32_t row_count;                      /* meshes that both engines ran */
    struct walk_row slowest, least_grounded; /* jostle's worst rows relative to Jolt */
};

bool walk_study_run(const struct plan *plan, struct walk_study *study, struct error *error);

/* Adds a mesh that both engines ran, keeping its row if it is the worst in speed or in grounded walkers. */
void walk_study_add(struct walk_study *study, const struct walk_row *row);

extern const char walk_target_description[];
struct judgement walk_target_judge(const struct walk_study *study);
