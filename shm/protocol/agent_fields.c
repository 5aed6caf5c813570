#include "shm/protocol/agent_fields.h"

#include <stddef.h>

#include "jostle/records.h"

#define FIELD(name, member, kind, need) \
    { name, {kind, sizeof((jostle_agent){0}.member)}, offsetof(jostle_agent, member), need }

const struct field agent_fields[AGENT_FIELD_COUNT] = {
    FIELD("id", id, VALUE_UNSIGNED, NEED_ALWAYS),
    FIELD("x", position[0], VALUE_REAL, NEED_ALWAYS),
    FIELD("y", position[1], VALUE_REAL, NEED_ALWAYS),
    FIELD("z", position[2], VALUE_REAL, NEED_ALWAYS),
    FIELD("radius", radius, VALUE_REAL, NEED_FOR_CAPSULE),
    FIELD("height", height, VALUE_REAL, NEED_FOR_CAPSULE),
    FIELD("mass", mass, VALUE_REAL, NEED_FOR_CAPSULE),
    FIELD("vx", velocity[0], VALUE_REAL, NEED_NEVER),
    FIELD("vy", velocity[1], VALUE_REAL, NEED_NEVER),
    FIELD("vz", velocity[2], VALUE_REAL, NEED_NEVER),
    FIELD("profile", profile, VALUE_UNSIGNED, NEED_NEVER),
    FIELD("team", team, VALUE_UNSIGNED, NEED_NEVER),
    FIELD("flags", flags, VALUE_UNSIGNED, NEED_NEVER),
    FIELD("carry", carry, VALUE_UNSIGNED, NEED_NEVER),
};
