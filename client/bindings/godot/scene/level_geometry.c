#include "client/bindings/godot/scene/level_geometry.h"

#include "client/bindings/godot/scene/convex_hull.h"
#include "shm/validate/ranges.h"

/* A round shape that is stretched becomes a hull with this many sides, which is at most 1% too small. */
enum { RING_POINTS = 32 };
#define RING_COSINE 0.9807852804032304
#define RING_SINE 0.19509032201612825

/* An axis counts as aligned if it strays by under 1 mm in a kilometre. */
#define MAX_AXIS_ERROR 1e-6

/* ---- Height maps */

/* Returns the world axis along which a vector lies, or -1. */
static int aligned_axis(point vector) {
    for (int axis = 0; axis < 3; axis++) {
        const double across = fabs(vector.at[(axis + 1) % 3]) + fabs(vector.at[(axis + 2) % 3]);
        if (across <= MAX_AXIS_ERROR * fabs(vector.at[axis])) return axis;
    }
    return -1;
}

/* Godot splits a cell from (x + 1, z) to (x, z + 1). Reversing one of the two axes gives jostle's diagonal.
 */
bool is_heightfield(const struct shape *shape, bool *flips_diagonals) {
    const point *axes = shape->transform.axes;
    if (shape->kind != SHAPE_HEIGHT_MAP || aligned_axis(axes[1]) != 1 || axes[1].at[1] < 0) return false;
    const int x_along = aligned_axis(axes[0]), z_along = aligned_axis(axes[2]);
    if (x_along < 0 || z_along < 0) return false;
    *flips_diagonals = (axes[0].at[x_along] > 0) == (axes[2].at[z_along] > 0);
    return true;
}

/* How a walk along one of the world's horizontal axes passes through a height map's samples. */
struct sample_walk {
    uint32_t count;
    ptrdiff_t first, stride;
    float spacing;
};

static struct sample_walk walk_along(const struct shape *shape, int world_axis) {
    const bool is_along_row = aligned_axis(shape->transform.axes[0]) == world_axis;
    const double step = shape->transform.axes[is_along_row ? 0 : 2].at[world_axis];
    const uint32_t count = is_along_row ? shape->columns : (uint32_t)(shape->items.count / shape->columns);
    const ptrdiff_t stride = is_along_row ? 1 : shape->columns;
    return step > 0 ? (struct sample_walk){count, 0, stride, (float)step}
                    : (struct sample_walk){count, stride * (count - 1), -stride, (float)-step};
}

static void mark_cells_around(const jostle_heightfield *field, uint32_t column, uint32_t row,
                              uint8_t *holes) {
    for (uint32_t r = row > 0 ? row - 1 : 0; r <= row && r < field->rows - 1; r++)
        for (uint32_t c = column > 0 ? column - 1 : 0; c <= column && c < field->columns - 1; c++)
            holes[(size_t)r * (field->columns - 1) + c] = 1;
}

static jostle_heightfield make_heightfield(const struct shape *shape) {
    const struct sample_walk x = walk_along(shape, 0), z = walk_along(shape, 2);
    const point origin = shape->transform.origin;
    const double height_scale = shape->transform.axes[1].at[1];
    const float *samples = (const float *)shape->items.items + x.first + z.first;
    float *heights = allocated(malloc(shape->items.count * sizeof *heights));
    uint8_t *holes = NULL;
    jostle_heightfield field = {.position = {origin.at[0] - x.spacing * (x.count - 1.0) / 2, origin.at[1],
                                             origin.at[2] - z.spacing * (z.count - 1.0) / 2},
                                .spacing = {x.spacing, z.spacing},
                                .columns = x.count,
                                .rows = z.count,
                                .heights = heights};
    for (uint32_t row = 0; row < field.rows; row++)
        for (uint32_t column = 0; column < field.columns; column++) {
            const float sample = samples[row * z.stride + column * x.stride];
            *heights++ = (float)((is_hole(sample) ? shape->bounds.centre.at[1] : sample) * height_scale);
            if (!is_hole(sample)) continue;
            if (!holes) holes = allocated(calloc(shape->items.count, 1));
            mark_cells_around(&field, column, row, holes);
        }
    field.holes = holes;
    return field;
}

