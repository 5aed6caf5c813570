/* Writes recordings whose every value is known, with the flaws that a real run gives only by accident.
 *
 * Agent k, from 0, has the id SAMPLE_FIRST_ID + k, the team k % 3 + 1, a radius of 1 m and a pressure of
 * 10 to the power of k % 3 + 2 newtons. At tick t it is 10 k + (k % 3) t / 10 metres along x, 5 k along the
 * other level axis and 2 m up. Tick t lasts 0.1 s and took t ms. A box of 4 m stands at (10, -10). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A double cannot tell it from the next. */
#define SAMPLE_FIRST_ID UINT64_C(18000000000000000001)

struct sample {
    const char *name; /* may be NULL */
    uint32_t last_tick, agent_count;
    uint32_t gap_first, gap_last, refused_tick, damaged_tick; /* 0: none */
    uint32_t version_offset;
    uint32_t tick_step;     /* over 1: as with a rate, and results only */
    bool is_in_centimetres; /* and y is up */
    bool is_cut_short;
    bool is_noisy;    /* so that it packs badly */
    bool has_rejects; /* the last agent's values are all NaN, and the radius of the one before is huge */
};

bool sample_write(const char *path, struct sample sample);
