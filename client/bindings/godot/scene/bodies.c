#include "client/bindings/godot/scene/bodies.h"

#include "client/bindings/godot/scene/level_geometry.h"

/* Reading a shape takes about 4 us once Godot's code is in the processor's cache, which a step empties. So a
 * poll reads many shapes at a time. A cell of a grid map is only hashed. */
enum { UPDATES_PER_POLL = 10, SHAPES_PER_POLL = 80, CELLS_PER_POLLED_SHAPE = 256 };

/* Small shapes share a level with their neighbours. The squares repeat across a large map. */
enum { SQUARE_M = 64, SQUARE_COLUMNS = 32, SQUARE_ROWS = 16, SQUARE_LEVELS = SQUARE_COLUMNS * SQUARE_ROWS };
enum { MAX_SMALL_VERTICES = 3000 };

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

static void hash_by_level(const struct body *body, uint64_t hashes[LEVEL_COUNT]) {
    const struct shape *shapes = body->shapes.items;
    for (size_t i = 0; body->role == ROLE_STATIC && i < body->shapes.count; i++) {
        uint64_t *hash = &hashes[level_of_shape(body, &shapes[i])];
        *hash = shape_hash(&shapes[i], *hash + body->layer);
    }
}

/* A grid map spans many levels, of which an edit changes few. */
static void mark_changed_levels(struct bodies *bodies, const struct body *before, const struct body *after) {
    if (before->role != ROLE_STATIC && after->role != ROLE_STATIC) return;
    uint64_t old_hashes[LEVEL_COUNT] = {0}, new_hashes[LEVEL_COUNT] = {0};
    hash_by_level(before, old_hashes);
    hash_by_level(after, new_hashes);
    for (uint32_t i = 0; i < LEVEL_COUNT; i++) bodies->level_is_stale[i] |= old_hashes[i] != new_hashes[i];
}

/* ---- Finding bodies */

static int compare_id(const void *body, const void *id) {
    return ORDER_OF((*(struct body *const *)body)->id, *(const uint32_t *)id);
}

static int compare_node(const void *body, const void *node) {
    return ORDER_OF((*(struct body *const *)body)->node, *(const GDObjectInstanceID *)node);
}

struct body *bodies_find(const struct bodies *bodies, uint32_t id) {
    const struct array *used = &bodies->used.bodies;
    const size_t index = array_lower_bound(used, sizeof(struct body *), &id, compare_id);
    if (index == used->count) return NULL;
    struct body *body = body_at(used, index);
    return body->id == id && !body->is_removed ? body : NULL;
}

/* Also gives the node's place in by_node, whether or not it is there. */
static struct body *find_node(const struct bodies *bodies, GDObjectInstanceID node, size_t *place) {
    *place = array_lower_bound(&bodies->by_node, sizeof(struct body *), &node, compare_node);
    if (*place == bodies->by_node.count) return NULL;
    struct body *body = body_at(&bodies->by_node, *place);
    return body->node == node ? body : NULL;
}

/* ---- Adding and removing */

static void append_body(struct array *array, struct body *body) {
    struct body **entry = array_grow(array, 1, sizeof(struct body *));
    *entry = body;
}

static void enqueue(struct bodies *bodies, struct body *body) {
    if (!body->is_queued) *APPEND(&bodies->queue, GDObjectInstanceID) = body->node;
    body->is_queued = true;
    body->fingerprint = 0;
}

static void enqueue_owner(struct bodies *bodies, variant node) {
    size_t place;
    if (!is_class(node, "CollisionShape3D") && !is_class(node, "CollisionPolygon3D")) return;
    struct body *owner = find_node(bodies, to_instance_id(CALL(node, "get_parent")), &place);
    if (owner) enqueue(bodies, owner);
}

void bodies_add(struct bodies *bodies, variant node) {
    enum node_class class;
    size_t place;
    if (!classify_node(node, &class)) {
        enqueue_owner(bodies, node);
        return;
    }
    struct body *body = find_node(bodies, to_instance_id(node), &place);
    if (!body) {
        body = allocated(malloc(sizeof *body));
        *body = (struct body){.node = to_instance_id(node), .class = class, .is_quiet = bodies->is_quiet};
        struct body **entry = allocated(array_insert(&bodies->by_node, place, sizeof(struct body *)));
        *entry = body;
        append_body(&bodies->unused.bodies, body);
    }
    enqueue(bodies, body);
}

/* A node that is still entering the tree with its ancestors is added when Godot announces it. */
void bodies_add_tree(struct bodies *bodies, variant root) {
    SCOPE;
    if (!is_in_tree(root)) return;
    bodies_add(bodies, root);
    const variant children = CALL(root, "get_children", from_bool(true));
    for (size_t i = 0, count = size_of(children); i < count; i++)
        bodies_add_tree(bodies, item_of(children, i));
}

