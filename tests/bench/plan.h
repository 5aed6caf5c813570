/* What one run of the benchmark measures, as its command line asks. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "tests/bench/peer_run.h"

enum { PLAN_MAX_SIZES = 8, SMALL_CROWD = 10000, LARGE_CROWD = 100000, PRESS_CROWD = 4000 };

/* A study sets runs of jostle against each other, with no peers. */
enum study {
    STUDY_SIEGE,
    STUDY_QUERIES,
    STUDY_SOLVERS,
    STUDY_SERVICE,
    STUDY_STORE,
    STUDY_EMBEDDED,
    STUDY_RECORDING,
    STUDY_COUNT
};
enum { PLAN_MAX_STUDY_TRIALS = 9 };

struct plan {
    bool scenes[ALL_SCENE_COUNT], studies[STUDY_COUNT];
    uint32_t sizes[PLAN_MAX_SIZES], size_count;
    bool peers[PEER_COUNT];
    bool peers_absent[PEER_COUNT]; /* wanted, but not built */
    bool peers_named;              /* then they run every trial, however long it takes */
    uint32_t round_count, frame_count, substeps, solver;
};

bool plan_read(const struct arguments *arguments, struct plan *plan, struct problem *problem);

uint32_t plan_largest_size(const struct plan *plan);

struct trial plan_trial(const struct plan *plan, enum scene_kind scene, uint32_t agent_count);

/* Those of the chosen studies, each once. Returns how many. */
size_t plan_study_trials(const struct plan *plan, struct trial trials[PLAN_MAX_STUDY_TRIALS]);

/* Whether the peer is to run this trial. */
bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct trial *trial);
