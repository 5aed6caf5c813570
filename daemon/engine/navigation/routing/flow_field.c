/* Searches and repairs a flow field. */
#include "daemon/engine/navigation/routing/flow_field.h"

#include <string.h>

#include "daemon/engine/navigation/navmesh/tile_build.h"
#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/simd/compiler.h"

enum { YIELD_NODES = 16384, MIN_HEAP_CAPACITY = 32 };

/* A search that needs a tile also asks for those that it is likely to need within this cost. */
enum { READ_AHEAD_COST = 2 * TILE_CELLS * COST_PER_CELL };

struct search {
    struct flow_field *field;
    struct cache_memory *memory;
    double cost_per_cell; /* the lowest that the walker has */
};

static struct search search_of(struct flow_field *field, struct cache_memory *memory,
                               const struct walker_class *walker) {
    return (struct search){field, memory, 0.5 * walker->profile.min_cost};
}

/* ---- The open list */

/* A consistent heuristic: it rounds down, and the cost of every segment rounds up. */
static uint32_t cost_to_focus(const struct search *search, double x, double y) {
    return (uint32_t)dmin(sqrt(box_distance_squared(&search->field->focus, x, y)) * search->cost_per_cell,
                          UNREACHED);
}

static struct open_node open_node_at(const struct search *search, struct page *page, uint32_t node) {
    const dvec3 at = page->region->points[node].position;
    return (struct open_node){min_u32(page->costs[node] + cost_to_focus(search, at.x, at.y), UNREACHED - 1),
                              (uint16_t)node, (uint16_t)page->costs[node], page};
}

#define IS_LATER(a, b) ((a)->estimate > (b)->estimate)

static bool grow_heap(const struct search *search) {
    struct flow_field *field = search->field;
    const uint32_t capacity = max_u32(2 * field->heap_capacity, MIN_HEAP_CAPACITY);
    struct open_node *heap = cache_alloc(search->memory, capacity * sizeof *heap);
    if (!heap) return false;
    if (field->heap) memcpy(heap, field->heap, field->heap_count * sizeof *heap);
    cache_free(search->memory, field->heap);
    field->heap = heap;
    field->heap_capacity = capacity;
    return true;
}

/* A node is opened again each time that its cost falls, which makes the earlier item stale. Closing a stale
 * item would do no harm, so it need not always be recognised. */
static bool is_stale(const struct open_node *item) {
    return item->cost_bits != (uint16_t)item->page->costs[item->node];
}

static void open_node(const struct search *search, struct page *page, uint32_t node) {
    struct flow_field *field = search->field;
    if (field->heap_count == field->heap_capacity && !grow_heap(search)) return;
    const struct open_node item = open_node_at(search, page, node);
    uint32_t at = field->heap_count++;
    for (; at > 0 && IS_LATER(&field->heap[(at - 1) / 2], &item); at = (at - 1) / 2)
        field->heap[at] = field->heap[(at - 1) / 2];
    field->heap[at] = item;
}

static void remove_first(struct flow_field *field) {
    const struct open_node last = field->heap[--field->heap_count];
    HEAP_SIFT_DOWN(field->heap, field->heap_count, 0, last, IS_LATER);
}

/* Recomputes the estimates, and drops the nodes that have no cost or no tile any more. */
static void rebuild_heap(const struct search *search) {
    struct flow_field *field = search->field;
    uint32_t count = 0;
    for (uint32_t i = 0; i < field->heap_count; i++) {
        const struct open_node *item = &field->heap[i];
        if (!is_stale(item) && !item->page->region->tile->is_removed &&
            item->page->costs[item->node] != UNREACHED)
            field->heap[count++] = open_node_at(search, item->page, item->node);
    }
    field->heap_count = count;
    for (uint32_t i = count / 2; i-- > 0;) {
        const struct open_node item = field->heap[i];
        HEAP_SIFT_DOWN(field->heap, count, i, item, IS_LATER);
    }
}

/* ---- Pages */

static struct tile_pages *add_block(const struct search *search, const struct region *region) {
    const struct tile *tile = region->tile;
    struct page_block *block = cache_alloc(search->memory, sizeof *block);
    if (!block) return NULL;
    const int64_t width = tile->box.high[0] - tile->box.low[0];
    *block = (struct page_block){.width = (double)width};
    for (uint32_t axis = 0; axis < 2; axis++)
        block->low[axis] = (double)(tile->box.low[axis] & -(width << BLOCK_SHIFT));
    if (table_add(&search->field->blocks, search->memory, region->place / BLOCK_TILES, block))
        return field_tile(search->field, region);
    cache_free(search->memory, block);
    return NULL;
}

