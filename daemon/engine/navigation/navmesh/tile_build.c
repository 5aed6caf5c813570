/* Turns a tile's outline into its final form: groups the rectangles into regions, and finds the routes within
 * each region between its points and its nodes. */
#include "daemon/engine/navigation/navmesh/tile_build.h"

#include <string.h>

#include "daemon/engine/navigation/navmesh/cell_grid_build.h"
#include "daemon/engine/navigation/navmesh/tile_outline.h"
#include "daemon/engine/physics/bump_allocator.h"

/* ---- Scratch memory */

struct scratch_sizes {
    uint32_t floors, parts, rectangles, points;
};

enum { STACK_FLOORS = 12000, STACK_PARTS = 1024, STACK_RECTANGLES = 512, STACK_POINTS = 1024 };
static const struct scratch_sizes stack_sizes = {STACK_FLOORS, STACK_PARTS, STACK_RECTANGLES, STACK_POINTS};

/* These, MAX_REGION_POINTS and MAX_REGION_NODES are the limits on a tile's complexity. */
static const struct scratch_sizes max_sizes = {1 << 17, 1 << 17, 1 << 13, 1 << 14};
enum { MAX_ROUTE_ENTRIES = 1 << 19 };

/* What one region needs, and then where its next records go. */
struct region_plan {
    uint32_t rectangle_count, point_count, node_count, use_count; /* a use is one point of one rectangle */
};

enum {
    STACK_SCRATCH_BYTES =
        STACK_FLOORS * sizeof(struct floor) + STACK_PARTS * sizeof(struct part_proxy) +
        STACK_POINTS * sizeof(struct outline_point) +
        STACK_RECTANGLES * (sizeof(struct rectangle) + 2 * sizeof(uint16_t) + sizeof(struct region_plan))
};

struct scratch {
    struct cell_grid *grid;
    struct tile_outline outline;
    uint16_t *regions; /* of each rectangle */
    uint16_t *places;  /* each rectangle's index in its region */
    struct region_plan *plans;
    uint32_t region_count;
};

static size_t lay_out_scratch(struct scratch *scratch, struct cell_grid *grid, void *memory,
                              const struct scratch_sizes *sizes) {
    struct packed_allocator allocator = {memory, 0};
    *scratch = (struct scratch){
        grid, .outline = {.rectangle_capacity = sizes->rectangles, .point_capacity = sizes->points}};
    grid->floor_capacity = sizes->floors;
    grid->part_capacity = sizes->parts;
    PACKED_ARRAY(&allocator, grid->floors, sizes->floors);
    PACKED_ARRAY(&allocator, grid->parts, sizes->parts);
    PACKED_ARRAY(&allocator, scratch->outline.rectangles, sizes->rectangles);
    PACKED_ARRAY(&allocator, scratch->outline.points, sizes->points);
    PACKED_ARRAY(&allocator, scratch->regions, sizes->rectangles);
    PACKED_ARRAY(&allocator, scratch->places, sizes->rectangles);
    PACKED_ARRAY(&allocator, scratch->plans, sizes->rectangles);
    return allocator.used_bytes;
}

size_t tile_scratch_bytes(void) {
    struct scratch scratch;
    struct cell_grid grid;
    return lay_out_scratch(&scratch, &grid, NULL, &max_sizes);
}

/* ---- Regions */

static uint16_t find_root(uint16_t *parents, uint16_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
}

/* A union-find in which a parent always has a lower index, so that one pass can then number the regions. */
static void number_regions(struct scratch *scratch) {
    const struct tile_outline *outline = &scratch->outline;
    uint16_t *regions = scratch->regions;
    for (uint32_t i = 0; i < outline->rectangle_count; i++) regions[i] = (uint16_t)i;
    for (uint32_t i = 0; i < outline->point_count; i++) {
        const uint16_t *pair = outline->points[i].point.rectangles, a = find_root(regions, pair[0]),
                       b = find_root(regions, pair[1]);
        regions[max_u32(a, b)] = (uint16_t)min_u32(a, b);
    }
    for (uint32_t i = 0; i < outline->rectangle_count; i++)
        regions[i] = regions[i] == i ? (uint16_t)scratch->region_count++ : regions[regions[i]];
}

