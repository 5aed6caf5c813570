/* Writes sample recordings in which every value is known, optionally with defects that a real run produces
 * only by accident. Agent k, counting from 0, has the id SAMPLE_FIRST_ID + k, team k % 3 + 1, profile k % 2,
 * a radius of 1 m and a pressure of 10^(k % 3 + 2) N. At tick t its position in metres is x = 10 k + (k % 3)
 * t / 10, 5 k along the other horizontal axis, and 2 up. Every tick has a dt of 0.1 s, and tick t has a solve
 * time of t ms. A 4 m cube stands at (10, -10). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* This id is too large for a double to hold exactly. */
#define SAMPLE_FIRST_ID UINT64_C(18000000000000000001)

struct sample {
    const char *name; /* may be NULL */
    uint32_t last_tick, agent_count;
    uint32_t gap_first, gap_last, refused_tick, damaged_tick; /* 0 means none */
    uint32_t version_offset;                                  /* added to the simulation version */
    uint32_t tick_step;     /* above 1, imitates a rate-limited, results-only recording */
    bool is_in_centimetres; /* also makes y the up axis */
    bool is_cut_short;
    /* Goals 1 to 3 stand at (10, 20), (20, 20) and (30, 20), with a radius of 2 m. Agent 1 has arrived, agent
     * 2 has no route, and the cube is missing from ticks 6 to 10. */
    bool has_goals;
    /* With goals: all have the id 1, and the last agent and the first goal belong to another member. */
    bool is_shared;
    /* Agent 1 gets a handoff's impulse of 150 N s along x at tick 13, and a push of 300 N s along the other
     * axis at tick 37. At tick 62 a blast of 450 N s, without falloff, goes off 3 m from it along that axis.
     */
    bool has_impulses;
    bool has_wind; /* every agent gets a random impulse of under 1 N s in every frame */
    /* Every tick takes 1 to 1.1 ms, but ticks 50, 51, 123 and 171 take 8, 6, 9 and 4 ms. At tick 77, agent 2
     * is under 50,000 N. */
    bool has_spikes;
    uint32_t disabled_count; /* that many of the last agents are disabled until tick 10 */
    /* If not 0, the level is two heightfields of noise with that many samples a side. The second changes at
     * tick 11. */
    uint32_t terrain_side;
    /* If not 0, the level is a plain 2 m up, with that many samples a side, 1 m apart from (-64, -64) on.
     * Game tick g adds a round crater of 16 x 16 samples, 8 m deep. Its first sample is (4, 4), and then 20
     * farther for each tick, row by row. Tick 11 rolls back to game tick 6, and the craters from then on are
     * mounds. */
    uint32_t plain_side;
    /* If not 0, that many more levels are in each frame. They are tiles t and up at tick t. Tile k is 32 m
     * wide, starts at (32 (k % 20), 100 + 32 (k / 20)), and is rough. */
    uint32_t tile_count;
    bool has_sensor;  /* the cube is a sensor */
    bool is_noisy;    /* adds random offsets to craters and after the first three agents, to compress badly */
    bool has_rejects; /* the last agent's values are all NaN, and the radius of the one before is huge */
};

bool sample_write(const char *path, struct sample sample);
