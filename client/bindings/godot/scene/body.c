#include "client/bindings/godot/scene/body.h"

#include "shm/base/integer_hash.h"

void body_warn(struct body *body, const char *text) {
    if (body->warning != text && !body->is_quiet)
        push_warning("JostleCrowd: %s %s", to_text(CALL(from_instance_id(body->node), "get_path")), text);
    body->warning = text;
}

bool classify_node(variant node, enum node_class *class) {
    /* AnimatableBody3D extends StaticBody3D, so it comes first. */
    static const struct {
        const char *name;
        enum node_class class;
    } classes[] = {{"AnimatableBody3D", NODE_ANIMATABLE},
                   {"StaticBody3D", NODE_STATIC},
                   {"CharacterBody3D", NODE_CHARACTER},
                   {"PhysicsBody3D", NODE_RIGID},
                   {"Area3D", NODE_AREA},
                   {"CSGShape3D", NODE_CSG},
                   {"GridMap", NODE_GRID_MAP}};
    if (!is_class(node, "Node3D")) return false;
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++) {
        *class = classes[i].class;
        if (is_class(node, classes[i].name)) return true;
    }
    return false;
}

void body_free(struct body *body) {
    shapes_free(&body->shapes);
    array_free(&body->last_obstacles);
    free(body);
}

/* ---- Reading a body */

static bool is_in_group(variant node, const char *group) {
    return to_bool(CALL(node, "is_in_group", from_name(group)));
}

/* A body whose processing is disabled leaves the physics server's space, unless it asks to stay. */
static bool has_collision(const struct body *body, variant node) {
    if (body->class == NODE_GRID_MAP) return true;
    if (body->class == NODE_CSG)
        return to_bool(CALL(node, "is_root_shape")) && to_bool(CALL(node, "is_using_collision"));
    return to_bool(CALL(get_singleton("PhysicsServer3D"),
                        body->class == NODE_AREA ? "area_get_space" : "body_get_space",
                        CALL(node, "get_rid")));
}

static enum body_role role_of(const struct body *body, variant node, variant world) {
    if ((body->class == NODE_AREA && !is_in_group(node, "jostle_sensor")) ||
        (body->class == NODE_RIGID && !is_in_group(node, "jostle_obstacle")) ||
        to_object(CALL(node, "get_world_3d")) != to_object(world) || is_in_group(node, "jostle_ignore") ||
        !has_collision(body, node))
        return ROLE_NONE;
    if (body->class == NODE_AREA) return ROLE_SENSOR;
    if (body->class == NODE_ANIMATABLE || is_in_group(node, "jostle_obstacle")) return ROLE_OBSTACLE;
    return body->class == NODE_CHARACTER ? ROLE_CHARACTER : ROLE_STATIC;
}

static uint64_t add_to_hash(uint64_t hash, variant value) {
    return mix64(hash ^ (uint64_t)godot.variant_hash(&value));
}

/* Returns 0 for a node whose shapes are quick to read. A CSG shape makes a new mesh whenever it changes. */
static uint64_t fingerprint_of(const struct body *body, variant node) {
    if (body->class < NODE_CSG) return 0;
    uint64_t hash = add_to_hash(1, CALL(node, "get_global_transform"));
    if (body->class == NODE_CSG) {
        /* Godot defers a CSG shape's first build, and until then its collision is empty. */
        if (size_of(CALL(node, "get_meshes")) == 0) CALL(node, "_update_shape");
        const variant meshes = CALL(node, "get_meshes");
        return mix64(hash ^ (size_of(meshes) > 1 ? to_instance_id(item_of(meshes, 1)) : 0)) | 1;
    }
    static const char *const properties[] = {"data",          "mesh_library",  "cell_size",    "cell_scale",
                                             "cell_center_x", "cell_center_y", "cell_center_z"};
    for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
        hash = add_to_hash(hash, get_property(node, properties[i]));
    return hash | 1;
}

static uint64_t hash_shapes(const struct array *shapes) {
    uint64_t hash = 1;
    for (size_t i = 0; i < shapes->count; i++)
        hash = shape_hash((const struct shape *)shapes->items + i, hash);
    return hash;
}

static void drop_invalid_shapes(struct body *body, struct array *shapes) {
    struct shape *items = shapes->items;
    size_t kept = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        if (shape_is_valid(&items[i])) {
            items[kept++] = items[i];
            continue;
        }
        retain(&items[i].data, NIL);
        body_warn(
            body,
            "has a shape that agents ignore, because it is scaled to nothing, is not finite, or is over "
            "2,000 km from the origin.");
    }
    shapes->count = kept;
}

static struct array read_shapes(struct body *body, variant node) {
    struct array shapes = {0};
    if (body->class == NODE_CSG)
        read_csg_shape(node, &shapes);
    else if (body->class == NODE_GRID_MAP)
        read_grid_map(node, &shapes);
    else
        read_collision_object(node, &body->shapes, &shapes);
    drop_invalid_shapes(body, &shapes);
    return shapes;
}

static uint16_t read_team(struct body *body, variant node) {
    const variant team = CALL(node, "get_meta", from_name("jostle_team"), from_int(0));
    if (type_of(team) == TYPE(INT) && to_int(team) >= 0 && to_int(team) <= UINT16_MAX)
        return (uint16_t)to_int(team);
    body_warn(body, "has no team, because its jostle_team is not an integer from 0 to 65535.");
    return 0;
}

bool body_read(struct body *body, variant world) {
    SCOPE;
    const variant node = from_instance_id(body->node);
    const uint32_t layer = (uint32_t)to_int(CALL(node, "get_collision_layer"));
    const enum body_role role = layer ? role_of(body, node, world) : ROLE_NONE;
    if (role == ROLE_NONE && body->role == ROLE_NONE) return false;
    const uint64_t fingerprint = role != ROLE_NONE ? fingerprint_of(body, node) : 0;
    const bool is_same_kind = role == body->role && layer == body->layer;
    if (role == ROLE_CHARACTER) body->team = read_team(body, node);
    if (is_same_kind && fingerprint && fingerprint == body->fingerprint) return false;
    body->fingerprint = fingerprint;

    struct array shapes = role != ROLE_NONE ? read_shapes(body, node) : (struct array){0};
    if (is_same_kind && hash_shapes(&shapes) == hash_shapes(&body->shapes)) {
        shapes_free(&shapes);
        return false;
    }
    if (role != body->role) {
        body->last_obstacles.count = 0;
        body->has_last_feet = false;
    }
    body->shapes = shapes;
    body->role = role;
    body->layer = layer;
    return true;
}
