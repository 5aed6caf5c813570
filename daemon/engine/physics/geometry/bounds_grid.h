/* A hierarchical hash grid of boxes, for finding the blasts or the sensors near an agent. Each box is stored
 * in the cells that it overlaps, at the finest scale whose cells are wider than it, so it is in at most four.
 *
 * Threads: one task builds it, and then any number may search it. */
#pragma once
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/geometry/parts.h"

enum { MAX_GRID_BOXES = 1 << 16 };

struct bounds_grid {
    const struct bounds *boxes; /* borrowed */
    struct bounds total;
    struct grid_entry *entries; /* sorted by bucket */
    uint32_t *bucket_starts;
    uint32_t bucket_count;
    uint32_t scales; /* a bit for each scale that is in use; 0 if it is empty */
};

/* Leaves it empty. */
void bounds_grid_allocate(struct bounds_grid *grid, struct bump_allocator *allocator, uint32_t max_count);
void bounds_grid_build(struct bounds_grid *grid, const struct bounds *boxes, uint32_t count);

/* Lists the indices of the boxes that overlap `box`, each once, and returns their count. It costs a lookup
 * for each scale in use and each 8 m cell that the box covers. */
uint32_t bounds_grid_find(const struct bounds_grid *grid, const struct bounds *box, uint16_t *found);
