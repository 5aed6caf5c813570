/* Little-endian numbers at any address. */
#pragma once
#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "shm/base/mix.h"

#define DEFINE_ACCESSORS(bits)                                                \
    static inline uint##bits##_t get_u##bits(const unsigned char *at) {       \
        uint##bits##_t value;                                                 \
        memcpy(&value, at, sizeof value);                                     \
        return le##bits##toh(value);                                          \
    }                                                                         \
    static inline void put_u##bits(unsigned char *at, uint##bits##_t value) { \
        value = htole##bits(value);                                           \
        memcpy(at, &value, sizeof value);                                     \
    }
DEFINE_ACCESSORS(16)
DEFINE_ACCESSORS(32)
DEFINE_ACCESSORS(64)
#undef DEFINE_ACCESSORS

static inline float get_f32(const unsigned char *at) {
    const uint32_t bits = get_u32(at);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double get_f64(const unsigned char *at) {
    const uint64_t bits = get_u64(at);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void put_f32(unsigned char *at, float value) { put_u32(at, float_bits(value)); }
static inline void put_f64(unsigned char *at, double value) { put_u64(at, double_bits(value)); }
