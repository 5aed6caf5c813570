/* The tiles that have been built so far for one class of walker, and searches among them. tile.h defines the
 * terms. A search that needs a tile that is not built says so, and its caller asks for the tile and tries
 * again. No result depends on which other tiles are built.
 *
 * Threads: many may search a mesh, or one may change it. */
#pragma once
#include "daemon/engine/navigation/cache_memory.h"
#include "daemon/engine/navigation/navmesh/tile.h"

struct navmesh {
    struct walker_class walker;
    struct cell_box world; /* no route leaves it */
    uint32_t top_level;
    uint32_t levels;     /* a bit for each level that has had a tile */
    uint64_t key_factor; /* random and odd, so that a game cannot choose tiles that collide in the table */
    struct table tiles;
    size_t tile_bytes;
    struct tile *removed, *bordering; /* two lists, which are empty except during a change */
};

void navmesh_init(struct navmesh *mesh, const struct walker_class *walker, const struct step_params *params,
                  uint64_t hash_seed);

static inline uint64_t tile_key(const struct navmesh *mesh, uint32_t level, int32_t x, int32_t y) {
    const uint32_t shift = tile_shift(level), mask = (1 << 28) - 1;
    return ((uint64_t)level << 56 | (uint64_t)((uint32_t)(y >> shift) & mask) << 28 |
            ((uint32_t)(x >> shift) & mask)) *
           mesh->key_factor;
}

/* Returns the tile that holds a cell, or NULL if it is not built. */
static inline struct tile *navmesh_tile(const struct navmesh *mesh, int32_t x, int32_t y) {
    for (uint32_t left = mesh->levels; left; left &= left - 1) {
        struct tile *tile = table_find(&mesh->tiles, tile_key(mesh, (uint32_t)__builtin_ctz(left), x, y));
        if (tile) return tile;
    }
    return NULL;
}

/* Links a new tile to its neighbours. The tile is freed if the mesh has it already, or if the cache
 * is full. */
void navmesh_add(struct navmesh *mesh, struct cache_memory *memory, struct tile *tile);

struct static_geometry;
struct level_change;

/* Moves the tiles that a change of geometry affects to the list of removed ones, whose own links stay as they
 * were. The geometry is already the new one. */
void navmesh_invalidate(struct navmesh *mesh, const struct static_geometry *geometry,
                        const struct step_params *params, const struct level_change *changed);

/* Finds the components of the tiles that remain, and must precede navmesh_free_removed. It changes nothing
 * else, so it may run beside the repair of flow fields. */
void navmesh_update_components(struct navmesh *mesh);

/* Also empties the list of bordering tiles. */
void navmesh_free_removed(struct navmesh *mesh, struct cache_memory *memory);

/* Frees all tiles. */
void navmesh_destroy(struct navmesh *mesh, struct cache_memory *memory);

/* Two regions with different roots may still be connected through tiles that are not built. */
static inline const struct region *component_root(const struct region *region) {
    while (region->component.parent) region = region->component.parent;
    return region;
}

/* Calls `visit` for each tile that overlaps the box. Where one is not built, the tile is NULL and `cell` is
 * in it. */
typedef void tile_visitor(void *context, struct tile *tile, const int32_t cell[2]);
void navmesh_visit(const struct navmesh *mesh, struct cell_box box, tile_visitor *visit, void *context);
