/* The state that the passes of one frame share, grouped by subsystem. Only the route cache and the cache of
 * resting agents outlive the frame. The whole solver uses these terms (params.h defines its units):
 *
 *   pass, task   one parallel loop of the frame, and one iteration of that loop; solver.c lists the passes
 *   chunk        512 to 4096 agents in the game's order: the task of a pass before the sort by grid cell
 *   band         a range of sort keys: the task of the second half of a sort
 *   slot         an agent's index after the sort
 *   batch        up to TASK_SLOTS slots of one tier (one resolution of the grid): the task of a later pass
 *   group        GROUP_SLOTS slots, stored as a structure of arrays
 *   block        LANE_COUNT consecutive slots, processed together with one in each SIMD lane
 *   profile      the properties that many agents share, such as friction and collision layers
 *   floor, level the default flat ground plane, and the static geometry that a game may upload instead
 *   feet, spine  the lowest point of an agent's upright capsule, and the segment between its spheres' centres
 *   travel       the distance that an agent is predicted to move in the frame, plus a margin
 *   reach        radius + travel. The horizontal circle of that radius is the footprint, a fattened bound.
 *   overflow     an agent overflows its margin when it outruns the prediction; the broad phase is then redone
 *
 * Threads: within a pass, a task writes only the entries of its own chunk, band or batch, or atomics. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/geometry/static_geometry.h"
#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/query/hostilities.h"
#include "daemon/engine/physics/resting/rest_cache.h"
#include "daemon/engine/physics/solver_types.h"
#include "shm/validate/ranges.h"

/* ---- In the game's order ---- */

/* The solver's private copy of an agent's two input records. The game may overwrite the originals. */
struct staged_agent {
    jostle_agent agent;
    jostle_handoff handoff;
};

/* Stored in place of the reach of an agent that is not simulated. */
#define REACH_DISABLED 0.0f
#define REACH_REJECTED (-1.0f)

/* Horizontal bounding circles, in coarse units, that agents are predicted to stay within for the frame. */
struct footprints {
    int32_t *x, *y;
    float *reach;
};

struct chunk {
    struct grid_stats stats;
    uint32_t rejected_count;
    bool ids_ascend;            /* this field and the next two ignore disabled agents */
    uint64_t first_id, last_id; /* 0 if all the agents are disabled */
};

/* ---- In the grid's order ---- */

/* An agent's traits pack its profile index, flags and team into one word. */
enum {
    TRAIT_PROFILE = 0x7ff,
    TRAIT_EVENTS = 1 << 11,
    TRAIT_NEEDS_FULL_TEST = 1 << 12, /* immovable, or has friction, soft allies, stacking or events */
    TRAIT_IMMOVABLE = 1 << 13,       /* kinematic or holding, so that other agents cannot move it */
    TRAIT_AGENT_FLAG_SHIFT = 14,
    TRAIT_KINEMATIC = JOSTLE_AGENT_KINEMATIC << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_FLYING = JOSTLE_AGENT_FLYING << TRAIT_AGENT_FLAG_SHIFT,
    TRAIT_TEAM_SHIFT = 16,
};

_Static_assert(MAX_PROFILES <= TRAIT_PROFILE + 1, "traits hold any profile");

/* The next four structs are what the narrow phase reads of a neighbour, each in one SIMD load. A simple pair
 * (see pair_filter) needs only planar_state and radius_mass. Positions are in wrapping fixed units. */
struct planar_state {
    uint32_t x, y;
    float vx, vy;
};

struct vertical_state {
    uint32_t z; /* of the centre of the lower sphere */
    float vz;
};

struct radius_mass {
    float radius; /* reduced by compression; see COMPRESSION_SHARE */
    float mass;   /* multiplied by the profile's push resistance */
};

struct spine_traits {
    float spine; /* the distance between the centres of the capsule's spheres */
    uint32_t traits;
};

/* A simple pair reads this in place of radius_mass if either agent has FILTER_HAS_MATERIAL. */
struct material {
    float radius, mass, friction;
    uint32_t team_softness; /* the team in the high half, and ally_softness in SOFTNESS_STEP, or 0 without a
                               team */
};

/* Lets the broad phase classify a pair as simple, meaning that a 2D circle test is enough. Both agents must
 * be slow, and their spines must overlap in height. */
struct pair_filter {
    int32_t lower_at_most;  /* bounds the spine's lower end, in coarse units; INT32_MAX if never simple */
    int32_t upper_at_least; /* bounds its upper end; the lowest bits are FILTER_* flags */
    uint32_t layer, mask;
};

