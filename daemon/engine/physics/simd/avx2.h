/* The operations of lanes.h for eight lanes, with AVX2. Rows are loaded whole and transposed, which is
 * faster than the gather instructions. Only lanes.h includes this file. */
#pragma once
#include <immintrin.h>

#define LANES_NAME(name) name##_avx2
enum { LANE_COUNT = 8 };
typedef float lanes __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));

INLINE lanes lanes_splat(float value) { return _mm256_set1_ps(value); }
INLINE words words_splat(uint32_t value) { return (words)_mm256_set1_epi32((int32_t)value); }
INLINE lanes lanes_sqrt(lanes a) { return _mm256_sqrt_ps(a); }
INLINE lanes lanes_min(lanes a, lanes b) { return _mm256_min_ps(a, b); }
INLINE lanes lanes_max(lanes a, lanes b) { return _mm256_max_ps(a, b); }
INLINE words lanes_less(lanes a, lanes b) { return (words)_mm256_cmp_ps(a, b, _CMP_LT_OQ); }
INLINE words lanes_less_equal(lanes a, lanes b) { return (words)_mm256_cmp_ps(a, b, _CMP_LE_OQ); }
INLINE words lanes_equal(lanes a, lanes b) { return (words)_mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
INLINE words words_equal(words a, words b) { return (words)_mm256_cmpeq_epi32((__m256i)a, (__m256i)b); }
INLINE words words_less(words a, words b) { return (words)_mm256_cmpgt_epi32((__m256i)b, (__m256i)a); }
INLINE lanes lanes_select(words mask, lanes yes, lanes no) { return _mm256_blendv_ps(no, yes, (lanes)mask); }
INLINE words lanes_truncate(lanes a) { return (words)_mm256_cvttps_epi32(a); }
INLINE lanes words_int_to_float(words a) { return _mm256_cvtepi32_ps((__m256i)a); }
INLINE words lanes_bits(lanes a) { return (words)a; }
INLINE lanes words_as_lanes(words bits) { return (lanes)bits; }
INLINE uint32_t mask_bits(words mask) { return (uint32_t)_mm256_movemask_ps((lanes)mask); }

/* Transposes the low halves, and the high halves, as two 4 by 4 matrices. */
INLINE void transpose_halves(const lanes in[4], lanes out[4]) {
    const lanes a = _mm256_shuffle_ps(in[0], in[1], 0x44), b = _mm256_shuffle_ps(in[2], in[3], 0x44);
    const lanes c = _mm256_shuffle_ps(in[0], in[1], 0xee), d = _mm256_shuffle_ps(in[2], in[3], 0xee);
    out[0] = _mm256_shuffle_ps(a, b, 0x88);
    out[1] = _mm256_shuffle_ps(a, b, 0xdd);
    out[2] = _mm256_shuffle_ps(c, d, 0x88);
    out[3] = _mm256_shuffle_ps(c, d, 0xdd);
}

INLINE lanes load_halves(struct rows rows, uint32_t lane) {
    return _mm256_set_m128(_mm_loadu_ps(row(rows, lane + 4)), _mm_loadu_ps(row(rows, lane)));
}

INLINE void rows_load4(struct rows rows, lanes out[4]) {
    const lanes in[4] = {load_halves(rows, 0), load_halves(rows, 1), load_halves(rows, 2),
                         load_halves(rows, 3)};
    transpose_halves(in, out);
}

INLINE __m128 load_two_rows(struct rows rows, uint32_t lane) {
    if (are_packed(rows, 2)) return _mm_loadu_ps(row(rows, lane));
    return _mm_loadh_pi((__m128)_mm_loadl_epi64(row(rows, lane)), row(rows, lane + 1));
}

INLINE void rows_load2(struct rows rows, lanes out[2]) {
    const lanes low = _mm256_set_m128(load_two_rows(rows, 4), load_two_rows(rows, 0));
    const lanes high = _mm256_set_m128(load_two_rows(rows, 6), load_two_rows(rows, 2));
    out[0] = _mm256_shuffle_ps(low, high, 0x88);
    out[1] = _mm256_shuffle_ps(low, high, 0xdd);
}

/* Stores the low halves of a and b at `first`, and their high halves `stride` vectors later. */
INLINE void store_halves(char *first, size_t stride, lanes a, lanes b) {
    _mm256_storeu_ps((void *)first, _mm256_permute2f128_ps(a, b, 0x20));
    _mm256_storeu_ps((void *)(first + stride * sizeof(lanes)), _mm256_permute2f128_ps(a, b, 0x31));
}

INLINE void rows_store4(void *first, const lanes in[4]) {
    lanes rows[4];
    transpose_halves(in, rows);
    store_halves(first, 2, rows[0], rows[1]);
    store_halves((char *)first + sizeof(lanes), 2, rows[2], rows[3]);
}

INLINE void rows_store2(void *first, const lanes in[2]) {
    store_halves(first, 1, _mm256_unpacklo_ps(in[0], in[1]), _mm256_unpackhi_ps(in[0], in[1]));
}

INLINE uint32_t append_indices(uint32_t *out, uint32_t first, uint32_t bits) {
    const words indices = (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&set_bits[bits])) + first;
    memcpy(out, &indices, sizeof indices);
    return (uint32_t)__builtin_popcount(bits);
}

INLINE uint32_t append_words(uint32_t *out, words value, uint32_t bits) {
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&set_bits[bits]));
    _mm256_storeu_si256((void *)out, _mm256_permutevar8x32_epi32((__m256i)value, order));
    return (uint32_t)__builtin_popcount(bits);
}
