/* The state behind a jostle_world, which world.c and frame.c share. */
#pragma once
#include <stdatomic.h>

#include "client/lib/backend.h"
#include "shm/protocol/protocol.h"

struct slot {
    jostle_frame frame; /* first, so that the game's pointer to it leads to the slot */
    const jostle_world *world;
    _Atomic uint64_t sequence; /* of the frame while it is begun; otherwise 0 */
    /* For the appended arrays. They also count calls that found the array full, and are too wide to wrap. */
    _Atomic uint64_t append_counts[OPTIONAL_ARRAY_COUNT];
    jostle_level *level; /* of the submitted frame; it may be freed once that frame is solved */
    uint64_t level_id;   /* these two are as in its header */
    uint32_t input_lag;
    struct frame arrays; /* its dt and counts are set by the submit */
    bool is_continued;   /* the next frame has taken over its input arrays */
};

struct jostle_world {
    struct backend *backend;
    jostle_options options;
    jostle_info info;
    char name[WIRE_NAME_BYTES], preset[WIRE_NAME_BYTES];

    /* Sequences: waited <= submitted, and begun is either submitted or submitted + 1. */
    uint64_t begun, submitted, waited;
    bool is_polled; /* the game has called jostle_fd */
    struct slot slots[MAX_RING_SLOTS];
    jostle_output outputs[MAX_RING_SLOTS];
    struct error rejection; /* the last one that was explained */
};

/* Returns the level of the oldest unsolved frame, or NULL. */
jostle_level *world_next_level(const jostle_world *world);

/* Draining the back end also consumes the wake-ups for later frames, and the sign that a daemon is gone. So
 * this makes jostle_fd readable again if the game has a frame to collect, or must call jostle_wait for one to
 * make progress. */
void world_signal_if_due(jostle_world *world);