enum {
    FILTER_HAS_MATERIAL = 1 << 0, /* it is immovable, or has friction or soft allies */
    FILTER_PASSES_ALLIES = 1 << 1,
    FILTER_FLAGS = FILTER_HAS_MATERIAL | FILTER_PASSES_ALLIES
};

/* What some pair filters have in common. */
struct filter_summary {
    int32_t lower_at_most, upper_at_least;
    uint32_t layer, mask, flags; /* the bits that all have */
    uint32_t any_flags;
};

static inline void filter_summary_include(struct filter_summary *all, const struct filter_summary *part) {
    *all = (struct filter_summary){
        part->lower_at_most > all->lower_at_most ? part->lower_at_most : all->lower_at_most,
        part->upper_at_least < all->upper_at_least ? part->upper_at_least : all->upper_at_least,
        all->layer & part->layer,
        all->mask & part->mask,
        all->flags & part->flags,
        all->any_flags | part->any_flags};
}

#define EMPTY_FILTER_SUMMARY \
    { INT32_MIN, INT32_MAX, UINT32_MAX, UINT32_MAX, FILTER_FLAGS, 0 }

/* The range of heights that an agent may occupy in the frame, in coarse units. */
struct height_extent {
    int32_t bottom, top;
};

/* The bits of a slot's status. The lowest seven are its JOSTLE_RESULT_* flags. */
enum {
    STATUS_RESULT_FLAGS = 0x7f,
    STATUS_SLOW = 1 << 8,              /* its pairs were classified assuming that it stays under SLOW_STEP */
    STATUS_MARGIN_OVERFLOW = 1 << 9,   /* it has outrun its predicted travel, or is no longer slow */
    STATUS_AT_WALL = 1 << 7,           /* its contact cache has a wall */
    STATUS_ON_FLOOR = 1 << 10,         /* on the flat floor plane; set only by the last substep */
    STATUS_ON_GROUND = 1 << 11,        /* standing on a level or an obstacle */
    STATUS_NEAR_GEOMETRY = 1 << 12,    /* its contact cache is in use */
    STATUS_OVERLAPS = 1 << 13,         /* it may be embedded in geometry */
    STATUS_SAMPLES_GROUND = 1 << 14,   /* the SIMD path computes its height on a heightfield or mesh */
    STATUS_FOLLOWS_GROUND = 1 << 15,   /* its height follows the ground; see character/move_simd.h */
    STATUS_WALKER = 1 << 16,           /* it is not kinematic or flying, and its gravity is not upward */
    STATUS_HEIGHT_UNCHANGED = 1 << 17, /* a walker that has kept its height, so both versions hold it */
    STATUS_MOVING_GROUND = 1 << 18,    /* its contact cache holds the velocity of the ground */
    STATUS_CONTACTS_SHIFT = 19,        /* the last substep stores the contact count from this bit up */
};

/* The state of a group of slots that their neighbours never read. */
struct state_group {
    alignas(64) float moved[3][GROUP_SLOTS]; /* displacement since the start of the frame */
    float summed_load[GROUP_SLOTS]; /* sum of the substeps' contact loads, for the reported pressure */
    uint32_t status[GROUP_SLOTS];
    float desired[3][GROUP_SLOTS]; /* desired velocity */
    /* The largest velocity change from steering in one substep. It is negative for that from ground friction.
     */
    float steering[GROUP_SLOTS];
    float floor[GROUP_SLOTS];      /* height of the floor, relative to the feet at the start */
    float travel[GROUP_SLOTS];     /* the displacement that the present reach allows */
    float mass_scale[GROUP_SLOTS]; /* radius_mass.mass divided by the agent's true mass */
    float mean_depth[GROUP_SLOTS]; /* mean penetration depth of its contacts in the last substep */
};

/* A group's input values, copied into grid order so that later passes avoid random access to the records. */
struct start_group {
    alignas(64) double feet[3][GROUP_SLOTS]; /* in the solver's axes */
    float radius[GROUP_SLOTS], mass[GROUP_SLOTS];
    uint32_t flags_and_carry[GROUP_SLOTS];
};

/* PASS_ORDERS adds these flags to a staged agent's own, from where they reach its start_group. */
enum {
    ORDER_RESULT_FLAGS = JOSTLE_RESULT_ARRIVED | JOSTLE_RESULT_NO_ROUTE,
    START_WAS_RESTING = 1 << 12, /* PASS_LOAD adds these two; see REST_UNCHANGED */
    START_MOTIONLESS =
        1 << 13, /* it has no velocity, and starts with the position and carry that it was given */
    START_SHOULDERS = 1 << 14,   /* its push resistance is multiplied by SHOULDER_RESISTANCE */
    START_LEDGE_BOUND = 1 << 15, /* see character/walkable.h */
    START_CARRY_SHIFT = 16
};

