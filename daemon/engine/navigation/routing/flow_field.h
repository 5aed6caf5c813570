/* The cost from each node of a navigation mesh to the nearest of some seeds. With the routes that each region
 * holds, this gives a direction everywhere. navmesh/tile.h defines the terms.
 *
 * It is found by an A* search outward from the seeds, which goes only as far as it is asked to and can be
 * resumed. Costs are integers, so each node has one true cost however it was reached, and only true costs are
 * ever used.
 *
 * Threads: many may read a field, or one may change it. */
#pragma once
#include "daemon/engine/navigation/navmesh/navmesh_search.h"

/* A place at which routes end. Lengths are in cells. */
struct seed {
    dvec3 position;
    dvec3 anchor; /* the position, rounded so that a small move changes no cost */
    dvec3 goal;   /* the position of the goal that it stands for */
    double radius;
    const struct rectangle *rectangle;
};

/* The part of a field that lies in one region. */
struct page {
    const struct region *region;
    struct page *next_in_tile;
    uint32_t first_seed, seed_count; /* of the seeds in this region */
    bool is_suspect, is_raised;      /* used during a repair, as are the next two */
    struct page *next_suspect, *next_raised;
    uint32_t *seed_costs; /* with seeds: from each point to the nearest of them, within the region */
    uint16_t *seed_next;  /* the next point on that way, or NO_POINT if it leads straight to a seed */
    uint32_t costs[];     /* from each node; upper bounds, or UNREACHED */
};

/* Pages are indexed by blocks of tiles, which keeps the index small enough to stay in the CPU's cache. */
struct page_block {
    double low[2], width; /* of its first tile */
    struct tile_pages {
        struct page *first;
        uint32_t exact_below; /* any route from the tile that costs less is a true shortest one */
    } tiles[BLOCK_TILES];
};

struct open_node {
    uint32_t estimate;
    uint16_t node, cost_bits; /* the low bits of the node's cost when it was opened */
    struct page *page;
};

/* All zero is an empty field. */
struct flow_field {
    struct table blocks;
    struct open_node *heap; /* nodes whose costs have not yet been passed to their twins */
    uint32_t heap_count, heap_capacity;
    struct cell_box focus; /* the search heads for this box */
};

static inline struct page_block *field_block(const struct flow_field *field, const struct region *region) {
    return table_find(&field->blocks, region->place / BLOCK_TILES);
}

/* Returns the pages of the region's tile, or NULL if the field has not come near it. */
static inline struct tile_pages *field_tile(const struct flow_field *field, const struct region *region) {
    struct page_block *block = field_block(field, region);
    return block ? &block->tiles[region->place % BLOCK_TILES] : NULL;
}

/* A route that starts in the region is likely to go on through the same block. */
static inline void prefetch_block(const struct flow_field *field, const struct region *region) {
    const struct page_block *block = field_block(field, region);
    if (block) prefetch_lines(block, sizeof *block);
}

static inline struct page *field_page(const struct flow_field *field, const struct region *region) {
    const struct tile_pages *pages = field_tile(field, region);
    struct page *page = pages ? pages->first : NULL;
    while (page && page->region != region) page = page->next_in_tile;
    return page;
}

void field_clear(struct flow_field *field, struct cache_memory *memory);

/* Starts an empty field. The seeds of each region must be adjacent. After any of these functions has filled
 * the cache, the field may only be cleared. */
void field_add_seeds(struct flow_field *field, struct cache_memory *memory, const struct walker_class *walker,
                     const struct seed *seeds, uint32_t count);

/* Searches until all routes from the box that cost less than `limit` are exact. Returns false if it must be
 * called again, either because it needs tiles or because it has run for a millisecond or two. */
bool field_search(struct flow_field *field, struct cache_memory *memory, struct navmesh_reader *reader,
                  struct cell_box focus, uint32_t limit);

/* Returns the limit up to which routes from the field's focus are exact. */
static inline uint32_t field_frontier(const struct flow_field *field) {
    return field->heap_count > 0 ? field->heap[0].estimate : UNREACHED;
}

/* Forgets the mesh's removed tiles, and every cost that depended on them. None of them may hold a seed. */
void field_repair(struct flow_field *field, struct cache_memory *memory, const struct navmesh *mesh);
