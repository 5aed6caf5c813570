/* The types of an entity's values, for its components and for the built-in fields of jostle_agent, with the
 * names that they have in CSV headers and on command lines. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/store_records.h"

/* For messages that list the valid types. */
#define TYPE_NAMES "u8 to u64, i8 to i64, f32, f64, or bytesN for N bytes"

enum value_kind { VALUE_UNSIGNED, VALUE_SIGNED, VALUE_REAL, VALUE_BYTES };

struct value_type {
    enum value_kind kind;
    uint32_t size_bytes;
};

/* An integer of any size is read and written through the first bytes of a uint64_t. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "components assume little-endian numbers");

/* Sign-extends an integer of that size. */
int64_t read_signed(const void *value, uint32_t size_bytes);

/* ---- Components */

/* The size of a numeric JOSTLE_TYPE_*, or 0 for any other value. */
uint32_t number_type_size(uint32_t type);

/* The component's type must be valid. */
struct value_type component_value_type(const jostle_component *component);

struct type_name {
    char text[16];
};

/* Returns a name such as "f32" or "bytes12". */
struct type_name component_type_name(const jostle_component *component);

/* Sets the component's type and size from such a name, ignoring case. Does not check the size's range. */
bool component_type_parse(const char *name, jostle_component *component);

/* ---- The members of jostle_agent, as the columns of a table */

/* An export writes the columns in this order. */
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

/* Whether an import must supply a column. The capsule's columns are given all together or not at all. */
enum need { NEED_ALWAYS, NEED_FOR_CAPSULE, NEED_NEVER };

struct agent_field_info {
    const char *name;
    struct value_type type;
    uint32_t offset_bytes;
    enum need need;
};

extern const struct agent_field_info agent_fields[AGENT_FIELD_COUNT];
