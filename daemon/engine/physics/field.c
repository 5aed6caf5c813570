#include "daemon/engine/physics/field.h"

#include <string.h>

#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/geometry/heightfield_surface.h"
#include "daemon/engine/physics/solids.h"

static const struct height_range no_heights = {INFINITY, -INFINITY};

/* Returns how many blocks the pyramid has. */
static uint32_t lay_out_pyramid(struct field *field) {
    uint32_t total = 0;
    for (uint32_t rank = FIELD_FIRST_RANK;; rank++) {
        const uint32_t count = field_blocks(field->columns, rank) * field_blocks(field->rows, rank);
        field->rank_starts[rank] = total;
        field->top_rank = rank;
        total += count;
        if (count == 1) return total;
    }
}

static uint32_t patches_along(uint32_t samples) { return field_blocks(samples, PATCH_SHIFT); }

size_t field_bytes(const jostle_heightfield *source) {
    struct field shape = {.columns = source->columns, .rows = source->rows};
    return (size_t)shape.columns * shape.rows * sizeof(float) +
           lay_out_pyramid(&shape) * sizeof(struct height_range) +
           (size_t)(shape.columns - 1) * (shape.rows - 1) +
           (size_t)patches_along(shape.columns) * patches_along(shape.rows) + sizeof(uint64_t);
}

static uint8_t flatness_of(const struct field *field, uint32_t column, uint32_t row) {
    const float *near = field->heights + row * field->columns + column, *far = near + field->columns;
    const double per_x = 1.0 / (double)field->spacing[0], per_y = 1.0 / (double)field->spacing[1];
    const double near_x = ((double)near[1] - near[0]) * per_x, right_y = ((double)far[1] - near[1]) * per_y;
    const double far_x = ((double)far[1] - far[0]) * per_x, left_y = ((double)far[0] - near[0]) * per_y;
    const double near_y = field->flips_diagonals ? left_y : right_y,
                 far_y = field->flips_diagonals ? right_y : left_y;
    const double steepest = dmost(near_x * near_x + near_y * near_y, far_x * far_x + far_y * far_y);
    return (uint8_t)(1.0 + 254.0 / sqrt(1.0 + steepest));
}

static void rate_cells(struct field *field, uint8_t *flatness, const uint8_t *holes) {
    for (uint32_t row = 0, cell = 0; row + 1 < field->rows; row++) {
        for (uint32_t column = 0; column + 1 < field->columns; column++, cell++) {
            const bool is_hole = holes && holes[cell];
            flatness[cell] = is_hole ? 0 : flatness_of(field, column, row);
            field->has_holes |= is_hole;
        }
    }
}

static uint8_t patch_flatness_at(const struct field *field, uint32_t column, uint32_t row) {
    const uint32_t corner[2] = {column, row};
    uint32_t first[2], last[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        const uint32_t end = corner[axis] + (1 << PATCH_SHIFT) + PATCH_APRON,
                       cells = field_cells(field, axis);
        first[axis] = corner[axis] > PATCH_APRON ? corner[axis] - PATCH_APRON : 0;
        last[axis] = (end < cells ? end : cells) - 1;
    }
    return field_min_flatness(field, first, last);
}

static void rate_patches(struct field *field, uint8_t *patches) {
    field->patch_flatness = patches;
    field->patch_columns = patches_along(field->columns);
    for (uint32_t row = 0; row < patches_along(field->rows); row++)
        for (uint32_t column = 0; column < field->patch_columns; column++)
            *patches++ = patch_flatness_at(field, column << PATCH_SHIFT, row << PATCH_SHIFT);
    memset(patches, 0, sizeof(uint64_t));
}

static struct height_range joined(struct height_range a, struct height_range b) {
    return (struct height_range){least(a.low, b.low), most(a.high, b.high)};
}

static struct height_range range_of_samples(const struct field *field, uint32_t column, uint32_t row) {
    const uint32_t side = 1 << FIELD_FIRST_RANK;
    struct height_range range = no_heights;
    for (uint32_t y = row * side; y <= (row + 1) * side && y < field->rows; y++) {
        for (uint32_t x = column * side; x <= (column + 1) * side && x < field->columns; x++) {
            const float height = field->heights[y * field->columns + x];
            range = joined(range, (struct height_range){height, height});
        }
    }
    return range;
}

static struct height_range range_of_quarters(const struct field *field, uint32_t rank, uint32_t column,
                                             uint32_t row) {
    const uint32_t columns = field_blocks(field->columns, rank - 1),
                   rows = field_blocks(field->rows, rank - 1);
    struct height_range range = no_heights;
    for (uint32_t y = 2 * row; y < 2 * row + 2 && y < rows; y++)
        for (uint32_t x = 2 * column; x < 2 * column + 2 && x < columns; x++)
            range = joined(range, field_block_heights(field, rank - 1, x, y));
    return range;
}

static void fill_pyramid(const struct field *field, struct height_range *block) {
    for (uint32_t rank = FIELD_FIRST_RANK; rank <= field->top_rank; rank++)
        for (uint32_t row = 0; row < field_blocks(field->rows, rank); row++)
            for (uint32_t column = 0; column < field_blocks(field->columns, rank); column++)
                *block++ = rank == FIELD_FIRST_RANK ? range_of_samples(field, column, row)
                                                    : range_of_quarters(field, rank, column, row);
}

static struct bounds bounds_of(const struct field *field, const struct rules *rules) {
    const struct height_range heights = field_block_heights(field, field->top_rank, 0, 0);
    const double *origin = field->origin;
    const double low[3] = {origin[0], origin[1], origin[2] + (double)heights.low};
    const double high[3] = {origin[0] + (double)field->spacing[0] * (field->columns - 1),
                            origin[1] + (double)field->spacing[1] * (field->rows - 1),
                            origin[2] + (double)heights.high};
    return bounds_around(rules, low, high);
}

void field_build(struct field *field, void *memory, const jostle_heightfield *source, bool flips_diagonals,
                 const struct rules *rules) {
    *field = (struct field){.spacing = {source->spacing[0], source->spacing[1]},
                            .per_spacing = {1.0f / source->spacing[0], 1.0f / source->spacing[1]},
                            .columns = source->columns,
                            .rows = source->rows,
                            .flips_diagonals = flips_diagonals,
                            .id = source->id,
                            .layer = layer_or_first(source->layer)};
    place_from_game(rules, source->position, field->origin);

    const size_t sample_count = (size_t)field->columns * field->rows;
    float *heights = memcpy(memory, source->heights, sample_count * sizeof *heights);
    struct height_range *pyramid = (void *)(heights + sample_count);
    uint8_t *flatness = (void *)(pyramid + lay_out_pyramid(field));
    field->heights = heights;
    field->pyramid = pyramid;
    field->flatness = flatness;

    rate_cells(field, flatness, source->holes);
    rate_patches(field, flatness + (size_t)(field->columns - 1) * (field->rows - 1));
    fill_pyramid(field, pyramid);
    field->bounds = bounds_of(field, rules);
}
