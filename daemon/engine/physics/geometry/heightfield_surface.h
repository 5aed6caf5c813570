/* The surface of a heightfield, one place or one triangle at a time. */
#pragma once
#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/level.h"
#include "daemon/engine/physics/rules.h"

/* A cell with no more flatness than this may be too steep to walk on. */
INLINE uint32_t steep_flatness(float slope_cosine) { return 1 + (uint32_t)(254.0f * slope_cosine); }

/* In cells from the first sample. */
INLINE double field_coordinate(const struct field *field, uint32_t axis, const double origin[3],
                               float offset) {
    return (origin[axis] - field->origin[axis] + (double)offset) * (double)field->per_spacing[axis];
}

INLINE uint32_t field_cells(const struct field *field, uint32_t axis) {
    return (axis == 0 ? field->columns : field->rows) - 1;
}

/* The cell at a coordinate, or the nearest one. */
INLINE uint32_t field_cell(const struct field *field, uint32_t axis, double coordinate) {
    const uint32_t last = field_cells(field, axis) - 1;
    return coordinate < 0.0 ? 0 : coordinate < (double)last ? (uint32_t)coordinate : last;
}

/* Of the cells from the first column and row to the last. It is 0 if any is a hole. */
static inline uint8_t field_min_flatness(const struct field *field, const uint32_t first[2],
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
struct field_sample {
    float height; /* from the origin */
    float slope[2];
    float inset; /* from the place to the nearest side of its triangle, at least */
    bool solid;  /* within the field, and no hole */
};

INLINE struct field_sample sample_field(const struct field *field, const double origin[3], float x, float y) {
    const double u = field_coordinate(field, 0, origin, x), v = field_coordinate(field, 1, origin, y);
    const uint32_t column = field_cell(field, 0, u), row = field_cell(field, 1, v);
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
        least(least(least(across, 1.0f - across), least(along, 1.0f - along)), 0.7f * fabsf(past_diagonal));
    return (struct field_sample){
        .height = (float)(field->origin[2] - origin[2] + (double)side[0]) + rise,
        .slope = {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]},
        .inset = inset * least(field->spacing[0], field->spacing[1]),
        .solid = across == given_across && along == given_along &&
                 (!field->has_holes || field->flatness[(size_t)row * (field->columns - 1) + column] != 0),
    };
}

INLINE vec3 normal_of_slope(float x, float y) {
    const vec3 normal = {-x, -y, 1.0f};
    return vec_scale(normal, 1.0f / vec_length(normal));
}

/* The columns and rows, from a cell's first sample, of one of its triangles' corners, anticlockwise. */
INLINE const uint8_t (*field_triangle_corners(const struct field *field, bool is_north))[2] {
    static const uint8_t corners[2][2][3][2] = {{{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {1, 1}, {0, 1}}},
                                                {{{0, 0}, {1, 0}, {0, 1}}, {{1, 0}, {1, 1}, {0, 1}}}};
    return corners[field->flips_diagonals][is_north];
}

/* Of one of a cell's triangles. */
INLINE vec3 field_triangle_normal(const struct field *field, uint32_t column, uint32_t row, bool is_north) {
    const float *south = &field->heights[(size_t)row * field->columns + column],
                *north = south + field->columns;
    const float *side = is_north ? north : south;
    const bool has_east_side = is_north == field->flips_diagonals;
    return normal_of_slope((side[1] - side[0]) * field->per_spacing[0],
                           (north[has_east_side] - south[has_east_side]) * field->per_spacing[1]);
}
