/* Reads the collision shapes of a node, and turns the simple ones into jostle's obstacles. */
#pragma once
#include "client/bindings/godot/scene/affine.h"
#include "jostle.h"

enum shape_kind {
    SHAPE_BOX,
    SHAPE_SPHERE,
    SHAPE_CYLINDER,
    SHAPE_CAPSULE,
    SHAPE_CONVEX,     /* `data` is a PackedVector3Array of points */
    SHAPE_TRIANGLES,  /* `data` is a PackedVector3Array, with three vertices a triangle */
    SHAPE_HEIGHT_MAP, /* `data` is a PackedFloat32Array, with `columns` heights a row */
    SHAPE_PLANE       /* the normal is `plane_normal`, and the centre of its bounds is on it */
};

struct shape {
    enum shape_kind kind;
    struct affine transform; /* to the world */
    struct box bounds;       /* before the transform; for the first four kinds, this is their whole size */
    point plane_normal;
    uint32_t columns;
    /* Godot copies an array before it changes one that is shared. So while `data` is kept, a shape whose
     * items are still at that address is unchanged. */
    variant data;
    struct packed_items items;
};

/* Each of these appends the node's enabled shapes to an array of struct shape. `known` has those of an
 * earlier read, whose bounds are used again. */
void read_collision_object(variant node, const struct array *known, struct array *shapes);
void read_csg_shape(variant node, struct array *shapes);
void read_grid_map(variant node, struct array *shapes);

void shapes_free(struct array *shapes);

/* It depends on the address of the data, so it is only for comparing shapes in this process. */
uint64_t shape_hash(const struct shape *shape, uint64_t seed);

/* NaN and FLT_MAX are how a height map has holes. */
bool is_hole(float height);

struct box shape_world_bounds(const struct shape *shape);

/* Whether the shape has volume under its transform, and is all within jostle's range. */
bool shape_is_valid(const struct shape *shape);

/* These append to an array of jostle_obstacle, and leave the id and layer at 0. The first appends nothing and
 * returns false unless obstacles can give the shape exactly. */
bool add_exact_obstacles(const struct shape *shape, struct array *obstacles);
void add_bounding_obstacle(const struct shape *shape, struct array *obstacles);
