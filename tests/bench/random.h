/* SplitMix64, so that generated levels and starts are the same in every run. */
#pragma once
#include "shm/base/mix.h"

/* Uniform in [min, max). Advances the state. */
static inline double random_between(uint64_t *state, double min, double max) {
    *state += GOLDEN_GAMMA;
    return min + (max - min) * (double)(mix64(*state) >> 40) / (1 << 24);
}
