/* What the solver keeps between frames in order to skip resting agents. resting.h has the functions. The
 * cached records themselves stay in crowd->input.staged. */
#pragma once
#include <stdalign.h>

#include "daemon/engine/physics/broadphase/cell_map.h"
#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

/* An agent's key holds these flags, and above them the index of its bit in the maps. It is 0 for an agent
 * that was not resting as the frame began. */
enum {
    REST_CACHED = 1 << 0,     /* its cached result still holds */
    REST_SKIPPED = 1 << 1,    /* it is also left out of the frame */
    REST_UNCHANGED = 1 << 2,  /* it was resting as the frame began, whether or not it has been woken since */
    REST_NEW_INTENT = 1 << 3, /* PASS_ORDERS has found that its order no longer leaves it as it was */
    REST_LARGE = 1 << 4, /* it is larger than the maps allow for, so one bit does not tell what it is near */
    REST_NEIGHBOURED = 1 << 5, /* another resting agent is within its reach */
    REST_TOUCHING = 1 << 6,    /* it touches another agent, so a push can travel on through it */
    REST_LOOKS = 1 << 7, /* it may avoid, or look for a blocker, so its result depends on all that it sees */
    REST_FLAG_BITS = 8,
};

/* PASS_WRITE adds these to an agent's CHANGE_* flags in crowd->input.changes. */
enum { OUTCOME_QUIET = 1 << 4, OUTCOME_NEIGHBOURED = REST_NEIGHBOURED, OUTCOME_TOUCHING = REST_TOUCHING };

/* A task that would mark more tiles than this wakes every agent instead. */
enum { MAX_TASK_TILES = 1 << 16 };

struct index_list {
    uint32_t count;
    uint32_t *indices;
};

struct rest_chunk {
    alignas(64) struct index_list awake;
    uint32_t measured_count; /* of those, that its grid_stats include; UINT32_MAX before PASS_WAKE */
    uint32_t looking_count;  /* its agents with both REST_CACHED and REST_LOOKS */
    uint64_t cached_hash;    /* the sum of the state hashes of its agents with REST_CACHED */
    uint64_t reused_hash;    /* the same, as PASS_FINISH began */

    uint32_t skipped_bins[REACH_BINS];
};

/* If any of this differs from one frame to the next, no cached result is known to hold. */
struct rest_conditions {
    uint32_t dt_bits, chunk_agents, profile_count, result_copies;
    uint32_t has_orders, has_geometry;
};

struct rest_cache {
    /* Whether to track resting agents at all, which costs time in a crowd that has few. */
    uint32_t still_count;  /* agents that ended the last frame motionless */
    uint32_t poor_frames;  /* consecutive tracked frames that skipped few agents */
    uint32_t pause_frames; /* to wait before tracking again */

    /* The last frame. The rest is valid only if it was tracked to its end. */
    bool is_valid, had_immovable, had_repeated_ids, had_ascending_ids;
    struct rest_conditions conditions;
    struct level_cursor levels;
    uint64_t sequence;
    uint32_t agent_count;
    struct profile_params *profiles;

    struct obstacle_layout obstacle_layout;
    bool had_overfull_bucket;

    /* In the game's order. crowd->input uses the first four in place of its own. */
    uint64_t *ids;
    int32_t *x, *y;
    float *reach;
    uint32_t *keys;
    jostle_result *results;
    uint64_t *hashes;
    uint8_t *unwritten; /* for how many more frames the game's array will lack the cached result */
    uint32_t *awake_indices;
    struct rest_chunk *chunks;

    /* Each mark is widened by one of these, in coarse units, so that a usual resting agent tests a single
     * bit. They are equal unless many resting agents have REST_LOOKS. */
    bool marks_sight;
    float usual_reach, usual_sight;
    float largest_reach;     /* of the resting agents, or more */
    uint32_t widest_span[2]; /* of the grid, since the last frame that was not tracked */
    struct map_shape shape;
    /* Where agents or obstacles have differed from rest, since the two were last swapped, and before that. */
    map_tile *changed, *changed_before;
    uint32_t frames_to_swap;
    map_tile *needed;          /* where resting agents must be in the frame, as neighbours of others */
    map_tile *blasted;         /* for PASS_VALIDATE; a retry uses its memory as scratch */
    atomic_bool *marked_tiles; /* false only where none of the first three has a bit */

    /* The present frame. */
    bool has_solved;          /* PASS_WAKE is checking a solution, rather than preparing one */
    bool has_unmarked_blasts; /* they cover too much to mark, so every agent counts as changed */
    bool is_waking_all;       /* PASS_WAKE has acted on wakes_all */
    int64_t blast_tiles_left;
    uint32_t retry_count; /* solutions that were thrown away */
    uint32_t awake_count; /* after the last PASS_WAKE */
    uint32_t skipped_count;
    alignas(64) atomic_bool has_new_marks;
    atomic_bool has_new_ids;
    atomic_bool wakes_all; /* tracking has given up on this frame */
};
