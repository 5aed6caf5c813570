/* What stands behind a jostle_world. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/link.h"
#include "jostle.h"

struct jostle_world {
    struct link link;
    jostle_options options;
    jostle_info info;

    /* Sequences: waited <= submitted, and begun is submitted or the one after. */
    uint64_t begun, submitted, waited;
    bool polled; /* the game has asked for jostle_fd */
    jostle_frame frames[MAX_RING_SLOTS];
    jostle_output outputs[MAX_RING_SLOTS];
};

static inline uint32_t slot_of(const jostle_world *world, uint64_t sequence) {
    return (uint32_t)((sequence - 1) % world->info.ring_slots);
}
