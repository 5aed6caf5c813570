/* The members of jostle_agent as the columns of a table. */
#pragma once
#include "shm/protocol/component_type.h"

/* In the order of an export. */
enum agent_field {
    AGENT_ID,
    AGENT_X,
    AGENT_Y,
    AGENT_Z,
    AGENT_RADIUS,
    AGENT_HEIGHT,
    AGENT_MASS,
    AGENT_VX,
    AGENT_VY,
    AGENT_VZ,
    AGENT_PROFILE,
    AGENT_TEAM,
    AGENT_FLAGS,
    AGENT_CARRY,
    AGENT_FIELD_COUNT
};

/* A capsule's fields are given all together, or not at all. */
enum need { NEED_ALWAYS, NEED_FOR_CAPSULE, NEED_NEVER };

struct field {
    const char *name;
    struct value_type type;
    uint32_t offset_bytes;
    enum need need;
};

extern const struct field agent_fields[AGENT_FIELD_COUNT];
