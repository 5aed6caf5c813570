/* Plans and builds a part_grid from each part's outline as seen from above. part_grid.h describes the data
 * structure and its terms, and part_search_simd.h searches it. */
#include "daemon/engine/physics/geometry/part_grid.h"

#include <string.h>

/* ---- Outlines ---- */

/* Makes the slab parallel to the horizontal direction (x, y). */
static void align_slab(struct part_outline *outline, double x, double y) {
    const double length = sqrt(x * x + y * y);
    outline->normal[0] = length > 0.0 ? -y / length : 1.0;
    outline->normal[1] = length > 0.0 ? x / length : 0.0;
}

/* Sets the slab's limits from distances along its normal, which are in world units relative to `origin`. */
static void bound_slab(struct part_outline *outline, const double origin[3], double low, double high,
                       const struct step_params *params) {
    const double centre = outline->normal[0] * origin[0] + outline->normal[1] * origin[1];
    outline->slab_low = (centre + low) * (double)params->coarse_per_unit - 1.0;
    outline->slab_high = (centre + high) * (double)params->coarse_per_unit + 1.0;
}

static float planar_length_squared(vec3 vector) { return vector.x * vector.x + vector.y * vector.y; }

static vec3 longer(vec3 a, vec3 b) { return planar_length_squared(b) > planar_length_squared(a) ? b : a; }

void outline_triangle(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                      const struct step_params *params) {
    const vec3 *corners = triangle->corners;
    const vec3 edge = longer(longer(vec_sub(corners[1], corners[0]), vec_sub(corners[2], corners[1])),
                             vec_sub(corners[0], corners[2]));
    outline->bounds = triangle_bounds(triangle, origin, params);
    outline->flatness = 0;
    align_slab(outline, edge.x, edge.y);
    double offsets[3];
    for (int i = 0; i < 3; i++)
        offsets[i] = outline->normal[0] * (double)corners[i].x + outline->normal[1] * (double)corners[i].y;
    bound_slab(outline, origin, dmin(dmin(offsets[0], offsets[1]), offsets[2]),
               dmax(dmax(offsets[0], offsets[1]), offsets[2]), params);
}

void outline_boundary(struct part_outline *outline, const struct triangle *triangle, uint32_t edges,
                      const double origin[3], const struct step_params *params) {
    struct triangle boundary = *triangle;
    for (uint32_t i = 0; i < 3; i++)
        if (edges == 1U << i) boundary.corners[(i + 2) % 3] = boundary.corners[i];
    outline_triangle(outline, &boundary, origin, params);
}

/* floor(), clamped to int32. glibc's floor cannot be linked statically into a dynamically linked game. */
static int32_t coarse_floor(double coarse) {
    const double clamped = dclamp(coarse, INT32_MIN, INT32_MAX);
    return (int32_t)clamped - ((int32_t)clamped > clamped);
}

void outline_ground(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                    const struct step_params *params) {
    outline_triangle(outline, triangle, origin, params);
    double(*corners)[2] = outline->corners;
    for (uint32_t i = 0; i < 3; i++) {
        corners[i][0] = (origin[0] + (double)triangle->corners[i].x) * (double)params->coarse_per_unit;
        corners[i][1] = (origin[1] + (double)triangle->corners[i].y) * (double)params->coarse_per_unit;
    }
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double low = dmin(dmin(corners[0][axis], corners[1][axis]), corners[2][axis]) + GROUND_INSET,
                     high = dmax(dmax(corners[0][axis], corners[1][axis]), corners[2][axis]) - GROUND_INSET;
        outline->bounds.low[axis] = coarse_floor(low);
        outline->bounds.high[axis] = coarse_floor(dmax(low, high));
    }
}

void outline_primitive(struct part_outline *outline, const struct primitive *primitive,
                       const struct step_params *params) {
    /* The second term covers rounding in the axes, which can exceed a coarse unit on a long primitive. */
    const double padding = (double)(primitive_top_speed(primitive) * params->dt) +
                           2e-6 * (double)(primitive->half.x + primitive->half.y + primitive->half.z);
    const vec3 axes[3] = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}, {0.0f, 0.0f, 1.0f}};
    double low[3], high[3];
    for (int i = 0; i < 3; i++) {
        const double reach = (double)primitive_extent(primitive, primitive->axes, axes[i]) + padding;
        low[i] = primitive->centre[i] - reach;
        high[i] = primitive->centre[i] + reach;
    }
    outline->bounds = bounds_around(params, low, high);
    outline->flatness = 0;

    const vec3 length = longer(longer(vec_scale(primitive->axes[0], primitive->half.x),
                                      vec_scale(primitive->axes[1], primitive->half.y)),
                               vec_scale(primitive->axes[2], primitive->half.z));
    align_slab(outline, length.x, length.y);
    const vec3 normal = {(float)outline->normal[0], (float)outline->normal[1], 0.0f};
    const double reach = (double)primitive_extent(primitive, primitive->axes, normal) + padding;
    bound_slab(outline, primitive->centre, -reach, reach, params);
}