/* A search is bound by the latency of memory. It will soon read the region's tables, and then
 * its neighbours. */
static void prefetch_region(const struct region *region) {
    for (uint32_t node = 0; node < region->node_count; node++) {
        PREFETCH(&region->points[node]);
        PREFETCH(&region->costs[node * region->node_count]);
        PREFETCH(&region->nodes[node].twin_region);
    }
    for (uint32_t node = 0; node < region->node_count; node++) PREFETCH(region->nodes[node].twin_region);
}

static struct page *add_page(const struct search *search, const struct region *region, bool has_seeds) {
    const size_t seed_points = has_seeds ? region->point_count : 0;
    struct tile_pages *pages = field_tile(search->field, region);
    if (!pages && !(pages = add_block(search, region))) return NULL;
    struct page *page =
        cache_alloc(search->memory, sizeof *page + (region->node_count + seed_points) * sizeof(uint32_t) +
                                        seed_points * sizeof(uint16_t));
    if (!page) return NULL;
    prefetch_region(region);
    *page = (struct page){.region = region, .next_in_tile = pages->first};
    for (size_t i = 0; i < region->node_count + seed_points; i++) page->costs[i] = UNREACHED;
    if (has_seeds) {
        page->seed_costs = page->costs + region->node_count;
        page->seed_next = (uint16_t *)(page->seed_costs + seed_points);
    }
    return pages->first = page;
}

/* A node that cannot lower its twin's cost is not opened. */
static void lower_cost(const struct search *search, struct page *page, uint32_t node, uint32_t cost) {
    if (cost >= page->costs[node]) return;
    page->costs[node] = cost;
    const struct node *link = &page->region->nodes[node];
    const struct page *twin = link->twin_region ? field_page(search->field, link->twin_region) : NULL;
    if (twin ? cost + 1 < twin->costs[link->twin] : link->twin_region || link->is_unexplored)
        open_node(search, page, node);
}

/* The routes within a region are shortest ones, so one step from the entry reaches all that it
 * can improve. */
static void spread_from_entry(const struct search *search, struct page *page, uint32_t entry) {
    const uint32_t count = page->region->node_count, *between = page->region->costs + entry * count,
                   base = page->costs[entry];
    for (uint32_t node = 0; node < count; node++) lower_cost(search, page, node, base + between[node]);
}

static void free_pages(struct tile_pages *pages, struct cache_memory *memory) {
    while (pages->first) {
        struct page *page = pages->first;
        pages->first = page->next_in_tile;
        cache_free(memory, page);
    }
}

void field_clear(struct flow_field *field, struct cache_memory *memory) {
    FOR_EACH_VALUE (struct page_block, block, &field->blocks) {
        for (uint32_t i = 0; i < BLOCK_TILES; i++) free_pages(&block->tiles[i], memory);
        cache_free(memory, block);
    }
    table_free(&field->blocks, memory);
    cache_free(memory, field->heap);
    *field = (struct flow_field){0};
}

static void seed_page(const struct search *search, struct page *page, const struct seed *seeds) {
    const struct region *region = page->region;
    for (uint32_t i = 0; i < region->point_count; i++) page->seed_next[i] = NO_POINT;
    for (const struct seed *seed = seeds + page->first_seed;
         seed < seeds + page->first_seed + page->seed_count; seed++)
        for (const uint16_t *point = points_of(seed->rectangle), *end = point + seed->rectangle->point_count;
             point < end; point++)
            page->seed_costs[*point] =
                min_u32(page->seed_costs[*point],
                        segment_cost(seed->anchor, region->points[*point].position, seed->rectangle->cost));
    region_spread_costs(region, page->seed_costs, page->seed_next);
    for (uint32_t node = 0; node < region->node_count; node++)
        lower_cost(search, page, node, page->seed_costs[node]);
}

void field_add_seeds(struct flow_field *field, struct cache_memory *memory, const struct walker_class *walker,
                     const struct seed *seeds, uint32_t count) {
    const struct search search = search_of(field, memory, walker);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        const struct region *region = seeds[first].rectangle->region;
        while (end < count && seeds[end].rectangle->region == region) end++;
        struct page *page = add_page(&search, region, true);
        if (!page) return;
        page->first_seed = first;
        page->seed_count = end - first;
        seed_page(&search, page, seeds);
    }
}

