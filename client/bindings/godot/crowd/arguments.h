/* Checks the arguments of a crowd's methods. Each error names the parameter, and the item of an array. */
#pragma once
#include "client/bindings/godot/crowd/crowd.h"

/* A packed array that has a value for each of some items, or one value for all of them. */
struct broadcast {
    const unsigned char *items; /* NULL if it is empty */
    size_t stride_bytes;
};

/* With MAY_BE_NOWHERE a point may be Vector3.INF, which get_positions gives for an agent that is gone. */
enum presence { REQUIRED, MAY_BE_EMPTY, MAY_BE_NOWHERE };

/* What the values must be: each has `floats` components, whose magnitudes are at most `max`. */
struct value_rule {
    const char *name;
    size_t floats;
    double max;
    enum presence presence;
};

bool read_values(variant packed, size_t item_count, struct value_rule rule, struct broadcast *values,
                 struct error *error);

static inline const void *value_at(struct broadcast values, size_t index) {
    return values.items + index * values.stride_bytes;
}

static inline vector3 vector3_at(struct broadcast values, size_t index) {
    return *(const vector3 *)value_at(values, index);
}

bool check_positions(const char *name, struct packed_items positions, struct error *error);
bool check_team(variant team, int64_t min, struct error *error);

/* Visits the ids that name agents. Those of removed agents and of bodies are skipped, since a selection or an
 * answer often has some. */
struct agent_cursor {
    const struct agents *agents;
    struct packed_items ids;
    size_t next;
    size_t item;    /* the current id's place in the array */
    uint32_t index; /* its agent's */
};

struct agent_cursor cursor_over(const struct agents *agents, variant ids);
bool cursor_next(struct agent_cursor *cursor);
