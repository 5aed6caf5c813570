/* Integer hashing that gives the same bits everywhere. */
#pragma once
#include <stdint.h>
#include <string.h>

#define GOLDEN_GAMMA UINT64_C(0x9E3779B97F4A7C15)

/* The SplitMix64 finaliser. */
static inline uint64_t mix64(uint64_t value) {
    value = (value ^ (value >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94D049BB133111EB);
    return value ^ (value >> 31);
}

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Maps a well-mixed hash to an index below `count`, without a division. */
static inline uint32_t hash_to_range(uint64_t hash, uint32_t count) {
    return (uint32_t)((hash >> 32) * count >> 32);
}