static void triangulate_height_map(const struct shape *shape, struct array *vertices) {
    static const uint32_t corners[6][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 1}};
    const float *samples = shape->items.items;
    const size_t columns = shape->columns, rows = shape->items.count / columns;
    for (size_t cell = 0; cell < (columns - 1) * (rows - 1); cell++) {
        vector3 *triangles = array_grow(vertices, 6, sizeof *triangles);
        bool has_hole = false;
        for (int i = 0; i < 6; i++) {
            const size_t x = cell % (columns - 1) + corners[i][0], z = cell / (columns - 1) + corners[i][1];
            triangles[i] = (vector3){(float)((double)x - shape->bounds.half.at[0]), samples[z * columns + x],
                                     (float)((double)z - shape->bounds.half.at[2])};
            has_hole |= is_hole(triangles[i].y);
        }
        if (has_hole) vertices->count -= 6;
    }
}

/* ---- Shapes that are stretched or sheared */

static void advance_angle(double *cosine, double *sine) {
    const double next = *cosine * RING_COSINE - *sine * RING_SINE;
    *sine = *sine * RING_COSINE + *cosine * RING_SINE;
    *cosine = next;
}

/* Adds a ring at the height, and another as far below the centre. */
static void add_rings(double radius, double height, struct array *points) {
    double cosine = 1, sine = 0;
    for (int i = 0; i < RING_POINTS; i++, advance_angle(&cosine, &sine))
        for (int side = -1; side <= 1; side += 2)
            *APPEND(points, vector3) = vector3_of((double[]){radius * cosine, side * height, radius * sine});
}

static void add_surface_points(const struct shape *shape, struct array *points) {
    const double *half = shape->bounds.half.at;
    double cosine = 1, sine = 0;
    if (shape->kind == SHAPE_BOX)
        for (int i = 0; i < 8; i++)
            *APPEND(points, vector3) = vector3_of((double[]){
                i & 1 ? half[0] : -half[0], i & 2 ? half[1] : -half[1], i & 4 ? half[2] : -half[2]});
    else if (shape->kind == SHAPE_CYLINDER)
        add_rings(half[0], half[1], points);
    else
        for (int i = 0; i <= RING_POINTS / 4; i++, advance_angle(&cosine, &sine))
            add_rings(half[0] * cosine, half[1] - half[0] + half[0] * sine, points);
}

/* ---- Meshes and planes */

/* Returns false for a hull with too many corners. */
static bool triangulate(const struct shape *shape, struct array *vertices) {
    const size_t count = shape->items.count;
    if (shape->kind == SHAPE_CONVEX) return convex_hull(shape->items.items, count, vertices);
    if (shape->kind == SHAPE_HEIGHT_MAP) {
        triangulate_height_map(shape, vertices);
    } else if (shape->kind == SHAPE_TRIANGLES) {
        if (count > 0)
            memcpy(array_grow(vertices, count, sizeof(vector3)), shape->items.items, count * sizeof(vector3));
    } else {
        struct array points = {0};
        add_surface_points(shape, &points);
        (void)convex_hull(points.items, points.count, vertices);
        array_free(&points);
    }
    return true;
}

static bool add_mesh(struct level_geometry *geometry, const struct shape *shape, uint32_t id,
                     uint32_t layer) {
    struct array vertices = {0};
    const bool fits = triangulate(shape, &vertices);
    if (vertices.count < 3) {
        array_free(&vertices);
        return fits;
    }
    vector3 *vertex = vertices.items;
    for (size_t i = 0; i < vertices.count; i++)
        vertex[i] = vector3_of(affine_vector(&shape->transform, point_of(vertex[i])).at);
    const double *origin = shape->transform.origin.at;
    *APPEND(&geometry->meshes, jostle_mesh) = (jostle_mesh){.position = {origin[0], origin[1], origin[2]},
                                                            .vertices = vertices.items,
                                                            .vertex_count = (uint32_t)vertices.count,
                                                            .triangle_count = (uint32_t)(vertices.count / 3),
                                                            .id = id,
                                                            .layer = layer};
    for (uint32_t i = (uint32_t)geometry->counting.count; i < vertices.count; i++)
        *APPEND(&geometry->counting, uint32_t) = i;
    return true;
}

