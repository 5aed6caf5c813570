/* Validates a frame's obstacles and builds their grids, and searches all the geometry with a box. */
#include "daemon/engine/physics/geometry/static_geometry.h"

#include <string.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/math/sort.h"
#include "shm/base/integer_hash.h"
#include "shm/validate/records.h"

/* ---- Memory ---- */

/* The budget is small because a single task rebuilds the part grid in every frame. */
static const struct part_budget obstacle_budget = {.per_part = 4, .extra = 16384, .first_tier = 1};

/* The memory in which the obstacles' part grid is built. */
struct part_memory {
    struct part_outline *outlines; /* cached, because the build reads each one several times */
    void *grid;
};

/* Lays out the grid's arrays after the struct itself, which starts the memory. Returns the bytes used. */
static size_t allocate_arrays(struct obstacle_grid *grid, struct part_memory *parts, void *memory,
                              uint32_t count) {
    struct bump_allocator allocator = {memory, 0};
    (void)bump_alloc(&allocator, 1, sizeof *grid);
    BUMP_ARRAY(&allocator, grid->primitives, count);
    BUMP_ARRAY(&allocator, grid->proxies, count);
    /* A tier has fewer than four buckets per obstacle. The counting sort needs two more. */
    BUMP_ARRAY(&allocator, grid->bucket_starts, 4 * (size_t)count + 2);
    BUMP_ARRAY(&allocator, grid->staged, count);
    BUMP_ARRAY(&allocator, grid->staged_bounds, count);
    BUMP_ARRAY(&allocator, grid->buckets, count);
    BUMP_ARRAY(&allocator, grid->order, count);
    BUMP_ARRAY(&allocator, parts->outlines, count);
    parts->grid = bump_alloc(&allocator, part_grid_max_bytes(count, obstacle_budget), 1);
    return allocator.used_bytes;
}

/* ---- Building ---- */

static uint32_t bucket_in_tier(const struct obstacle_tier *tier, int64_t column, int64_t row) {
    return ((uint32_t)((uint64_t)row * GOLDEN_GAMMA >> 40) + (uint32_t)column) & tier->bucket_mask;
}

static int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }

/* Adds an obstacle to the finest tier whose cells are as wide as the obstacle. Returns the tier's index. */
static uint32_t add_to_tier(struct obstacle_tier tiers[OBSTACLE_TIERS], const struct bounds *bounds) {
    const int64_t width = (int64_t)bounds->high[0] - bounds->low[0];
    const int64_t depth = (int64_t)bounds->high[1] - bounds->low[1];
    const uint64_t beyond_first = (uint64_t)max_i64(width, depth) >> FIRST_TIER_SHIFT;
    const uint32_t index = (uint32_t)(64 - __builtin_clzll(2 * beyond_first + 1)) / 2;

    struct obstacle_tier *tier = &tiers[index];
    if (tier->count++ == 0) tier->bounds = *bounds;
    bounds_include(&tier->bounds, bounds);
    tier->max_size[0] = max_i64(tier->max_size[0], width);
    tier->max_size[1] = max_i64(tier->max_size[1], depth);
    return index;
}

/* Gives each non-empty tier its ranges of obstacles and buckets. Returns the total number of buckets. */
static uint32_t lay_out_tiers(struct obstacle_grid *grid, struct obstacle_tier tiers[OBSTACLE_TIERS]) {
    uint32_t first = 0, first_bucket = 0;
    for (uint32_t i = 0; i < OBSTACLE_TIERS; i++) {
        struct obstacle_tier *tier = &tiers[i];
        if (tier->count == 0) continue;
        uint32_t bucket_count = 2;
        while (bucket_count < 2 * tier->count) bucket_count *= 2;
        tier->shift = FIRST_TIER_SHIFT + 2 * i;
        tier->first = first;
        tier->first_bucket = first_bucket;
        tier->bucket_mask = bucket_count - 1;
        first += tier->count;
        first_bucket += bucket_count;
        grid->tiers[grid->tier_count++] = *tier;
    }
    return first_bucket;
}

/* Assigns each obstacle a tier and a bucket. Returns the total number of buckets. */
static uint32_t choose_buckets(struct obstacle_grid *grid, const struct step_params *params) {
    struct obstacle_tier tiers[OBSTACLE_TIERS] = {0};
    for (uint32_t i = 0; i < grid->count; i++)
        primitive_bounds(&grid->staged_bounds[i], &grid->staged[i], params);
    for (uint32_t i = 0; i < grid->count; i++) grid->buckets[i] = add_to_tier(tiers, &grid->staged_bounds[i]);
    const uint32_t bucket_count = lay_out_tiers(grid, tiers);
    for (uint32_t i = 0; i < grid->count; i++) {
        const struct obstacle_tier *tier = &tiers[grid->buckets[i]];
        const int32_t *low = grid->staged_bounds[i].low;
        grid->buckets[i] = tier->first_bucket +
                           bucket_in_tier(tier, obstacle_cell(tier, low[0]), obstacle_cell(tier, low[1]));
    }
    return bucket_count;
}