/* Returns false if the regions exceed the limits. */
static bool plan_regions(struct scratch *scratch) {
    struct tile_outline *outline = &scratch->outline;
    number_regions(scratch);
    memset(scratch->plans, 0, scratch->region_count * sizeof *scratch->plans);
    for (uint32_t i = 0; i < outline->rectangle_count; i++)
        scratch->places[i] = (uint16_t)scratch->plans[scratch->regions[i]].rectangle_count++;
    for (const struct outline_point *point = outline->points; point < outline->points + outline->point_count;
         point++) {
        const bool is_node = point->side != NOT_A_NODE;
        struct region_plan *plan = &scratch->plans[scratch->regions[point->point.rectangles[0]]];
        plan->point_count++;
        plan->node_count += is_node;
        for (uint32_t i = is_node; i < 2; i++, plan->use_count++)
            outline->rectangles[point->point.rectangles[i]].point_count++;
    }
    uint32_t entry_count = 0;
    for (const struct region_plan *plan = scratch->plans; plan < scratch->plans + scratch->region_count;
         plan++) {
        if (plan->point_count > MAX_REGION_POINTS || plan->node_count > MAX_REGION_NODES) return false;
        entry_count += plan->point_count * plan->node_count;
    }
    return entry_count <= MAX_ROUTE_ENTRIES;
}

/* ---- The tile's memory */

static struct cell_box buckets_of(const struct cell_box *box) {
    const uint32_t first = bucket_at(box->low[0], box->low[1]),
                   last = bucket_at(box->high[0] - 1, box->high[1] - 1);
    return (struct cell_box){{(int32_t)(first % BUCKETS_ACROSS), (int32_t)(first / BUCKETS_ACROSS)},
                             {(int32_t)(last % BUCKETS_ACROSS + 1), (int32_t)(last / BUCKETS_ACROSS + 1)}};
}

static void lay_out_buckets(struct tile *tile, struct packed_allocator *allocator,
                            const struct tile_outline *outline) {
    if (outline->rectangle_count < 2) return;
    size_t count = 0;
    for (uint32_t i = 0; i < outline->rectangle_count; i++) {
        const struct cell_box buckets = buckets_of(&outline->rectangles[i].box);
        count += (size_t)((buckets.high[0] - buckets.low[0]) * (buckets.high[1] - buckets.low[1]));
    }
    PACKED_ARRAY(allocator, tile->bucket_starts, BUCKET_COUNT + 1);
    PACKED_ARRAY(allocator, tile->bucket_rectangles, count);
}

/* With NULL it only measures. */
static size_t lay_out_tile(struct tile *tile, void *memory, const struct scratch *scratch) {
    struct packed_allocator allocator = {memory, sizeof *tile};
    *tile = (struct tile){.box = scratch->outline.box,
                          .rectangle_count = scratch->outline.rectangle_count,
                          .region_count = scratch->region_count};
    lay_out_buckets(tile, &allocator, &scratch->outline);
    PACKED_ARRAY(&allocator, tile->rectangles, tile->rectangle_count);
    PACKED_ARRAY(&allocator, tile->regions, tile->region_count);
    for (uint32_t i = 0, first_rectangle = 0; i < tile->region_count; i++) {
        const struct region_plan *plan = &scratch->plans[i];
        struct region region = {tile, .node_count = plan->node_count, .point_count = plan->point_count,
                                .rectangle_count = plan->rectangle_count};
        PACKED_ARRAY(&allocator, region.nodes, region.node_count);
        PACKED_ARRAY(&allocator, region.points, region.point_count);
        PACKED_ARRAY(&allocator, region.rectangle_points, plan->use_count);
        PACKED_ARRAY(&allocator, region.costs, (size_t)region.point_count * region.node_count);
        PACKED_ARRAY(&allocator, region.next_points, (size_t)region.point_count * region.node_count);
        if (!memory) continue;
        region.rectangles = tile->rectangles + first_rectangle;
        first_rectangle += region.rectangle_count;
        tile->regions[i] = region;
    }
    return allocator.used_bytes;
}

