/* Validates a frame's obstacles and builds their grids, and searches all the geometry with a box. */
#include "daemon/engine/physics/geometry/static_geometry.h"

#include <string.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/math/sort.h"
#include "shm/base/integer_hash.h"
#include "shm/validate/records.h"

/* ---- Memory ---- */

/* The budgets are small because a single task rebuilds a part grid whenever one of its obstacles changes. */
static const struct part_budget budgets[OBSTACLE_SET_COUNT] = {
    {.per_part = 4, .extra = 16384, .first_tier = 1}, {.per_part = 4, .extra = 4096, .first_tier = 1}};

/* Where a set's share of each array begins. */
struct set_start {
    uint32_t obstacle, tier, bucket;
    size_t part_bytes;
};

/* This starts the memory, and its arrays follow. */
struct obstacle_store {
    struct obstacle_grid grid;
    struct static_geometry built; /* by the last build; it has no obstacles if that failed */
    struct set_start starts[OBSTACLE_SET_COUNT + 1];
    uint32_t dt_bits;

    struct sensor *sensors;
    struct bounds *sensor_bounds;
    uint32_t sensor_count;

    /* The other obstacles, in the game's order. */
    jostle_obstacle *given;
    struct primitive *staged;
    struct bounds *staged_bounds;
    struct part_outline *outlines;
    uint32_t *buckets;

    uint32_t *unsorted, *order; /* the game's indices, set by set; the second is in the grid's order */
    struct bounds *changed_bounds, *part_bounds;
    char *part_grids;
};

static size_t part_grid_bytes(uint32_t count) {
    enum { ALIGNMENT_SLACK = 16 };
    return count == 0 ? 0
                      : part_grid_max_bytes(count, budgets[STILL_OBSTACLES]) + ALIGNMENT_SLACK +
                            part_grid_max_bytes(0, budgets[MOVING_OBSTACLES]);
}

/* Returns the bytes used. */
static size_t allocate_arrays(struct obstacle_store *store, void *memory, uint32_t count) {
    struct bump_allocator allocator = bump_after_header(memory, sizeof *store);
    BUMP_ARRAY(&allocator, store->grid.primitives, count);
    BUMP_ARRAY(&allocator, store->grid.proxies, count);
    /* A tier has fewer than four buckets per obstacle. The counting sort needs two more. */
    BUMP_ARRAY(&allocator, store->grid.bucket_starts, 4 * (size_t)count + 2);
    BUMP_ARRAY(&allocator, store->given, count);
    BUMP_ARRAY(&allocator, store->staged, count);
    BUMP_ARRAY(&allocator, store->staged_bounds, count);
    BUMP_ARRAY(&allocator, store->outlines, count);
    BUMP_ARRAY(&allocator, store->buckets, count);
    BUMP_ARRAY(&allocator, store->unsorted, count);
    BUMP_ARRAY(&allocator, store->order, count);
    BUMP_ARRAY(&allocator, store->changed_bounds, 2 * (size_t)count);
    BUMP_ARRAY(&allocator, store->part_bounds, count);
    BUMP_ARRAY(&allocator, store->part_grids, part_grid_bytes(count));
    BUMP_ARRAY(&allocator, store->sensors, count);
    BUMP_ARRAY(&allocator, store->sensor_bounds, count);
    return allocator.used_bytes;
}

size_t static_geometry_bytes(uint32_t max_obstacles) {
    struct obstacle_store unused;
    return allocate_arrays(&unused, NULL, max_obstacles);
}

