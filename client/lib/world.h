/* What stands behind a jostle_world. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "client/lib/link.h"
#include "jostle.h"

struct slot {
    jostle_frame frame; /* first, so that the game's pointer leads here */
    const jostle_world *world;
    _Atomic uint64_t sequence; /* of the frame while it is begun; otherwise 0 */
    /* They count the refused ones too, and are too wide to wrap. */
    _Atomic uint64_t push_count, blast_count;
    jostle_level *level; /* of the submitted frame; may be freed once that is solved */
};

struct jostle_world {
    struct link link;
    jostle_options options;
    jostle_info info;

    /* Sequences: waited <= submitted, and begun is submitted or the one after. */
    uint64_t begun, submitted, waited;
    bool polled; /* the game has asked for jostle_fd */
    struct slot slots[MAX_RING_SLOTS];
    jostle_output outputs[MAX_RING_SLOTS];
    struct error rejection; /* explained last */
};

static inline uint32_t slot_of(const jostle_world *world, uint64_t sequence) {
    return (uint32_t)((sequence - 1) % world->info.ring_slots);
}

static inline uint32_t room_for(const jostle_world *world, enum extra extra) {
    return world->link.welcome.terms.room[extra];
}

/* For a game that polls, after the socket has been drained: makes its descriptor readable if it has a frame
 * to collect, or a step to take toward one. */
void ring_if_more_is_due(jostle_world *world);
