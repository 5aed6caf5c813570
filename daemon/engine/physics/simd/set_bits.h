/* A lookup table that turns a lane mask into a list of lane indices. Entry n holds the positions of the
 * set bits of n, one in each byte, starting from the lowest byte. */
#pragma once
#include <stdint.h>

#define SET_BIT(byte, n) \
    ((uint64_t)(((byte) >> (n)) & 1) * (n) << (8 * __builtin_popcount((byte) % (1 << (n)))))
#define SET_BITS_1(b)                                                                                \
    (SET_BIT(b, 1) | SET_BIT(b, 2) | SET_BIT(b, 3) | SET_BIT(b, 4) | SET_BIT(b, 5) | SET_BIT(b, 6) | \
     SET_BIT(b, 7))
#define SET_BITS_4(b) SET_BITS_1(b), SET_BITS_1((b) + 1), SET_BITS_1((b) + 2), SET_BITS_1((b) + 3)
#define SET_BITS_16(b) SET_BITS_4(b), SET_BITS_4((b) + 4), SET_BITS_4((b) + 8), SET_BITS_4((b) + 12)
#define SET_BITS_64(b) SET_BITS_16(b), SET_BITS_16((b) + 16), SET_BITS_16((b) + 32), SET_BITS_16((b) + 48)

static const uint64_t set_bits[256] = {SET_BITS_64(0), SET_BITS_64(64), SET_BITS_64(128), SET_BITS_64(192)};
