/* Builds one tile of a navigation mesh.
 *
 * Threads: any number of tiles may be built at once. */
#pragma once
#include "daemon/engine/navigation/cache_memory.h"
#include "daemon/engine/navigation/navmesh/tile.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

struct tile_builder {
    const struct walker_class *walker;
    const struct static_geometry *geometry;
    const struct step_params *params;
    struct cache_memory *memory;
    /* NULL, or tile_scratch_bytes() of memory. Without it the stack is used, which is enough for
     * most tiles. */
    void *scratch;
};

size_t tile_scratch_bytes(void);

/* Returns the tile that holds a cell, in one allocation from the cache. Returns NULL if the cache is full, or
 * if the tile needs scratch memory that the builder lacks. A tile that exceeds the limits on complexity is
 * empty. */
struct tile *tile_build(const struct tile_builder *builder, const int32_t cell[2]);

/* Finds the cheapest way from every point of a region to any of the points that already have a cost. The
 * others must be UNREACHED. Sets `next` of each point that it improves. */
void region_spread_costs(const struct region *region, uint32_t *costs, uint16_t *next);
