/* The state that the passes of one frame share, grouped by subsystem. Nothing in it outlives the frame.
 *
 * Agents arrive in the game's order, and are processed in chunks. They are then sorted by grid cell. An
 * agent's index in that order is its slot, and later passes process slots in batches.
 *
 * Threads: within a pass, a task writes only the entries of its own chunk, band or batch, or atomics. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/geometry/static_geometry.h"
#include "daemon/engine/physics/math/partition.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/solver_types.h"
#include "shm/validate/ranges.h"

/* ---- In the game's order ---- */

/* The one copy taken of the game's records. */
struct staged_agent {
    jostle_agent agent;
    jostle_handoff handoff;
};

/* In place of a reach, for agents that take no part. */
#define REACH_DISABLED 0.0f
#define REACH_REJECTED (-1.0f)

/* Circles on the ground, in coarse units, that agents are expected to stay within. */
struct footprints {
    int32_t *x, *y;
    float *reach;
};

struct chunk {
    struct grid_stats stats;
    uint32_t rejected_count;
    bool ids_ascend;            /* among its agents that are not disabled, as are the next two */
    uint64_t first_id, last_id; /* 0 if there are none */
};

/* A bucket that is being sorted. Its first `count` slots are still to do, and are a heap from `unsifted` on.
 */
struct heapsort_progress {
    uint32_t first_slot, count, unsifted;
};

enum band_step { BAND_READING, BAND_PLACING, BAND_SORTING, BAND_SORTING_CROWDED, BAND_DONE };

/* One band has every agent if they stand on one spot or share one id, so its task can pause. */
struct band_progress {
    enum band_step step;
    uint32_t chunk, slot; /* the next of each */
    struct heapsort_progress heap;
};

/* ---- In the grid's order ---- */

enum {
    TRAIT_PROFILE = 0xfff,
    TRAIT_NEEDS_FULL_TEST = 1 << 12, /* it is kinematic, or has friction, soft allies, stacking or events */
    TRAIT_AGENT_FLAG_SHIFT = 14,
    TRAIT_KINEMATIC = JOSTLE_AGENT_KINEMATIC << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_FLYING = JOSTLE_AGENT_FLYING << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_TEAM_SHIFT = 16,
};

_Static_assert(MAX_PROFILES <= TRAIT_PROFILE + 1, "traits hold any profile");

/* The four records that neighbours read of an agent, each sized for one SIMD row load. A simple pair needs
 * only planar_state and radius_mass. Positions are in wrapping fixed units. */
struct planar_state {
    uint32_t x, y;
    float vx, vy;
};

struct vertical_state {
    uint32_t z; /* of the centre of the lower sphere */
    float vz;
};

struct radius_mass {
    float radius; /* after compression */
    float mass;   /* multiplied by the profile's push resistance */
};

struct spine_traits {
    float spine; /* the distance between the centres of the capsule's spheres */
    uint32_t traits;
};

/* What gathering needs to tell a simple pair: two slow agents, with no friction or softness, whose spines
 * stay side by side. Heights are in coarse units and allow for travel. An agent that is never simple has
 * INT32_MAX for its lower sphere. */
struct pair_filter {
    int32_t lower_at_most, upper_at_least;
    uint32_t layer, mask;
};

/* In coarse units: the heights that an agent may occupy in the frame. */
struct height_extent {
    int32_t bottom, top;
};

/* Beside the JOSTLE_RESULT_* flags. */
enum {
    STATUS_RESULT_FLAGS = 0x7f,
    STATUS_SLOW = 1 << 8,            /* its neighbours count on its staying under SLOW_STEP */
    STATUS_MARGIN_OVERFLOW = 1 << 9, /* it has outgrown its first reach */
    STATUS_AT_WALL = 1 << 7,         /* its contact cache has a wall */
    STATUS_ON_FLOOR = 1 << 10,       /* set only by the last substep */
    STATUS_ON_GROUND = 1 << 11,      /* on geometry */
    STATUS_NEAR_GEOMETRY = 1 << 12,  /* its contact cache is in use */
    STATUS_OVERLAPS = 1 << 13,       /* it may be inside geometry */
    STATUS_ON_SURFACE = 1 << 14,     /* the kernels find its height, on terrain or meshes */
    STATUS_FOLLOWS_GROUND = 1 << 15, /* see character/move_simd.h */
    STATUS_WALKER = 1 << 16,         /* it is free, does not fly, and gravity does not lift it */
    STATUS_RESTING = 1 << 17, /* a walker that has kept exactly to the height of its ground, so both versions
                                 have its height */
    STATUS_MOVING_GROUND = 1 << 18, /* its contact cache has a velocity */
    STATUS_CONTACTS_SHIFT = 19,     /* the last substep puts its count of them there */
};

