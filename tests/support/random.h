/* Seeded numbers, so that a failure comes again. */
#pragma once
#include "shm/base/mix.h"

static inline uint64_t random_next(uint64_t *state) { return mix64(*state += GOLDEN_GAMMA); }

/* A bound of 0 gives 0. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
    return bound ? (uint32_t)(random_next(state) % bound) : 0;
}
