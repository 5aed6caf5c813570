/* What one run of the benchmark measures, as its command line asks. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "tests/bench/peer_run.h"

enum { PLAN_MAX_SIZES = 8, SMALL_CROWD = 10000, LARGE_CROWD = 100000, PRESS_CROWD = 4000 };

/* Studies that take other sizes take the largest, times or over powers of this. */
enum { PLAN_SIZE_STEP = 10, PLAN_CURVE_SIZES = 5 };

/* The first two have the peers of peer_run.h, and walk has Jolt. The rest measure jostle alone. */
enum study {
    STUDY_SPEED,
    STUDY_CURVE,
    STUDY_SCALING,
    STUDY_HARD,
    STUDY_SIEGE,
    STUDY_WALK,
    STUDY_LEVELS,
    STUDY_QUERIES,
    STUDY_SOLVERS,
    STUDY_SERVICE,
    STUDY_STORE,
    STUDY_EMBEDDED,
    STUDY_RECORDING,
    STUDY_COUNT
};
enum { PLAN_MAX_STUDY_TRIALS = 8 };

struct plan {
    bool scenes[ALL_SCENE_COUNT], studies[STUDY_COUNT];
    uint32_t sizes[PLAN_MAX_SIZES], size_count;
    bool peers[PEER_COUNT];
    bool peers_absent[PEER_COUNT];   /* wanted, but not built */
    bool peers_named;                /* then they run every trial, however long it takes */
    bool wants_jolt, is_jolt_absent; /* likewise */
    uint32_t round_count, frame_count, substeps, solver;
    const char *plot_path;   /* or NULL */
    const char *mesh_folder; /* for walk; or NULL */
};

/* A trial, and the peers that run it too. */
struct bout {
    struct trial trial;
    bool peers[PEER_COUNT];
};
enum {
    PLAN_SPEED_BOUTS = 4,
    PLAN_MAX_BOUTS = PLAN_MAX_SIZES * ALL_SCENE_COUNT + PLAN_SPEED_BOUTS + PLAN_CURVE_SIZES
};

bool plan_read(const struct arguments *arguments, struct plan *plan, struct error *error);

uint32_t plan_largest_size(const struct plan *plan);

struct trial plan_trial(const struct plan *plan, enum scene_kind scene, uint32_t agent_count);

/* Of the scenes, and of the studies with peers. What several of them need is there once. Returns how many. */
size_t plan_bouts(const struct plan *plan, struct bout bouts[PLAN_MAX_BOUTS]);

/* Those of the chosen studies, each once. Returns how many. */
size_t plan_study_trials(const struct plan *plan, struct trial trials[PLAN_MAX_STUDY_TRIALS]);

/* Whether the peer is to run this trial of a chosen scene. */
bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct trial *trial);