#define SHOULDER_RESISTANCE 16.0f

#define START(crowd, slot, field) (&(crowd)->slots.starts[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* The address of a slot's element in one field of struct state_group. START is the same for start_group. */
#define STATE(crowd, slot, field) (&(crowd)->slots.groups[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* AVBD's offset of an agent from its inertial position, x + h v. */
struct displacement {
    float x, y, z, unused;
};

/* Sizes of the pair lists, whose format is in broadphase/pair_list_simd.h. */
enum {
    HOT_PAIR_WORDS = 12 * TASK_SLOTS, /* a batch's usual space; a longer list continues in spill memory */
    PAIR_STATE_FLOATS = 7,            /* AVBD's state for each word of a list */
    ROW_SLACK = 3,                    /* rows are written four at a time, so up to three may be surplus */
};

/* Up to TASK_SLOTS slots of one tier: the unit of work of the passes that follow the sort. */
struct batch {
    alignas(64) uint32_t first_slot, end_slot;
    uint32_t tier, neighbour_limit;
    uint32_t spill_slot; /* the lists of blocks from this slot on are in spilled_pairs */
    uint32_t *pairs, *spilled_pairs;
    const uint32_t *pairs_end;   /* used only for prefetching, as is the next field */
    uint32_t slots_per_grid_row; /* the approximate distance in slots to the next row of cells */
    float *pair_states, *spilled_pair_states;
    uint32_t listed_count;
    struct filter_summary filters; /* as PASS_LOAD left them */

    uint32_t resumed_pass, slots_done; /* where to resume after yielding; see batch_resume */
    uint32_t still_count; /* slots that have not moved, and that bear no push and want to stand still */
    bool has_margin_overflow;
    atomic_bool stale; /* its pair lists must be rebuilt */
    /* Like broadphase.extra_reaches, but for the whole batch. An agent that overflows its margin raises this
     * when it has too many neighbours to mark individually. */
    _Atomic uint32_t extra_reach;
    uint64_t candidate_count, pair_count, part_count, hash;
};

/* ---- The state of each subsystem ----
 *
 * memory_layout.c sets every pointer. The comments name the passes of solver.c that write the arrays. */

/* What the frame uses, so that passes can skip the rest. Constant after solver_begin. */
struct frame_features {
    bool pairs;                 /* some profile's mask includes some profile's layer */
    bool friction, soft_allies; /* some profile has them */
    bool avbd;                  /* the contact solver is AVBD rather than PBD */
    bool resting;               /* resting agents are tracked, and may be skipped; see resting/resting.h */
    bool geometry;              /* a level, or an obstacle that is not a sensor */
    bool ledges;                /* some agent may be ledge-bound; see character/walkable.h */
    bool events;                /* some profile has JOSTLE_PROFILE_EVENTS, and there is capacity for events */
    bool orders;                /* the frame has goals */
    bool avoiders;              /* some profile has JOSTLE_PROFILE_AVOIDS */
    bool steering_limits;       /* some profile has a max_steering_speed or ground_friction */

    /* PASS_IMPULSES sets these. */
    bool shielded_blasts, reporting_blasts;

    /* These are set after PASS_VALIDATE. */
    bool materials; /* some agent may have FILTER_HAS_MATERIAL */
    bool ascending_ids;
};

/* Agents in the game's order. The arrays marked "early" are valid only until PASS_SORT ends, because they
 * share memory with later ones: see alias_early_arrays in memory_layout.c. While resting agents are tracked,
 * `ids` and `footprints` are the cache's arrays instead, and last from frame to frame. */
struct input_state {
    /* PASS_VALIDATE writes these. */
    struct staged_agent *staged;  /* followed by a group of dummy records, which pad partial blocks */
    uint64_t *ids;                /* early */
    struct footprints footprints; /* x and y are early; PASS_CHECK_IDS overwrites the reach of duplicates */
    struct chunk *chunks;         /* PASS_MEASURE_AGAIN or PASS_WAKE rewrites them */
    uint8_t
        *changes; /* CHANGE_* and OUTCOME_* flags; PASS_WRITE updates them for agents that have not moved */

    /* Used twice: by PASS_PARTITION_IDS and PASS_CHECK_IDS, then by PASS_PARTITION and PASS_SORT. */
    struct partition partition; /* its entries are early */
    struct band_progress *bands;
    uint32_t *id_table; /* valid only in PASS_CHECK_IDS */
};

