/* Collects the distinct profiles of a frame's members. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "shm/protocol/protocol.h"
#include "shm/validate/ranges.h"

/* Starts zeroed, but for its first two fields. */
struct profile_pool {
    jostle_profile *profiles; /* has room for MAX_PROFILES */
    const struct solver_setup *setup;
    uint32_t count;
    uint16_t cells[2 * MAX_PROFILES]; /* open addressing; one more than a profile's place, or 0 */
};

/* Reads a member's profiles once, and gives each one's place in the pool. None stands for the default. */
jostle_status profile_pool_add(struct profile_pool *pool, const jostle_profile *profiles, uint32_t count,
                               uint8_t places[MAX_PROFILES], struct error *error);
