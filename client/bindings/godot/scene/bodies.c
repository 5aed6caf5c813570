#include "client/bindings/godot/scene/bodies.h"

#include "client/bindings/godot/scene/level_geometry.h"
#include "shm/base/integer_hash.h"

/* Reading a shape takes about 4 us once Godot's code is in the processor's cache, which a step empties. So a
 * poll reads many shapes at a time. A cell of a grid map is only hashed. */
enum { UPDATES_PER_POLL = 10, SHAPES_PER_POLL = 80, CELLS_PER_POLLED_SHAPE = 256 };

/* Small shapes share a level with their neighbours. The squares repeat across a large map. */
enum { SQUARE_M = 64, SQUARE_COLUMNS = 32, SQUARE_ROWS = 16, SQUARE_LEVELS = SQUARE_COLUMNS * SQUARE_ROWS };
enum { MAX_SMALL_VERTICES = 3000 };

struct node_entry {
    GDObjectInstanceID node;
    uint32_t id;
};

/* ---- Levels */

uint32_t level_of_shape(const struct body *body, const struct shape *shape) {
    const struct box box = shape_world_bounds(shape);
    bool flips_diagonals = false;
    if (is_heightfield(shape, &flips_diagonals) || shape->kind == SHAPE_PLANE ||
        shape->items.count > MAX_SMALL_VERTICES || point_length(box.half) > SQUARE_M) {
        const size_t index = (size_t)(shape - (const struct shape *)body->shapes.items);
        return SQUARE_LEVELS +
               (uint32_t)((body->id + index) * 2 + flips_diagonals) % (LEVEL_COUNT - SQUARE_LEVELS);
    }
    const uint32_t column = (uint32_t)(int32_t)floor(box.centre.at[0] / SQUARE_M) % SQUARE_COLUMNS;
    const uint32_t row = (uint32_t)(int32_t)floor(box.centre.at[2] / SQUARE_M) % SQUARE_ROWS;
    return row * SQUARE_COLUMNS + column;
}

static void mark_levels_stale(struct bodies *bodies, const struct body *body) {
    const struct shape *shapes = body->shapes.items;
    for (size_t i = 0; body->role == ROLE_STATIC && i < body->shapes.count; i++)
        bodies->level_is_stale[level_of_shape(body, &shapes[i])] = true;
}

/* ---- Finding bodies */

static int compare_id(const void *body, const void *id) {
    return ORDER_OF(((const struct body *)body)->id, *(const uint32_t *)id);
}

static int compare_node(const void *entry, const void *node) {
    return ORDER_OF(((const struct node_entry *)entry)->node, *(const GDObjectInstanceID *)node);
}

struct body *bodies_find(const struct bodies *bodies, uint32_t id) {
    struct body *list = bodies->list.items;
    const size_t index = array_lower_bound(&bodies->list, sizeof *list, &id, compare_id);
    return index < bodies->list.count && list[index].id == id && !list[index].is_removed ? &list[index]
                                                                                         : NULL;
}

/* Also gives the node's place in by_node, whether or not it is there. */
static struct body *find_node(const struct bodies *bodies, GDObjectInstanceID node, size_t *place) {
    const struct node_entry *entries = bodies->by_node.items;
    *place = array_lower_bound(&bodies->by_node, sizeof *entries, &node, compare_node);
    return *place < bodies->by_node.count && entries[*place].node == node
               ? bodies_find(bodies, entries[*place].id)
               : NULL;
}

void body_warn(const struct bodies *bodies, struct body *body, const char *text) {
    if (body->warning != text && !bodies->is_quiet)
        push_warning("JostleCrowd: %s %s", to_text(CALL(from_instance_id(body->node), "get_path")), text);
    body->warning = text;
}

/* ---- Adding and removing */

static bool classify(variant node, enum node_class *class) {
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
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++) {
        *class = classes[i].class;
        if (is_class(node, classes[i].name)) return true;
    }
    return false;
}