/* ---- Searching. Crossing from a node to its twin costs 1. */

static void close_node(const struct search *search, struct open_node item) {
    const struct node *link = &item.page->region->nodes[item.node];
    if (!link->twin_region) return;
    struct page *page = field_page(search->field, link->twin_region);
    if (!page) page = add_page(search, link->twin_region, false);
    const uint32_t cost = item.page->costs[item.node] + 1;
    if (!page || cost >= page->costs[link->twin]) return;
    page->costs[link->twin] = cost;
    spread_from_entry(search, page, link->twin);
}

static bool is_unexplored(const struct open_node *item) {
    return item->page->region->nodes[item->node].is_unexplored;
}

static void request_tiles(const struct flow_field *field, struct navmesh_reader *reader, uint32_t limit) {
    limit = min_u32(limit, field_frontier(field) + READ_AHEAD_COST);
    for (uint32_t i = 0; i < field->heap_count; i++) {
        const struct open_node *item = &field->heap[i];
        if (item->estimate > limit || !is_unexplored(item)) continue;
        int32_t cell[2];
        cell_beyond(item->page->region, item->node, cell);
        reader_request(reader, cell[0], cell[1]);
    }
}

/* A node's cost is exact if its estimate is below the frontier. The heuristic is convex, so within a tile it
 * is highest at a corner. */
static void certify_block(const struct search *search, struct page_block *block, uint32_t frontier) {
    const struct cell_box *focus = &search->field->focus;
    for (uint32_t i = 0; i < BLOCK_TILES; i++) {
        struct tile_pages *pages = &block->tiles[i];
        if (!pages->first || pages->exact_below >= frontier) continue;
        double corner[2];
        for (uint32_t axis = 0; axis < 2; axis++) {
            const double low = block->low[axis] + block->width * (i >> axis * BLOCK_SHIFT & BLOCK_MASK),
                         high = low + block->width;
            corner[axis] = focus->low[axis] - low > high - focus->high[axis] ? low : high;
        }
        const uint32_t farthest =
            frontier == UNREACHED ? 0 : min_u32(cost_to_focus(search, corner[0], corner[1]), frontier);
        pages->exact_below = max_u32(pages->exact_below, frontier - farthest);
    }
}

/* The next two nodes to be closed are likely to be among the heap's first three. */
static void prefetch_open_nodes(const struct flow_field *field) {
    for (uint32_t i = 0; i < 3 && i < field->heap_count; i++)
        prefetch_lines(field->heap[i].page, sizeof(struct page) + sizeof(uint32_t[16]));
}

bool field_search(struct flow_field *field, struct cache_memory *memory, struct navmesh_reader *reader,
                  struct cell_box focus, uint32_t limit) {
    const struct search search = search_of(field, memory, &reader->mesh->walker);
    if (memcmp(&focus, &field->focus, sizeof focus) != 0) {
        field->focus = focus;
        rebuild_heap(&search);
    }
    for (uint32_t count = 0; field_frontier(field) < limit; count++, reader->work++) {
        if (count == YIELD_NODES || cache_is_full(memory)) return false;
        const struct open_node first = field->heap[0];
        if (is_unexplored(&first)) {
            request_tiles(field, reader, limit);
            return false;
        }
        remove_first(field);
        prefetch_open_nodes(field);
        if (!is_stale(&first)) close_node(&search, first);
    }
    FOR_EACH_VALUE (struct page_block, block, &field->blocks)
        certify_block(&search, block, field_frontier(field));
    return true;
}

/* ---- Repairing
 *
 * This is the first half of Ramalingam and Reps's algorithm for changing graphs. A cost is supported if it
 * follows from a seed, or from a neighbour's cost. Unsupported costs are raised to UNREACHED, which may leave
 * others without support in turn. The nodes around them are then opened, and the next search lowers the costs
 * again. */

struct repair {
    struct search search;
    struct page *suspects, *raised;
};

static void suspect(struct repair *repair, struct page *page) {
    if (!page || page->is_suspect) return;
    prefetch_tables(page->region);
    page->is_suspect = true;
    page->next_suspect = repair->suspects;
    repair->suspects = page;
}

static struct page *twin_page(const struct flow_field *field, const struct node *node) {
    return node->twin_region && !node->twin_region->tile->is_removed ? field_page(field, node->twin_region)
                                                                     : NULL;
}

