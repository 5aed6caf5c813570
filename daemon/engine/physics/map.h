/* The map, on which queries sift agents: the world in coarse ticks, as floats, from the grid's low corner at
 * height 0. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/vec.h"

static inline float to_map(const struct crowd *crowd, uint32_t axis, double coordinate) {
    return (float)(coordinate * (double)crowd->rules.per_coarse_tick - (double)crowd->grid.low[axis]);
}

static inline float to_map_height(const struct crowd *crowd, double height) {
    return (float)(height * (double)crowd->rules.per_coarse_tick);
}

/* Covers the grid's rounding to whole ticks, and that of a few operations on map figures up to this size. */
#define GRID_PADDING 2.0f
#define MAP_PADDING(size) (GRID_PADDING + (size)*0x1p-21f)

/* The cell of a place on the map, or the nearest one. */
static inline uint32_t map_cell(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                float place) {
    const float low = place > 0.0f ? place : 0.0f, high = 0x1.fffffep31f;
    const uint32_t offset = (uint32_t)(low < high ? low : high);
    return tier_cell(tier, axis, offset < grid->span[axis] ? offset : grid->span[axis]);
}

struct map_box {
    float low[2], high[2];
};

#define NO_MAP_BOX ((struct map_box){{INFINITY, INFINITY}, {-INFINITY, -INFINITY}})

static inline struct map_box box_around(struct map_box a, struct map_box b) {
    return (struct map_box){{least(a.low[0], b.low[0]), least(a.low[1], b.low[1])},
                            {most(a.high[0], b.high[0]), most(a.high[1], b.high[1])}};
}

static inline struct map_box box_grown(struct map_box box, float margin) {
    return (struct map_box){{box.low[0] - margin, box.low[1] - margin},
                            {box.high[0] + margin, box.high[1] + margin}};
}

static inline bool boxes_meet(struct map_box a, struct map_box b) {
    return a.low[0] <= b.high[0] && a.high[0] >= b.low[0] && a.low[1] <= b.high[1] && a.high[1] >= b.low[1];
}

struct cell_box {
    uint32_t low[2], high[2];
};

static inline struct cell_box cells_of(const struct grid *grid, const struct tier *tier, struct map_box box) {
    return (struct cell_box){{map_cell(grid, tier, 0, box.low[0]), map_cell(grid, tier, 1, box.low[1])},
                             {map_cell(grid, tier, 0, box.high[0]), map_cell(grid, tier, 1, box.high[1])}};
}