static void mark_stale(struct bodies *bodies, struct body *body) {
    if (!body->is_stale) *APPEND(&bodies->stale_ids, uint32_t) = body->id;
    body->is_stale = true;
    body->fingerprint = 0;
}

void bodies_add(struct bodies *bodies, variant node) {
    enum node_class class;
    size_t place;
    if (!is_class(node, "Node3D") || !classify(node, &class)) return;
    struct body *body = find_node(bodies, to_instance_id(node), &place);
    if (!body) {
        body = APPEND(&bodies->list, struct body);
        *body = (struct body){.id = ++bodies->last_id, .node = to_instance_id(node), .class = class};
        struct node_entry *entry = allocated(array_insert(&bodies->by_node, place, sizeof *entry));
        *entry = (struct node_entry){body->node, body->id};
    }
    mark_stale(bodies, body);
}

/* A node that is still entering the tree with its ancestors is added when Godot announces it. */
void bodies_add_tree(struct bodies *bodies, variant root) {
    SCOPE;
    if (!to_bool(CALL(root, "is_inside_tree"))) return;
    bodies_add(bodies, root);
    const variant children = CALL(root, "get_children", from_bool(true));
    for (size_t i = 0, count = size_of(children); i < count; i++)
        bodies_add_tree(bodies, item_of(children, i));
}

static void free_body(struct body *body) {
    shapes_free(&body->shapes);
    array_free(&body->last_obstacles);
}

void bodies_remove(struct bodies *bodies, variant node) {
    size_t place;
    struct body *body = find_node(bodies, to_instance_id(node), &place);
    if (!body) return;
    mark_levels_stale(bodies, body);
    free_body(body);
    body->role = ROLE_NONE;
    body->is_removed = bodies->has_removed = true;
    array_remove(&bodies->by_node, place, sizeof(struct node_entry));
}

static void drop_removed(struct bodies *bodies) {
    struct body *list = bodies->list.items;
    size_t kept = 0, next_to_poll = 0;
    for (size_t i = 0; i < bodies->list.count; i++) {
        if (i == bodies->next_to_poll) next_to_poll = kept;
        if (!list[i].is_removed) list[kept++] = list[i];
    }
    bodies->list.count = kept;
    bodies->next_to_poll = next_to_poll;
    bodies->has_removed = false;
    bodies->roles_changed = true;
}

void bodies_free(struct bodies *bodies) {
    for (size_t i = 0; i < bodies->list.count; i++) free_body((struct body *)bodies->list.items + i);
    array_free(&bodies->list);
    array_free(&bodies->by_node);
    array_free(&bodies->stale_ids);
    array_free(&bodies->moving);
    *bodies = (struct bodies){.last_id = bodies->last_id};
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
        const variant meshes = CALL(node, "get_meshes");
        return mix64(hash ^ (size_of(meshes) > 1 ? to_instance_id(item_of(meshes, 1)) : 0)) | 1;
    }
    static const char *const properties[] = {"data",          "mesh_library",  "cell_size",    "cell_scale",
                                             "cell_center_x", "cell_center_y", "cell_center_z"};
    for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
        hash = add_to_hash(hash, get_property(node, properties[i]));
    return hash | 1;
}

static void drop_invalid_shapes(const struct bodies *bodies, struct body *body, struct array *shapes) {
    struct shape *items = shapes->items;
    size_t kept = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        if (shape_is_valid(&items[i])) {
            items[kept++] = items[i];
            continue;
        }
        retain(&items[i].data, NIL);
        body_warn(
            bodies, body,
            "has a shape that agents ignore, because it is scaled to nothing, is not finite, or is over "
            "2,000 km from the origin.");
    }
    shapes->count = kept;
}

static struct array read_shapes(const struct bodies *bodies, struct body *body, variant node) {
    struct array shapes = {0};
    if (body->class == NODE_CSG)
        read_csg_shape(node, &shapes);
    else if (body->class == NODE_GRID_MAP)
        read_grid_map(node, &shapes);
    else
        read_collision_object(node, &body->shapes, &shapes);
    drop_invalid_shapes(bodies, body, &shapes);
    return shapes;
}