/* What only the agent itself needs, one array per field. */
struct state_group {
    alignas(64) float moved[3][GROUP_SLOTS]; /* since the start of the frame */
    float pushed[GROUP_SLOTS];               /* summed pushes, as they would move its own mass */
    uint32_t status[GROUP_SLOTS];
    float desired[3][GROUP_SLOTS];
    float steering[GROUP_SLOTS];   /* speed that it may gain in a substep */
    float floor[GROUP_SLOTS];      /* from its feet at the start */
    float travel[GROUP_SLOTS];     /* how far its reach lets it move */
    float mass_ratio[GROUP_SLOTS]; /* its slot's mass over its own */
    float mean_depth[GROUP_SLOTS]; /* its contacts' mean depth in the last substep */
};

/* What the passes after the sort need of an agent's record, so that they need not look it up. */
struct start_group {
    alignas(64) double feet[3][GROUP_SLOTS]; /* in the solver's axes */
    float radius[GROUP_SLOTS], mass[GROUP_SLOTS];
    uint32_t flags_and_carry[GROUP_SLOTS];
};

enum { START_CARRY_SHIFT = 16 };

#define START(crowd, slot, field) (&(crowd)->slots.starts[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* One field of struct state_group, from the slot on. */
#define STATE(crowd, slot, field) (&(crowd)->slots.groups[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* How far AVBD has moved a slot from where its velocity would take it. */
struct displacement {
    float x, y, z, unused;
};

/* A block of LANE_COUNT slots lists its pairs as a header, then rows of one neighbour for each lane. */
enum {
    HOT_PAIR_WORDS = 12 * TASK_SLOTS,
    PAIR_STATE_FLOATS = 7, /* that AVBD keeps for each word of the lists */
    ROW_SLACK = 3,         /* rows are written four at a time */
};

/* Up to TASK_SLOTS slots of one tier: the unit of work of the passes that follow the sort. */
struct batch {
    alignas(64) uint32_t first_slot, end_slot;
    uint32_t tier, neighbour_limit;
    uint32_t spill_slot; /* blocks from here on did not fit in pairs */
    uint32_t *pairs, *spilled_pairs;
    const uint32_t *pairs_end; /* these two are only hints */
    uint32_t row_slots;        /* about how far on the neighbours in the next row of cells are */
    float *pair_states, *spilled_pair_states;
    uint32_t listed_count;
    uint32_t sliced_pass, slots_done; /* how far the last pass that works in slices has come */
    bool has_margin_overflow;
    atomic_bool stale; /* its pairs must be gathered again */
    /* Like broadphase.extra_reaches, for every slot of the batch. It is set by an agent that has overflowed
     * its margin and has too many neighbours to mark one by one. */
    _Atomic uint32_t extra_reach;
    uint64_t candidate_count, pair_count, part_count, hash;
};

/* ---- The state of each subsystem ----
 *
 * memory_layout.c sets every pointer. The comments name the passes of solver.c that write the arrays. */

/* What the frame uses, so that passes can skip the rest. Constant after solver_begin. */
struct frame_features {
    bool pairs;    /* some profile's mask includes some profile's layer */
    bool avbd;     /* the contact solver is AVBD rather than PBD */
    bool geometry; /* a level or an obstacle */
    bool ledges;   /* some profile has JOSTLE_PROFILE_STAYS_ON_GROUND */
    bool events;   /* some profile has JOSTLE_PROFILE_EVENTS */
};

/* Agents in the game's order. The arrays marked "early" are valid only until PASS_SORT ends, because they
 * share memory with later ones: see alias_early_arrays in memory_layout.c. */
struct input_state {
    /* PASS_VALIDATE writes these. */
    struct staged_agent *staged;  /* followed by a group of inert records, which pad partial blocks */
    uint64_t *ids;                /* early */
    struct footprints footprints; /* x and y are early; PASS_CHECK_IDS overwrites the reach of duplicates */
    struct chunk *chunks;         /* PASS_MEASURE_AGAIN rewrites them */

    /* Used twice: by PASS_PARTITION_IDS and PASS_CHECK_IDS, then by PASS_PARTITION and PASS_SORT. */
    struct partition partition; /* its entries are early */
    struct band_progress *bands;
    uint32_t *id_table; /* valid only in PASS_CHECK_IDS */
};

/* Agents in grid order. PASS_SORT writes `entries`, PASS_LOAD writes the rest, and PASS_SUBSTEP updates
 * `planar`, `vertical` and `groups`. */
