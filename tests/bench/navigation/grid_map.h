/* The grid maps and scenarios of the Moving AI Lab's pathfinding benchmarks, and the levels made of them. A
 * cell is 1 m square. Cell (x, y) covers x to x + 1 and y to y + 1, and z is up. */
#pragma once
#include "jostle.h"
#include "shm/base/array.h"
#include "shm/base/error.h"

struct grid_map {
    uint32_t width, height;
    bool *is_free; /* row by row; the caller frees it */
};

bool grid_map_read(const char *path, struct grid_map *map, struct error *error);

/* Cells outside the map are blocked. */
static inline bool grid_map_is_free(const struct grid_map *map, int64_t x, int64_t y) {
    return x >= 0 && y >= 0 && x < map->width && y < map->height && map->is_free[y * map->width + x];
}

/* Returns the x at which the run of free or of blocked cells that starts at (x, y) ends. */
uint32_t grid_map_run_end(const struct grid_map *map, uint32_t x, uint32_t y);

/* Makes a floor, a box on each run of blocked cells in a row, and a wall around the map. The caller frees
 * geometry->obstacles. */
bool grid_map_make_level(const struct grid_map *map, jostle_geometry *geometry, struct error *error);

struct scenario {
    uint32_t start[2], goal[2];
    double optimal_length; /* with moves in eight directions */
};

/* Appends the file's scenarios to the array, except those of length 0. It is an error if none is left. The
 * caller frees the array, even after a failure. */
bool scenarios_read(const char *path, const struct grid_map *map, struct array *scenarios,
                    struct error *error);