/* A counting sort. Bucket b is counted in starts[b + 2], so after the prefix sum starts[b + 1] is its write
 * cursor, and that cursor ends as the start of bucket b + 1. */
static void order_by_bucket(struct obstacle_grid *grid, uint32_t bucket_count) {
    uint32_t *starts = grid->bucket_starts;
    memset(starts, 0, (bucket_count + 2) * sizeof *starts);
    for (uint32_t i = 0; i < grid->count; i++) starts[grid->buckets[i] + 2]++;
    uint32_t sum = 0;
    for (uint32_t i = 2; i < bucket_count + 2; i++) starts[i] = sum += starts[i];
    for (uint32_t i = 0; i < grid->count; i++) grid->order[starts[grid->buckets[i] + 1]++] = i;
}

/* Orders by id, then by bytes. Primitives that tie are identical, so their order cannot matter. */
static bool precedes(const void *first, const void *second, const void *primitives) {
    const struct primitive *a = (const struct primitive *)primitives + *(const uint32_t *)first,
                           *b = (const struct primitive *)primitives + *(const uint32_t *)second;
    return a->id != b->id ? a->id < b->id : primitive_compare(a, b) < 0;
}

static void obstacle_grid_build(struct obstacle_grid *grid, const struct step_params *params) {
    order_by_bucket(grid, choose_buckets(grid, params));
    for (uint32_t first = 0, end; first < grid->count; first = end) {
        end = grid->bucket_starts[grid->buckets[grid->order[first]] + 1];
        heap_sort(grid->order + first, end - first, sizeof *grid->order, precedes, grid->staged);
    }
    for (uint32_t i = 0; i < grid->count; i++) {
        const uint32_t from = grid->order[i];
        grid->primitives[i] = grid->staged[from];
        grid->proxies[i] = (struct part_proxy){grid->staged_bounds[from], part_ref(PART_OBSTACLE, i),
                                               grid->staged[from].layer};
    }
}

/* ---- Searching ---- */

void obstacle_runs(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                   struct cell_span columns, struct obstacle_run runs[2]) {
    const uint32_t *starts = grid->bucket_starts + tier->first_bucket, bucket_count = tier->bucket_mask + 1;
    const int64_t wanted = max_i64(columns.last - columns.first + 1, 0);
    const uint32_t first = bucket_in_tier(tier, columns.first, row);
    const uint32_t end = first + (wanted < bucket_count ? (uint32_t)wanted : bucket_count);
    const uint32_t wrapped = end > bucket_count ? end - bucket_count : 0;
    runs[0] = (struct obstacle_run){starts[first], starts[end - wrapped]};
    runs[1] = (struct obstacle_run){starts[0], starts[wrapped]};
}

static bool add_obstacle(const struct obstacle_grid *grid, uint32_t index, struct proxy_search *search) {
    return (search->skips_moving && grid->primitives[index].moving) ||
           proxy_search_add(search, &grid->proxies[index]);
}

static bool find_in_row(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                        struct cell_span columns, struct proxy_search *search) {
    struct obstacle_run runs[2];
    obstacle_runs(grid, tier, row, columns, runs);
    for (const struct obstacle_run *run = runs; run < runs + 2; run++) {
        if (!proxy_search_spend(search, 1 + run->end - run->first)) return false;
        for (uint32_t i = run->first; i < run->end; i++) {
            if (obstacle_cell(tier, grid->proxies[i].bounds.low[1]) == row && !add_obstacle(grid, i, search))
                return false;
        }
    }
    return true;
}

static bool scan_whole_tier(const struct obstacle_grid *grid, const struct obstacle_tier *tier,
                            struct proxy_search *search) {
    if (!proxy_search_spend(search, tier->count)) return false;
    for (uint32_t i = tier->first; i < tier->first + tier->count; i++)
        if (!add_obstacle(grid, i, search)) return false;
    return true;
}

static bool find_in_tier(const struct obstacle_grid *grid, const struct obstacle_tier *tier,
                         struct proxy_search *search) {
    const struct bounds *box = &search->box;
    const struct cell_span columns = obstacle_cells(tier, 0, box->low[0], box->high[0]);
    const struct cell_span rows = obstacle_cells(tier, 1, box->low[1], box->high[1]);
    const int64_t cell_count = (columns.last - columns.first + 1) * (rows.last - rows.first + 1);
    if (cell_count > tier->bucket_mask) return scan_whole_tier(grid, tier, search);
    for (int64_t row = rows.first; row <= rows.last; row++)
        if (!find_in_row(grid, tier, row, columns, search)) return false;
    return true;
}

/* Returns false if the search ran out of steps or capacity. */
static bool obstacle_grid_find(const struct obstacle_grid *grid, struct proxy_search *search) {
    for (const struct obstacle_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++)
        if (bounds_overlap(&search->box, &tier->bounds) && !find_in_tier(grid, tier, search)) return false;
    return true;
}

/* ---- The frame's geometry ---- */

