/* BLAKE2b, following section 3 of RFC 7693. */
#include "daemon/engine/blake2b.h"

#include <stdbool.h>
#include <string.h>

enum { BLOCK_BYTES = 128, ROUNDS = 12, SIGMA_ROWS = 10 };

static const uint64_t iv[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                               0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                               0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

static const uint8_t sigma[SIGMA_ROWS][16] = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                              {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
                                              {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
                                              {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
                                              {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
                                              {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
                                              {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
                                              {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
                                              {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
                                              {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0}};

static inline uint64_t rotate_right(uint64_t word, int by) { return word >> by | word << (64 - by); }

static inline uint64_t from_little_endian(uint64_t word) {
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? word : __builtin_bswap64(word);
}

static inline void mix_g(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, uint64_t first,
                         uint64_t second) {
    *d = rotate_right(*d ^ (*a += *b + first), 32);
    *b = rotate_right(*b ^ (*c += *d), 24);
    *d = rotate_right(*d ^ (*a += *b + second), 16);
    *b = rotate_right(*b ^ (*c += *d), 63);
}

/* The working vector is a 4 by 4 matrix. A round applies G to its columns, then its diagonals. */
static inline void run_round(uint64_t work[16], const uint64_t block[16], const uint8_t order[16]) {
    mix_g(&work[0], &work[4], &work[8], &work[12], block[order[0]], block[order[1]]);
    mix_g(&work[1], &work[5], &work[9], &work[13], block[order[2]], block[order[3]]);
    mix_g(&work[2], &work[6], &work[10], &work[14], block[order[4]], block[order[5]]);
    mix_g(&work[3], &work[7], &work[11], &work[15], block[order[6]], block[order[7]]);
    mix_g(&work[0], &work[5], &work[10], &work[15], block[order[8]], block[order[9]]);
    mix_g(&work[1], &work[6], &work[11], &work[12], block[order[10]], block[order[11]]);
    mix_g(&work[2], &work[7], &work[8], &work[13], block[order[12]], block[order[13]]);
    mix_g(&work[3], &work[4], &work[9], &work[14], block[order[14]], block[order[15]]);
}

static void compress(uint64_t state[8], const unsigned char *bytes, size_t first, size_t end, bool is_last) {
    uint64_t block[16] = {0}, work[16];
    memcpy(block, bytes + first, end - first);
    for (int i = 0; i < 16; i++) block[i] = from_little_endian(block[i]);
    memcpy(work, state, sizeof iv);
    memcpy(work + 8, iv, sizeof iv);
    work[12] ^= end;
    if (is_last) work[14] = ~work[14];
    for (int round = 0; round < ROUNDS; round++) run_round(work, block, sigma[round % SIGMA_ROWS]);
    for (int i = 0; i < 8; i++) state[i] ^= work[i] ^ work[i + 8];
}

struct digest digest_of(const void *bytes, size_t size_bytes, uint64_t salt) {
    struct digest digest;
    uint64_t state[8];
    memcpy(state, iv, sizeof state);
    state[0] ^= 0x01010000 | sizeof digest; /* the parameter block: depth 1, fanout 1, no key */
    state[4] ^= salt;
    size_t done = 0;
    for (; size_bytes - done > BLOCK_BYTES; done += BLOCK_BYTES)
        compress(state, bytes, done, done + BLOCK_BYTES, false);
    compress(state, bytes, done, size_bytes, true);
    memcpy(digest.words, state, sizeof digest.words);
    return digest;
}
