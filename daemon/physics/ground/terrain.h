/* Reads a heightfield. Triangles are numbered two to a cell, row by row. */
#pragma once
#include "daemon/physics/compiler.h"
#include "daemon/physics/level.h"
#include "daemon/physics/rules.h"

/* The surface over a place, or at the nearest edge of the field. Over a hole it is where the surface would
 * be. */
struct terrain_sample {
    float height; /* from the origin */
    float slope[2];
    bool solid; /* within the field, and no hole */
};

/* In cells from the first sample. */
INLINE double terrain_coordinate(const struct field *field, uint32_t axis, const double origin[3],
                                 float offset) {
    return (origin[axis] - field->origin[axis] + (double)offset) * (double)field->per_spacing[axis];
}

INLINE double terrain_clamp(double coordinate, uint32_t cells) {
    return coordinate < 0.0 ? 0.0 : coordinate > (double)cells ? (double)cells : coordinate;
}

INLINE uint32_t terrain_cell(double coordinate, uint32_t cells) {
    const uint32_t cell = (uint32_t)terrain_clamp(coordinate, cells);
    return cell < cells ? cell : cells - 1;
}

INLINE struct terrain_sample terrain_at(const struct field *field, const double origin[3], float x, float y) {
    const uint32_t columns = field->columns - 1, rows = field->rows - 1;
    const double u = terrain_coordinate(field, 0, origin, x), v = terrain_coordinate(field, 1, origin, y);
    const double held_u = terrain_clamp(u, columns), held_v = terrain_clamp(v, rows);
    const uint32_t column = terrain_cell(u, columns), row = terrain_cell(v, rows);
    const float across = (float)(held_u - column), along = (float)(held_v - row);
    const float *near = &field->heights[(size_t)row * field->columns + column], *far = near + field->columns;
    const float *middle = across >= along ? &near[1] : &far[0];
    const float first = *middle - near[0], second = far[1] - *middle;
    const float rises[2] = {first, second};
    const float rise_x = rises[across < along], rise_y = rises[across >= along];
    /* Fields laid edge to edge must leave no crack between them, whatever the rounding. */
    const bool within = fabs(u - held_u) < 1e-3 && fabs(v - held_v) < 1e-3;
    return (struct terrain_sample){
        .height =
            (float)(field->origin[2] - origin[2] + (double)near[0]) + (rise_x * across + rise_y * along),
        .slope = {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]},
        .solid = within && (!field->has_holes || field->flatness[(size_t)row * columns + column] != 0),
    };
}

/* A cell with no more flatness than this may be too steep to walk on. */
INLINE uint32_t terrain_steep_flatness(float slope_cosine) {
    return 1 + (uint32_t)(254.0f * most(slope_cosine, LEAST_GROUND_NORMAL));
}

INLINE vec3 terrain_normal(const struct terrain_sample *sample) {
    const vec3 normal = {-sample->slope[0], -sample->slope[1], 1.0f};
    return vec_scale(normal, 1.0f / vec_length(normal));
}

INLINE vec3 terrain_corner(const struct field *field, uint32_t column, uint32_t row, const double origin[3]) {
    return (vec3){(float)(field->origin[0] - origin[0] + column * (double)field->spacing[0]),
                  (float)(field->origin[1] - origin[1] + row * (double)field->spacing[1]),
                  (float)(field->origin[2] - origin[2] +
                          (double)field->heights[(size_t)row * field->columns + column])};
}

static inline struct triangle terrain_triangle(const struct field *field, uint32_t number,
                                               const double origin[3]) {
    const uint32_t column = number / 2 % (field->columns - 1), row = number / 2 / (field->columns - 1);
    const vec3 first = terrain_corner(field, column, row, origin),
               last = terrain_corner(field, column + 1, row + 1, origin);
    const bool far_half = number % 2;
    const vec3 middle = terrain_corner(field, column + !far_half, row + far_half, origin);
    const float to_middle = middle.z - first.z, to_last = last.z - middle.z;
    const struct terrain_sample sample = {
        .slope = {(far_half ? to_last : to_middle) * field->per_spacing[0],
                  (far_half ? to_middle : to_last) * field->per_spacing[1]}};
    return (struct triangle){{first, far_half ? last : middle, far_half ? middle : last},
                             terrain_normal(&sample)};
}