/* A normal is transformed by the cofactors, whose sign follows the determinant's. */
static jostle_plane make_plane(const struct shape *shape, uint32_t id, uint32_t layer) {
    const point *axes = shape->transform.axes,
                position = affine_point(&shape->transform, shape->bounds.centre);
    const struct affine cofactors = {.axes = {point_cross(axes[1], axes[2]), point_cross(axes[2], axes[0]),
                                              point_cross(axes[0], axes[1])}};
    const point normal = affine_vector(&cofactors, shape->plane_normal);
    jostle_plane plane = {
        .position = {position.at[0], position.at[1], position.at[2]}, .id = id, .layer = layer};
    store_floats(
        point_scale(normal, copysign(1, point_dot(axes[0], cofactors.axes[0])) / point_length(normal)),
        plane.normal);
    return plane;
}

/* ---- The geometry */

bool level_geometry_add(struct level_geometry *geometry, const struct shape *shape, uint32_t id,
                        uint32_t layer) {
    const size_t first_obstacle = geometry->obstacles.count;
    bool flips_diagonals, is_exact = true;
    if (shape->kind == SHAPE_HEIGHT_MAP && (shape->columns < 2 || shape->items.count / shape->columns < 2))
        return true;
    if (shape->kind == SHAPE_PLANE) {
        *APPEND(&geometry->planes, jostle_plane) = make_plane(shape, id, layer);
    } else if (is_heightfield(shape, &flips_diagonals)) {
        jostle_heightfield *field = APPEND(&geometry->heightfields, jostle_heightfield);
        *field = make_heightfield(shape);
        field->id = id;
        field->layer = layer;
    } else if (point_length(shape_world_bounds(shape).half) > MAX_HALF_EXTENT_M ||
               !add_exact_obstacles(shape, &geometry->obstacles)) {
        is_exact = add_mesh(geometry, shape, id, layer);
    }
    if (!is_exact) add_bounding_obstacle(shape, &geometry->obstacles);
    jostle_obstacle *obstacles = geometry->obstacles.items;
    for (size_t i = first_obstacle; i < geometry->obstacles.count; i++) {
        obstacles[i].id = id;
        obstacles[i].layer = layer;
    }
    return is_exact;
}

jostle_geometry level_geometry_finish(struct level_geometry *geometry) {
    jostle_mesh *meshes = geometry->meshes.items;
    for (size_t i = 0; i < geometry->meshes.count; i++) meshes[i].indices = geometry->counting.items;
    return (jostle_geometry){.size = sizeof(jostle_geometry),
                             .obstacle_count = (uint32_t)geometry->obstacles.count,
                             .plane_count = (uint32_t)geometry->planes.count,
                             .heightfield_count = (uint32_t)geometry->heightfields.count,
                             .mesh_count = (uint32_t)geometry->meshes.count,
                             .obstacles = geometry->obstacles.items,
                             .planes = geometry->planes.items,
                             .heightfields = geometry->heightfields.items,
                             .meshes = meshes};
}

void level_geometry_free(struct level_geometry *geometry) {
    const jostle_heightfield *fields = geometry->heightfields.items;
    const jostle_mesh *meshes = geometry->meshes.items;
    for (size_t i = 0; i < geometry->heightfields.count; i++) {
        free((void *)fields[i].heights);
        free((void *)fields[i].holes);
    }
    for (size_t i = 0; i < geometry->meshes.count; i++) free((void *)meshes[i].vertices);
    array_free(&geometry->obstacles);
    array_free(&geometry->planes);
    array_free(&geometry->heightfields);
    array_free(&geometry->meshes);
    array_free(&geometry->counting);
}
