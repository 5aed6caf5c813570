/* The tables of component types and of agent fields. */
#include "shm/protocol/component_type.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "jostle/records.h"

#define BYTES_NAME "bytes"

static const struct {
    const char *name;
    struct value_type type;
} types[] = {
    [JOSTLE_TYPE_BYTES] = {BYTES_NAME, {VALUE_BYTES, 0}}, [JOSTLE_TYPE_U8] = {"u8", {VALUE_UNSIGNED, 1}},
    [JOSTLE_TYPE_U16] = {"u16", {VALUE_UNSIGNED, 2}},     [JOSTLE_TYPE_U32] = {"u32", {VALUE_UNSIGNED, 4}},
    [JOSTLE_TYPE_U64] = {"u64", {VALUE_UNSIGNED, 8}},     [JOSTLE_TYPE_I8] = {"i8", {VALUE_SIGNED, 1}},
    [JOSTLE_TYPE_I16] = {"i16", {VALUE_SIGNED, 2}},       [JOSTLE_TYPE_I32] = {"i32", {VALUE_SIGNED, 4}},
    [JOSTLE_TYPE_I64] = {"i64", {VALUE_SIGNED, 8}},       [JOSTLE_TYPE_F32] = {"f32", {VALUE_REAL, 4}},
    [JOSTLE_TYPE_F64] = {"f64", {VALUE_REAL, 8}},
};
enum { TYPE_COUNT = sizeof types / sizeof *types };

uint32_t number_type_size(uint32_t type) { return type < TYPE_COUNT ? types[type].type.size_bytes : 0; }

struct value_type component_value_type(const jostle_component *component) {
    return (struct value_type){types[component->type].type.kind, component->size_bytes};
}

struct type_name component_type_name(const jostle_component *component) {
    struct type_name name;
    if (number_type_size(component->type))
        (void)snprintf(name.text, sizeof name.text, "%s", types[component->type].name);
    else
        (void)snprintf(name.text, sizeof name.text, BYTES_NAME "%u", component->size_bytes);
    return name;
}

bool component_type_parse(const char *name, jostle_component *component) {
    enum { MAX_DIGITS = 9 };
    for (uint32_t type = JOSTLE_TYPE_BYTES + 1; type < TYPE_COUNT; type++) {
        if (strcasecmp(name, types[type].name) != 0) continue;
        component->type = type;
        component->size_bytes = number_type_size(type);
        return true;
    }
    if (strncasecmp(name, BYTES_NAME, strlen(BYTES_NAME)) != 0) return false;
    const char *digits = name + strlen(BYTES_NAME);
    const size_t count = strspn(digits, "0123456789");
    if (count == 0 || count > MAX_DIGITS || digits[count]) return false;
    component->type = JOSTLE_TYPE_BYTES;
    component->size_bytes = (uint32_t)strtoul(digits, NULL, 10);
    return true;
}

int64_t read_signed(const void *value, uint32_t size_bytes) {
    const bool is_negative = ((const uint8_t *)value)[size_bytes - 1] & 0x80;
    int64_t number = is_negative ? -1 : 0;
    memcpy(&number, value, size_bytes);
    return number;
}

#define FIELD(name, member, kind, need) \
    { name, {kind, sizeof((jostle_agent){0}.member)}, offsetof(jostle_agent, member), need }

const struct agent_field_info agent_fields[AGENT_FIELD_COUNT] = {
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
