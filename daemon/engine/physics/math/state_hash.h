/* Hashes one agent's final state. A frame's hash is the sum over its agents, so their order is irrelevant. */
#pragma once
#include "shm/base/integer_hash.h"

/* This is a bijection in each argument, so a change to any single word changes the final hash. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * GOLDEN_GAMMA;
    return hash << 32 | hash >> 32;
}

/* The size is a multiple of 4, and the bytes have no padding. Each word is fully mixed, because in hash_word
 * the signs of two neighbouring floats can cancel. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at,
               size_bytes - at < sizeof word ? sizeof(uint32_t) : sizeof word);
        hash = mix64((hash ^ word) + GOLDEN_GAMMA);
    }
    return hash;
}

static inline uint64_t state_hash(uint64_t id, const double position[3], const float velocity[3],
                                  uint16_t carry) {
    uint64_t hash = hash_word(0, id);
    hash = hash_word(hash, double_bits(position[0]));
    hash = hash_word(hash, double_bits(position[1]));
    hash = hash_word(hash, double_bits(position[2]));
    hash = hash_word(hash, (uint64_t)float_bits(velocity[1]) << 32 | float_bits(velocity[0]));
    return mix64(hash ^ ((uint64_t)carry << 32 | float_bits(velocity[2])));
}