void static_geometry_init(void *memory, uint32_t max_obstacles) {
    (void)allocate_arrays(memset(memory, 0, sizeof(struct obstacle_store)), memory, max_obstacles);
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

/* Gives each non-empty tier of a set its ranges of obstacles and buckets. */
static void lay_out_tiers(struct obstacle_store *store, enum obstacle_set set,
                          struct obstacle_tier tiers[OBSTACLE_TIERS]) {
    struct set_start next = store->starts[set];
    for (uint32_t i = 0; i < OBSTACLE_TIERS; i++) {
        struct obstacle_tier *tier = &tiers[i];
        store->built.layout.bucket_masks[set][i] = 0;
        if (tier->count == 0) continue;
        uint32_t bucket_count = 2;
        while (bucket_count < 2 * tier->count) bucket_count *= 2;
        tier->shift = FIRST_TIER_SHIFT + 2 * i;
        tier->first = next.obstacle;
        tier->first_bucket = next.bucket;
        tier->bucket_mask = store->built.layout.bucket_masks[set][i] = bucket_count - 1;
        next.obstacle += tier->count;
        next.bucket += bucket_count;
        store->grid.tiers[next.tier++] = *tier;
    }
    store->starts[set + 1] = next;
    store->grid.tier_count = next.tier;
}

#define FOR_EACH_IN_SET(i, store, set) \
    for (uint32_t i = (store)->starts[set].obstacle; (i) < (store)->starts[(set) + 1].obstacle; (i)++)

static void choose_buckets(struct obstacle_store *store, enum obstacle_set set) {
    struct obstacle_tier tiers[OBSTACLE_TIERS] = {0};
    FOR_EACH_IN_SET (i, store, set)
        store->buckets[store->unsorted[i]] = add_to_tier(tiers, &store->staged_bounds[store->unsorted[i]]);
    lay_out_tiers(store, set, tiers);
    FOR_EACH_IN_SET (i, store, set) {
        uint32_t *bucket = &store->buckets[store->unsorted[i]];
        const struct obstacle_tier *tier = &tiers[*bucket];
        const int32_t *low = store->staged_bounds[store->unsorted[i]].low;
        *bucket = tier->first_bucket +
                  bucket_in_tier(tier, obstacle_cell(tier, low[0]), obstacle_cell(tier, low[1]));
    }
}

/* A counting sort. Bucket b is counted in starts[b + 2], so after the prefix sum starts[b + 1] is its write
 * cursor, and that cursor ends as the start of bucket b + 1. */
static void order_by_bucket(const struct obstacle_store *store, enum obstacle_set set) {
    uint32_t *starts = store->grid.bucket_starts;
    const uint32_t first = store->starts[set].bucket, end = store->starts[set + 1].bucket + 2;
    memset(starts + first, 0, (end - first) * sizeof *starts);
    FOR_EACH_IN_SET (i, store, set) starts[store->buckets[store->unsorted[i]] + 2]++;
    for (uint32_t i = first, sum = store->starts[set].obstacle; i < end; i++) starts[i] = sum += starts[i];
    FOR_EACH_IN_SET (i, store, set)
        store->order[starts[store->buckets[store->unsorted[i]] + 1]++] = store->unsorted[i];
}

/* Orders by id, then by bytes. Primitives that tie are identical, so their order cannot matter. */
static bool precedes(const void *first, const void *second, const void *primitives) {
    const struct primitive *a = (const struct primitive *)primitives + *(const uint32_t *)first,
                           *b = (const struct primitive *)primitives + *(const uint32_t *)second;
    return a->id != b->id ? a->id < b->id : primitive_compare(a, b) < 0;
}

static void sort_set(struct obstacle_store *store, enum obstacle_set set) {
    const struct obstacle_grid *grid = &store->grid;
    choose_buckets(store, set);
    order_by_bucket(store, set);
    for (uint32_t first = store->starts[set].obstacle, end; first < store->starts[set + 1].obstacle;
         first = end) {
        end = grid->bucket_starts[store->buckets[store->order[first]] + 1];
        heap_sort(store->order + first, end - first, sizeof *store->order, precedes, store->staged);
    }
    FOR_EACH_IN_SET (i, store, set) {
        const uint32_t from = store->order[i];
        grid->primitives[i] = store->staged[from];
        grid->proxies[i] = (struct part_proxy){store->staged_bounds[from], part_ref(PART_OBSTACLE, i),
                                               store->staged[from].layer};
        store->part_bounds[i] = store->outlines[from].bounds;
    }
}

struct outline_source {
    const struct obstacle_store *store;
    uint32_t first;
};

static void copy_outline(const void *context, uint32_t index, struct part_outline *outline) {
    const struct outline_source *source = context;
    /* Only a point grid reads the corners. */
    memcpy(outline, &source->store->outlines[source->store->order[source->first + index]],
           offsetof(struct part_outline, corners));
    outline->ref = part_ref(PART_OBSTACLE, source->first + index);
    outline->flatness = 0;
}

static void build_part_grid(struct obstacle_store *store, enum obstacle_set set) {
    struct set_start *start = &store->starts[set];
    const struct outline_source outlines = {store, start[0].obstacle};
    const struct part_source source = {copy_outline, &outlines, start[1].obstacle - start[0].obstacle,
                                       PART_CELL_MARGIN, budgets[set]};
    struct part_grid_plan plan;
    struct part_grid *parts = &store->built.obstacle_parts[set];
    part_grid_plan(&source, &plan);
    part_grid_build(parts, store->part_grids + start[0].part_bytes, &source, &plan);
    parts->part_bounds = store->part_bounds;
    store->built.layout.max_cells[set] = plan.max_cells;
    start[1].part_bytes = start[0].part_bytes + (plan.size_bytes + 15) / 16 * 16;
}

static void divide_into_sets(struct obstacle_store *store, uint32_t count) {
    uint32_t still_count = 0, moving_start = count;
    for (uint32_t i = 0; i < count; i++)
        store->unsorted[store->staged[i].moving ? --moving_start : still_count++] = i;
    store->starts[MOVING_OBSTACLES].obstacle = still_count;
    store->starts[OBSTACLE_SET_COUNT].obstacle = count;
}

/* Rebuilds the sets from `first` on. */
static void build_grids(struct obstacle_store *store, uint32_t count, enum obstacle_set first) {
    struct static_geometry *built = &store->built;
    if (first == STILL_OBSTACLES) {
        *built = (struct static_geometry){.obstacle_count = count, .changed_count = built->changed_count};
        if (count == 0) return;
        built->grid = &store->grid;
        built->grid->count = count;
        built->obstacles = store->grid.primitives;
        divide_into_sets(store, count);
        built->moving_count = count - store->starts[MOVING_OBSTACLES].obstacle;
    }
    for (enum obstacle_set set = first; set < OBSTACLE_SET_COUNT; set++) {
        sort_set(store, set);
        build_part_grid(store, set);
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

static void stage_obstacle(const struct obstacle_store *store, uint32_t index,
                           const jostle_obstacle *obstacle, const struct step_params *params) {
    struct primitive *primitive = &store->staged[index];
    store->given[index] = *obstacle;
    primitive_from_obstacle(primitive, obstacle, params);
    primitive_bounds(&store->staged_bounds[index], primitive, params);
    outline_primitive(&store->outlines[index], primitive, params);
}

static void stage_sensor(struct obstacle_store *store, const jostle_obstacle *obstacle,
                         const struct step_params *params) {
    struct sensor *sensor = &store->sensors[store->sensor_count];
    primitive_from_obstacle(&sensor->primitive, obstacle, params);
    sensor->starts_empty = obstacle->flags & JOSTLE_OBSTACLE_STARTS_EMPTY;
    primitive_bounds(&store->sensor_bounds[store->sensor_count++], &sensor->primitive, params);
}

/* Stages the sensors, and the other obstacles that differ from the last build's, and lists the bounds of the
 * differences. `first_changed` becomes the first set that has one, or OBSTACLE_SET_COUNT. */
static bool stage_changes(struct obstacle_store *store, const struct frame *frame,
                          const struct step_params *params, enum obstacle_set *first_changed,
                          struct error *error) {
    const uint32_t last_count = store->built.obstacle_count,
                   up_axis = params->z_axis == 1 ? JOSTLE_UP_Y : JOSTLE_UP_Z;
    const bool has_same_dt = store->dt_bits == float_bits(params->dt);
    struct bounds *changed = store->changed_bounds;
    bool changes_still = false;
    store->dt_bits = float_bits(params->dt);
    store->sensor_count = 0;
    for (uint32_t given = 0; given < frame->counts.obstacles; given++) {
        const jostle_obstacle obstacle = frame->obstacles[given];
        const uint32_t i = given - store->sensor_count;
        compiler_barrier();
        if (i < last_count && has_same_dt &&
            memcmp((const char *)&obstacle, (const char *)&store->given[i], sizeof obstacle) == 0)
            continue;
        if (!check_obstacle(&obstacle, given, params->metre, up_axis, params->dt, error)) return false;
        if (obstacle.flags & JOSTLE_OBSTACLE_SENSOR) {
            stage_sensor(store, &obstacle, params);
            continue;
        }
        if (i < last_count) *changed++ = store->outlines[i].bounds;
        changes_still = changes_still || i >= last_count || !store->staged[i].moving;
        stage_obstacle(store, i, &obstacle, params);
        changes_still = changes_still || !store->staged[i].moving;
        *changed++ = store->outlines[i].bounds;
    }
    const uint32_t count = frame->counts.obstacles - store->sensor_count;
    for (uint32_t i = count; i < last_count; i++) *changed++ = store->outlines[i].bounds;
    store->built.changed_count = (uint32_t)(changed - store->changed_bounds);
    *first_changed = changes_still || count != last_count ? STILL_OBSTACLES
                     : store->built.changed_count > 0     ? MOVING_OBSTACLES
                                                          : OBSTACLE_SET_COUNT;
    return true;
}

bool static_geometry_build(struct static_geometry *geometry, void *memory, const struct frame *frame,
                           const struct step_params *params, struct error *error) {
    struct obstacle_store *store = memory;
    enum obstacle_set first_changed;
    const bool is_valid = stage_changes(store, frame, params, &first_changed, error);
    if (is_valid)
        build_grids(store, frame->counts.obstacles - store->sensor_count, first_changed);
    else
        store->built = (struct static_geometry){.levels = NULL};
    *geometry = store->built;
    geometry->levels = frame->levels;
    geometry->changed_bounds = store->changed_bounds;
    geometry->sensor_count = store->sensor_count;
    geometry->sensors = store->sensors;
    geometry->sensor_bounds = store->sensor_bounds;
    return is_valid;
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

static bool find_planes(const struct level_set *levels, const struct step_params *params,
                        struct proxy_search *search) {
    const struct bounds everywhere = {{INT32_MIN, INT32_MIN, INT32_MIN}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    for (uint32_t i = 0; i < levels->plane_count; i++) {
        const struct plane *plane = &levels->planes[i];
        if (!box_touches_half_space(&search->box, plane, params)) continue;
        const struct part_proxy proxy = {everywhere, part_ref(PART_PLANE, i), plane->layer};
        if (!proxy_search_add(search, &proxy)) return false;
    }
    return true;
}

static bool find_level_parts(const struct level_set *levels, struct proxy_search *search) {
    FOR_EACH_PART_LEVEL (owner, levels, &search->box) {
        const uint32_t first = search->count;
        if (!bvh_find(owner->level->bvh, search)) return false;
        for (uint32_t i = first; i < search->count; i++) search->found[i].ref += owner->first_index;
    }
    return true;
}

bool static_geometry_search(const struct static_geometry *geometry, const struct step_params *params,
                            struct proxy_search *search) {
    const struct level_set *levels = geometry->levels;
    return (!geometry->grid || obstacle_grid_find(geometry->grid, search)) &&
           (!levels || (find_planes(levels, params, search) && bvh_find(levels->heightfield_bvh, search) &&
                        find_level_parts(levels, search)));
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
