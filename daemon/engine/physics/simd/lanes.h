/* A portable SIMD layer, used with one agent in each lane. Kernels are written once against this file, and
 * compiled with each of LANES_SCALAR, LANES_SSE2, LANES_AVX2, LANES_AVX512 and LANES_NEON defined.
 *
 * `lanes` is a vector of floats and `words` a vector of uint32_t; both support C's arithmetic operators. A
 * mask is `words` with each lane all ones or all zeros. Float operations are correctly rounded and never sum
 * across lanes, so results are identical at every width. Each instruction set supplies, among others:
 *
 *   lanes_min, lanes_max        a < b ? a : b and a > b ? a : b, even for NaN and signed zero
 *   lanes_truncate              converts to int32_t, toward zero; the caller keeps the value in range
 *   words_int_to_float, words_less  convert and compare words as int32_t
 *   lanes_bits, words_as_lanes  reinterpret the bits as the other type
 *   mask_bits                   packs a mask into an integer, with one bit for each lane
 *   rows_load4, rows_load2      load 4 or 2 floats of a struct (a "row") for each lane, and transpose them
 *   rows_store4, rows_store2    do the reverse, to contiguous rows
 *   append_indices              writes first + n for each set bit n, and returns the count
 *   append_words                likewise writes lane n; both may overwrite LANE_COUNT words */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"

/* Each lane's address: base + indices[lane] * stride, or base + lane * stride if indices is NULL. With
 * `pointers`, it is pointers[lane] instead. The offset is added to either. */
struct rows {
    const void *base;
    const uint32_t *indices;
    size_t stride;
    const void *const *pointers;
    size_t offset;
    bool has_pointers;
};

INLINE struct rows rows_at(const void *base, const uint32_t *indices, size_t stride) {
    return (struct rows){.base = base, .indices = indices, .stride = stride};
}

INLINE struct rows rows_through(const void *const pointers[]) {
    return (struct rows){.pointers = pointers, .has_pointers = true};
}

INLINE struct rows rows_plus(struct rows rows, size_t offset) {
    rows.offset += offset;
    return rows;
}

INLINE const void *row(struct rows rows, uint32_t lane) {
    if (rows.has_pointers) return (const char *)rows.pointers[lane] + rows.offset;
    const uint32_t index = rows.indices ? rows.indices[lane] : lane;
    /* Written this way, most of the scaling is folded into the load's addressing mode. */
    if (rows.stride == 16 && rows.offset == 0) return (const uint64_t *)rows.base + (uint32_t)(index + index);
    return (const char *)rows.base + rows.offset + index * rows.stride;
}

INLINE bool are_packed(struct rows rows, size_t floats) {
    return !rows.indices && rows.stride == floats * sizeof(float);
}

#if defined(LANES_SSE2) || defined(LANES_AVX2) || defined(LANES_NEON)
/* Turns a mask into lane indices: entry n lists the positions of n's set bits, one per byte, lowest first. */
#define SET_BIT(byte, n) \
    ((uint64_t)(((byte) >> (n)) & 1) * (n) << (8 * __builtin_popcount((byte) % (1 << (n)))))
#define SET_BITS_1(b)                                                                                \
    (SET_BIT(b, 1) | SET_BIT(b, 2) | SET_BIT(b, 3) | SET_BIT(b, 4) | SET_BIT(b, 5) | SET_BIT(b, 6) | \
     SET_BIT(b, 7))
#define SET_BITS_4(b) SET_BITS_1(b), SET_BITS_1((b) + 1), SET_BITS_1((b) + 2), SET_BITS_1((b) + 3)
#define SET_BITS_16(b) SET_BITS_4(b), SET_BITS_4((b) + 4), SET_BITS_4((b) + 8), SET_BITS_4((b) + 12)
#define SET_BITS_64(b) SET_BITS_16(b), SET_BITS_16((b) + 16), SET_BITS_16((b) + 32), SET_BITS_16((b) + 48)

static const uint64_t set_bits[256] = {SET_BITS_64(0), SET_BITS_64(64), SET_BITS_64(128), SET_BITS_64(192)};
#endif

#if defined(LANES_AVX512)
#include "daemon/engine/physics/simd/avx512.h"
#elif defined(LANES_NEON)
#include "daemon/engine/physics/simd/neon.h"
#elif defined(LANES_AVX2)
#include "daemon/engine/physics/simd/avx2.h"
#elif defined(LANES_SSE2)
#include "daemon/engine/physics/simd/sse2.h"
#else
#include "daemon/engine/physics/simd/scalar.h"
#endif

/* rows_load4 and rows_load2 for rows that are the elements of an array. */
#define LOAD_ROWS4(array, indices, out) rows_load4(rows_at(array, indices, sizeof *(array)), out)
#define LOAD_ROWS2(array, indices, out) rows_load2(rows_at(array, indices, sizeof *(array)), out)