static uint16_t read_team(const struct bodies *bodies, struct body *body, variant node) {
    const variant team = CALL(node, "get_meta", from_name("jostle_team"), from_int(0));
    if (type_of(team) == TYPE(INT) && to_int(team) >= 0 && to_int(team) <= UINT16_MAX)
        return (uint16_t)to_int(team);
    body_warn(bodies, body, "has no team, because its jostle_team is not an integer from 0 to 65535.");
    return 0;
}

static void read_body(struct bodies *bodies, struct body *body, variant world) {
    SCOPE;
    const variant node = from_instance_id(body->node);
    const uint32_t layer = (uint32_t)to_int(CALL(node, "get_collision_layer"));
    const enum body_role role = layer ? role_of(body, node, world) : ROLE_NONE;
    const uint64_t fingerprint = role != ROLE_NONE ? fingerprint_of(body, node) : 0;
    const bool is_same_kind = role == body->role && layer == body->layer;
    if (role == ROLE_CHARACTER) body->team = read_team(bodies, body, node);
    if (is_same_kind && fingerprint && fingerprint == body->fingerprint) return;
    body->fingerprint = fingerprint;

    struct array shapes = role != ROLE_NONE ? read_shapes(bodies, body, node) : (struct array){0};
    if (is_same_kind && shapes_are_equal(&shapes, &body->shapes)) {
        shapes_free(&shapes);
        return;
    }
    mark_levels_stale(bodies, body);
    shapes_free(&body->shapes);
    if (role != body->role) {
        bodies->roles_changed = true;
        body->last_obstacles.count = 0;
        body->has_last_feet = false;
    }
    body->shapes = shapes;
    body->role = role;
    body->layer = layer;
    mark_levels_stale(bodies, body);
}

/* ---- Updating */

static void list_moving(struct bodies *bodies) {
    const struct body *list = bodies->list.items;
    if (!bodies->roles_changed) return;
    bodies->roles_changed = false;
    bodies->moving.count = 0;
    for (uint32_t i = 0; i < bodies->list.count; i++)
        if (list[i].role > ROLE_STATIC) *APPEND(&bodies->moving, uint32_t) = i;
}

void bodies_read_stale(struct bodies *bodies, variant world) {
    if (bodies->has_removed) drop_removed(bodies);
    for (size_t i = 0; i < bodies->stale_ids.count; i++) {
        struct body *body = bodies_find(bodies, ((const uint32_t *)bodies->stale_ids.items)[i]);
        if (!body) continue;
        body->is_stale = false;
        read_body(bodies, body, world);
    }
    bodies->stale_ids.count = 0;
    list_moving(bodies);
}

/* A body with many shapes takes the credit of later polls too. */
static void poll_bodies(struct bodies *bodies, variant world) {
    bodies->poll_credit = SHAPES_PER_POLL + (bodies->poll_credit < 0 ? bodies->poll_credit : 0);
    for (size_t visited = 0; visited < bodies->list.count && bodies->poll_credit > 0; visited++) {
        if (bodies->next_to_poll >= bodies->list.count) bodies->next_to_poll = 0;
        struct body *body = (struct body *)bodies->list.items + bodies->next_to_poll++;
        if (body->role > ROLE_STATIC) continue;
        read_body(bodies, body, world);
        const size_t cost = body->shapes.count / (body->class == NODE_GRID_MAP ? CELLS_PER_POLLED_SHAPE : 1);
        bodies->poll_credit -= cost > 0 ? (int64_t)cost : 1;
    }
}

void bodies_update(struct bodies *bodies, variant world) {
    bodies_read_stale(bodies, world);
    for (size_t i = 0; i < bodies->moving.count; i++)
        read_body(bodies, (struct body *)bodies->list.items + ((const uint32_t *)bodies->moving.items)[i],
                  world);
    if (++bodies->update_count % UPDATES_PER_POLL == 0) poll_bodies(bodies, world);
    list_moving(bodies);
}
