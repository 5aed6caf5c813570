/* One agent per SIMD lane. Kernels are written once against this file and compiled for each instruction set,
 * with one of LANES_SCALAR, LANES_SSE2, LANES_AVX2, LANES_AVX512 and LANES_NEON defined.
 *
 * `lanes` holds floats and `words` holds uint32_t; both take C's arithmetic operators. A mask is words that
 * are all ones or all zeros. Every operation is exactly rounded and none mixes lanes, so the width cannot
 * change a bit. An instruction set supplies:
 *
 *   lanes_min, lanes_max      a < b ? a : b and a > b ? a : b, NaN and signed zero included
 *   lanes_truncate            to int32_t, toward zero; the caller keeps the value in range
 *   words_to_lanes, words_less   which read their words as int32_t
 *   lanes_bits, words_as_lanes   the same bits as the other type
 *   rows_load4, rows_load2    the first floats of each lane's row
 *   rows_store4, rows_store2  the reverse, to rows that follow each other with no gaps
 *   append_indices            first + n for each set bit n; it may write LANE_COUNT words whatever it counts
 *   append_words              the same with lane n of a vector, if the set has an instruction for it
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"

/* A row for each lane: base + indices[lane] * stride, or base + lane * stride where indices is NULL. */
struct rows {
    const void *base;
    const uint32_t *indices;
    size_t stride;
};

INLINE struct rows rows_at(const void *base, const uint32_t *indices, size_t stride) {
    return (struct rows){base, indices, stride};
}

INLINE const void *row(struct rows rows, uint32_t lane) {
    const uint32_t index = rows.indices ? rows.indices[lane] : lane;
    /* In this form, the compiler leaves most of the scaling to the load itself. */
    if (rows.stride == 16) return (const uint64_t *)rows.base + (uint32_t)(index + index);
    return (const char *)rows.base + index * rows.stride;
}

INLINE bool are_packed(struct rows rows, size_t floats) {
    return !rows.indices && rows.stride == floats * sizeof(float);
}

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

enum { ALL_LANES = (1 << LANE_COUNT) - 1 }; /* as mask_bits gives them */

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

/* For a struct rows. Loading each index is cheaper than extracting it from the vector. */
INLINE void store_indices(uint32_t indices[LANE_COUNT], words value) {
    words_store(indices, value);
    if (LANE_COUNT > 1) KEEP_IN_MEMORY(*(uint32_t(*)[LANE_COUNT])indices);
}

/* 0, 1, 2 and so on. */
INLINE words words_counting(void) {
    static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return words_load(numbers);
}

#if !defined(LANES_AVX512)
INLINE uint32_t less_bits(lanes a, lanes b) { return mask_bits(lanes_less(a, b)); }
#endif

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
INLINE words words_lack(words value, uint32_t bits) { return words_equal(value & bits, words_splat(0)); }
INLINE words words_have(words value, uint32_t bits) { return ~words_lack(value, bits); }
INLINE words words_have_any(words value, words bits) { return ~words_equal(value & bits, words_splat(0)); }

/* As unsigned numbers. */
INLINE words words_below(words a, words b) { return words_less(a ^ 0x80000000U, b ^ 0x80000000U); }

/* One lane of a vector that is in memory. */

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

/* Bit n of each lane, or 0 if n is not under 32. Shifts by lane are not in every instruction set. */
INLINE words bit_at(words n) {
    const words power = lanes_truncate(-words_as_lanes(((n & 31U) + 127U) << 23));
    return words_lack(n, ~31U) & (0U - power);
}

INLINE uint32_t words_sum(words value) {
    uint32_t parts[LANE_COUNT], sum = 0;
    words_store(parts, value);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) sum += parts[lane];
    return sum;
}

/* Of lanes that hold no NaN and no negative zero, so that the order cannot matter. */
INLINE float lanes_reduce_min(lanes value) {
    float parts[LANE_COUNT];
    lanes_store(parts, value);
#pragma GCC unroll 4
    for (uint32_t half = LANE_COUNT / 2; half > 0; half /= 2)
        for (uint32_t lane = 0; lane < half; lane++)
            parts[lane] = parts[lane] < parts[lane + half] ? parts[lane] : parts[lane + half];
    return parts[0];
}

INLINE lanes lanes_zero(void) { return lanes_splat(0.0f); }
INLINE lanes lanes_one(void) { return lanes_splat(1.0f); }
INLINE lanes lanes_where(words mask, lanes value) { return words_as_lanes(mask & lanes_bits(value)); }
INLINE lanes lanes_abs(lanes value) { return words_as_lanes(lanes_bits(value) & 0x7fffffffU); }
INLINE lanes lanes_positive(lanes value) { return lanes_max(value, lanes_zero()); }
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

/* For vectors that may be known to be level. A compiler may not drop a product with zero by itself. */
INLINE lanes dot_of(bool planar, lanes3 a, lanes3 b) { return planar ? a.x * b.x + a.y * b.y : dot3(a, b); }
INLINE lanes length_of(bool planar, lanes3 a) { return lanes_sqrt(dot_of(planar, a, a)); }

INLINE lanes3 select3(words mask, lanes3 yes, lanes3 no) {
    return (lanes3){lanes_select(mask, yes.x, no.x), lanes_select(mask, yes.y, no.y),
                    lanes_select(mask, yes.z, no.z)};
}

INLINE lanes3 where3(words mask, lanes3 a) {
    return (lanes3){lanes_where(mask, a.x), lanes_where(mask, a.y), lanes_where(mask, a.z)};
}

/* Shortens the vectors that are longer than the limit. */
INLINE lanes3 limit3(lanes3 a, lanes limit) {
    const lanes squared = dot3(a, a);
    if (less_bits(limit * limit, squared) == 0) return a;
    return select3(lanes_less(limit * limit, squared), scale3(a, limit / lanes_sqrt(squared)), a);
}

/* ---- Non-temporal stores ----
 *
 * Writes whole cache lines at scattered places. Streaming one spares fetching what it replaces, but leaves it
 * in no cache, so it pays only for an array that would not stay in one. */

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

/* Streamed stores are not ordered by the release that ends a task. */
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