static void place_rectangles(struct tile *tile, const struct scratch *scratch) {
    for (uint32_t i = 0; i < tile->region_count; i++)
        scratch->plans[i] = (struct region_plan){.point_count = tile->regions[i].node_count};
    for (uint32_t i = 0; i < tile->rectangle_count; i++) {
        struct rectangle rectangle = scratch->outline.rectangles[i];
        struct region_plan *plan = &scratch->plans[scratch->regions[i]];
        rectangle.region = &tile->regions[scratch->regions[i]];
        rectangle.first_point = (uint16_t)plan->use_count;
        plan->use_count += rectangle.point_count;
        rectangle.point_count = 0;
        rectangle.region->rectangles[scratch->places[i]] = rectangle;
    }
}

static void place_point(const struct tile *tile, const struct scratch *scratch,
                        const struct outline_point *source) {
    const uint16_t *pair = source->point.rectangles;
    struct region *region = &tile->regions[scratch->regions[pair[0]]];
    struct region_plan *plan = &scratch->plans[scratch->regions[pair[0]]];
    const bool is_node = source->side != NOT_A_NODE;
    const uint32_t index = is_node ? plan->node_count++ : plan->point_count++;
    if (is_node) region->nodes[index] = (struct node){.side = source->side, .is_unexplored = true};
    region->points[index] =
        (struct point){source->point.position, {scratch->places[pair[0]], scratch->places[pair[1]]}};
    for (uint32_t i = is_node; i < 2; i++) {
        struct rectangle *rectangle = &region->rectangles[scratch->places[pair[i]]];
        region->rectangle_points[rectangle->first_point + rectangle->point_count++] = (uint16_t)index;
    }
}

/* A counting sort, in which each start is first the end of its bucket. */
static void fill_buckets(const struct tile *tile) {
    uint32_t *starts = memset(tile->bucket_starts, 0, (BUCKET_COUNT + 1) * sizeof *starts);
    for (uint32_t i = 0; i < tile->rectangle_count; i++) {
        const struct cell_box buckets = buckets_of(&tile->rectangles[i].box);
        FOR_EACH_CELL (x, y, buckets) starts[y * BUCKETS_ACROSS + x]++;
    }
    for (uint32_t i = 1; i <= BUCKET_COUNT; i++) starts[i] += starts[i - 1];
    for (uint32_t i = tile->rectangle_count; i-- > 0;) {
        const struct cell_box buckets = buckets_of(&tile->rectangles[i].box);
        FOR_EACH_CELL (x, y, buckets) tile->bucket_rectangles[--starts[y * BUCKETS_ACROSS + x]] = (uint16_t)i;
    }
}

/* ---- Routes within a region */

/* Bellman-Ford with a queue, which on graphs this small beats a heap. */
void region_spread_costs(const struct region *region, uint32_t *costs, uint16_t *next) {
    uint16_t queue[MAX_REGION_POINTS];
    bool is_queued[MAX_REGION_POINTS];
    uint32_t head = 0, tail = 0;
    for (uint32_t i = 0; i < region->point_count; i++)
        if ((is_queued[i] = costs[i] != UNREACHED)) queue[tail++] = (uint16_t)i;
    while (head != tail) {
        const uint16_t from = queue[head++ % MAX_REGION_POINTS];
        const struct point *point = &region->points[from];
        is_queued[from] = false;
        for (uint32_t side = from < region->node_count; side < 2; side++) {
            const struct rectangle *rectangle = &region->rectangles[point->rectangles[side]];
            for (const uint16_t *to = points_of(rectangle), *end = to + rectangle->point_count; to < end;
                 to++) {
                if (costs[*to] <= costs[from]) continue;
                const uint32_t cost =
                    costs[from] +
                    segment_cost(point->position, region->points[*to].position, rectangle->cost);
                if (cost >= costs[*to]) continue;
                costs[*to] = cost;
                next[*to] = from;
                if (!is_queued[*to]) queue[tail++ % MAX_REGION_POINTS] = *to;
                is_queued[*to] = true;
            }
        }
    }
}

