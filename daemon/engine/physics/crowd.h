/* Everything that the passes of one frame share. Nothing in it outlives the frame. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/engine/physics/grid.h"
#include "daemon/engine/physics/partition.h"
#include "daemon/engine/physics/rules.h"
#include "daemon/engine/physics/scenery.h"
#include "daemon/engine/physics/solver.h"
#include "shm/validate/ranges.h"

/* ---- In the game's order ---- */

/* The one copy taken of the game's records. */
struct staged {
    jostle_agent agent;
    jostle_handoff handoff;
};

/* In place of a reach, for agents that take no part. */
#define REACH_DISABLED 0.0f
#define REACH_REJECTED (-1.0f)

/* Circles on the ground, in coarse ticks, that agents are expected to stay within. */
struct footprints {
    int32_t *x, *y;
    float *reach;
};

struct chunk {
    struct survey survey;
    uint32_t rejected_count;
    bool ids_rise;              /* among its agents that are not disabled, as are the next two */
    uint64_t first_id, last_id; /* 0 if there are none */
};

/* A bucket that is being sorted. Its first `count` slots are still to do, and are a heap from `unsifted` on.
 */
struct heap {
    uint32_t first_slot, count, unsifted;
};

enum band_step { BAND_READING, BAND_PLACING, BAND_RANKING, BAND_RANKING_CROWDED, BAND_DONE };

/* One band has every agent if they stand on one spot or share one id, so its task can pause. */
struct band_progress {
    enum band_step step;
    uint32_t chunk, slot; /* the next of each */
    struct heap heap;
};

/* ---- In the grid's order ---- */

enum {
    TRAIT_PROFILE = 0xfff,
    TRAIT_ELABORATE = 1 << 12, /* it is kinematic, or has friction, soft allies, stacking or events */
    TRAIT_AGENT_FLAG_SHIFT = 14,
    TRAIT_KINEMATIC = JOSTLE_AGENT_KINEMATIC << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_FLYING = JOSTLE_AGENT_FLYING << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_TEAM_SHIFT = 16,
};

_Static_assert(MAX_PROFILES <= TRAIT_PROFILE + 1, "traits hold any profile");

/* What neighbours need of an agent, in rows that lanes can load. A pair on level ground reads only the first
 * and the third. What moves is held in two versions, Pre and Current: a substep reads everyone's Pre and
 * writes its own Current, then the two swap. Positions are in wrapping ticks. */
struct slots {
    struct across {
        uint32_t x, y;
        float vx, vy;
    } * across[2];
    struct up {
        uint32_t z; /* of the centre of the lower sphere */
        float vz;
    } * up[2];
    struct build {
        float radius; /* less what it has given way */
        float mass;   /* times its push resistance */
    } * builds;
    struct nature {
        float spine; /* between the centres of its spheres */
        uint32_t traits;
    } * natures;
};

/* What gathering needs to tell a plain pair: two calm agents, with no friction or softness, whose spines stay
 * side by side. Heights are in coarse ticks and allow for travel. An agent that is never plain has INT32_MAX
 * for its lower sphere. */
struct stance {
    int32_t lower_at_most, upper_at_least;
    uint32_t layer, mask;
};

/* In coarse ticks: the heights that an agent may occupy in the frame. */
struct extent {
    int32_t bottom, top;
};

/* Beside the JOSTLE_RESULT_* flags. */
enum {
    STATUS_RESULT_FLAGS = 0x7f,
    STATUS_CALM = 1 << 8,            /* its neighbours count on its staying under CALM_STEP */
    STATUS_STRAYED = 1 << 9,         /* it has outgrown its first reach */
    STATUS_AT_WALL = 1 << 7,         /* its contact cache has a wall */
    STATUS_ON_FLOOR = 1 << 10,       /* set only by the last substep */
    STATUS_ON_GROUND = 1 << 11,      /* on geometry */
    STATUS_NEAR_GEOMETRY = 1 << 12,  /* its contact cache is in use */
    STATUS_OVERLAPS = 1 << 13,       /* it may be inside geometry */
    STATUS_ON_SURFACE = 1 << 14,     /* the kernels find its height, on terrain or meshes */
    STATUS_FOLLOWS_GROUND = 1 << 15, /* see kernels/character_step.h */
    STATUS_WALKER = 1 << 16,         /* it is free, does not fly, and gravity does not lift it */
    STATUS_RESTING = 1 << 17, /* a walker that has kept exactly to the height of its ground, so both versions
                                 have its height */
    STATUS_MOVING_GROUND = 1 << 18, /* its contact cache has a velocity */
    STATUS_CONTACTS_SHIFT = 19,     /* the last substep puts its count of them there */
};

/* What only the agent itself needs, one array per field. */
struct group {
    alignas(64) float moved[3][GROUP_SLOTS]; /* since the start of the frame */
    float pushed[GROUP_SLOTS];               /* summed pushes, as they would move its own mass */
    uint32_t status[GROUP_SLOTS];
    float desired[3][GROUP_SLOTS];
    float steering[GROUP_SLOTS]; /* speed that it may gain in a substep */
    float floor[GROUP_SLOTS];    /* from its feet at the start */
    float travel[GROUP_SLOTS];   /* how far its reach lets it move */
    float leverage[GROUP_SLOTS]; /* its slot's mass over its own */
    float squeeze[GROUP_SLOTS];  /* its contacts' mean depth in the last substep */
};

/* What the passes after the sort need of an agent's record, so that they need not look it up. */
struct start_group {
    alignas(64) double feet[3][GROUP_SLOTS]; /* in the solver's axes */
    float radius[GROUP_SLOTS], mass[GROUP_SLOTS];
    uint32_t flags_and_carry[GROUP_SLOTS];
};