void outline_box(struct part_outline *outline, const struct bounds *bounds) {
    *outline = (struct part_outline){
        .bounds = *bounds, .normal = {1.0, 0.0}, .slab_low = bounds->low[0], .slab_high = bounds->high[0]};
}

/* ---- Planning ---- */

enum {
    FINEST_MAX_CELLS = 1024, /* divided by 4 until the entries fit the budget, which they always do at 4 */
    SMALL_TIER_ENTRIES = 1 << 16,
    PADDING_ENTRIES = 16, /* because a search loads whole SIMD vectors */
};

/* Returns the size of an entry together with its key. */
static size_t entry_bytes(uint32_t cell_margin) {
    return sizeof(uint32_t) + (cell_margin > 0 ? sizeof(struct part_entry) : sizeof(uint32_t));
}

struct cell_size {
    uint32_t shift;
    int32_t cell_margin;
};

static struct cell_size size_in_tier(const struct part_source *source, uint32_t tier) {
    return (struct cell_size){PART_CELL_SHIFT + 2 * tier, (int32_t)source->cell_margin};
}

static struct cell_span cells_covering(int64_t low, int64_t high, struct cell_size size) {
    return (struct cell_span){(low - size.cell_margin) >> size.shift,
                              (high + size.cell_margin) >> size.shift};
}

static struct cell_span cells_along(const struct bounds *bounds, int axis, struct cell_size size) {
    return cells_covering(bounds->low[axis], bounds->high[axis], size);
}

static uint64_t span_length(struct cell_span range) { return (uint64_t)(range.last - range.first + 1); }

/* Returns an upper bound on the number of cells that the outline covers in any one row. */
static uint64_t max_columns(const struct part_outline *outline, struct cell_size size) {
    const uint64_t in_bounds = span_length(cells_along(&outline->bounds, 0, size));
    if (in_bounds <= 4) return in_bounds;
    const double cell = (double)(INT64_C(1) << size.shift);
    const double width =
        outline->slab_high - outline->slab_low + fabs(outline->normal[1]) * (cell + 2 * size.cell_margin);
    const double run = width / dmax(fabs(outline->normal[0]), 1e-12) + 2 * size.cell_margin + 4;
    return (uint64_t)dmin(run / cell + 2.0, (double)in_bounds);
}

struct placement {
    uint32_t tier;
    uint64_t cell_count; /* an upper bound */
};

/* Picks the finest tier where the part covers at most max_cells. The last tier's cells exceed the world. */
static struct placement choose_tier(const struct part_source *source, const struct part_outline *outline,
                                    uint32_t max_cells) {
    for (uint32_t tier = source->budget.first_tier;; tier++) {
        const struct cell_size size = size_in_tier(source, tier);
        const uint64_t count =
            span_length(cells_along(&outline->bounds, 1, size)) * max_columns(outline, size);
        if (count <= max_cells) return (struct placement){tier, count};
    }
}

static uint64_t max_entries(uint32_t count, struct part_budget budget) {
    return (uint64_t)budget.per_part * count + budget.extra;
}

/* Places every part with plan->max_cells. Returns false as soon as the entries exceed the budget. */
static bool try_plan(const struct part_source *source, struct part_grid_plan *plan) {
    memset(plan->tiers, 0, sizeof plan->tiers);
    uint64_t total = 0;
    for (uint32_t i = 0; i < source->count; i++) {
        struct part_outline outline;
        source->outline(source->context, i, &outline);
        const struct placement placement = choose_tier(source, &outline, plan->max_cells);
        struct part_tier_plan *tier = &plan->tiers[placement.tier];
        if (tier->entry_count == 0) tier->bounds = outline.bounds;
        bounds_include(&tier->bounds, &outline.bounds);
        tier->entry_count += placement.cell_count;
        total += placement.cell_count;
        if (total > max_entries(source->count, source->budget)) return false;
    }
    return true;
}

