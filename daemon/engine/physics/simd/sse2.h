/* The operations of lanes.h for four lanes, with SSE2 (all of x86-64). Only lanes.h includes this. */
#pragma once
#include <emmintrin.h>

#define LANES_NAME(name) name##_sse2
enum { LANE_COUNT = 4 };
typedef float lanes __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));

INLINE lanes lanes_splat(float value) { return _mm_set1_ps(value); }
INLINE words words_splat(uint32_t value) { return (words)_mm_set1_epi32((int32_t)value); }
INLINE lanes lanes_sqrt(lanes a) { return _mm_sqrt_ps(a); }
INLINE lanes lanes_min(lanes a, lanes b) { return _mm_min_ps(a, b); }
INLINE lanes lanes_max(lanes a, lanes b) { return _mm_max_ps(a, b); }
INLINE words lanes_less(lanes a, lanes b) { return (words)_mm_cmplt_ps(a, b); }
INLINE words lanes_less_equal(lanes a, lanes b) { return (words)_mm_cmple_ps(a, b); }
INLINE words lanes_equal(lanes a, lanes b) { return (words)_mm_cmpeq_ps(a, b); }
INLINE words words_equal(words a, words b) { return (words)_mm_cmpeq_epi32((__m128i)a, (__m128i)b); }
INLINE words words_less(words a, words b) { return (words)_mm_cmplt_epi32((__m128i)a, (__m128i)b); }
INLINE words lanes_truncate(lanes a) { return (words)_mm_cvttps_epi32(a); }
INLINE lanes words_int_to_float(words a) { return _mm_cvtepi32_ps((__m128i)a); }
INLINE words lanes_bits(lanes a) { return (words)a; }
INLINE lanes words_as_lanes(words bits) { return (lanes)bits; }
INLINE uint32_t mask_bits(words mask) { return (uint32_t)_mm_movemask_ps((lanes)mask); }

INLINE lanes lanes_select(words mask, lanes yes, lanes no) {
    return (lanes)((mask & (words)yes) | (~mask & (words)no));
}

INLINE void rows_load4(struct rows rows, lanes out[4]) {
    out[0] = _mm_loadu_ps(row(rows, 0));
    out[1] = _mm_loadu_ps(row(rows, 1));
    out[2] = _mm_loadu_ps(row(rows, 2));
    out[3] = _mm_loadu_ps(row(rows, 3));
    _MM_TRANSPOSE4_PS(out[0], out[1], out[2], out[3]);
}

INLINE lanes load_two_rows(struct rows rows, uint32_t lane) {
    return (lanes)_mm_unpacklo_epi64(_mm_loadl_epi64(row(rows, lane)), _mm_loadl_epi64(row(rows, lane + 1)));
}

INLINE void rows_load2(struct rows rows, lanes out[2]) {
    const lanes low = load_two_rows(rows, 0), high = load_two_rows(rows, 2);
    out[0] = _mm_shuffle_ps(low, high, 0x88);
    out[1] = _mm_shuffle_ps(low, high, 0xdd);
}

INLINE void rows_store2(void *first, const lanes in[2]) {
    _mm_storeu_ps(first, _mm_unpacklo_ps(in[0], in[1]));
    _mm_storeu_ps((void *)((char *)first + sizeof(lanes)), _mm_unpackhi_ps(in[0], in[1]));
}

INLINE void rows_store4(void *first, const lanes in[4]) {
    rows_store2(first, (lanes[2]){_mm_unpacklo_ps(in[0], in[2]), _mm_unpacklo_ps(in[1], in[3])});
    rows_store2((char *)first + sizeof(lanes[2]),
                (lanes[2]){_mm_unpackhi_ps(in[0], in[2]), _mm_unpackhi_ps(in[1], in[3])});
}

INLINE uint32_t append_indices(uint32_t *out, uint32_t first, uint32_t bits) {
    const __m128i zero = _mm_setzero_si128(), bytes = _mm_cvtsi32_si128((int32_t)set_bits[bits]);
    const words indices = (words)_mm_unpacklo_epi16(_mm_unpacklo_epi8(bytes, zero), zero) + first;
    memcpy(out, &indices, sizeof indices);
    return (uint32_t)(UINT64_C(0x4332322132212110) >> (4 * bits)) & 7U; /* SSE2 has no population count */
}
