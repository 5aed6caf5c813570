#include "shm/recording/planes.h"

#include <string.h>

/* Eight bytes of eight records are turned at once. */
enum { TILE = 8, LINE_WORDS = 8 };

static uint64_t load(const unsigned char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline void exchange(uint64_t *low, uint64_t *high, int bits, uint64_t mask) {
    const uint64_t moved = (*low >> bits ^ *high) & mask;
    *low ^= moved << bits;
    *high ^= moved;
}

static inline void transpose(uint64_t tile[TILE]) {
    const uint64_t halves = UINT32_MAX, pairs = UINT64_C(0x0000FFFF0000FFFF),
                   bytes = UINT64_C(0x00FF00FF00FF00FF);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) exchange(&tile[i], &tile[i + 4], 32, halves);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) exchange(&tile[i + (i & 2)], &tile[i + (i & 2) + 2], 16, pairs);
#pragma GCC unroll 4
    for (int i = 0; i < TILE; i += 2) exchange(&tile[i], &tile[i + 1], 8, bytes);
}

/* A bit for each byte of the word that is not zero. */
static unsigned char mask_of(uint64_t word) {
    unsigned mask = 0;
    for (int byte = 0; byte < TILE; byte++) mask |= (word >> 8 * byte & 0xFF ? 1U : 0U) << byte;
    return (unsigned char)mask;
}

/* Sets the bit of each byte that differs in some record. Agents, handoffs and results fit evenly into a cache
 * line, so they take one pass from end to end, which the compiler does in vectors. */
static void find_differences(const struct coded_group *group, const unsigned char *truth,
                             unsigned char *masks) {
    const size_t stride = group->record_bytes, end = group->count * stride, word_count = stride / TILE;
    const unsigned char *predicted = group->records;
    uint64_t line[LINE_WORDS] = {0};
    size_t at = 0;
    for (; sizeof line % stride == 0 && at + sizeof line <= end; at += sizeof line) {
#pragma GCC unroll 8
        for (size_t i = 0; i < LINE_WORDS; i++)
            line[i] |= load(predicted + at + i * TILE) ^ load(truth + at + i * TILE);
    }
    memset(masks, 0, word_count);
    for (size_t i = 0; i < LINE_WORDS; i++) masks[i % word_count] |= mask_of(line[i]);
    for (size_t word = 0; word < word_count; word++) {
        uint64_t any = 0;
        for (size_t rest = at + word * TILE; rest < end; rest += stride)
            any |= load(predicted + rest) ^ load(truth + rest);
        masks[word] |= mask_of(any);
    }
}

static unsigned char *encode_word(const struct coded_group *group, const unsigned char *truth, size_t offset,
                                  unsigned mask, unsigned char *out) {
    const size_t stride = group->record_bytes, count = group->count;
    unsigned char *predicted = group->records + offset, planes[TILE][CODED_GROUP_RECORDS];
    truth += offset;
    for (size_t first = 0; first < count; first += TILE) {
        uint64_t tile[TILE] = {0};
#pragma GCC unroll 8
        for (size_t i = 0; i < TILE; i++) {
            if (first + i == count) break;
            const size_t at = (first + i) * stride;
            const uint64_t word = load(truth + at);
            tile[i] = load(predicted + at) ^ word;
            memcpy(predicted + at, &word, sizeof word);
        }
        transpose(tile);
#pragma GCC unroll 8
        for (int byte = 0; byte < TILE; byte++) memcpy(&planes[byte][first], &tile[byte], TILE);
    }
    for (int byte = 0; byte < TILE; byte++) {
        if (!(mask >> byte & 1)) continue;
        memcpy(out, planes[byte], count);
        out += count;
    }
    return out;
}

unsigned char *planes_encode(const struct coded_group *group, const unsigned char *truth,
                             unsigned char *out) {
    const size_t word_count = group->record_bytes / TILE;
    unsigned char *masks = out;
    out += word_count;
    find_differences(group, truth, masks);
    for (size_t word = 0; word < word_count; word++)
        if (masks[word]) out = encode_word(group, truth, word * TILE, masks[word], out);
    return out;
}

const unsigned char *planes_decode(const struct coded_group *group, const unsigned char *in,
                                   const unsigned char *end) {
    const size_t stride = group->record_bytes, count = group->count;
    const unsigned char *masks = in;
    if ((size_t)(end - in) < stride / TILE) return NULL;
    in += stride / TILE;
    for (size_t byte = 0; byte < stride; byte++) {
        if (!(masks[byte / TILE] >> byte % TILE & 1)) continue;
        if ((size_t)(end - in) < count) return NULL;
        unsigned char *column = group->records + byte;
        for (size_t i = 0; i < count; i++) column[i * stride] ^= in[i];
        in += count;
    }
    return in;
}
