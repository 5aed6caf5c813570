#include "client/bindings/godot/scene/shapes.h"

#include <float.h>

#include "shm/base/integer_hash.h"

/* Godot allows a size of 0, and jostle does not. */
#define MIN_HALF_EXTENT_M 1e-4

/* Scales that differ by less than this fraction are the same, after the rounding of Godot's transforms. */
#define SCALE_TOLERANCE 1e-4

/* ---- Reading one resource */

bool is_hole(float height) { return !(fabsf(height) < FLT_MAX); }

static struct box height_map_bounds(const struct shape *shape) {
    const float *heights = shape->items.items;
    const size_t rows = shape->items.count / shape->columns;
    double min = HUGE_VAL, max = -HUGE_VAL;
    for (size_t i = 0; i < shape->items.count; i++) {
        if (is_hole(heights[i])) continue;
        min = heights[i] < min ? heights[i] : min;
        max = heights[i] > max ? heights[i] : max;
    }
    if (min > max) min = max = 0;
    return (struct box){{{0, (min + max) / 2, 0}},
                        {{(shape->columns - 1) / 2.0, (max - min) / 2, (double)(rows - 1) / 2}}};
}

/* `known` may be NULL. Its bounds save a pass over the data, which a moving body would make in every step. */
static void take_data(struct shape *shape, enum shape_kind kind, variant data, const struct shape *known) {
    shape->kind = kind;
    retain(&shape->data, data);
    shape->items = items_of(data);
    if (known && known->items.items == shape->items.items && known->columns == shape->columns &&
        known->kind == kind)
        shape->bounds = known->bounds;
    else if (kind == SHAPE_HEIGHT_MAP)
        shape->bounds = height_map_bounds(shape);
    else
        shape->bounds = box_around(shape->items.items, shape->items.count);
}

static void read_round_shape(variant resource, enum shape_kind kind, struct shape *shape) {
    const double radius = to_float(CALL(resource, "get_radius"));
    const double half_height = kind == SHAPE_SPHERE ? radius : to_float(CALL(resource, "get_height")) / 2;
    shape->kind = kind;
    shape->bounds.half = (point){{radius, half_height, radius}};
}

static void read_plane(variant plane, struct shape *shape) {
    const point normal = point_of(to_vector3(get_property(plane, "normal")));
    shape->kind = SHAPE_PLANE;
    shape->plane_normal = normal;
    shape->bounds.centre =
        point_scale(normal, to_float(get_property(plane, "d")) / point_dot(normal, normal));
}

/* Returns false for a resource that is not solid, such as a separation ray. */
static bool read_resource(variant resource, const struct shape *known, struct shape *shape) {
    const char *class = to_object(resource) ? to_text(CALL(resource, "get_class")) : "";
    if (strcmp(class, "BoxShape3D") == 0) {
        shape->kind = SHAPE_BOX;
        shape->bounds.half = point_scale(point_of(to_vector3(CALL(resource, "get_size"))), 0.5);
    } else if (strcmp(class, "ConcavePolygonShape3D") == 0) {
        take_data(shape, SHAPE_TRIANGLES, CALL(resource, "get_faces"), known);
    } else if (strcmp(class, "ConvexPolygonShape3D") == 0) {
        take_data(shape, SHAPE_CONVEX, CALL(resource, "get_points"), known);
    } else if (strcmp(class, "CapsuleShape3D") == 0) {
        read_round_shape(resource, SHAPE_CAPSULE, shape);
    } else if (strcmp(class, "CylinderShape3D") == 0) {
        read_round_shape(resource, SHAPE_CYLINDER, shape);
    } else if (strcmp(class, "SphereShape3D") == 0) {
        read_round_shape(resource, SHAPE_SPHERE, shape);
    } else if (strcmp(class, "HeightMapShape3D") == 0) {
        shape->columns = (uint32_t)to_int(CALL(resource, "get_map_width"));
        take_data(shape, SHAPE_HEIGHT_MAP, CALL(resource, "get_map_data"), known);
    } else if (strcmp(class, "WorldBoundaryShape3D") == 0) {
        read_plane(CALL(resource, "get_plane"), shape);
    } else {
        return false;
    }
    return true;
}

