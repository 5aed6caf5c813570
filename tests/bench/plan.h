/* What one run of the benchmark will measure, as chosen on its command line.
 *
 * A trial is a scene with a crowd size and solver settings. A study is a named set of measurements. A peer is
 * another physics engine, run through a driver program from peers/. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/term/progress.h"
#include "tests/bench/data_folder.h"
#include "tests/bench/peers/protocol.h"

enum peer_kind { PEER_BOX2D3, PEER_BOX3D, PEER_BOX2D2, PEER_BULLET, PEER_COUNT };

struct peer_entry {
    const char *name; /* of the executable, and in --peers */
    const char *title;
    const char *how_to_get;
    bool is_slow; /* runs large crowds only if --peers is given */
};

extern const struct peer_entry peer_entries[PEER_COUNT];

/* These peers run only in their own studies, and none of the scenes. */
enum study_peer { PEER_JOLT, PEER_RVO2, PEER_DETOUR, STUDY_PEER_COUNT };

extern const struct peer_entry study_peer_entries[STUDY_PEER_COUNT];

/* Returns false if the peer's driver has not been built. */
bool peer_find(const struct peer_entry *peer, struct program_path *path);

enum { PLAN_MAX_SIZES = 8, SMALL_CROWD = 10000, LARGE_CROWD = 100000, PRESS_CROWD = 4000 };

/* A study that needs other crowd sizes multiplies or divides the plan's largest size by powers of
 * PLAN_SIZE_STEP. */
enum { PLAN_SIZE_STEP = 10, PLAN_CURVE_SIZES = 5 };

/* The speed and curve studies use the peers of enum peer_kind, and game uses Box2D v3. walk uses Jolt,
 * avoidance and cross use RVO2, and pairs and city use Detour. The others time no other engine. */
enum study {
    STUDY_SPEED,
    STUDY_CURVE,
    STUDY_GAME,
    STUDY_SETTINGS,
    STUDY_SCALING,
    STUDY_HARD,
    STUDY_SIEGE,
    STUDY_WALK,
    STUDY_LEVELS,
    STUDY_CRATERS,
    STUDY_QUERIES,
    STUDY_SOLVERS,
    STUDY_SERVICE,
    STUDY_STORE,
    STUDY_EMBEDDED,
    STUDY_RECORDING,
    STUDY_ROUTE,
    STUDY_PAIRS,
    STUDY_AVOIDANCE,
    STUDY_CROSS,
    STUDY_CITY,
    STUDY_COUNT
};
enum { PLAN_MAX_STUDY_TRIALS = 7 };

struct plan {
    bool scenes[ALL_SCENE_COUNT], studies[STUDY_COUNT];
    uint32_t sizes[PLAN_MAX_SIZES], size_count;
    bool peers[PEER_COUNT];
    bool peers_absent[PEER_COUNT]; /* wanted, but not built */
    bool peers_named;              /* --peers was given, so the peers run every trial */
    bool study_peers[STUDY_PEER_COUNT], study_peers_absent[STUDY_PEER_COUNT];
    uint32_t round_count, frame_count, substeps, solver;
    const char *plot_path; /* or NULL */
    struct data_folder meshes, maps;
};

/* A trial, and the peers that run it along with jostle. */
struct comparison_spec {
    struct run_spec spec;
    bool peers[PEER_COUNT];
};
enum {
    PLAN_SPEED_COMPARISONS = 4,
    PLAN_MAX_COMPARISONS = PLAN_MAX_SIZES * ALL_SCENE_COUNT + PLAN_SPEED_COMPARISONS + PLAN_CURVE_SIZES
};

bool plan_read(const struct arguments *arguments, struct plan *plan, struct error *error);

/* These return whether the peer is both wanted and built. */
bool plan_has_peer(const struct plan *plan, enum peer_kind kind);
bool plan_has_study_peer(const struct plan *plan, enum study_peer peer);

/* Prints a line of a study's heading, if the peer is wanted but not built. */
void plan_print_if_absent(const struct plan *plan, enum study_peer peer);

uint32_t plan_largest_size(const struct plan *plan);

/* These return the largest size, and a tenth of it rounded up, but at most `max`. */
uint32_t plan_size_up_to(const struct plan *plan, uint32_t max);
uint32_t plan_tenth_up_to(const struct plan *plan, uint32_t max);

/* Shortens a time limit in proportion, if the plan has fewer frames than the default. */
double plan_scaled_time_s(const struct plan *plan, double limit_s);

/* Returns whether the frames and the solver settings are the defaults, with at least so many agents. */
bool plan_is_standard(const struct plan *plan, uint32_t min_size);

struct run_spec plan_trial(const struct plan *plan, enum scene_kind scene, uint32_t agent_count);

/* Lists the comparisons of the chosen scenes and of the speed and curve studies, without duplicates. Returns
 * the count. */
size_t plan_comparisons(const struct plan *plan, struct comparison_spec specs[PLAN_MAX_COMPARISONS]);

/* Lists the trials of the queries and solvers studies, if they are chosen. Returns the count. */
size_t plan_study_trials(const struct plan *plan, struct run_spec trials[PLAN_MAX_STUDY_TRIALS]);

/* Returns whether the peer should run this trial of a chosen scene. */
bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct run_spec *spec);
