/* Transforms and rotations in double precision. They use only arithmetic and square roots, so that the same
 * scene gives the same geometry on every machine. */
#pragma once
#include <math.h>

#include "client/bindings/godot/gdextension/variant.h"

typedef struct {
    double at[3];
} point;

/* The axes are the images of x, y and z, so they carry the scale. */
struct affine {
    point axes[3], origin;
};

struct box {
    point centre, half;
};

static inline point point_add(point a, point b) {
    return (point){{a.at[0] + b.at[0], a.at[1] + b.at[1], a.at[2] + b.at[2]}};
}

static inline point point_scale(point a, double factor) {
    return (point){{a.at[0] * factor, a.at[1] * factor, a.at[2] * factor}};
}

static inline point point_sub(point a, point b) { return point_add(a, point_scale(b, -1)); }

static inline double point_dot(point a, point b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

static inline double point_length(point a) { return sqrt(point_dot(a, a)); }
static inline point point_of(vector3 a) { return (point){{a.x, a.y, a.z}}; }
static inline point point_at(const double a[3]) { return (point){{a[0], a[1], a[2]}}; }
static inline vector3 vector3_of_floats(const float a[3]) { return (vector3){a[0], a[1], a[2]}; }
static inline vector3 vector3_of(const double a[3]) {
    return (vector3){(float)a[0], (float)a[1], (float)a[2]};
}

static inline void store_floats(point a, float out[3]) {
    for (int axis = 0; axis < 3; axis++) out[axis] = (float)a.at[axis];
}

/* Whether a position is finite, and within the range that jostle allows. */
bool is_in_range(point position);

point point_cross(point a, point b);

struct affine affine_of(transform3d transform);
struct affine affine_multiply(const struct affine *outer, const struct affine *inner);
point affine_vector(const struct affine *transform, point vector);
point affine_point(const struct affine *transform, point position);

/* Whether the axes are perpendicular. They may be scaled and mirrored. */
bool affine_is_unsheared(const struct affine *transform);

/* The rotation, as a right-handed set of unit axes that keeps the direction of y. */
struct affine affine_rotation(const struct affine *transform);

/* The half extents, along the unit axes of `frame`, of a box once it is transformed. */
point affine_half_extents(const struct affine *transform, point half, const struct affine *frame);

struct box box_around(const vector3 *points, size_t count);

/* Quaternions are x, y, z, w. */
void quaternion_of(const struct affine *rotation, float quaternion[4]);

/* The shortest turn from one rotation to another, as its axis times its angle. */
point rotation_between(const float from[4], const float to[4]);

extern const struct affine world_axes;
