/* Everything about a world that affects its results, and the checks of a frame that both sides make:
 * the library to tell the game at once, the daemon because it trusts no game. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/base/error.h"

#define DEFAULT_SUBSTEPS JOSTLE_SUBSTEPS_AUTO
#define DEFAULT_GRAVITY 9.81f

enum { DEFAULT_SWEEPS = 4 };
#define DEFAULT_AVBD_PENALTY 1.0f
#define DEFAULT_AVBD_ALPHA 0.9f
#define DEFAULT_AVBD_BETA 1000.0f

/* All zero in a PBD world. */
struct avbd_settings {
    uint32_t sweeps; /* in each substep */
    float penalty;   /* a new pair's, in units of its reduced mass over the square of a substep */
    float alpha;     /* the share of a pair's starting overlap that each substep forgives */
    float beta;      /* penalty gained in a sweep, for an error as deep as the pair's radii */
};

/* Every default is filled in: no zero here means "unset". */
struct world_settings {
    uint32_t substeps; /* may be JOSTLE_SUBSTEPS_AUTO, so count them with substeps_for_frame */
    uint32_t solver;   /* JOSTLE_SOLVER_* */
    float gravity;     /* in the world's units */
    float units_per_metre;
    uint32_t up_axis; /* JOSTLE_UP_* */
    uint32_t flags;   /* JOSTLE_WORLD_* */
    struct avbd_settings avbd;
};

bool check_world_settings(const struct world_settings *settings, struct error *error);

/* Covers the simulation version too. */
uint64_t hash_world_settings(const struct world_settings *settings);

bool check_dt(float dt, struct error *error);

/* How many substeps a frame takes, given the world's setting. Both arguments must have been checked. Result
 * bits depend on this, so a change raises SIMULATION_VERSION. */
uint32_t substeps_for_frame(uint32_t setting, float dt);

struct substeps_text {
    char text[12];
};

/* The setting as a configuration gives it: "auto", or the number. */
struct substeps_text substeps_format(uint32_t setting);

/* The index only names the profile in the problem. */
bool check_profile(const jostle_profile *profile, uint32_t index, float units_per_metre, struct error *error);