/* Sizes a tier's table: fewer than four buckets per entry, or fewer than two in a large tier. */
static struct part_tier tier_layout(const struct part_tier_plan *plan, struct cell_size size) {
    const uint64_t columns = span_length(cells_along(&plan->bounds, 0, size)),
                   cells = columns * span_length(cells_along(&plan->bounds, 1, size));
    const uint64_t wanted = plan->entry_count * (plan->entry_count < SMALL_TIER_ENTRIES ? 2 : 1);
    uint32_t bucket_count = 1;
    while (bucket_count < cells && bucket_count < wanted) bucket_count *= 2;
    return (struct part_tier){.shift = size.shift,
                              .row_pitch = cells <= bucket_count ? (uint32_t)columns : HASH_PITCH,
                              .bucket_mask = bucket_count - 1};
}

/* The counting sort needs two extra buckets. */
static size_t stored_buckets(const struct part_tier *tier) { return (size_t)tier->bucket_mask + 3; }

size_t part_grid_max_bytes(uint32_t count, struct part_budget budget) {
    const size_t entries = max_entries(count, budget);
    return (entries + PADDING_ENTRIES) * entry_bytes(PART_CELL_MARGIN) +
           (4 * entries + (size_t)3 * PART_TIERS) * sizeof(struct grid_bucket);
}

void part_grid_plan(const struct part_source *source, struct part_grid_plan *plan) {
    plan->max_cells = FINEST_MAX_CELLS;
    while (!try_plan(source, plan)) plan->max_cells /= 4;
    plan->size_bytes = PADDING_ENTRIES * entry_bytes(source->cell_margin);
    for (uint32_t i = 0; i < PART_TIERS; i++) {
        if (plan->tiers[i].entry_count == 0) continue;
        const struct part_tier tier = tier_layout(&plan->tiers[i], size_in_tier(source, i));
        plan->size_bytes += plan->tiers[i].entry_count * entry_bytes(source->cell_margin) +
                            stored_buckets(&tier) * sizeof(struct grid_bucket);
    }
}

/* ---- Building ---- */

/* Returns the columns that the outline covers in one row. */
static struct cell_span columns_in_row(const struct part_outline *outline, int64_t row,
                                       struct cell_size size) {
    const struct cell_span all = cells_along(&outline->bounds, 0, size);
    if (max_columns(outline, size) == span_length(all)) return all;
    const int64_t cell = INT64_C(1) << size.shift;
    const double south = outline->normal[1] * (double)(row * cell - size.cell_margin),
                 north = outline->normal[1] * (double)((row + 1) * cell + size.cell_margin);
    const double a = (outline->slab_low - dmax(south, north)) / outline->normal[0],
                 b = (outline->slab_high - dmin(south, north)) / outline->normal[0];
    const double west = outline->bounds.low[0], east = outline->bounds.high[0];
    return cells_covering((int64_t)dclamp(dmin(a, b) - 1.0, west, east),
                          (int64_t)dclamp(dmax(a, b) + 1.0, west, east), size);
}

static uint32_t byte_of(double value) { return (uint32_t)dclamp(value + PART_BYTE_ZERO, 0.0, UINT8_MAX); }

/* Quantises a range to two bytes, after widening it by `padding` entry units and rounding outward. */
static uint32_t pack_range(double low, double high, double padding) {
    return byte_of(low - padding) | byte_of(high + padding + 1.0) << 8;
}

static struct part_entry entry_for(const struct part_outline *outline, int64_t column, int64_t row,
                                   uint32_t shift) {
    const int32_t *low = outline->bounds.low, *high = outline->bounds.high;
    const double cell = (double)(INT64_C(1) << shift), per_unit = (1 << PART_UNIT_SHIFT) / cell;
    const double x = ((double)column + 0.5) * cell, y = ((double)row + 0.5) * cell;
    const double centre = outline->normal[0] * x + outline->normal[1] * y;
    const int32_t bottom = low[2] >> PART_HEIGHT_SHIFT, span = (high[2] >> PART_HEIGHT_SHIFT) - bottom;
    /* One unit of padding covers the error of the quantised normal within the cell and its margin. */
    const uint32_t slab =
        pack_range((outline->slab_low - centre) * per_unit, (outline->slab_high - centre) * per_unit, 1.0);
    return (struct part_entry){
        .ref = outline->ref,
        .heights = ((uint32_t)bottom & UINT16_MAX) | (uint32_t)(span < UINT16_MAX ? span : UINT16_MAX) << 16,
        .box = pack_range((low[0] - x) * per_unit, (high[0] - x) * per_unit, 0.0) |
               pack_range((low[1] - y) * per_unit, (high[1] - y) * per_unit, 0.0) << 16,
        .slab = byte_of(outline->normal[0] * PART_NORMAL_SCALE + 0.5) |
                byte_of(outline->normal[1] * PART_NORMAL_SCALE + 0.5) << 8 | slab << 16};
}