static void add_shape(variant resource, const struct affine *parent, variant local_transform,
                      const struct array *known, struct array *shapes) {
    const struct affine local = affine_of(to_transform(local_transform));
    const struct shape *earlier =
        known && shapes->count < known->count ? (const struct shape *)known->items + shapes->count : NULL;
    struct shape shape = {.transform = affine_multiply(parent, &local)};
    if (read_resource(resource, earlier, &shape)) *APPEND(shapes, struct shape) = shape;
}

/* ---- Reading nodes */

static struct affine global_transform(variant node) {
    return affine_of(to_transform(CALL(node, "get_global_transform")));
}

void read_collision_object(variant node, const struct array *known, struct array *shapes) {
    const struct affine transform = global_transform(node);
    const struct packed_items owners = items_of(CALL(node, "get_shape_owners"));
    for (size_t i = 0; i < owners.count; i++) {
        SCOPE;
        const variant owner = from_int(((const int32_t *)owners.items)[i]);
        if (to_bool(CALL(node, "is_shape_owner_disabled", owner))) continue;
        const variant local = CALL(node, "shape_owner_get_transform", owner);
        const int64_t count = to_int(CALL(node, "shape_owner_get_shape_count", owner));
        for (int64_t shape = 0; shape < count; shape++)
            add_shape(CALL(node, "shape_owner_get_shape", owner, from_int(shape)), &transform, local, known,
                      shapes);
    }
}

void read_csg_shape(variant node, struct array *shapes) {
    add_shape(CALL(node, "bake_collision_shape"), &world_axes, CALL(node, "get_global_transform"), NULL,
              shapes);
}

static struct array read_item(variant library, variant item) {
    const variant pairs = CALL(library, "get_item_shapes", item);
    struct array shapes = {0};
    for (size_t pair = 0, end = size_of(pairs); pair + 1 < end; pair += 2)
        add_shape(item_of(pairs, pair), &world_axes, item_of(pairs, pair + 1), NULL, &shapes);
    return shapes;
}

static void add_cell(variant node, variant cell, const struct affine *map, double scale,
                     const struct array *item, struct array *shapes) {
    struct affine local = affine_of(to_transform(CALL(node, "get_cell_item_basis", cell)));
    local.origin = point_of(to_vector3(CALL(node, "map_to_local", cell)));
    for (int axis = 0; axis < 3; axis++) local.axes[axis] = point_scale(local.axes[axis], scale);
    const struct affine placed = affine_multiply(map, &local);
    for (size_t i = 0; i < item->count; i++) {
        const struct shape *original = (const struct shape *)item->items + i;
        struct shape *shape = APPEND(shapes, struct shape);
        *shape = *original;
        shape->transform = affine_multiply(&placed, &original->transform);
        shape->data = NIL;
        retain(&shape->data, original->data);
    }
}

void read_grid_map(variant node, struct array *shapes) {
    const variant library = CALL(node, "get_mesh_library");
    if (!to_object(library)) return;
    const struct affine transform = global_transform(node);
    const double scale = to_float(CALL(node, "get_cell_scale"));
    const variant items = CALL(library, "get_item_list");
    for (size_t item = 0, item_count = size_of(items); item < item_count; item++) {
        SCOPE;
        const variant cells = CALL(node, "get_used_cells_by_item", item_of(items, item));
        struct array item_shapes = read_item(library, item_of(items, item));
        /* The order of the cells follows the history of edits, which lockstep peers need not share. */
        CALL(cells, "sort");
        for (size_t i = 0, count = size_of(cells); i < count; i++)
            add_cell(node, item_of(cells, i), &transform, scale, &item_shapes, shapes);
        shapes_free(&item_shapes);
    }
}

