#include "client/bindings/godot/scene/affine.h"

#include "shm/validate/ranges.h"

/* Godot's transforms are products of floats, so perpendicular axes are only nearly so. */
#define MAX_SHEAR 1e-4

const struct affine world_axes = {.axes = {{{1, 0, 0}}, {{0, 1, 0}}, {{0, 0, 1}}}};

bool is_in_range(point position) {
    return fabs(position.at[0]) <= MAX_COORDINATE_M && fabs(position.at[1]) <= MAX_COORDINATE_M &&
           fabs(position.at[2]) <= MAX_COORDINATE_M;
}

point point_cross(point a, point b) {
    return (point){{a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                    a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

static point normalised(point a) { return point_scale(a, 1 / point_length(a)); }

struct affine affine_of(transform3d transform) {
    struct affine affine;
    for (int row = 0; row < 3; row++) {
        for (int axis = 0; axis < 3; axis++) affine.axes[axis].at[row] = transform.basis[row][axis];
        affine.origin.at[row] = transform.origin[row];
    }
    return affine;
}

point affine_vector(const struct affine *transform, point vector) {
    point sum = {{0}};
    for (int axis = 0; axis < 3; axis++)
        sum = point_add(sum, point_scale(transform->axes[axis], vector.at[axis]));
    return sum;
}

point affine_point(const struct affine *transform, point position) {
    return point_add(transform->origin, affine_vector(transform, position));
}

struct affine affine_multiply(const struct affine *outer, const struct affine *inner) {
    struct affine product = {.origin = affine_point(outer, inner->origin)};
    for (int axis = 0; axis < 3; axis++) product.axes[axis] = affine_vector(outer, inner->axes[axis]);
    return product;
}

bool affine_is_unsheared(const struct affine *transform) {
    for (int axis = 0; axis < 3; axis++) {
        const point a = transform->axes[axis], b = transform->axes[(axis + 1) % 3];
        if (!(fabs(point_dot(a, b)) <= MAX_SHEAR * point_length(a) * point_length(b))) return false;
    }
    return true;
}

struct affine affine_rotation(const struct affine *transform) {
    const point y = normalised(transform->axes[1]), z = normalised(point_cross(transform->axes[0], y));
    return (struct affine){.axes = {point_cross(y, z), y, z}};
}

point affine_half_extents(const struct affine *transform, point half, const struct affine *frame) {
    point extents = {{0}};
    for (int along = 0; along < 3; along++)
        for (int axis = 0; axis < 3; axis++)
            extents.at[along] += fabs(point_dot(frame->axes[along], transform->axes[axis])) * half.at[axis];
    return extents;
}

struct box box_around(const vector3 *points, size_t count) {
    struct box box = {0};
    for (int axis = 0; axis < 3 && count > 0; axis++) {
        double min = HUGE_VAL, max = -HUGE_VAL;
        bool has_nan = false;
        for (size_t i = 0; i < count; i++) {
            const double value = point_of(points[i]).at[axis];
            has_nan |= __builtin_isnan(value) != 0;
            min = value < min ? value : min;
            max = value > max ? value : max;
        }
        box.centre.at[axis] = (min + max) / 2;
        box.half.at[axis] = has_nan ? HUGE_VAL : (max - min) / 2;
    }
    return box;
}

/* Each row of this symmetric matrix is a multiple of the quaternion. The one with the largest diagonal entry
 * is the most accurate. */
void quaternion_of(const struct affine *rotation, float quaternion[4]) {
    const double *x = rotation->axes[0].at, *y = rotation->axes[1].at, *z = rotation->axes[2].at;
    const double products[4][4] = {{1 + x[0] - y[1] - z[2], x[1] + y[0], x[2] + z[0], y[2] - z[1]},
                                   {x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]},
                                   {x[2] + z[0], y[2] + z[1], 1 - x[0] - y[1] + z[2], x[1] - y[0]},
                                   {y[2] - z[1], z[0] - x[2], x[1] - y[0], 1 + x[0] + y[1] + z[2]}};
    int best = 3;
    for (int i = 0; i < 3; i++)
        if (products[i][i] > products[best][best]) best = i;
    for (int i = 0; i < 4; i++) quaternion[i] = (float)(products[best][i] / (2 * sqrt(products[best][best])));
}

/* For a tangent from 0 to 1. Halving the angle twice leaves a series that converges quickly. */
static double arc_tangent(double tangent) {
    for (int i = 0; i < 2; i++) tangent /= 1 + sqrt(1 + tangent * tangent);
    const double square = tangent * tangent;
    return 4 * tangent * (1 - square * (1.0 / 3 - square * (1.0 / 5 - square * (1.0 / 7 - square / 9))));
}

point rotation_between(const float from[4], const float to[4]) {
    const point a = {{from[0], from[1], from[2]}}, b = {{to[0], to[1], to[2]}};
    const point axis =
        point_add(point_sub(point_scale(b, from[3]), point_scale(a, to[3])), point_cross(a, b));
    const double cosine = (double)from[3] * to[3] + point_dot(a, b), sine = point_length(axis);
    if (sine == 0) return (point){{0}};
    const double angle = 4 * arc_tangent(sine / (1 + fabs(cosine)));
    return point_scale(axis, copysign(angle, cosine) / sine);
}
