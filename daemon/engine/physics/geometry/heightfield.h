/* A level's copy of a heightfield, and sampling of its surface.
 *
 * Each cell between four samples is split into a north (+y) and a south triangle. A cell's flatness is 1 +
 * floor(254 n.z) for the normal n of its steeper triangle, or 0 if the cell is a hole. A min-max mip pyramid
 * of the heights lets shape casts skip most cells. */
#pragma once
#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "jostle/geometry.h"

struct height_range {
    float low, high;
};

enum { MAX_MIPS = 16, PATCH_SHIFT = 3, PATCH_CELL_MARGIN = 4 };

struct heightfield {
    double origin[3];
    float spacing[2], per_spacing[2];
    uint32_t columns, rows; /* counts of samples, along x and y */
    const float *heights;   /* row by row, relative to the origin */
    const uint8_t *flatness;
    /* For each patch of 8 by 8 cells, row by row: the minimum flatness within PATCH_CELL_MARGIN cells of the
     * patch. The array is padded, so that an 8-byte load may start at any element. */
    const uint8_t *patch_flatness;
    uint32_t patch_columns;
    struct bounds bounds;
    uint32_t id, layer;
    bool flips_diagonals;
    bool has_holes, is_two_sided;       /* see mark_two_sided */
    bool has_neighbours, is_stacked;    /* from above, it touches / overlaps another heightfield */
    const struct height_range *pyramid; /* see FIRST_MIP */
    uint32_t top_mip, mip_starts[MAX_MIPS];
};

/* A block of mip m is 2^m cells wide. The pyramid stores mips FIRST_MIP to top_mip, which has one block. */
enum { FIRST_MIP = 2 };

/* Returns the number of blocks of a mip along a side that has `samples` samples. */
static inline uint32_t heightfield_blocks(uint32_t samples, uint32_t mip) {
    return ((samples - 2) >> mip) + 1;
}

static inline struct height_range heightfield_block_heights(const struct heightfield *field, uint32_t mip,
                                                            uint32_t column, uint32_t row) {
    return field->pyramid[field->mip_starts[mip] + row * heightfield_blocks(field->columns, mip) + column];
}

/* `source` must be valid. `memory` must be aligned for floats, and must outlive the heightfield. */
size_t heightfield_bytes(const jostle_heightfield *source);
void heightfield_build(struct heightfield *field, void *memory, const jostle_heightfield *source,
                       bool flips_diagonals, const struct step_params *params);

/* ---- Two-sided heightfields ---- */

/* A heightfield is two-sided if an agent may be under it: it has a hole, it overlaps another as seen from
 * above, or a chain of adjacent heightfields joins it to such a one. Sets `is_two_sided`, `has_neighbours`
 * and `is_stacked`. Returns false if out of memory. */
bool mark_two_sided(struct heightfield *heightfields, uint32_t count);

/* ---- Sampling the surface ---- */

/* Returns the highest flatness at which a cell may be too steep to walk on. */
INLINE uint32_t steep_flatness(float slope_cosine) { return 1 + (uint32_t)(254.0f * slope_cosine); }

/* Converts origin[axis] + offset to a distance from the first sample, in cells. */
INLINE double heightfield_coordinate(const struct heightfield *field, uint32_t axis, const double origin[3],
                                     float offset) {
    return (origin[axis] - field->origin[axis] + (double)offset) * (double)field->per_spacing[axis];
}

INLINE uint32_t heightfield_cells(const struct heightfield *field, uint32_t axis) {
    return (axis == 0 ? field->columns : field->rows) - 1;
}

/* Returns the cell that contains a coordinate, clamped to the heightfield. */
INLINE uint32_t heightfield_cell(const struct heightfield *field, uint32_t axis, double coordinate) {
    const uint32_t last = heightfield_cells(field, axis) - 1;
    return coordinate < 0.0 ? 0 : coordinate < (double)last ? (uint32_t)coordinate : last;
}

