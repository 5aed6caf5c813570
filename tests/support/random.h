/* Pseudo-random numbers (SplitMix64) from an explicit seed, so that a failure can be reproduced. */
#pragma once
#include "shm/base/integer_hash.h"

static inline uint64_t random_next(uint64_t *state) { return mix64(*state += GOLDEN_GAMMA); }

/* Returns a number that is uniform in [min, max), from 24 random bits. */
static inline double random_uniform(uint64_t *state, double min, double max) {
    return min + (max - min) * (double)(random_next(state) >> 40) / (1 << 24);
}

/* Returns a number in [0, bound), or 0 if the bound is 0. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
    return bound ? (uint32_t)(random_next(state) % bound) : 0;
}