static void raise_unsupported(struct repair *repair, struct page *page) {
    const struct region *region = page->region;
    const uint32_t count = region->node_count;
    uint32_t supported[MAX_REGION_NODES];
    struct page *twins[MAX_REGION_NODES];
    for (uint32_t node = 0; node < count; node++) {
        PREFETCH(region->nodes[node].twin_region);
        supported[node] = page->seed_costs ? page->seed_costs[node] : UNREACHED;
    }
    for (uint32_t entry = 0; entry < count; entry++) {
        const struct node *link = &region->nodes[entry];
        twins[entry] = page->costs[entry] == UNREACHED ? NULL : twin_page(repair->search.field, link);
        if (!twins[entry] || twins[entry]->costs[link->twin] >= page->costs[entry]) continue;
        for (uint32_t node = 0; node < count; node++)
            supported[node] =
                min_u32(supported[node], page->costs[entry] + region->costs[entry * count + node]);
    }
    for (uint32_t node = 0; node < count; node++) {
        if (supported[node] <= page->costs[node] || page->costs[node] == UNREACHED) continue;
        const uint32_t twin_cost = twins[node] ? twins[node]->costs[region->nodes[node].twin] : UNREACHED;
        if (twin_cost > page->costs[node] && twin_cost != UNREACHED) suspect(repair, twins[node]);
        page->costs[node] = UNREACHED;
        if (page->is_raised) continue;
        page->is_raised = true;
        page->next_raised = repair->raised;
        repair->raised = page;
    }
}

static struct tile_pages *pages_of_tile(const struct flow_field *field, const struct tile *tile) {
    return tile->region_count > 0 ? field_tile(field, tile->regions) : NULL;
}

/* Calls `visit` for each page of the surviving tiles beside the removed ones. */
static void visit_bordering_pages(struct repair *repair, const struct navmesh *mesh,
                                  void (*visit)(struct repair *, struct page *)) {
    for (const struct tile *tile = mesh->bordering; tile; tile = tile->next_bordering) {
        const struct tile_pages *pages = tile->is_removed ? NULL : pages_of_tile(repair->search.field, tile);

        for (struct page *page = pages ? pages->first : NULL; page; page = page->next_in_tile)
            visit(repair, page);
    }
}

static void reopen(struct repair *repair, struct page *page, uint32_t node) {
    if (page->costs[node] != UNREACHED) open_node(&repair->search, page, node);
}

/* A node that had no twin may get one in the new tile. */
static void reopen_unexplored(struct repair *repair, struct page *page) {
    for (uint32_t node = 0; node < page->region->node_count; node++)
        if (page->region->nodes[node].is_unexplored) reopen(repair, page, node);
}

static void refill_page(struct repair *repair, struct page *page) {
    const struct region *region = page->region;
    page->is_raised = false;
    for (uint32_t node = 0; node < region->node_count; node++) {
        struct page *twin =
            page->costs[node] == UNREACHED ? twin_page(repair->search.field, &region->nodes[node]) : NULL;
        if (twin) reopen(repair, twin, region->nodes[node].twin);
    }
    for (uint32_t node = 0; node < region->node_count; node++) {
        if (page->seed_costs) lower_cost(&repair->search, page, node, page->seed_costs[node]);
        if (page->costs[node] != UNREACHED) spread_from_entry(&repair->search, page, node);
    }
}

static void drop_removed_pages(const struct search *search, const struct navmesh *mesh) {
    for (const struct tile *tile = mesh->removed; tile; tile = tile->next_removed) {
        struct tile_pages *pages = pages_of_tile(search->field, tile);
        if (pages) free_pages(pages, search->memory);
    }
}

void field_repair(struct flow_field *field, struct cache_memory *memory, const struct navmesh *mesh) {
    struct repair repair = {.search = search_of(field, memory, &mesh->walker)};
    visit_bordering_pages(&repair, mesh, suspect);
    while (repair.suspects) {
        struct page *page = repair.suspects;
        repair.suspects = page->next_suspect;
        page->is_suspect = false;
        raise_unsupported(&repair, page);
    }
    rebuild_heap(&repair.search);
    drop_removed_pages(&repair.search, mesh);
    visit_bordering_pages(&repair, mesh, reopen_unexplored);
    for (struct page *page = repair.raised; page; page = page->next_raised) refill_page(&repair, page);
    FOR_EACH_VALUE (struct page_block, block, &field->blocks)
        for (uint32_t i = 0; i < BLOCK_TILES; i++) block->tiles[i].exact_below = 0;
}
