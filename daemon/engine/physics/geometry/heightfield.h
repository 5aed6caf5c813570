/* A level's copy of a heightfield, and sampling of its surface. A min-max mip pyramid of the heights lets
 * shape casts skip most cells. */
#pragma once
#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "jostle/geometry.h"

struct height_range {
    float low, high;
};

enum { MAX_MIPS = 16, PATCH_SHIFT = 3, PATCH_CELL_MARGIN = 4 };

struct heightfield {
    double origin[3];
    float spacing[2], per_spacing[2];
    uint32_t columns, rows; /* of samples */
    const float *heights;   /* above the origin */
    /* For each cell, row by row: 0 for a hole, else 1 + the whole part of 254 times the lesser upward part of
     * its two normals. */
    const uint8_t *flatness;
    /* For each patch of cells, row by row: the least flatness within PATCH_CELL_MARGIN cells of it. Eight
     * bytes may be read from any. */
    const uint8_t *patch_flatness;
    uint32_t patch_columns;
    struct bounds bounds;
    uint32_t id, layer;
    bool flips_diagonals;
    bool has_holes, is_two_sided;       /* see mark_two_sided */
    bool has_neighbours, is_stacked;    /* another field meets its footprint; lies over or under it */
    const struct height_range *pyramid; /* see FIRST_MIP */
    uint32_t top_mip, mip_starts[MAX_MIPS];
};

/* A block of rank r is 2^r cells on a side. The pyramid holds those from FIRST_MIP to the field's
 * top_mip, where one block covers all. */
enum { FIRST_MIP = 2 };

/* Along a side with so many samples. */
static inline uint32_t heightfield_blocks(uint32_t samples, uint32_t mip) {
    return ((samples - 2) >> mip) + 1;
}

static inline struct height_range heightfield_block_heights(const struct heightfield *field, uint32_t mip,
                                                            uint32_t column, uint32_t row) {
    return field->pyramid[field->mip_starts[mip] + row * heightfield_blocks(field->columns, mip) + column];
}

/* These take a checked heightfield. The memory is aligned for floats, and must outlive the field. */
size_t heightfield_bytes(const jostle_heightfield *source);
void heightfield_build(struct heightfield *field, void *memory, const jostle_heightfield *source,
                       bool flips_diagonals, const struct step_params *params);

/* ---- Two-sided heightfields ---- */

/* A two-sided heightfield is one that an agent may be under. Sets `is_two_sided` on every heightfield that
 * has a hole or lies over or under another, and on all that are joined to such a one edge to edge. Also sets
 * `has_neighbours` and `is_stacked`. False if there is no memory. */
bool mark_two_sided(struct heightfield *heightfields, uint32_t count);

/* ---- Sampling the surface ---- */

/* A cell with no more flatness than this may be too steep to walk on. */
INLINE uint32_t steep_flatness(float slope_cosine) { return 1 + (uint32_t)(254.0f * slope_cosine); }

/* In cells from the first sample. */
INLINE double heightfield_coordinate(const struct heightfield *field, uint32_t axis, const double origin[3],
                                     float offset) {
    return (origin[axis] - field->origin[axis] + (double)offset) * (double)field->per_spacing[axis];
}

INLINE uint32_t heightfield_cells(const struct heightfield *field, uint32_t axis) {
    return (axis == 0 ? field->columns : field->rows) - 1;
}

/* The cell at a coordinate, or the nearest one. */
INLINE uint32_t heightfield_cell(const struct heightfield *field, uint32_t axis, double coordinate) {
    const uint32_t last = heightfield_cells(field, axis) - 1;
    return coordinate < 0.0 ? 0 : coordinate < (double)last ? (uint32_t)coordinate : last;
}

/* Of the cells from the first column and row to the last. It is 0 if any is a hole. */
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

/* The surface over a place, or at the nearest edge of the field. Over a hole it is where the surface would
 * be. */
struct heightfield_sample {
    float height; /* from the origin */
    float slope[2];
    float inset;      /* from the place to the nearest side of its triangle, at least */
    bool has_surface; /* within the field, and no hole */
};

INLINE struct heightfield_sample sample_heightfield(const struct heightfield *field, const double origin[3],
                                                    float x, float y) {
    const double u = heightfield_coordinate(field, 0, origin, x),
                 v = heightfield_coordinate(field, 1, origin, y);
    const uint32_t column = heightfield_cell(field, 0, u), row = heightfield_cell(field, 1, v);
    const float given_across = (float)(u - column), given_along = (float)(v - row);
    const float across = clamp(given_across, 0.0f, 1.0f), along = clamp(given_along, 0.0f, 1.0f);
    const float *south = &field->heights[(size_t)row * field->columns + column],
                *north = south + field->columns;

    /* The northern triangle has the cell's north side, and the southern one its south side. */
    const float past_diagonal = field->flips_diagonals ? along + across - 1.0f : along - across;
    const bool is_north = past_diagonal > 0.0f, has_east_side = is_north == field->flips_diagonals;
    const float *side = is_north ? north : south;
    const float rise_x = side[1] - side[0], rise_y = north[has_east_side] - south[has_east_side];
    const float rise = rise_x * across + rise_y * (along - (float)is_north);
    const float inset =
        minf(minf(minf(across, 1.0f - across), minf(along, 1.0f - along)), 0.7f * fabsf(past_diagonal));
    return (struct heightfield_sample){
        .height = (float)(field->origin[2] - origin[2] + (double)side[0]) + rise,
        .slope = {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]},
        .inset = inset * minf(field->spacing[0], field->spacing[1]),
        .has_surface =
            across == given_across && along == given_along &&
            (!field->has_holes || field->flatness[(size_t)row * (field->columns - 1) + column] != 0),
    };
}

INLINE vec3 normal_of_slope(float x, float y) {
    const vec3 normal = {-x, -y, 1.0f};
    return vec_scale(normal, 1.0f / vec_length(normal));
}

/* The columns and rows, from a cell's first sample, of one of its triangles' corners, anticlockwise. */
INLINE const uint8_t (*heightfield_triangle_corners(const struct heightfield *field, bool is_north))[2] {
    static const uint8_t corners[2][2][3][2] = {{{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {1, 1}, {0, 1}}},
                                                {{{0, 0}, {1, 0}, {0, 1}}, {{1, 0}, {1, 1}, {0, 1}}}};
    return corners[field->flips_diagonals][is_north];
}

/* Of one of a cell's triangles. */
INLINE vec3 heightfield_triangle_normal(const struct heightfield *field, uint32_t column, uint32_t row,
                                        bool is_north) {
    const float *south = &field->heights[(size_t)row * field->columns + column],
                *north = south + field->columns;
    const float *side = is_north ? north : south;
    const bool has_east_side = is_north == field->flips_diagonals;
    return normal_of_slope((side[1] - side[0]) * field->per_spacing[0],
                           (north[has_east_side] - south[has_east_side]) * field->per_spacing[1]);
}