/* A step visits one node, leaf, row or obstacle. MIN_STEPS lets even a tiny search get down to the leaves. */
enum { STEPS_PER_PART = 64, MIN_STEPS = 4096 };

size_t static_geometry_bytes(uint32_t max_obstacles) {
    if (max_obstacles == 0) return 0;
    struct obstacle_grid unused_grid;
    struct part_memory unused_parts;
    return allocate_arrays(&unused_grid, &unused_parts, NULL, max_obstacles);
}

static bool stage_obstacles(struct primitive *staged, const struct frame *frame,
                            const struct step_params *params, struct error *error) {
    const uint32_t up_axis = params->z_axis == 1 ? JOSTLE_UP_Y : JOSTLE_UP_Z;
    for (uint32_t i = 0; i < frame->counts.obstacles; i++) {
        const jostle_obstacle obstacle = frame->obstacles[i];
        compiler_barrier();
        if (!check_obstacle(&obstacle, i, params->metre, up_axis, params->dt, error)) return false;
        primitive_from_obstacle(&staged[i], &obstacle, params);
    }
    return true;
}

static void copy_outline(const void *outlines, uint32_t index, struct part_outline *outline) {
    *outline = ((const struct part_outline *)outlines)[index];
}

static void list_obstacle_parts(struct static_geometry *geometry, const struct part_memory *memory,
                                const struct step_params *params) {
    struct part_outline *outlines = memory->outlines;
    for (uint32_t i = 0; i < geometry->obstacle_count; i++) {
        outline_primitive(&outlines[i], &geometry->obstacles[i], params);
        outlines[i].ref = part_ref(PART_OBSTACLE, i);
    }
    const struct part_source source = {copy_outline, outlines, geometry->obstacle_count, PART_CELL_MARGIN,
                                       obstacle_budget};
    struct part_grid_plan plan;
    part_grid_plan(&source, &plan);
    part_grid_build(&geometry->obstacle_parts, memory->grid, &source, &plan);
    geometry->obstacle_parts.outlines = outlines;
    geometry->layout.max_cells = plan.max_cells;
}

bool static_geometry_build(struct static_geometry *geometry, void *memory, const struct frame *frame,
                           const struct step_params *params, struct error *error) {
    *geometry = (struct static_geometry){.level = frame->level};
    if (frame->counts.obstacles == 0) return true;

    struct obstacle_grid *grid = memory;
    grid->count = frame->counts.obstacles;
    grid->tier_count = 0;
    struct part_memory parts;
    (void)allocate_arrays(grid, &parts, memory, grid->count);
    if (!stage_obstacles(grid->staged, frame, params, error)) return false;
    obstacle_grid_build(grid, params);
    geometry->obstacle_count = grid->count;
    geometry->obstacles = grid->primitives;
    geometry->grid = grid;
    list_obstacle_parts(geometry, &parts, params);
    for (const struct obstacle_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++)
        geometry->layout.bucket_masks[(tier->shift - FIRST_TIER_SHIFT) / 2] = tier->bucket_mask;
    return true;
}

static bool box_touches_half_space(const struct bounds *box, const struct plane *plane,
                                   const struct step_params *params) {
    const double coarse_unit = (double)params->fixed_unit * (1 << COARSE_SHIFT);
    const float normal[3] = {plane->normal.x, plane->normal.y, plane->normal.z};
    double height = 0.0;
    for (int i = 0; i < 3; i++) {
        const int32_t deepest = normal[i] > 0.0f ? box->low[i] : box->high[i];
        height += ((double)deepest * coarse_unit - plane->point[i]) * (double)normal[i];
    }
    return height <= coarse_unit;
}

static bool find_planes(const struct level *level, const struct step_params *params,
                        struct proxy_search *search) {
    const struct bounds everywhere = {{INT32_MIN, INT32_MIN, INT32_MIN}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    for (uint32_t i = 0; i < level->plane_count; i++) {
        const struct plane *plane = &level->planes[i];
        if (!box_touches_half_space(&search->box, plane, params)) continue;
        const struct part_proxy proxy = {everywhere, part_ref(PART_PLANE, i), plane->layer};
        if (!proxy_search_add(search, &proxy)) return false;
    }
    return true;
}

bool static_geometry_search(const struct static_geometry *geometry, const struct step_params *params,
                            struct proxy_search *search) {
    const struct level *level = geometry->level;
    return (!geometry->grid || obstacle_grid_find(geometry->grid, search)) &&
           (!level || (find_planes(level, params, search) && bvh_find(level->bvh, search)));
}

uint32_t static_geometry_find(const struct static_geometry *geometry, const struct step_params *params,
                              const struct bounds *box, uint32_t mask, struct part_proxy *found,
                              uint32_t capacity) {
    struct proxy_search search = {.box = *box,
                                  .mask = mask,
                                  .found = found,
                                  .capacity = capacity,
                                  .steps_left = MIN_STEPS + STEPS_PER_PART * (int64_t)capacity};
    return static_geometry_search(geometry, params, &search) ? search.count : capacity + 1;
}