static void find_routes(const struct region *region) {
    uint32_t costs[MAX_REGION_POINTS];
    uint16_t next[MAX_REGION_POINTS];
    for (uint32_t node = 0; node < region->node_count; node++) {
        for (uint32_t i = 0; i < region->point_count; i++) {
            costs[i] = i == node ? 0 : UNREACHED;
            next[i] = NO_POINT;
        }
        region_spread_costs(region, costs, next);
        for (uint32_t i = 0; i < region->point_count; i++) {
            region->costs[i * region->node_count + node] = costs[i];
            region->next_points[node * region->point_count + i] = next[i];
        }
    }
}

/* ---- A whole tile */

static struct tile *finish_tile(struct cache_memory *memory, const struct scratch *scratch) {
    struct tile measured;
    const size_t size_bytes = lay_out_tile(&measured, NULL, scratch);
    struct tile *tile = cache_alloc(memory, size_bytes);
    if (!tile) return NULL;
    (void)lay_out_tile(tile, tile, scratch);
    tile->size_bytes = size_bytes;
    place_rectangles(tile, scratch);
    for (uint32_t i = 0; i < scratch->outline.point_count; i++)
        place_point(tile, scratch, &scratch->outline.points[i]);
    if (tile->bucket_starts) fill_buckets(tile);
    for (uint32_t i = 0; i < tile->region_count; i++) find_routes(&tile->regions[i]);
    return tile;
}

static bool has_walls(const struct tile *tile) {
    for (const struct region *region = tile->regions; region < tile->regions + tile->region_count; region++) {
        int64_t area = 0;
        for (const struct rectangle *part = region->rectangles;
             part < region->rectangles + region->rectangle_count; part++)
            area += (int64_t)(part->box.high[0] - part->box.low[0]) * (part->box.high[1] - part->box.low[1]);
        if (area >= (int64_t)TILE_CELLS * TILE_CELLS) return false;
    }
    return true;
}

struct tile *tile_build(const struct tile_builder *builder, const int32_t cell[2]) {
    double stack_memory[STACK_SCRATCH_BYTES / sizeof(double)];
    struct cell_grid grid;
    struct scratch scratch;
    (void)lay_out_scratch(&scratch, &grid, builder->scratch ? builder->scratch : stack_memory,
                          builder->scratch ? &max_sizes : &stack_sizes);
    grid.walker = builder->walker;
    grid.geometry = builder->geometry;
    grid.params = builder->params;
    grid.overflows = false;
    grid.lowest = (struct lowest_range){-INFINITY, INFINITY};

    struct open_ground ground;
    struct tile_outline *outline = &scratch.outline;
    const int32_t open_level =
        find_open_level(builder->walker, builder->geometry, builder->params, cell, &ground);
    const uint32_t level = open_level == NOT_OPEN ? 0 : (uint32_t)open_level;
    outline->box = tile_square(level, cell[0], cell[1]);
    if (open_level != NOT_OPEN)
        outline_open_ground(outline, builder->walker, &ground);
    else if (cell_grid_build(&grid, &outline->box))
        outline_cells(outline, &grid);
    if ((grid.overflows || outline->overflows) && !builder->scratch) return NULL;
    if (outline->overflows || !plan_regions(&scratch))
        outline->rectangle_count = outline->point_count = scratch.region_count = 0;

    struct tile *tile = finish_tile(builder->memory, &scratch);
    if (!tile) return NULL;
    tile->level = (uint8_t)level;
    for (uint32_t i = 0; i < tile->region_count; i++) tile->regions[i].place = tile_place(level, &tile->box);
    tile->is_open = open_level != NOT_OPEN;
    tile->lowest = grid.lowest;
    tile->has_walls = has_walls(tile);
    return tile;
}