/* Agents in grid order. PASS_SORT writes `entries`, PASS_LOAD writes the rest, and PASS_SUBSTEP updates
 * `planar`, `vertical` and `groups`. */
struct slots {
    /* Double-buffered: substep n reads version n & 1 of any slot, and writes the other one of its own. */
    struct planar_state *planar[2];
    struct vertical_state *vertical[2];
    struct radius_mass *radius_mass;
    struct spine_traits *spine_traits;
    struct material *materials; /* only if the frame has materials */
    struct sort_entry *entries; /* each slot's id, bucket and index in the game's arrays */
    struct state_group *groups;
    struct start_group *starts;
    /* Only while resting agents are tracked. The bits other than ACTIVITY_NEIGHBOURED are 0 unless the slot
     * has an input or moves. */
    uint32_t *activity;
    uint32_t null_slot; /* a dummy agent that touches nothing, used to pad pair lists */
};

enum { ACTIVITY_NEIGHBOURED = 1 }; /* PASS_REVIEW sets it; see REST_NEIGHBOURED */

struct broadphase {
    struct grid grid;                /* planned just before PASS_PARTITION */
    uint32_t reach_bins[REACH_BINS]; /* likewise: the histogram of all the valid agents */
    uint32_t *bucket_starts;         /* PASS_SORT: the first slot of each bucket */

    /* PASS_LOAD writes these, and PASS_SUBSTEP widens them for an agent that overflows its margin. */
    struct footprints footprints;
    struct pair_filter *pair_filters;
    struct height_extent *extents;
    struct filter_summary filters; /* of all the slots, as PASS_LOAD left them */

    /* PASS_LOAD clears these, and PASS_INVALIDATE raises each to the reach of the largest overflowed agent
     * that overlaps the slot. */
    _Atomic uint32_t *extra_reaches;
    uint32_t *hot_pairs, *spill_pairs; /* PASS_GATHER: the pair lists, and space for long ones */
    uint32_t regather_count;           /* the number of PASS_INVALIDATE passes so far */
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

/* What an agent's order means to its neighbours, and to its own avoidance. It is all zero without an order.
 */
struct intent {
    float heading[2]; /* a unit vector toward its waypoint */
    float distance;   /* to the waypoint; negative unless that is the end of its route */
    uint32_t flags;   /* INTENT_* */
};

enum {
    INTENT_PLACE = 0x7ff,           /* a hash of the place that it is going to, which is never 0 */
    INTENT_SETTLED = 1 << 13,       /* it has stopped at its goal, or behind others who have */
    INTENT_NEEDS_BLOCKER = 1 << 14, /* it must learn who is in its way; see navigation/settling.h */
    INTENT_SHOULDERS = 1 << 15,     /* it is forcing its way through idle allies */
    INTENT_CONFINED = 1 << 16,      /* there are walls or drops nearby */
};

/* To avoidance, an agent is idle if its desired speed is less than this, in metres a second. */
#define IDLE_SPEED 0.05f

/* What avoidance reads of a neighbour, beside its planar_state. */
struct neighbour_view {
    float heading[2]; /* the direction of its desired velocity, or zero if it is idle */
    float radius;
    uint32_t flags; /* see navigation/avoidance/steering_rules_simd.h */
};

struct steering_state {
    struct intent
        *intents; /* in the game's order; PASS_ORDERS writes them, and they last until the next frame's */
    struct intent *slot_intents; /* PASS_LOAD writes these two */
    struct neighbour_view *views;
};

/* The queries of one member (a game process that shares the world), which owns a range of the agents. */
struct query_request {
    uint32_t query_count, hit_capacity;
    const jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    uint32_t first_agent, agent_count; /* a hit's index is relative to this range, or else UINT32_MAX */
};

struct query_state {
    struct query_request request; /* set by solver_begin or solver_add_queries */
    struct queries *work;         /* private to PASS_QUERIES */
    bool has_all_targets;         /* an earlier request in this frame has made targets of all the agents */
};

struct event_state {
    struct events *work;         /* private to events.c */
    struct event_batch *batches; /* PASS_SUBSTEP sums the contacts in these three */
    uint32_t *side_rows;
    struct event_group *groups;
    struct event_filter *filters; /* by slot; PASS_WRITE writes these two */
    struct event_partner *partners;
    uint32_t *places; /* in the game's order: the index of each agent's first event */
    uint32_t count;   /* PASS_EVENTS sets these two */
    bool truncated;
};

/* Any task may set these, and the solver reads them between passes. They have a cache line to themselves. */
struct task_flags {
    alignas(64) atomic_bool has_repeated_ids; /* PASS_CHECK_IDS */
    atomic_bool has_ghosts, has_immovable;    /* PASS_VALIDATE */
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
    uint32_t stage; /* counts from 0 within a pass that its subsystem splits into stages */

