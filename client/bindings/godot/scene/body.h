/* One node that agents may collide with: what part it plays, and its shapes as they were last read. */
#pragma once
#include "client/bindings/godot/scene/shapes.h"

enum node_class {
    NODE_STATIC,
    NODE_ANIMATABLE,
    NODE_CHARACTER,
    NODE_RIGID,
    NODE_AREA,
    NODE_CSG,
    NODE_GRID_MAP
};

/* The last three move. */
enum body_role { ROLE_NONE, ROLE_STATIC, ROLE_OBSTACLE, ROLE_SENSOR, ROLE_CHARACTER };

struct body {
    GDObjectInstanceID node;
    enum node_class class;
    enum body_role role;
    uint32_t layer;
    uint16_t team;        /* of a character */
    struct array shapes;  /* of struct shape, all valid */
    uint64_t fingerprint; /* of a node whose shapes take long to read; 0 forces a read */
    const char *warning;  /* the last one */
    bool is_quiet;        /* its warnings are not printed */

    /* For bodies.c. */
    uint32_t id; /* of its geometry; 0 until it first has a role */
    bool is_queued, is_removed;

    /* For moving_bodies.c: where it ended the last step. */
    struct array last_obstacles;
    point last_feet;
    bool has_last_feet;
};

/* Returns false for a node that cannot be a body. */
bool classify_node(variant node, enum node_class *class);

/* Reads the node again. One outside the World3D has no role. Returns true if its role, layer or shapes have
 * changed, and the caller must then free the shapes that it had before. */
bool body_read(struct body *body, variant world);

/* Prints a warning with the node's path, unless it was the body's last. The text must be static. */
void body_warn(struct body *body, const char *text);

void body_free(struct body *body);
