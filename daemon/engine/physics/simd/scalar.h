/* The operations of lanes.h for one lane, in plain C. Only lanes.h includes this file. */
#pragma once
#include <math.h>

#define LANES_NAME(name) name##_scalar
enum { LANE_COUNT = 1 };
typedef float lanes;
typedef uint32_t words;

INLINE lanes lanes_splat(float value) { return value; }
INLINE words words_splat(uint32_t value) { return value; }
INLINE lanes lanes_sqrt(lanes a) { return sqrtf(a); }
INLINE lanes lanes_min(lanes a, lanes b) { return a < b ? a : b; }
INLINE lanes lanes_max(lanes a, lanes b) { return a > b ? a : b; }
INLINE words lanes_less(lanes a, lanes b) { return a < b ? UINT32_MAX : 0; }
INLINE words lanes_less_equal(lanes a, lanes b) { return a <= b ? UINT32_MAX : 0; }
INLINE words lanes_equal(lanes a, lanes b) { return a == b ? UINT32_MAX : 0; }
INLINE words words_equal(words a, words b) { return a == b ? UINT32_MAX : 0; }
INLINE words words_less(words a, words b) { return (int32_t)a < (int32_t)b ? UINT32_MAX : 0; }
INLINE lanes lanes_select(words mask, lanes yes, lanes no) { return mask ? yes : no; }
INLINE words lanes_truncate(lanes a) { return (uint32_t)(int32_t)a; }
INLINE lanes words_int_to_float(words a) { return (float)(int32_t)a; }
INLINE uint32_t mask_bits(words mask) { return mask & 1U; }

INLINE words lanes_bits(lanes a) {
    words bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

INLINE lanes words_as_lanes(words bits) {
    lanes a;
    memcpy(&a, &bits, sizeof a);
    return a;
}

INLINE void rows_load4(struct rows rows, lanes out[4]) { memcpy(out, row(rows, 0), sizeof(float[4])); }
INLINE void rows_load2(struct rows rows, lanes out[2]) { memcpy(out, row(rows, 0), sizeof(float[2])); }

INLINE void rows_store4(void *first, const lanes in[4]) { memcpy(first, in, sizeof(float[4])); }
INLINE void rows_store2(void *first, const lanes in[2]) { memcpy(first, in, sizeof(float[2])); }

INLINE uint32_t append_indices(uint32_t *out, uint32_t first, uint32_t bits) {
    *out = first;
    return bits;
}