enum { ALL_LANES = (1 << LANE_COUNT) - 1 }; /* the mask_bits of a full mask */

INLINE lanes lanes_load(const float *from) {
    lanes value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE words words_load(const void *from) {
    words value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void lanes_store(float *to, lanes value) { memcpy(to, &value, sizeof value); }
INLINE void words_store(void *to, words value) { memcpy(to, &value, sizeof value); }

/* Stores indices for a struct rows. Reloading each one is cheaper than extracting it from the vector. */
INLINE void store_indices(uint32_t indices[LANE_COUNT], words value) {
    words_store(indices, value);
    if (LANE_COUNT > 1) KEEP_IN_MEMORY(*(uint32_t(*)[LANE_COUNT])indices);
}

/* Returns each lane's own index: 0, 1, 2 and so on. */
INLINE words words_counting(void) {
    static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return words_load(numbers);
}

#if !defined(LANES_AVX512)
INLINE uint32_t less_bits(lanes a, lanes b) { return mask_bits(lanes_less(a, b)); }
#endif

/* Returns a bit mask of the first `count` lanes. */
INLINE uint32_t first_lanes(uint32_t count) { return (1U << (count < LANE_COUNT ? count : LANE_COUNT)) - 1; }

INLINE uint32_t lowest_bit(uint64_t bits) { return (uint32_t)__builtin_ctzll(bits); }

/* Loops over the set bits of a uint32_t, such as the lanes of mask_bits(mask), from the lowest. */
#define FOR_EACH_BIT(index, bits)                                                                           \
    for (uint32_t index##_rest = (bits), index; index##_rest && ((index) = lowest_bit(index##_rest), true); \
         index##_rest &= index##_rest - 1)

INLINE uint32_t count_bits(uint32_t bits) { return (uint32_t)__builtin_popcount(bits); }
INLINE bool mask_any(words mask) { return mask_bits(mask) != 0; }
INLINE words words_select(words mask, words yes, words no) { return (mask & yes) | (~mask & no); }
INLINE words words_min(words a, words b) { return words_select(words_less(a, b), a, b); }
INLINE words words_max(words a, words b) { return words_select(words_less(b, a), a, b); }
/* Masks of the lanes that have none, or at least one, of the given bits. */
INLINE words words_lack(words value, uint32_t bits) { return words_equal(value & bits, words_splat(0)); }
INLINE words words_have(words value, uint32_t bits) { return ~words_lack(value, bits); }
INLINE words words_have_any(words value, words bits) { return ~words_equal(value & bits, words_splat(0)); }

/* Compares a < b as unsigned numbers. */
INLINE words words_less_unsigned(words a, words b) { return words_less(a ^ 0x80000000U, b ^ 0x80000000U); }

/* The next four functions read or write one lane of a vector, through memory. */
INLINE uint32_t word_in(const words *vector, uint32_t lane) {
    uint32_t word;
    memcpy(&word, (const char *)vector + lane * sizeof word, sizeof word);
    return word;
}

INLINE float float_in(const lanes *vector, uint32_t lane) {
    float value;
    memcpy(&value, (const char *)vector + lane * sizeof value, sizeof value);
    return value;
}

INLINE void set_word_in(words *vector, uint32_t lane, uint32_t word) {
    memcpy((char *)vector + lane * sizeof word, &word, sizeof word);
}

INLINE void set_float_in(lanes *vector, uint32_t lane, float value) {
    memcpy((char *)vector + lane * sizeof value, &value, sizeof value);
}

#if !defined(LANES_AVX512) && !defined(LANES_AVX2)
INLINE uint32_t append_words(uint32_t *out, words value, uint32_t bits) {
    uint32_t count = 0;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        out[count] = word_in(&value, lane);
        count += bits >> lane & 1U;
    }
    return count;
}
#endif

/* Returns 1 << n, or 0 if n > 31. SSE2 has no per-lane shift, so this converts the float -2^n instead. */
INLINE words bit_at(words n) {
    const words power = lanes_truncate(-words_as_lanes(((n & 31U) + 127U) << 23));
    return words_lack(n, ~31U) & (0U - power);
}

INLINE uint32_t words_sum(words value) {
    uint32_t values[LANE_COUNT], sum = 0;
    words_store(values, value);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) sum += values[lane];
    return sum;
}

/* Returns the smallest lane. No lane may be NaN or -0, or the result would depend on the width. */
INLINE float lanes_reduce_min(lanes value) {
    float values[LANE_COUNT];
    lanes_store(values, value);
#pragma GCC unroll 4
    for (uint32_t half = LANE_COUNT / 2; half > 0; half /= 2)
        for (uint32_t lane = 0; lane < half; lane++)
            values[lane] = values[lane] < values[lane + half] ? values[lane] : values[lane + half];
    return values[0];
}

INLINE lanes lanes_zero(void) { return lanes_splat(0.0f); }
INLINE lanes lanes_one(void) { return lanes_splat(1.0f); }
INLINE lanes lanes_where(words mask, lanes value) { return words_as_lanes(mask & lanes_bits(value)); }
INLINE lanes lanes_abs(lanes value) { return words_as_lanes(lanes_bits(value) & 0x7fffffffU); }
INLINE lanes lanes_max_zero(lanes value) { return lanes_max(value, lanes_zero()); }
INLINE lanes lanes_at_most(lanes value, float max) { return lanes_min(value, lanes_splat(max)); }
INLINE lanes lanes_at_least(lanes value, float min) { return lanes_max(value, lanes_splat(min)); }
INLINE words lanes_over(lanes value, float bound) { return lanes_less(lanes_splat(bound), value); }
INLINE words lanes_under(lanes value, float bound) { return lanes_less(value, lanes_splat(bound)); }

/* False for NaN. */
INLINE words lanes_within(lanes value, float min, float max) {
    return lanes_less_equal(lanes_splat(min), value) & lanes_less_equal(value, lanes_splat(max));
}

/* z is up, whatever the world's up axis. */
typedef struct {
    lanes x, y, z;
} lanes3;

INLINE lanes3 zero3(void) { return (lanes3){lanes_zero(), lanes_zero(), lanes_zero()}; }
INLINE lanes3 add3(lanes3 a, lanes3 b) { return (lanes3){a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE lanes3 sub3(lanes3 a, lanes3 b) { return (lanes3){a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE lanes3 scale3(lanes3 a, lanes by) { return (lanes3){a.x * by, a.y * by, a.z * by}; }
INLINE lanes dot3(lanes3 a, lanes3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE lanes length3(lanes3 a) { return lanes_sqrt(dot3(a, a)); }

INLINE words is_zero3(lanes3 a) {
    return words_lack(lanes_bits(a.x) | lanes_bits(a.y) | lanes_bits(a.z), INT32_MAX);
}

/* `planar` omits z for horizontal vectors, since the compiler may not drop a product with zero. */
INLINE lanes dot_of(bool planar, lanes3 a, lanes3 b) { return planar ? a.x * b.x + a.y * b.y : dot3(a, b); }
INLINE lanes length_of(bool planar, lanes3 a) { return lanes_sqrt(dot_of(planar, a, a)); }

INLINE lanes3 select3(words mask, lanes3 yes, lanes3 no) {
    return (lanes3){lanes_select(mask, yes.x, no.x), lanes_select(mask, yes.y, no.y),
                    lanes_select(mask, yes.z, no.z)};
}

INLINE lanes3 where3(words mask, lanes3 a) {
    return (lanes3){lanes_where(mask, a.x), lanes_where(mask, a.y), lanes_where(mask, a.z)};
}

/* Clamps each vector's length to the limit. */
INLINE lanes3 limit3(lanes3 a, lanes limit) {
    const lanes squared = dot3(a, a);
    if (less_bits(limit * limit, squared) == 0) return a;
    return select3(lanes_less(limit * limit, squared), scale3(a, limit / lanes_sqrt(squared)), a);
}

/* ---- Non-temporal stores ----
 *
 * For writing whole cache lines at scattered addresses. A non-temporal (streaming) store avoids fetching the
 * old line but bypasses the caches, so it pays only for an array too large to stay cached. */

#if defined(__x86_64__) && !defined(LANES_SCALAR)
enum { MIN_STREAMED_LINES = 32768 };

struct bytes16 {
    __m128i bits;
};

INLINE struct bytes16 bytes16_of(uint64_t first, uint64_t second) {
    return (struct bytes16){_mm_set_epi64x((int64_t)second, (int64_t)first)};
}

INLINE bool should_stream(const void *lines, uint32_t count) {
    return count >= MIN_STREAMED_LINES && (uintptr_t)lines % 64 == 0;
}

INLINE void stream_bytes16(void *to, struct bytes16 part) { _mm_stream_si128(to, part.bits); }

/* The release operation that ends a task does not order non-temporal stores, so they need this fence. */
INLINE void end_streaming(void) { _mm_sfence(); }
#else
struct bytes16 {
    uint64_t halves[2];
};

INLINE struct bytes16 bytes16_of(uint64_t first, uint64_t second) {
    return (struct bytes16){{first, second}};
}

INLINE bool should_stream(const void *lines, uint32_t count) {
    (void)lines, (void)count;
    return false;
}

INLINE void stream_bytes16(void *to, struct bytes16 part) { memcpy(to, &part, sizeof part); }
INLINE void end_streaming(void) {}
#endif

INLINE struct bytes16 bytes16_load(const void *from) {
    struct bytes16 part;
    memcpy(&part, from, sizeof part);
    return part;
}

INLINE void write_line(void *line, const struct bytes16 parts[4], bool streams) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        if (streams)
            stream_bytes16((char *)line + i * sizeof *parts, parts[i]);
        else
            memcpy((char *)line + i * sizeof *parts, &parts[i], sizeof *parts);
    }
}