static uint32_t key_of(const struct part_entry *entry) {
    const uint32_t box = entry->box;
    return key_slices(box & 0xff, box >> 8 & 0xff) | key_slices(box >> 16 & 0xff, (int32_t)(box >> 24)) << 8 |
           key_heights(entry->heights, entry->heights >> 16);
}

/* Returns a bit for each of a cell's squares that extends more than `inset` to the left of a directed edge.
 * Lengths are in squares, from the cell's minimum corner. It tests each square's leftmost corner. */
static uint32_t squares_left_of(const double from[2], const double to[2], double inset) {
    const double x = from[1] - to[1], y = to[0] - from[0];
    const double first =
        dmax(x, 0.0) + dmax(y, 0.0) - x * from[0] - y * from[1] - inset * dmax(fabs(x), fabs(y));
    uint32_t squares = 0;
#pragma GCC unroll 16
    for (uint32_t i = 0; i < KEY_SQUARES * KEY_SQUARES; i++) {
        const uint32_t column = i % KEY_SQUARES, row = i / KEY_SQUARES;
        squares |= (uint32_t)(first + x * column + y * row > 0.0) << i;
    }
    return squares;
}

/* Returns a bit for each column (axis 0) or row (axis 1) of a cell's squares that the bounds overlap. */
static uint32_t squares_along(const struct bounds *bounds, int axis, int64_t cell, uint32_t shift) {
    const struct cell_span range = cells_along(bounds, axis, (struct cell_size){shift - KEY_SQUARE_SHIFT, 0});
    const int64_t first = range.first - cell * KEY_SQUARES, last = range.last - cell * KEY_SQUARES;
    return (2U << (last < KEY_SQUARES ? last : KEY_SQUARES - 1)) - (1U << (first > 0 ? first : 0));
}

/* Computes a point grid's key, by conservative rasterisation of the triangle into the cell's squares. */
static uint32_t key_of_squares(const struct part_outline *outline, int64_t column, int64_t row,
                               uint32_t shift) {
    const uint32_t columns = squares_along(&outline->bounds, 0, column, shift),
                   rows = squares_along(&outline->bounds, 1, row, shift);
    uint32_t squares = 0;
    for (uint32_t i = 0; i < KEY_SQUARES; i++) squares |= (rows >> i & 1U) * columns << i * KEY_SQUARES;

    const double per_square = KEY_SQUARES / (double)(INT64_C(1) << shift);
    double corners[3][2];
    for (uint32_t i = 0; i < 3; i++) {
        corners[i][0] = outline->corners[i][0] * per_square - (double)(column * KEY_SQUARES);
        corners[i][1] = outline->corners[i][1] * per_square - (double)(row * KEY_SQUARES);
    }
    for (uint32_t i = 0; i < 3; i++)
        squares &= squares_left_of(corners[i], corners[(i + 1) % 3], GROUND_INSET * per_square);
    const int32_t bottom = outline->bounds.low[2] >> PART_HEIGHT_SHIFT;
    return squares |
           key_heights((uint32_t)bottom, (uint32_t)((outline->bounds.high[2] >> PART_HEIGHT_SHIFT) - bottom));
}

struct grid_builder {
    const struct part_source *source;
    struct part_tier tiers[PART_TIERS];
    struct grid_bucket *buckets[PART_TIERS];
    uint32_t *keys, *refs;
    struct part_entry *entries;
    bool is_counting;
};

static void update_bucket(struct grid_bucket *bucket, const struct part_outline *outline, uint32_t key,
                          uint32_t tag) {
    const bool is_first = bucket->key == 0 && bucket->gentle_count == 0;
    bucket->tag = (uint8_t)(is_first || bucket->tag == tag ? tag : 0);
    const uint8_t flatness = outline->flatness;
    if (outline->ref >> PART_KIND_SHIFT == PART_BOUNDARY && bucket->boundary_count < UINT8_MAX)
        bucket->boundary_count++;
    if (flatness == 0) {
        bucket->key |= key;
        return;
    }
    if (bucket->gentle_count < UINT8_MAX) bucket->gentle_count++;
    if (bucket->steepness < UINT8_MAX - flatness) bucket->steepness = UINT8_MAX - flatness;
}

