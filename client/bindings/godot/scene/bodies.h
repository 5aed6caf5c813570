/* Keeps track of the nodes that agents collide with, and of their shapes.
 *
 * Godot says when a node is added or removed, but not when a static body is moved or a shape is disabled. So
 * each update reads the moving bodies, and every few updates read some of the others in turn. Neither depends
 * on the clock, so lockstep peers notice a change in the same step. */
#pragma once
#include "client/bindings/godot/scene/shapes.h"

/* The static shapes are divided among this many levels, so that a change rebuilds only a few of them. */
enum { LEVEL_COUNT = 1024 };

enum node_class {
    NODE_STATIC,
    NODE_ANIMATABLE,
    NODE_CHARACTER,
    NODE_RIGID,
    NODE_AREA,
    NODE_CSG,
    NODE_GRID_MAP
};

/* The last three are read in every update. */
enum body_role { ROLE_NONE, ROLE_STATIC, ROLE_OBSTACLE, ROLE_SENSOR, ROLE_CHARACTER };

struct body {
    uint32_t id; /* of its geometry; counts up from 1, and is never used again */
    GDObjectInstanceID node;
    enum node_class class;
    enum body_role role;
    uint32_t layer;
    uint16_t team;        /* of a character */
    struct array shapes;  /* of struct shape, all valid */
    uint64_t fingerprint; /* of a node whose shapes take long to read */
    const char *warning;  /* the last one that was printed */
    bool is_stale;        /* it is in the queue of bodies to read */
    bool is_removed;

    /* For moving_bodies.c: where it ended the last step. */
    struct array last_obstacles;
    point last_feet;
    bool has_last_feet;
};

/* A zeroed one is empty. */
struct bodies {
    struct array list;      /* of struct body, by id */
    struct array by_node;   /* the id of each node's body, sorted by the node */
    struct array stale_ids; /* of uint32_t */
    struct array moving;    /* of uint32_t: indices into the list */
    uint32_t last_id;
    bool has_removed, roles_changed;
    uint64_t update_count;
    size_t next_to_poll;
    int64_t poll_credit;
    bool level_is_stale[LEVEL_COUNT];
    bool is_quiet; /* warnings are kept in each body, and not printed */
};

/* These ignore a node of any other class. The next update reads a body that is added, or added again. */
void bodies_add(struct bodies *bodies, variant node);
void bodies_add_tree(struct bodies *bodies, variant root);
void bodies_remove(struct bodies *bodies, variant node);

/* Reads the bodies that are new or stale. Those outside the World3D get no role. */
void bodies_read_stale(struct bodies *bodies, variant world);

/* As above, and also reads the moving bodies and polls some others. */
void bodies_update(struct bodies *bodies, variant world);

/* Returns NULL if there is none. */
struct body *bodies_find(const struct bodies *bodies, uint32_t id);

void bodies_free(struct bodies *bodies);

/* Prints a warning with the node's path, unless it was the body's last. The text must be static. */
void body_warn(const struct bodies *bodies, struct body *body, const char *text);

/* Which level holds a static shape. A heightfield is in an odd one if it flips its diagonals. */
uint32_t level_of_shape(const struct body *body, const struct shape *shape);
