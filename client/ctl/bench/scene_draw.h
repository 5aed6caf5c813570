/* The chance in the benchmark scenes, which is the same on every machine. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "shm/base/mix.h"

/* Which of an agent's random numbers decides what. There is room for eight. */
enum draw {
    DRAW_RADIUS,
    DRAW_JITTER_X,
    DRAW_JITTER_Y,
    DRAW_PACE,
    DRAW_DRIFT,
    DRAW_MASS,
    DRAW_TEAM,
    DRAW_SQUAD
};

struct point {
    double x, y;
};

static inline double uniform(uint32_t index, enum draw draw) {
    const uint64_t bits = mix64((8 * (uint64_t)index + (uint64_t)draw + 1) * GOLDEN_GAMMA);
    return (double)(bits >> 40) / (1 << 24);
}

/* Shuffles the agents, so that array order says nothing about place. A prime stride visits every site
 * unless it divides the count; no count that a world can hold is a multiple of both of these. */
static inline uint32_t site_of(uint32_t index, uint32_t count) {
    const uint64_t stride = count % 7919 != 0 ? 7919 : 7927;
    return (uint32_t)(stride * index % count);
}

static inline struct point jittered(double x, double y, double reach, uint32_t index) {
    return (struct point){x + reach * (2.0 * uniform(index, DRAW_JITTER_X) - 1.0),
                          y + reach * (2.0 * uniform(index, DRAW_JITTER_Y) - 1.0)};
}

/* Of the smallest square that holds so many. */
static inline uint32_t side_for(uint32_t count) { return (uint32_t)ceil(sqrt((double)count)); }

/* Where the agent starts that has this site in a swarm of so many. */
static inline struct point swarm_start(uint32_t index, uint32_t site, uint32_t count) {
    const uint32_t side = side_for(count), column = site % side, row = site / side;
    return jittered(0.84 * (column - side / 2.0 + (row % 2) / 2.0), 0.73 * (row - side / 2.0), 0.01, index);
}