struct slots {
    /* Double-buffered: substep n reads version n & 1 of any slot, and writes the other version of its own. */
    struct planar_state *planar[2];
    struct vertical_state *vertical[2];
    struct radius_mass *radius_mass;
    struct spine_traits *spine_traits;
    struct sort_entry *entries; /* each slot's id, bucket and index in the game's arrays */
    struct state_group *groups;
    struct start_group *starts;
    uint32_t null_slot; /* touches nothing, and pads the rows of pair lists */
};

struct broadphase {
    struct grid grid;        /* planned just before PASS_PARTITION */
    uint32_t *bucket_starts; /* PASS_SORT: the first slot of each bucket */

    /* PASS_LOAD writes these, and PASS_SUBSTEP widens them for an agent that overflows its margin. */
    struct footprints footprints;
    struct pair_filter *pair_filters;
    struct height_extent *extents;

    /* PASS_LOAD clears these, and PASS_INVALIDATE raises each to the reach of the largest overflowed agent
     * that overlaps the slot. */
    _Atomic uint32_t *extra_reaches;
    uint32_t *hot_pairs, *spill_pairs; /* PASS_GATHER: the batches' pair lists, and what does not fit there */
    uint32_t regather_count;           /* of PASS_INVALIDATE passes so far */
};

/* PASS_AVBD writes the arrays, and PASS_SUBSTEP reads them. */
struct avbd_state {
    uint32_t iteration;                    /* within the substep */
    struct displacement *displacements[2]; /* for even and odd iterations */
    float *hot_states, *spill_states;      /* PAIR_STATE_FLOATS for each word of hot_pairs and spill_pairs */
};

/* Each slot's contact with geometry; see character/contact_cache.h. PASS_LOAD and PASS_SUBSTEP write it. */
struct character_arrays {
    struct ground_group *ground;
    struct contact_cache *caches;
};

/* The queries of one member of the world, which owns a range of the frame's agents. */
struct query_request {
    uint32_t query_count, hit_capacity;
    const jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    uint32_t first_agent,
        agent_count; /* a hit's index is relative to this range, and UINT32_MAX outside it */
};

struct query_state {
    struct query_request request; /* set by solver_begin or solver_add_queries */
    struct queries *work;         /* private to PASS_QUERIES */
    bool has_targets;             /* an earlier request of this frame has built the targets */
};

struct event_state {
    struct events *work; /* PASS_SUBSTEP accumulates contacts in it, and PASS_EVENTS sorts them */
    /* PASS_SUBSTEP, for even and odd substeps: the share of each slot's pushes that became velocity. */
    float *applied_shares[2];
    uint32_t count; /* PASS_EVENTS sets these two */
    bool truncated;
};

/* Any task may set these, and the solver reads them between passes. They have a cache line to themselves. */
struct task_flags {
    alignas(64) atomic_bool has_repeated_ids; /* PASS_CHECK_IDS */
    atomic_bool has_ghosts;                   /* PASS_VALIDATE */
    atomic_bool has_new_overflow;             /* PASS_SUBSTEP: an agent has overflowed its margin */
    atomic_bool unfinished;                   /* a task has yielded, so the pass must be repeated */
};

struct crowd {
    /* Constant after solver_begin, as are the profiles. */
    struct frame frame;
    struct step_params params;
    struct solver_setup setup;
    const struct kernels *kernels;
    uint32_t profile_count;
    struct frame_features has;

    /* Advanced between passes. */
    uint32_t substep;
    uint32_t stage; /* counts from 0 within a pass that has stages */

    struct input_state input;
    struct slots slots;
    struct batch *batches; /* planned with the grid; each is written by its own task in every later pass */
    uint32_t batch_count;
    struct broadphase broad;
    struct avbd_state avbd;
    struct static_geometry geometry; /* the first task of PASS_VALIDATE builds it in geometry_memory */
    void *geometry_memory;
    struct character_arrays characters;
    struct impulses *impulses; /* PASS_IMPULSES writes them, and PASS_VALIDATE applies them */
    struct query_state queries;
    struct event_state events;

    bool failed; /* see crowd_fail */
    struct error error;
    struct task_flags flags;
    struct profile_params profiles[MAX_PROFILES];
};

/* Ends the frame after the present pass. At most one task of a pass may call it. */
static inline void crowd_fail(struct crowd *crowd, const struct error *error) {
    crowd->error = *error;
    crowd->failed = true;
}

/* Work among geometry, in tests of a part, after which a task yields. Where it does so changes no result. */
enum { SLICE_WORK = 32768 };

/* Where a batch's task takes up a pass. They count from 1: starting characters, then each substep. */
static inline uint32_t batch_resume(struct batch *batch, uint32_t pass) {
    if (batch->sliced_pass != pass) batch->slots_done = 0;
    batch->sliced_pass = pass;
    return batch->first_slot + batch->slots_done;
}