uint64_t shape_hash(const struct shape *shape, uint64_t seed) {
    const point *axes = shape->transform.axes;
    const point points[] = {axes[0],
                            axes[1],
                            axes[2],
                            shape->transform.origin,
                            shape->bounds.centre,
                            shape->bounds.half,
                            shape->plane_normal};
    uint64_t hash = mix64(mix64(seed + shape->kind) ^ (uintptr_t)shape->items.items);
    for (size_t i = 0; i < sizeof points / sizeof *points; i++)
        for (int axis = 0; axis < 3; axis++) hash = mix64(hash ^ double_bits(points[i].at[axis]));
    return hash;
}

void shapes_free(struct array *shapes) {
    for (size_t i = 0; i < shapes->count; i++) retain(&((struct shape *)shapes->items)[i].data, NIL);
    array_free(shapes);
}

/* ---- Bounds and obstacles */

struct box shape_world_bounds(const struct shape *shape) {
    return (struct box){affine_point(&shape->transform, shape->bounds.centre),
                        affine_half_extents(&shape->transform, shape->bounds.half, &world_axes)};
}

bool shape_is_valid(const struct shape *shape) {
    const point *axes = shape->transform.axes;
    const struct box box = shape_world_bounds(shape);
    return fabs(point_dot(point_cross(axes[0], axes[1]), axes[2])) > 0 &&
           is_in_range(point_sub(box.centre, box.half)) && is_in_range(point_add(box.centre, box.half));
}

static void add_obstacle(uint32_t kind, point centre, point half, const struct affine *rotation,
                         struct array *obstacles) {
    jostle_obstacle *obstacle = APPEND(obstacles, jostle_obstacle);
    *obstacle = (jostle_obstacle){.shape = kind};
    quaternion_of(rotation, obstacle->rotation);
    for (int axis = 0; axis < 3; axis++) {
        obstacle->position[axis] = centre.at[axis];
        obstacle->half_extents[axis] = (float)fmax(half.at[axis], MIN_HALF_EXTENT_M);
    }
}

void add_bounding_obstacle(const struct shape *shape, struct array *obstacles) {
    const struct affine rotation = affine_rotation(&shape->transform);
    add_obstacle(JOSTLE_SHAPE_BOX, affine_point(&shape->transform, shape->bounds.centre),
                 affine_half_extents(&shape->transform, shape->bounds.half, &rotation), &rotation, obstacles);
}

static bool is_same_scale(double a, double b) { return fabs(a - b) <= SCALE_TOLERANCE * a; }

bool add_exact_obstacles(const struct shape *shape, struct array *obstacles) {
    if (shape->kind > SHAPE_CAPSULE || !affine_is_unsheared(&shape->transform)) return false;
    if (shape->kind == SHAPE_BOX) {
        add_bounding_obstacle(shape, obstacles);
        return true;
    }
    const point *axes = shape->transform.axes, centre = shape->transform.origin;
    const double width_scale = point_length(axes[0]), height_scale = point_length(axes[1]);
    if (!is_same_scale(width_scale, point_length(axes[2])) ||
        (shape->kind != SHAPE_CYLINDER && !is_same_scale(width_scale, height_scale)))
        return false;

    const struct affine rotation = affine_rotation(&shape->transform);
    const double radius = shape->bounds.half.at[0] * width_scale,
                 top = shape->bounds.half.at[1] * height_scale;
    const point ball = {{radius, radius, radius}};
    if (shape->kind == SHAPE_SPHERE) {
        add_obstacle(JOSTLE_SHAPE_SPHERE, centre, ball, &rotation, obstacles);
        return true;
    }
    const double half_length = shape->kind == SHAPE_CAPSULE ? top - radius : top;
    add_obstacle(JOSTLE_SHAPE_CYLINDER, centre, (point){{radius, half_length, radius}}, &rotation, obstacles);
    for (int end = -1; shape->kind == SHAPE_CAPSULE && end <= 1; end += 2)
        add_obstacle(JOSTLE_SHAPE_SPHERE, point_add(centre, point_scale(rotation.axes[1], end * half_length)),
                     ball, &rotation, obstacles);
    return true;
}
