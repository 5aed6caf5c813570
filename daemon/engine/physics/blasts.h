/* A frame's blasts, in hashed grids with cells to suit their sizes, so that an agent meets only those near
 * it.
 *
 * Threads: one task builds, then anyone may look up. */
#pragma once
#include "daemon/engine/physics/carve.h"
#include "daemon/engine/physics/crowd.h"

struct blasts {
    struct blast *all;
    struct blast_mark *marks; /* by bucket */
    uint32_t *bucket_starts;
    uint32_t bucket_count;
    uint32_t scales; /* a bit for each that is in use */
};

/* Makes ready for so many blasts. */
void blasts_carve(struct blasts *blasts, struct carver *carver, uint32_t count);

/* Copies and checks the frame's blasts. A bad one goes to crowd_refuse. */
void blasts_build(struct blasts *blasts, struct crowd *crowd);

/* Adds what they do to a sound agent to an impulse in the game's axes. Returns whether any reaches it. */
bool blasts_add(const struct blasts *blasts, const struct crowd *crowd, const jostle_agent *agent,
                double impulse[3]);
