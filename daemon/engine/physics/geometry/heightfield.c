/* Builds a heightfield's flatness tables and mip pyramid (see heightfield.h), and marks two-sided ones. */
#include "daemon/engine/physics/geometry/heightfield.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/bvh.h"

static const struct height_range empty_range = {INFINITY, -INFINITY};

/* Sets mip_starts and top_mip, and returns the total number of blocks. */
static uint32_t lay_out_pyramid(struct heightfield *field) {
    uint32_t total = 0;
    for (uint32_t mip = FIRST_MIP;; mip++) {
        const uint32_t count = heightfield_blocks(field->columns, mip) * heightfield_blocks(field->rows, mip);
        field->mip_starts[mip] = total;
        field->top_mip = mip;
        total += count;
        if (count == 1) return total;
    }
}

static uint32_t patches_along(uint32_t samples) { return heightfield_blocks(samples, PATCH_SHIFT); }

size_t heightfield_bytes(const jostle_heightfield *source) {
    struct heightfield shape = {.columns = source->columns, .rows = source->rows};
    return (size_t)shape.columns * shape.rows * sizeof(float) +
           lay_out_pyramid(&shape) * sizeof(struct height_range) +
           (size_t)(shape.columns - 1) * (shape.rows - 1) +
           (size_t)patches_along(shape.columns) * patches_along(shape.rows) + sizeof(uint64_t);
}

static uint8_t flatness_of(const struct heightfield *field, uint32_t column, uint32_t row) {
    const float *south = field->heights + row * field->columns + column, *north = south + field->columns;
    const double per_x = 1.0 / (double)field->spacing[0], per_y = 1.0 / (double)field->spacing[1];
    const double south_x = ((double)south[1] - south[0]) * per_x,
                 east_y = ((double)north[1] - south[1]) * per_y;
    const double north_x = ((double)north[1] - north[0]) * per_x,
                 west_y = ((double)north[0] - south[0]) * per_y;
    const double south_y = field->flips_diagonals ? west_y : east_y,
                 north_y = field->flips_diagonals ? east_y : west_y;
    const double steepest =
        dmax(south_x * south_x + south_y * south_y, north_x * north_x + north_y * north_y);
    return (uint8_t)(1.0 + 254.0 / sqrt(1.0 + steepest));
}

static void classify_cells(struct heightfield *field, uint8_t *flatness, const uint8_t *holes) {
    for (uint32_t row = 0, cell = 0; row + 1 < field->rows; row++) {
        for (uint32_t column = 0; column + 1 < field->columns; column++, cell++) {
            const bool is_hole = holes && holes[cell];
            flatness[cell] = is_hole ? 0 : flatness_of(field, column, row);
            field->has_holes |= is_hole;
        }
    }
}

static uint8_t patch_flatness_at(const struct heightfield *field, uint32_t column, uint32_t row) {
    const uint32_t corner[2] = {column, row};
    uint32_t first[2], last[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        const uint32_t end = corner[axis] + (1 << PATCH_SHIFT) + PATCH_CELL_MARGIN,
                       cells = heightfield_cells(field, axis);
        first[axis] = corner[axis] > PATCH_CELL_MARGIN ? corner[axis] - PATCH_CELL_MARGIN : 0;
        last[axis] = min_u32(end, cells) - 1;
    }
    return heightfield_min_flatness(field, first, last);
}

static void classify_patches(struct heightfield *field, uint8_t *patches) {
    field->patch_flatness = patches;
    field->patch_columns = patches_along(field->columns);
    for (uint32_t row = 0; row < patches_along(field->rows); row++)
        for (uint32_t column = 0; column < field->patch_columns; column++)
            *patches++ = patch_flatness_at(field, column << PATCH_SHIFT, row << PATCH_SHIFT);
    memset(patches, 0, sizeof(uint64_t));
}

static struct height_range range_union(struct height_range a, struct height_range b) {
    return (struct height_range){minf(a.low, b.low), maxf(a.high, b.high)};
}

static struct height_range range_of_samples(const struct heightfield *field, uint32_t column, uint32_t row) {
    const uint32_t side = 1 << FIRST_MIP;
    struct height_range range = empty_range;
    for (uint32_t y = row * side; y <= (row + 1) * side && y < field->rows; y++) {
        for (uint32_t x = column * side; x <= (column + 1) * side && x < field->columns; x++) {
            const float height = field->heights[y * field->columns + x];
            range = range_union(range, (struct height_range){height, height});
        }
    }
    return range;
}

static struct height_range range_of_children(const struct heightfield *field, uint32_t mip, uint32_t column,
                                             uint32_t row) {
    const uint32_t columns = heightfield_blocks(field->columns, mip - 1),
                   rows = heightfield_blocks(field->rows, mip - 1);
    struct height_range range = empty_range;
    for (uint32_t y = 2 * row; y < 2 * row + 2 && y < rows; y++)
        for (uint32_t x = 2 * column; x < 2 * column + 2 && x < columns; x++)
            range = range_union(range, heightfield_block_heights(field, mip - 1, x, y));
    return range;
}

static void fill_pyramid(const struct heightfield *field, struct height_range *block) {
    for (uint32_t mip = FIRST_MIP; mip <= field->top_mip; mip++)
        for (uint32_t row = 0; row < heightfield_blocks(field->rows, mip); row++)
            for (uint32_t column = 0; column < heightfield_blocks(field->columns, mip); column++)
                *block++ = mip == FIRST_MIP ? range_of_samples(field, column, row)
                                            : range_of_children(field, mip, column, row);
}

