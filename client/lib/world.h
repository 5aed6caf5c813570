/* The state behind a jostle_world, which world.c and frame.c share. */
#pragma once
#include <limits.h>
#include <stdatomic.h>

#include "client/lib/backend.h"
#include "shm/protocol/protocol.h"

struct slot {
    jostle_frame frame; /* first, so that the game's pointer to it leads to the slot */
    const jostle_world *world;
    _Atomic uint64_t sequence; /* of the frame while it is begun; otherwise 0 */
    /* For the appended arrays. They also count calls that found the array full, and are too wide to wrap. */
    _Atomic uint64_t append_counts[OPTIONAL_ARRAY_COUNT];
    _Atomic uint64_t query_tally;    /* for jostle_add_query: a count of queries, and above it their hits */
    uint32_t level_count, input_lag; /* as in its header */
    uint32_t listed_count;           /* its level_count when it was submitted */
    struct frame arrays;             /* its dt and counts are set by the submit */
    bool is_continued;               /* the next frame has taken over its input arrays */
};

/* The levels of the frame in one slot. A level may be freed once that frame is solved. */
struct slot_levels {
    const jostle_level *listed[MAX_LISTED_LEVELS]; /* the frame's array, which the game writes */
    /* The submit writes these two. The first has the frame's `level` and then the listed ones, with the ids
     * that they had. The second has them without the NULLs. */
    struct named_level {
        const jostle_level *address;
        uint64_t id;
    } named[MAX_FRAME_LEVELS];
    jostle_level *submitted[MAX_FRAME_LEVELS];
};

struct jostle_world {
    struct backend *backend;
    struct slot_levels *slot_levels; /* one for each slot of the ring */
    jostle_options options;
    jostle_info info;
    char name[WIRE_NAME_BYTES], preset[WIRE_NAME_BYTES];
    char flight_path[PATH_MAX]; /* of the last flight recording */

    /* Sequences: waited <= submitted, and begun is either submitted or submitted + 1. */
    uint64_t begun, submitted, waited;
    bool is_polled; /* the game has called jostle_fd */
    struct slot slots[MAX_RING_SLOTS];
    jostle_output outputs[MAX_RING_SLOTS];
    struct error rejection; /* the last one that was explained */
};

/* Returns a level of the oldest unsolved frame that the solver does not hold, or NULL. */
jostle_level *world_missing_level(const jostle_world *world);

/* Draining the back end also consumes the wake-ups for later frames, and the sign that a daemon is gone. So
 * this makes jostle_fd readable again if the game has a frame to collect, or must call jostle_wait for one to
 * make progress. */
void world_signal_if_due(jostle_world *world);
