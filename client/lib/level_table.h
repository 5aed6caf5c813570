/* A world's levels as the library keeps them: which exist, and how far the back end has built each.
 *
 * Threads: the world's, except that any thread may push onto `arrivals`. */
#pragma once
#include <stdatomic.h>

#include "jostle.h"
#include "shm/protocol/level_edits.h"

enum level_state {
    LEVEL_NOT_SENT, /* to the solver; every level returns to this when the daemon goes away */
    LEVEL_SENT,
    LEVEL_HELD,
    LEVEL_REFUSED, /* `error` says why. It is final unless the level has been built before. */
};

static inline bool level_is_pending(enum level_state state) {
    return state == LEVEL_NOT_SENT || state == LEVEL_SENT;
}

/* A back end embeds this at the start of its own struct. */
struct jostle_level {
    jostle_world *world;
    jostle_level *next; /* among the arrivals, or the destroyed levels */
    uint64_t id;
    uint64_t last_sequence; /* of the last frame that names it */
    enum level_state state;
    bool is_built;     /* it has been held, so `info` is set and frames may name it */
    bool is_destroyed; /* by the game; it stays until its frames are solved and its versions are gone */
    jostle_level_info info;
    struct error error;

    /* A base has the sizes of its heightfields, and a version has its edits. */
    jostle_level *base; /* NULL in a base */
    uint32_t version_count, field_count;
    struct field_size *fields;
    struct level_edits *edits;
    const jostle_level *parent; /* only while jostle_patch_level runs */
};

struct level_table {
    _Atomic(jostle_level *) arrivals; /* started, but not yet in the table; the newest is first */
    struct array all;                 /* of pointers, by address */
    jostle_level *destroyed;
    uint64_t last_id;
    uint32_t pending_count; /* of the levels that are LEVEL_NOT_SENT or LEVEL_SENT */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_LEVEL(name, table)                                                                     \
    for (jostle_level **at_ = (table)->all.items, **end_ = at_ ? at_ + (table)->all.count : at_, *name; \
         at_ != end_ && (name = *at_); at_++)
/* NOLINTEND(bugprone-macro-parentheses) */

void level_set_state(struct level_table *table, jostle_level *level, enum level_state state);

/* For a level that the solver has built. */
void level_set_held(struct level_table *table, jostle_level *level, const jostle_level_info *info);

/* Returns the next level that waits to be sent and that the game still wants, or NULL. */
jostle_level *levels_next_to_send(const struct level_table *table, bool is_version);

/* The address may be dangling, so it is only compared. Returns NULL unless it is a level that the game has.
 */
jostle_level *levels_find(const struct level_table *table, const jostle_level *address);

void levels_take_arrivals(struct level_table *table);

/* A level that does not fit stays outside the table, with id 0, and is refused. */
void levels_add(struct level_table *table, jostle_level *level);

void levels_remove(struct level_table *table, jostle_level *level);