void bodies_remove(struct bodies *bodies, variant node) {
    size_t place;
    if (bodies->by_node.count == 0) return;
    struct body *body = find_node(bodies, to_instance_id(node), &place);
    if (!body) {
        enqueue_owner(bodies, node);
        return;
    }
    mark_changed_levels(bodies, body, &(const struct body){.role = ROLE_NONE});
    shapes_free(&body->shapes);
    body->role = ROLE_NONE;
    body->is_removed = bodies->lists_are_stale = true;
    array_remove(&bodies->by_node, place, sizeof(struct body *));
}

/* A body that has gained an id is in both lists until this is done for the unused one. */
static void compact(struct body_list *list, bool has_ids) {
    struct body **items = list->bodies.items;
    size_t kept = 0, next_to_poll = 0;
    for (size_t i = 0; i < list->bodies.count; i++) {
        const bool belongs = (items[i]->id != 0) == has_ids;
        if (belongs && items[i]->is_removed)
            body_free(items[i]);
        else if (belongs)
            items[kept++] = items[i];
        if (i < list->next_to_poll) next_to_poll = kept;
    }
    list->bodies.count = kept;
    list->next_to_poll = next_to_poll;
}

static void update_lists(struct bodies *bodies) {
    if (!bodies->lists_are_stale) return;
    bodies->lists_are_stale = false;
    compact(&bodies->unused, false);
    compact(&bodies->used, true);
    bodies->moving.count = 0;
    for (size_t i = 0; i < bodies->used.bodies.count; i++)
        if (body_at(&bodies->used.bodies, i)->role > ROLE_STATIC)
            append_body(&bodies->moving, body_at(&bodies->used.bodies, i));
}

void bodies_free(struct bodies *bodies) {
    update_lists(bodies);
    for (size_t i = 0; i < bodies->by_node.count; i++) body_free(body_at(&bodies->by_node, i));
    array_free(&bodies->used.bodies);
    array_free(&bodies->unused.bodies);
    array_free(&bodies->moving);
    array_free(&bodies->by_node);
    array_free(&bodies->queue);
    *bodies = (struct bodies){.last_id = bodies->last_id};
}

/* ---- Updating */

static void read_again(struct bodies *bodies, struct body *body, variant world) {
    struct body before = *body;
    if (!body_read(body, world)) return;
    if (!body->id) {
        body->id = ++bodies->last_id;
        append_body(&bodies->used.bodies, body);
    }
    bodies->lists_are_stale |= body->role != before.role;
    mark_changed_levels(bodies, &before, body);
    shapes_free(&before.shapes);
}

static void read_queue(struct bodies *bodies, size_t first, variant world) {
    for (size_t i = first, place; i < bodies->queue.count; i++) {
        struct body *body = find_node(bodies, ((const GDObjectInstanceID *)bodies->queue.items)[i], &place);
        if (!body) continue;
        body->is_queued = false;
        read_again(bodies, body, world);
    }
    update_lists(bodies);
}

void bodies_read_new(struct bodies *bodies, variant world) {
    read_queue(bodies, bodies->settled_count, world);
    bodies->settled_count = bodies->seen_count;
    bodies->seen_count = bodies->queue.count;
}

/* A body with many shapes takes the credit of later polls too. */
static void poll_list(struct bodies *bodies, struct body_list *list, variant world) {
    list->poll_credit = SHAPES_PER_POLL + (list->poll_credit < 0 ? list->poll_credit : 0);
    for (size_t visited = 0; visited < list->bodies.count && list->poll_credit > 0; visited++) {
        if (list->next_to_poll >= list->bodies.count) list->next_to_poll = 0;
        struct body *body = body_at(&list->bodies, list->next_to_poll++);
        if (body->role > ROLE_STATIC) continue;
        read_again(bodies, body, world);
        const size_t cost = body->shapes.count / (body->class == NODE_GRID_MAP ? CELLS_PER_POLLED_SHAPE : 1);
        list->poll_credit -= cost > 0 ? (int64_t)cost : 1;
    }
}

void bodies_update(struct bodies *bodies, variant world) {
    read_queue(bodies, 0, world);
    bodies->queue.count = bodies->settled_count = bodies->seen_count = 0;
    for (size_t i = 0; i < bodies->moving.count; i++) read_again(bodies, body_at(&bodies->moving, i), world);
    if (++bodies->update_count % UPDATES_PER_POLL == 0) {
        poll_list(bodies, &bodies->used, world);
        poll_list(bodies, &bodies->unused, world);
    }
    update_lists(bodies);
}
