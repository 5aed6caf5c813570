/* The study walk: walkers on real levels, in jostle and in Jolt. docs/performance.md gives the method. */
#pragma once
#include "tests/bench/bars.h"

struct walk_figures {
    double walker_us; /* for one walker and frame: the median of the timed frames of all rounds */
    double speed;     /* the mean over those frames, horizontally */
    uint32_t grounded_count;
};

struct walk_row {
    char mesh[48];
    struct walk_figures jostle, jolt;
};

/* All zero: it did not run. */
struct walk_study {
    bool ran;
    bool is_standard;                        /* in its walkers, triangles, frames and settings */
    uint32_t row_count;                      /* of meshes that both engines walked */
    struct walk_row slowest, least_grounded; /* each relative to Jolt */
};

bool walk_study_run(const struct plan *plan, struct walk_study *study, struct error *error);

/* Keeps what the bar needs of a mesh that both engines walked. */
void walk_study_add(struct walk_study *study, const struct walk_row *row);

extern const char walk_claim[];
struct judgement walk_bar_judge(const struct walk_study *study);