/* Ends a task before a slot. If any are left, the pass is offered again. */
static inline void batch_pause(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    batch->slots_done = slot - batch->first_slot;
    if (slot < batch->end_slot) atomic_store_explicit(&crowd->flags.unfinished, true, memory_order_relaxed);
}

/* Whether a batch is of a tier with few of the crowd, so that its neighbours lie scattered in memory. */
static inline bool is_minority_tier(const struct crowd *crowd, const struct batch *batch) {
    return crowd->broad.grid.tiers[batch->tier].count < crowd->broad.grid.slot_count / 4;
}

/* Work on a band, in visits to an entry, after which its task yields. */
enum { BAND_SLICE_WORK = 65536 };

static inline void bands_begin(struct crowd *crowd) {
    memset(crowd->input.bands, 0, crowd->input.partition.band_count * sizeof *crowd->input.bands);
}

/* Ends a band's task. Unless the band is done, the pass is offered again. */
static inline void band_pause(struct crowd *crowd, uint32_t band, const struct band_progress *progress) {
    crowd->input.bands[band] = *progress;
    if (progress->step != BAND_DONE)
        atomic_store_explicit(&crowd->flags.unfinished, true, memory_order_relaxed);
}

/* Points at a cell's first slot. The entries after it are those of the next cells in the same row and tile.
 */
static inline const uint32_t *cell_starts(const struct crowd *crowd, const struct tier *tier, uint32_t column,
                                          uint32_t row) {
    return crowd->broad.bucket_starts + tier_bucket(tier, column, row);
}

/* Each tier may end in a partial batch. */
static inline uint32_t max_batches(const struct solver_setup *setup) {
    return setup->capacity.agents / TASK_SLOTS + min_u32(setup->capacity.agents, MAX_TIERS);
}

static inline const struct profile_params *profile_of(const struct crowd *crowd, uint32_t slot) {
    return &crowd->profiles[crowd->slots.spine_traits[slot].traits & TRAIT_PROFILE];
}

static inline uint32_t chunk_first(const struct crowd *crowd, uint32_t chunk) {
    return chunk * crowd->input.partition.chunk_agents;
}

static inline uint32_t chunk_end(const struct crowd *crowd, uint32_t chunk) {
    return min_u32(chunk_first(crowd, chunk + 1), crowd->frame.counts.agents);
}

static inline float agent_mass(const struct crowd *crowd, uint32_t slot) {
    return crowd->slots.radius_mass[slot].mass / *STATE(crowd, slot, mass_ratio);
}

static inline void start_position(const struct crowd *crowd, uint32_t slot, double feet[3]) {
    feet[0] = *START(crowd, slot, feet[0]);
    feet[1] = *START(crowd, slot, feet[1]);
    feet[2] = *START(crowd, slot, feet[2]);
}

static inline int64_t to_fixed(const struct step_params *params, double coordinate) {
    return (int64_t)(coordinate * (double)params->per_fixed);
}

static inline int32_t to_coarse(int64_t fixed) { return (int32_t)(fixed >> COARSE_SHIFT); }

/* Rounding to coarse units moves a footprint by under two. */
#define REACH_PADDING 3.0f

static inline float floor_height_of(const struct step_params *params, const struct staged_agent *staged) {
    if (staged->agent.flags & JOSTLE_AGENT_OWN_FLOOR) return staged->handoff.floor_height;
    return params->has_floor ? 0.0f : NO_FLOOR;
}

/* ---- Ghosts ----
 *
 * A ghost is solved as a kinematic agent at rest, with no handoff. Its own velocity waits in the handoff's
 * desired one, which has the same range and which a kinematic agent ignores. */

static inline bool is_ghost(const struct staged_agent *staged) {
    return staged->agent.flags & JOSTLE_AGENT_GHOST;
}

static inline void freeze_ghost(struct staged_agent *staged) {
    jostle_agent *agent = &staged->agent;
    staged->handoff =
        (jostle_handoff){.desired_velocity = {agent->velocity[0], agent->velocity[1], agent->velocity[2]}};
    memset(agent->velocity, 0, sizeof agent->velocity);
    agent->flags = (uint16_t)((agent->flags | JOSTLE_AGENT_KINEMATIC) & ~JOSTLE_AGENT_OWN_FLOOR);
}

/* With the velocity that the game gave it. */
static inline jostle_agent agent_as_given(const struct staged_agent *staged) {
    jostle_agent agent = staged->agent;
    if (is_ghost(staged)) memcpy(agent.velocity, staged->handoff.desired_velocity, sizeof agent.velocity);
    return agent;
}