    struct input_state input;
    struct slots slots;
    struct batch *batches; /* planned with the grid; afterwards each is written by its own task */
    uint32_t batch_count;
    struct broadphase broad;
    struct avbd_state avbd;
    struct static_geometry geometry; /* PASS_GEOMETRY or PASS_VALIDATE builds it in geometry_memory */
    void *geometry_memory;
    struct character_arrays characters;
    struct impulses *impulses;     /* PASS_IMPULSES writes them, and PASS_VALIDATE applies them */
    struct blasts *blasts;         /* within those; valid only in a frame with blasts */
    struct navigation *navigation; /* NULL without capacity for goals; see navigation/navigation_state.h */
    struct steering_state steering;
    struct hostilities hostilities;
    struct query_state queries;
    struct event_state events;
    struct rest_cache rest;

    bool failed; /* see crowd_fail */
    struct error error;
    struct task_flags flags;
    struct profile_params profiles[MAX_PROFILES];
};

/* Makes the frame end with an error after the present pass. At most one task of a pass may call this. */
static inline void crowd_fail(struct crowd *crowd, const struct error *error) {
    crowd->error = *error;
    crowd->failed = true;
}

/* Sets one of the task_flags. Reading it first keeps many tasks from contending for its cache line. */
static inline void raise_flag(atomic_bool *flag) {
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

/* A task yields after this many tests against geometry, to bound its latency. Yielding changes no result. */
enum { YIELD_WORK = 32768 };

enum { RESUME_LOAD = 1, RESUME_AVOID, RESUME_SUBSTEP };

/* Returns the slot at which a batch's task resumes. `pass` is one of the above, plus the substep for the
 * last. */
static inline uint32_t batch_resume(struct batch *batch, uint32_t pass) {
    if (batch->resumed_pass != pass) batch->slots_done = 0;
    batch->resumed_pass = pass;
    return batch->first_slot + batch->slots_done;
}

/* Records that a task stopped before `slot`. If any slots remain, the pass will be repeated. */
static inline void batch_pause(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    batch->slots_done = slot - batch->first_slot;
    if (slot < batch->end_slot) raise_flag(&crowd->flags.unfinished);
}

/* Whether the frame runs avoidance, which also finds the blockers of agents with orders. */
static inline bool looks_at_neighbours(const struct crowd *crowd) {
    return crowd->has.orders || (crowd->has.avoiders && crowd->has.pairs);
}

/* True if the batch's tier has under a quarter of the slots, so its neighbours are scattered in memory. */
static inline bool is_minority_tier(const struct crowd *crowd, const struct batch *batch) {
    return crowd->broad.grid.tiers[batch->tier].count < crowd->broad.grid.slot_count / 4;
}

/* A band's task yields after visiting this many sort entries. */
enum { BAND_YIELD_WORK = 65536 };

static inline void bands_begin(struct crowd *crowd) {
    memset(crowd->input.bands, 0, crowd->input.partition.band_count * sizeof *crowd->input.bands);
}

/* Returns a cell's element of bucket_starts. The next elements continue its row to the end of the tile. */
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
    return crowd->slots.radius_mass[slot].mass / *STATE(crowd, slot, mass_scale);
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

/* Added to each reach, in coarse units, since rounding to them moves a footprint by less than two. */
#define REACH_PADDING 3.0f

/* Returns a box around a footprint, at any height. */
static inline struct bounds footprint_bounds(int32_t x, int32_t y, float reach) {
    const int32_t margin = (int32_t)reach + 1;
    return (struct bounds){{x - margin, y - margin, INT32_MIN}, {x + margin, y + margin, INT32_MAX}};
}

static inline float floor_height_of(const struct step_params *params, const struct staged_agent *staged) {
    if (staged->agent.flags & JOSTLE_AGENT_OWN_FLOOR) return staged->handoff.floor_height;
    return params->has_floor ? 0.0f : NO_FLOOR;
}

/* ---- Ghosts ----
 *
 * A ghost stands for an agent that is simulated elsewhere, and is solved as a kinematic agent at rest. Its
 * real velocity is saved in desired_velocity, which has the same valid range and which kinematic agents
 * ignore. */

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

/* Returns the agent's record, with a ghost's velocity restored. */
static inline jostle_agent agent_as_given(const struct staged_agent *staged) {
    jostle_agent agent = staged->agent;
    if (is_ghost(staged)) memcpy(agent.velocity, staged->handoff.desired_velocity, sizeof agent.velocity);
    return agent;
}