enum { START_CARRY_SHIFT = 16 };

#define START(crowd, slot, field) (&(crowd)->starts[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* One field of struct group, from the slot on. */
#define OWN(crowd, slot, field) (&(crowd)->groups[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* How far AVBD has moved a slot from where its velocity would take it. */
struct nudge {
    float x, y, z, unused;
};

/* A block of LANE_COUNT slots lists its pairs as a header, then rows of one neighbour for each lane. */
enum {
    BUSY_PAIR_WORDS = 12 * TASK_SLOTS,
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
    bool has_strays;
    atomic_bool stale; /* its pairs must be gathered again */
    _Atomic uint32_t
        lookout; /* as in crowd.lookouts, for all its slots: from strays among too many to list */
    uint64_t candidate_count, pair_count, part_count, hash;
};

struct crowd {
    struct solver_frame frame;
    struct rules rules;
    struct solver_setup setup;
    uint32_t profile_count;
    bool has_pairs; /* some profile's mask has some profile's layer */
    uint32_t substep, sweep;
    uint32_t regather_count;

    struct staged *staged; /* followed by a group of inert records, which fill out ragged blocks */
    uint64_t *ids;
    struct footprints inputs;
    struct chunk *chunks;
    struct partition partition;
    struct band_progress *bands;

    struct grid grid;
    uint32_t *bucket_starts;
    struct entry *members; /* of each slot */
    struct footprints footprints;
    _Atomic uint32_t *lookouts; /* the reach of the widest stray that touches each slot */
    struct stance *stances;
    struct extent *extents;
    struct slots slots;
    struct group *groups;
    struct start_group *starts;
    struct batch *batches;
    uint32_t batch_count;
    uint32_t nobody; /* a slot that touches nothing, to pad rows of pairs */
    uint32_t *busy_pairs, *spare_pairs;

    bool uses_avbd;
    struct nudge *nudges[2]; /* for even and odd sweeps */
    float *busy_pair_states, *spare_pair_states;

    bool has_scenery;
    struct scenery scenery;
    void *scenery_memory;
    bool has_ledge_rules; /* some profile stays on the ground */
    struct ground_group *ground_groups;
    struct contact_cache *contact_caches;

    struct knocks *knocks;
    struct queries *queries;
    struct solver_inquiry inquiry;
    bool has_targets; /* an earlier inquiry has set them up */
    struct events *events;
    bool has_events; /* some profile asks for them */
    float *felt[2];  /* with events, for even and odd substeps: the share of each slot's pushes that acted */
    uint32_t event_count;
    bool events_truncated;
    bool refused;
    struct error refusal;

    alignas(64) atomic_bool has_repeated_ids, has_ghosts, has_new_strays, unfinished;
    struct profile_rules profiles[MAX_PROFILES];
};

/* Ends the frame after the present pass. At most one task of a pass may call it. */
static inline void crowd_refuse(struct crowd *crowd, const struct error *error) {
    crowd->refusal = *error;
    crowd->refused = true;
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
    if (slot < batch->end_slot) atomic_store_explicit(&crowd->unfinished, true, memory_order_relaxed);
}

/* Whether a batch is of a tier with few of the crowd, so that its neighbours lie scattered in memory. */
static inline bool is_outnumbered(const struct crowd *crowd, const struct batch *batch) {
    return crowd->grid.tiers[batch->tier].count < crowd->grid.slot_count / 4;
}

/* Work on a band, in visits to an entry, after which its task yields. */
enum { BAND_SLICE_WORK = 65536 };

static inline void bands_begin(struct crowd *crowd) {
    memset(crowd->bands, 0, crowd->partition.band_count * sizeof *crowd->bands);
}

/* Ends a band's task. Unless the band is done, the pass is offered again. */
static inline void band_pause(struct crowd *crowd, uint32_t band, const struct band_progress *progress) {
    crowd->bands[band] = *progress;
    if (progress->step != BAND_DONE) atomic_store_explicit(&crowd->unfinished, true, memory_order_relaxed);
}

static inline uint32_t chunk_first(const struct crowd *crowd, uint32_t chunk) {
    return chunk * crowd->partition.chunk_agents;
}

static inline uint32_t chunk_end(const struct crowd *crowd, uint32_t chunk) {
    const uint32_t end = chunk_first(crowd, chunk + 1);
    return end < crowd->frame.agent_count ? end : crowd->frame.agent_count;
}

static inline float own_mass(const struct crowd *crowd, uint32_t slot) {
    return crowd->slots.builds[slot].mass / *OWN(crowd, slot, leverage);
}

static inline void start_of(const struct crowd *crowd, uint32_t slot, double feet[3]) {
    feet[0] = *START(crowd, slot, feet[0]);
    feet[1] = *START(crowd, slot, feet[1]);
    feet[2] = *START(crowd, slot, feet[2]);
}

static inline int64_t to_ticks(const struct rules *rules, double coordinate) {
    return (int64_t)(coordinate * (double)rules->per_tick);
}

static inline int32_t to_coarse(int64_t ticks) { return (int32_t)(ticks >> COARSE_SHIFT); }

/* Rounding to coarse ticks moves a footprint by under two. */
#define REACH_PADDING 3.0f

static inline float floor_of(const struct rules *rules, const struct staged *staged) {
    if (staged->agent.flags & JOSTLE_AGENT_OWN_FLOOR) return staged->handoff.floor_height;
    return rules->has_floor ? 0.0f : NO_FLOOR;
}
