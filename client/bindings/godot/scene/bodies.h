/* Keeps track of the nodes that agents collide with, and of their shapes.
 *
 * Godot says when a node is added or removed, but not when a static body is moved or a shape is disabled. So
 * each update reads the moving bodies, and every few updates read some of the others in turn. Neither depends
 * on the clock, so lockstep peers notice a change in the same step. */
#pragma once
#include "client/bindings/godot/scene/body.h"

/* The static shapes are divided among this many levels, so that a change rebuilds only a few of them. */
enum { LEVEL_COUNT = 1024 };

struct body_list {
    struct array bodies; /* of struct body * */
    size_t next_to_poll;
    int64_t poll_credit;
};

/* A zeroed one is empty. Bodies that have never had a role have no id, and are polled apart. So one peer's
 * debris and trigger areas cannot change its results. */
struct bodies {
    struct body_list used; /* by id; ids count up from 1, and none is given twice */
    struct body_list unused;
    struct array moving;              /* of struct body * */
    struct array by_node;             /* of struct body *, sorted by the node */
    struct array queue;               /* of the nodes that the next update reads */
    size_t settled_count, seen_count; /* how much of the queue bodies_read_new has read twice, and once */
    uint32_t last_id;
    uint64_t update_count;
    bool lists_are_stale;
    bool level_is_stale[LEVEL_COUNT];
    bool is_quiet; /* warnings are kept in each body, and not printed */
};

static inline struct body *body_at(const struct array *bodies, size_t index) {
    return ((struct body *const *)bodies->items)[index];
}

/* These take any node. The next update reads a body that is added or added again, or whose collision shape is
 * added or removed. */
void bodies_add(struct bodies *bodies, variant node);
void bodies_add_tree(struct bodies *bodies, variant root);
void bodies_remove(struct bodies *bodies, variant node);

/* Reads the queued bodies between two updates. A script may still be placing them, so the next call reads
 * them again, and so does the next update. */
void bodies_read_new(struct bodies *bodies, variant world);

/* Reads the queued and the moving bodies, and polls some others. */
void bodies_update(struct bodies *bodies, variant world);

/* Returns NULL if there is none. */
struct body *bodies_find(const struct bodies *bodies, uint32_t id);

void bodies_free(struct bodies *bodies);

/* Which level holds a static shape. A heightfield is in an odd one if it flips its diagonals. */
uint32_t level_of_shape(const struct body *body, const struct shape *shape);