static struct bounds bounds_of(const struct heightfield *field, const struct step_params *params) {
    const struct height_range heights = heightfield_block_heights(field, field->top_mip, 0, 0);
    const double *origin = field->origin;
    const double low[3] = {origin[0], origin[1], origin[2] + (double)heights.low};
    const double high[3] = {origin[0] + (double)field->spacing[0] * (field->columns - 1),
                            origin[1] + (double)field->spacing[1] * (field->rows - 1),
                            origin[2] + (double)heights.high};
    return bounds_around(params, low, high);
}

void heightfield_build(struct heightfield *field, void *memory, const jostle_heightfield *source,
                       bool flips_diagonals, const struct step_params *params) {
    *field = (struct heightfield){.spacing = {source->spacing[0], source->spacing[1]},
                                  .per_spacing = {1.0f / source->spacing[0], 1.0f / source->spacing[1]},
                                  .columns = source->columns,
                                  .rows = source->rows,
                                  .flips_diagonals = flips_diagonals,
                                  .id = source->id,
                                  .layer = layer_or_default(source->layer)};
    position_from_game(params, source->position, field->origin);

    const size_t sample_count = (size_t)field->columns * field->rows;
    float *heights = memcpy(memory, source->heights, sample_count * sizeof *heights);
    struct height_range *pyramid = (void *)(heights + sample_count);
    uint8_t *flatness = (void *)(pyramid + lay_out_pyramid(field));
    field->heights = heights;
    field->pyramid = pyramid;
    field->flatness = flatness;

    classify_cells(field, flatness, source->holes);
    classify_patches(field, flatness + (size_t)(field->columns - 1) * (field->rows - 1));
    fill_pyramid(field, pyramid);
    field->bounds = bounds_of(field, params);
}

/* ---- Two-sided heightfields ---- */

/* These bound the cost of many overlapping heightfields. One that exceeds them is assumed to be two-sided. */
enum { MAX_ADJACENT_FIELDS = 256, MAX_ADJACENCY_STEPS = 4096 };

static struct bounds footprint_of(const struct heightfield *field) {
    struct bounds bounds = field->bounds;
    bounds.low[2] = bounds.high[2] = 0;
    return bounds;
}

static double far_edge(const struct heightfield *field, uint32_t axis) {
    return field->origin[axis] + (double)field->spacing[axis] * ((axis ? field->rows : field->columns) - 1);
}

/* Whether two heightfields overlap by half a cell or more along both x and y, and so do not merely abut. */
static bool are_stacked(const struct heightfield *a, const struct heightfield *b) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double shared =
            -dmax(-far_edge(a, axis), -far_edge(b, axis)) - dmax(a->origin[axis], b->origin[axis]);
        if (shared < 0.5 * (double)minf(a->spacing[axis], b->spacing[axis])) return false;
    }
    return true;
}

/* Adjacent heightfields are grouped by union-find. Returns the root of a group, with path halving. */
static uint32_t root_of(uint32_t *parents, uint32_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
}

static void join_neighbours(struct heightfield *heightfields, uint32_t index, const struct bvh *bvh,
                            uint32_t *parents) {
    struct heightfield *field = &heightfields[index];
    struct part_proxy found[MAX_ADJACENT_FIELDS];
    struct proxy_search search = {footprint_of(field), 1,    found, 0, MAX_ADJACENT_FIELDS,
                                  MAX_ADJACENCY_STEPS, false};
    field->is_stacked = !bvh_find(bvh, &search);
    field->has_neighbours = search.count > 1;
    for (uint32_t i = 0; i < search.count; i++) {
        const uint32_t other = found[i].ref, root = root_of(parents, index);
        field->is_stacked |= other != index && are_stacked(field, &heightfields[other]);
        parents[root_of(parents, other)] = root;
    }
    field->is_two_sided = field->is_stacked || field->has_holes;
}

static void propagate_two_sided(struct heightfield *heightfields, uint32_t count, const struct bvh *bvh,
                                uint32_t *parents) {
    for (uint32_t i = 0; i < count; i++) parents[i] = i;
    for (uint32_t i = 0; i < count; i++) join_neighbours(heightfields, i, bvh, parents);
    for (uint32_t i = 0; i < count; i++)
        heightfields[root_of(parents, i)].is_two_sided |= heightfields[i].is_two_sided;
    for (uint32_t i = 0; i < count; i++)
        heightfields[i].is_two_sided = heightfields[root_of(parents, i)].is_two_sided;
}

bool mark_two_sided(struct heightfield *heightfields, uint32_t count) {
    if (count == 0) return true;
    struct part_proxy *footprints = calloc(count, sizeof *footprints);
    uint32_t *parents = calloc(count, sizeof *parents);
    struct bvh *bvh = NULL;
    if (footprints && parents) {
        for (uint32_t i = 0; i < count; i++)
            footprints[i] = (struct part_proxy){footprint_of(&heightfields[i]), i, 1};
        bvh = bvh_build(footprints, count);
    }
    const bool built = bvh != NULL;
    if (built) propagate_two_sided(heightfields, count, bvh, parents);
    free(bvh);
    free(parents);
    free(footprints);
    return built;
}
