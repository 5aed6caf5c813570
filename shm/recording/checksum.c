#include "shm/recording/checksum.h"

#include <string.h>

#define PRIME_1 UINT64_C(0x9E3779B185EBCA87)
#define PRIME_2 UINT64_C(0xC2B2AE3D27D4EB4F)
#define PRIME_3 UINT64_C(0x165667B19E3779F9)
#define PRIME_4 UINT64_C(0x85EBCA77C2B2AE63)
#define PRIME_5 UINT64_C(0x27D4EB2F165667C5)

enum { STRIPE_BYTES = 32 };

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static uint64_t load(const unsigned char *bytes, size_t size_bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, size_bytes);
    return word;
}

static uint64_t stir(uint64_t lane, uint64_t word) { return rotate(lane + word * PRIME_2, 31) * PRIME_1; }

static uint64_t fold(uint64_t sum, uint64_t lane) { return (sum ^ stir(0, lane)) * PRIME_1 + PRIME_4; }

static uint64_t sum_stripes(const unsigned char *at, size_t count) {
    uint64_t a = PRIME_1 + PRIME_2, b = PRIME_2, c = 0, d = 0 - PRIME_1;
    for (; count > 0; count--, at += STRIPE_BYTES) {
        a = stir(a, load(at, 8));
        b = stir(b, load(at + 8, 8));
        c = stir(c, load(at + 16, 8));
        d = stir(d, load(at + 24, 8));
    }
    return fold(fold(fold(fold(rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18), a), b), c), d);
}

uint64_t checksum_of(const void *bytes, size_t size_bytes) {
    const unsigned char *start = bytes;
    size_t at = size_bytes / STRIPE_BYTES * STRIPE_BYTES;
    uint64_t sum = (at > 0 ? sum_stripes(start, at / STRIPE_BYTES) : PRIME_5) + size_bytes;
    for (; size_bytes - at >= 8; at += 8)
        sum = rotate(sum ^ stir(0, load(start + at, 8)), 27) * PRIME_1 + PRIME_4;
    for (; size_bytes - at >= 4; at += 4)
        sum = rotate(sum ^ load(start + at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < size_bytes; at++) sum = rotate(sum ^ start[at] * PRIME_5, 11) * PRIME_1;
    sum = (sum ^ sum >> 33) * PRIME_2;
    sum = (sum ^ sum >> 29) * PRIME_3;
    return sum ^ sum >> 32;
}
