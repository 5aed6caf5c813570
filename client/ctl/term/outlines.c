#include "client/ctl/term/outlines.h"

#include <math.h>
#include <stddef.h>

enum { RING_CORNERS = 16, BOX_CORNERS = 8 };

/* The upward part of a wall's normal is under this. */
#define STEEPEST_FLOOR 0.25

struct point {
    double at[3];
};

static int up_axis(const struct view *view) { return view->is_y_up ? 1 : 2; }

static struct point cross(const double a[3], const double b[3]) {
    return (struct point){{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
}

static double length_squared(const double a[3]) { return a[0] * a[0] + a[1] * a[1] + a[2] * a[2]; }

static bool is_steep(const struct view *view, const double normal[3]) {
    return fabs(normal[up_axis(view)]) < STEEPEST_FLOOR * sqrt(length_squared(normal));
}

/* From the shape's own axes to the world's. A sphere is left level, so that its ring is its outline. */
static struct point place(const jostle_obstacle *shape, struct point point) {
    const double axis[3] = {shape->rotation[0], shape->rotation[1], shape->rotation[2]},
                 w = shape->rotation[3];
    const double norm = length_squared(axis) + w * w;
    const double twice = norm > 0.0 && shape->shape != JOSTLE_SHAPE_SPHERE ? 2.0 / norm : 0.0;
    const struct point once = cross(axis, point.at), again = cross(axis, once.at);
    for (int i = 0; i < 3; i++) point.at[i] += shape->position[i] + twice * (w * once.at[i] + again.at[i]);
    return point;
}

static void outline_box(struct picture *picture, const struct view *view, const jostle_obstacle *box) {
    struct point corners[BOX_CORNERS];
    for (int corner = 0; corner < BOX_CORNERS; corner++) {
        for (int i = 0; i < 3; i++)
            corners[corner].at[i] = (corner >> i & 1 ? 1.0 : -1.0) * box->half_extents[i];
        corners[corner] = place(box, corners[corner]);
        for (int bit = 1; bit < BOX_CORNERS; bit *= 2)
            if (corner & bit) picture_draw_wall(picture, view, corners[corner - bit].at, corners[corner].at);
    }
}

static struct point on_ring(const struct view *view, const jostle_obstacle *shape, int corner,
                            double height) {
    const double angle = 2 * M_PI * corner / RING_CORNERS;
    struct point point = {{shape->half_extents[0] * cos(angle)}};
    point.at[3 - up_axis(view)] = shape->half_extents[0] * sin(angle);
    point.at[up_axis(view)] = height;
    return place(shape, point);
}

static void outline_round(struct picture *picture, const struct view *view, const jostle_obstacle *shape) {
    const double half = shape->shape == JOSTLE_SHAPE_CYLINDER ? shape->half_extents[up_axis(view)] : 0.0;
    for (int corner = 0; corner < RING_CORNERS; corner++) {
        const struct point top = on_ring(view, shape, corner, half),
                           foot = on_ring(view, shape, corner, -half);
        picture_draw_wall(picture, view, top.at, foot.at);
        picture_draw_wall(picture, view, top.at, on_ring(view, shape, corner + 1, half).at);
        picture_draw_wall(picture, view, foot.at, on_ring(view, shape, corner + 1, -half).at);
    }
}

void outline_obstacles(struct picture *picture, const struct view *view, const jostle_obstacle *obstacles,
                       uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        (obstacles[i].shape == JOSTLE_SHAPE_BOX ? outline_box : outline_round)(picture, view, &obstacles[i]);
}

static void outline_plane(struct picture *picture, const struct view *view, const jostle_plane *plane) {
    const double normal[3] = {plane->normal[0], plane->normal[1], plane->normal[2]}, beyond_any_world = 1e11;
    if (!is_steep(view, normal)) return;
    struct point up = {{0}}, from, to;
    up.at[up_axis(view)] = beyond_any_world / sqrt(length_squared(normal));
    const struct point along = cross(normal, up.at);
    for (int i = 0; i < 3; i++) {
        from.at[i] = plane->position[i] - along.at[i];
        to.at[i] = plane->position[i] + along.at[i];
    }
    picture_draw_wall(picture, view, from.at, to.at);
}

static void outline_triangle(struct picture *picture, const struct view *view, const jostle_mesh *mesh,
                             size_t triangle) {
    double corners[3][3], sides[2][3];
    for (size_t i = 0; i < 3; i++) {
        for (size_t k = 0; k < 3; k++)
            corners[k][i] =
                mesh->position[i] + mesh->vertices[3 * (size_t)mesh->indices[3 * triangle + k] + i];
        for (size_t k = 0; k < 2; k++) sides[k][i] = corners[k + 1][i] - corners[0][i];
    }
    if (!is_steep(view, cross(sides[0], sides[1]).at)) return;
    for (int k = 0; k < 3; k++) picture_draw_wall(picture, view, corners[k], corners[(k + 1) % 3]);
}

void outline_level(struct picture *picture, const struct view *view, const jostle_geometry *level) {
    outline_obstacles(picture, view, level->obstacles, level->obstacle_count);
    for (uint32_t i = 0; i < level->plane_count; i++) outline_plane(picture, view, &level->planes[i]);
    for (uint32_t i = 0; i < level->mesh_count; i++)
        for (size_t triangle = 0; triangle < level->meshes[i].triangle_count; triangle++)
            outline_triangle(picture, view, &level->meshes[i], triangle);
}
