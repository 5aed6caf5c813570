/* The settings and capacities that a world opens with: their defaults, their checks and their hash. */
#pragma once
#include "shm/base/error.h"
#include "shm/ring/frame_arrays.h"

#define DEFAULT_SUBSTEPS JOSTLE_SUBSTEPS_AUTO
#define DEFAULT_GRAVITY 9.81f

enum { DEFAULT_SWEEPS = 4, DEFAULT_ROUTE_CACHE_MIB = 256, DEFAULT_FLIGHT_MIB = 256 };
#define DEFAULT_AVBD_PENALTY 1.0f
#define DEFAULT_AVBD_ALPHA 0.9f
#define DEFAULT_AVBD_BETA 1000.0f

/* All zero in a PBD world. */
struct avbd_settings {
    uint32_t sweeps; /* solver iterations in each substep */
    float penalty;   /* a new contact's stiffness, in units of reduced mass / substep^2 */
    float alpha;     /* the fraction of a contact's initial overlap that a substep leaves uncorrected */
    float beta;      /* the stiffness gained in one iteration, for an error equal to the sum of the radii */
};

/* Everything about a world that affects its results. Recordings store this struct, so it grows only at its
 * end. */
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

/* The hash covers the simulation version too. */
uint64_t hash_world_settings(const struct world_settings *settings);

bool check_dt(float dt, struct error *error);

/* Both arguments must have been checked. Result bits depend on this function, so a change to it raises
 * SIMULATION_VERSION. */
uint32_t substeps_for_frame(uint32_t setting, float dt);

struct substeps_text {
    char text[12];
};

/* Returns "auto", or the number. */
struct substeps_text substeps_format(uint32_t setting);

#define STRAGGLER_TIMEOUT_OFF UINT32_MAX

/* What one process opens a world with. In a game's request, zero means the default. */
struct world_params {
    struct world_settings settings;
    struct record_counts capacity;
    uint32_t ring_slots;
    uint32_t straggler_timeout_ms;       /* 0 in a private world */
    uint32_t route_cache_mib;            /* 0 without capacity for goals */
    uint32_t flight_seconds, flight_mib; /* both 0 without a flight recorder */
};

/* The built-in defaults, which a daemon's configuration may override. */
struct world_params world_params_defaults(void);

/* Replaces each zero by its default. No default capacity exceeds its limit. */
void world_params_fill(struct world_params *params, const struct world_params *defaults,
                       const struct record_counts *limits);

/* Checks filled parameters, and puts them in canonical form. A capacity that no world may have is
 * JOSTLE_E_CAPACITY. */
bool world_params_finish(struct world_params *params, bool is_shared, struct error *error);

bool check_member_count(uint32_t members, bool is_shared, struct error *error);

/* Fails, listing the differences, unless a member with these parameters can be solved in that world. */
bool world_params_agree(const struct world_params *member, const struct world_params *world,
                        struct error *error);
