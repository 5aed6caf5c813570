/* Seeded numbers, so that a failure comes again. */
#pragma once
#include "shm/mix.h"

static inline uint64_t random_next(uint64_t *state) { return mix64(*state += GOLDEN_GAMMA); }

static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)(random_next(state) % bound);
}
