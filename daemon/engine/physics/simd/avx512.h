/* The operations of lanes.h for sixteen lanes, with AVX-512 F, DQ, BW and VL. Only lanes.h includes this. */
#pragma once
#include <immintrin.h>

#define LANES_NAME(name) name##_avx512
enum { LANE_COUNT = 16 };
typedef float lanes __attribute__((vector_size(64)));
typedef uint32_t words __attribute__((vector_size(64)));
typedef int32_t signed_words __attribute__((vector_size(64)));

INLINE lanes lanes_splat(float value) { return _mm512_set1_ps(value); }
INLINE words words_splat(uint32_t value) { return (words)_mm512_set1_epi32((int32_t)value); }
INLINE lanes lanes_sqrt(lanes a) { return _mm512_sqrt_ps(a); }
INLINE lanes lanes_min(lanes a, lanes b) { return _mm512_min_ps(a, b); }
INLINE lanes lanes_max(lanes a, lanes b) { return _mm512_max_ps(a, b); }
INLINE words lanes_less(lanes a, lanes b) { return (words)(a < b); }
INLINE words lanes_less_equal(lanes a, lanes b) { return (words)(a <= b); }
INLINE words lanes_equal(lanes a, lanes b) { return (words)(a == b); }
INLINE words words_equal(words a, words b) { return (words)(a == b); }
INLINE words words_less(words a, words b) { return (words)((signed_words)a < (signed_words)b); }
INLINE words lanes_truncate(lanes a) { return (words)_mm512_cvttps_epi32(a); }
INLINE lanes words_int_to_float(words a) { return _mm512_cvtepi32_ps((__m512i)a); }
INLINE words lanes_bits(lanes a) { return (words)a; }
INLINE lanes words_as_lanes(words bits) { return (lanes)bits; }
INLINE uint32_t mask_bits(words mask) { return _mm512_movepi32_mask((__m512i)mask); }

INLINE uint32_t less_bits(lanes a, lanes b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }

INLINE lanes lanes_select(words mask, lanes yes, lanes no) {
    return (lanes)((mask & (words)yes) | (~mask & (words)no));
}

/* Deinterleaves two vectors into their even and odd elements. */
INLINE void unzip(lanes first, lanes second, lanes *even, lanes *odd) {
    const words evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    *even = _mm512_permutex2var_ps(first, (__m512i)evens, second);
    *odd = _mm512_permutex2var_ps(first, (__m512i)(evens + 1), second);
}

INLINE void zip(lanes even, lanes odd, lanes *first, lanes *second) {
    const words order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    *first = _mm512_permutex2var_ps(even, (__m512i)order, odd);
    *second = _mm512_permutex2var_ps(even, (__m512i)(order + 8), odd);
}

INLINE lanes join_halves(__m256 low, __m256 high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
}

INLINE void load_packed_rows4(struct rows rows, lanes out[4]) {
    lanes even[2], odd[2];
    unzip(_mm512_loadu_ps(row(rows, 0)), _mm512_loadu_ps(row(rows, 4)), &even[0], &odd[0]);
    unzip(_mm512_loadu_ps(row(rows, 8)), _mm512_loadu_ps(row(rows, 12)), &even[1], &odd[1]);
    unzip(even[0], even[1], &out[0], &out[2]);
    unzip(odd[0], odd[1], &out[1], &out[3]);
}

INLINE lanes load_every_fourth_row(struct rows rows, uint32_t lane) {
    lanes four = _mm512_castps128_ps512(_mm_loadu_ps(row(rows, lane)));
    four = _mm512_insertf32x4(four, _mm_loadu_ps(row(rows, lane + 4)), 1);
    four = _mm512_insertf32x4(four, _mm_loadu_ps(row(rows, lane + 8)), 2);
    return _mm512_insertf32x4(four, _mm_loadu_ps(row(rows, lane + 12)), 3);
}

/* Each row is loaded into its final 128-bit quarter, since shuffles within quarters are the cheapest. */
INLINE void load_scattered_rows4(struct rows rows, lanes out[4]) {
    const lanes a = load_every_fourth_row(rows, 0), b = load_every_fourth_row(rows, 1);
    const lanes c = load_every_fourth_row(rows, 2), d = load_every_fourth_row(rows, 3);
    const lanes low[2] = {_mm512_unpacklo_ps(a, b), _mm512_unpacklo_ps(c, d)};
    const lanes high[2] = {_mm512_unpackhi_ps(a, b), _mm512_unpackhi_ps(c, d)};
    out[0] = _mm512_shuffle_ps(low[0], low[1], _MM_SHUFFLE(1, 0, 1, 0));
    out[1] = _mm512_shuffle_ps(low[0], low[1], _MM_SHUFFLE(3, 2, 3, 2));
    out[2] = _mm512_shuffle_ps(high[0], high[1], _MM_SHUFFLE(1, 0, 1, 0));
    out[3] = _mm512_shuffle_ps(high[0], high[1], _MM_SHUFFLE(3, 2, 3, 2));
}

INLINE void rows_load4(struct rows rows, lanes out[4]) {
    if (are_packed(rows, 4))
        load_packed_rows4(rows, out);
    else
        load_scattered_rows4(rows, out);
}

INLINE __m128 load_two_rows2(struct rows rows, uint32_t lane) {
    return _mm_loadh_pi((__m128)_mm_loadl_epi64(row(rows, lane)), row(rows, lane + 1));
}

INLINE lanes load_eight_rows(struct rows rows, uint32_t lane) {
    if (are_packed(rows, 2)) return _mm512_loadu_ps(row(rows, lane));
    return join_halves(_mm256_set_m128(load_two_rows2(rows, lane + 2), load_two_rows2(rows, lane)),
                       _mm256_set_m128(load_two_rows2(rows, lane + 6), load_two_rows2(rows, lane + 4)));
}

INLINE void rows_load2(struct rows rows, lanes out[2]) {
    unzip(load_eight_rows(rows, 0), load_eight_rows(rows, 8), &out[0], &out[1]);
}

INLINE void rows_store4(void *first, const lanes in[4]) {
    lanes even[2], odd[2], rows[4];
    zip(in[0], in[2], &even[0], &even[1]);
    zip(in[1], in[3], &odd[0], &odd[1]);
    zip(even[0], odd[0], &rows[0], &rows[1]);
    zip(even[1], odd[1], &rows[2], &rows[3]);
    _mm512_storeu_ps(first, rows[0]);
    _mm512_storeu_ps((char *)first + sizeof(lanes), rows[1]);
    _mm512_storeu_ps((char *)first + 2 * sizeof(lanes), rows[2]);
    _mm512_storeu_ps((char *)first + 3 * sizeof(lanes), rows[3]);
}

INLINE void rows_store2(void *first, const lanes in[2]) {
    lanes rows[2];
    zip(in[0], in[1], &rows[0], &rows[1]);
    _mm512_storeu_ps(first, rows[0]);
    _mm512_storeu_ps((char *)first + sizeof(lanes), rows[1]);
}

/* This compresses in a register, because a compressing store is many times slower on some processors. */
INLINE uint32_t append_words(uint32_t *out, words value, uint32_t bits) {
    _mm512_storeu_si512(out, _mm512_mask_compress_epi32((__m512i)value, (__mmask16)bits, (__m512i)value));
    return (uint32_t)__builtin_popcount(bits);
}

INLINE uint32_t append_indices(uint32_t *out, uint32_t first, uint32_t bits) {
    return append_words(out, (words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first, bits);
}