/* Returns the minimum flatness in an inclusive rectangle of cells, which is 0 if any cell is a hole. */
static inline uint8_t heightfield_min_flatness(const struct heightfield *field, const uint32_t first[2],
                                               const uint32_t last[2]) {
    uint8_t found = UINT8_MAX;
    for (size_t row = first[1]; row <= last[1]; row++) {
        const uint8_t *flatness = &field->flatness[row * (field->columns - 1)];
        for (uint32_t column = first[0]; column <= last[0]; column++)
            found = flatness[column] < found ? flatness[column] : found;
    }
    return found;
}

/* The surface at a horizontal position, clamped to the heightfield. Holes are sampled as if filled. */
struct heightfield_sample {
    float height; /* relative to the caller's origin */
    float slope[2];
    float inset;      /* a lower bound on the horizontal distance to the edges of the sampled triangle */
    bool has_surface; /* the position is within the heightfield, and not in a hole */
};

INLINE struct heightfield_sample sample_heightfield(const struct heightfield *field, const double origin[3],
                                                    float x, float y) {
    const double u = heightfield_coordinate(field, 0, origin, x),
                 v = heightfield_coordinate(field, 1, origin, y);
    const uint32_t column = heightfield_cell(field, 0, u), row = heightfield_cell(field, 1, v);
    const float raw_x = (float)(u - column), raw_y = (float)(v - row);
    const float cell_x = clamp(raw_x, 0.0f, 1.0f), cell_y = clamp(raw_y, 0.0f, 1.0f);
    const float *south = &field->heights[(size_t)row * field->columns + column],
                *north = south + field->columns;

    /* The diagonal runs from south-west to north-east, or from north-west to south-east if it is flipped. */
    const float past_diagonal = field->flips_diagonals ? cell_y + cell_x - 1.0f : cell_y - cell_x;
    const bool is_north = past_diagonal > 0.0f, has_east_side = is_north == field->flips_diagonals;
    const float *side = is_north ? north : south;
    const float rise_x = side[1] - side[0], rise_y = north[has_east_side] - south[has_east_side];
    const float rise = rise_x * cell_x + rise_y * (cell_y - (float)is_north);
    const float inset =
        minf(minf(minf(cell_x, 1.0f - cell_x), minf(cell_y, 1.0f - cell_y)), 0.7f * fabsf(past_diagonal));
    return (struct heightfield_sample){
        .height = (float)(field->origin[2] - origin[2] + (double)side[0]) + rise,
        .slope = {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]},
        .inset = inset * minf(field->spacing[0], field->spacing[1]),
        .has_surface =
            cell_x == raw_x && cell_y == raw_y &&
            (!field->has_holes || field->flatness[(size_t)row * (field->columns - 1) + column] != 0),
    };
}

INLINE vec3 normal_of_slope(float x, float y) {
    const vec3 normal = {-x, -y, 1.0f};
    return vec_scale(normal, 1.0f / vec_length(normal));
}

/* Returns a triangle's corners, anticlockwise, as (column, row) offsets from its cell's first sample. */
INLINE const uint8_t (*heightfield_triangle_corners(const struct heightfield *field, bool is_north))[2] {
    static const uint8_t corners[2][2][3][2] = {{{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {1, 1}, {0, 1}}},
                                                {{{0, 0}, {1, 0}, {0, 1}}, {{1, 0}, {1, 1}, {0, 1}}}};
    return corners[field->flips_diagonals][is_north];
}

INLINE vec3 heightfield_triangle_normal(const struct heightfield *field, uint32_t column, uint32_t row,
                                        bool is_north) {
    const float *south = &field->heights[(size_t)row * field->columns + column],
                *north = south + field->columns;
    const float *side = is_north ? north : south;
    const bool has_east_side = is_north == field->flips_diagonals;
    return normal_of_slope((side[1] - side[0]) * field->per_spacing[0],
                           (north[has_east_side] - south[has_east_side]) * field->per_spacing[1]);
}