/* Writes the entry for one part in one cell, and returns its key. */
static uint32_t store_entry(const struct grid_builder *builder, uint32_t index,
                            const struct part_outline *outline, int64_t column, int64_t row, uint32_t shift) {
    if (builder->refs) {
        builder->refs[index] = outline->ref;
        return builder->keys[index] = key_of_squares(outline, column, row, shift);
    }
    builder->entries[index] = entry_for(outline, column, row, shift);
    return builder->keys[index] = key_of(&builder->entries[index]);
}

/* The first pass of a counting sort counts a part's entries, and the second stores them. Bucket b is counted
 * in b + 2, so after the prefix sum b + 1 holds its write cursor, which ends as the start of b + 1. */
static void add_part(const struct grid_builder *builder, const struct part_outline *outline, uint32_t index) {
    const struct cell_size size = size_in_tier(builder->source, index);
    const struct cell_span rows = cells_along(&outline->bounds, 1, size);
    for (int64_t row = rows.first; row <= rows.last; row++) {
        const struct cell_span columns = columns_in_row(outline, row, size);
        for (int64_t column = columns.first; column <= columns.last; column++) {
            struct grid_bucket *bucket =
                &builder->buckets[index][bucket_index(&builder->tiers[index], (int32_t)column, (int32_t)row)];
            if (builder->is_counting)
                bucket[2].first++;
            else
                update_bucket(bucket, outline,
                              store_entry(builder, bucket[1].first++, outline, column, row, size.shift),
                              CELL_TAG((uint32_t)column, (uint32_t)row));
        }
    }
}

static void add_parts(const struct grid_builder *builder, uint32_t max_cells) {
    const struct part_source *source = builder->source;
    for (uint32_t i = 0; i < source->count; i++) {
        struct part_outline outline;
        source->outline(source->context, i, &outline);
        add_part(builder, &outline, choose_tier(source, &outline, max_cells).tier);
    }
}

/* Turns the buckets' counts into a prefix sum, and returns the total number of entries. */
static uint32_t sum_counts(const struct grid_builder *builder, uint32_t *largest_bucket) {
    uint32_t sum = 0, largest = 0;
    for (uint32_t tier = 0; tier < PART_TIERS; tier++) {
        struct grid_bucket *buckets = builder->buckets[tier];
        for (size_t i = 0; buckets && i < stored_buckets(&builder->tiers[tier]); i++) {
            largest = max_u32(largest, buckets[i].first);
            buckets[i].first = sum += buckets[i].first;
        }
    }
    *largest_bucket = largest;
    return sum;
}

/* A search loads whole SIMD vectors, so the entries are followed by zeroed ones, whose keys match nothing. */
static void pad_entries(const struct grid_builder *builder, uint32_t count) {
    memset(builder->keys + count, 0, PADDING_ENTRIES * sizeof *builder->keys);
    if (builder->refs) memset(builder->refs + count, 0, PADDING_ENTRIES * sizeof *builder->refs);
    if (builder->entries) memset(builder->entries + count, 0, PADDING_ENTRIES * sizeof *builder->entries);
}

void part_grid_build(struct part_grid *grid, void *memory, const struct part_source *source,
                     const struct part_grid_plan *plan) {
    size_t capacity = PADDING_ENTRIES;
    for (uint32_t i = 0; i < PART_TIERS; i++) capacity += plan->tiers[i].entry_count;
    struct grid_bucket *buckets = (void *)((char *)memory + capacity * entry_bytes(source->cell_margin));
    struct grid_builder builder = {.source = source,
                                   .keys = (uint32_t *)buckets - capacity,
                                   .refs = source->cell_margin > 0 ? NULL : memory,
                                   .entries = source->cell_margin > 0 ? memory : NULL,
                                   .is_counting = true};
    *grid = (struct part_grid){.keys = builder.keys, .refs = builder.refs, .entries = builder.entries};
    for (uint32_t i = 0; i < PART_TIERS; i++) {
        if (plan->tiers[i].entry_count == 0) continue;
        struct part_tier *tier = &builder.tiers[i];
        *tier = tier_layout(&plan->tiers[i], size_in_tier(source, i));
        tier->buckets = builder.buckets[i] = memset(buckets, 0, stored_buckets(tier) * sizeof *buckets);
        buckets += stored_buckets(tier);
        if (grid->tier_count == 0) grid->bounds = plan->tiers[i].bounds;
        bounds_include(&grid->bounds, &plan->tiers[i].bounds);
        grid->tiers[grid->tier_count++] = *tier;
    }
    add_parts(&builder, plan->max_cells);
    pad_entries(&builder, sum_counts(&builder, &grid->largest_bucket));
    builder.is_counting = false;
    add_parts(&builder, plan->max_cells);
}
