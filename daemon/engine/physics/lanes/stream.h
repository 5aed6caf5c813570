/* Writes whole cache lines at scattered places. Streaming one spares fetching what it replaces, but leaves it
 * in no cache, so it pays only for an array that would not stay in one. */
#pragma once
#include "daemon/engine/physics/lanes/lanes.h"

#if defined(__x86_64__) && !defined(LANES_SCALAR)
enum { LEAST_STREAMED_LINES = 32768 };

struct quarter {
    __m128i bits;
};

INLINE struct quarter quarter_of(uint64_t first, uint64_t second) {
    return (struct quarter){_mm_set_epi64x((int64_t)second, (int64_t)first)};
}

INLINE bool should_stream(const void *lines, uint32_t count) {
    return count >= LEAST_STREAMED_LINES && (uintptr_t)lines % 64 == 0;
}

INLINE void stream_quarter(void *to, struct quarter quarter) { _mm_stream_si128(to, quarter.bits); }

/* Streamed stores are not ordered by the release that ends a task. */
INLINE void end_streaming(void) { _mm_sfence(); }
#else
struct quarter {
    uint64_t halves[2];
};

INLINE struct quarter quarter_of(uint64_t first, uint64_t second) {
    return (struct quarter){{first, second}};
}

INLINE bool should_stream(const void *lines, uint32_t count) {
    (void)lines, (void)count;
    return false;
}

INLINE void stream_quarter(void *to, struct quarter quarter) { memcpy(to, &quarter, sizeof quarter); }
INLINE void end_streaming(void) {}
#endif

INLINE struct quarter quarter_at(const void *from) {
    struct quarter quarter;
    memcpy(&quarter, from, sizeof quarter);
    return quarter;
}

INLINE void write_line(void *line, const struct quarter quarters[4], bool streams) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        if (streams)
            stream_quarter((char *)line + i * sizeof *quarters, quarters[i]);
        else
            memcpy((char *)line + i * sizeof *quarters, &quarters[i], sizeof *quarters);
    }
}
