/* The types that a component may have, and their names in CSV titles and on command lines. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/store_records.h"

#define TYPE_NAMES "u8 to u64, i8 to i64, f32, f64, or bytesN for N bytes"

enum value_kind { VALUE_UNSIGNED, VALUE_SIGNED, VALUE_REAL, VALUE_BYTES };

struct value_type {
    enum value_kind kind;
    uint32_t size_bytes;
};

/* Whole numbers are written and read through the first bytes of a uint64_t. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "components assume little-endian numbers");

/* The size of a JOSTLE_TYPE_* that is a number, and 0 for any other value. */
uint32_t number_type_size(uint32_t type);

/* For a component whose type is valid. */
struct value_type component_value_type(const jostle_component *component);

struct type_name {
    char text[16];
};

/* Such as "f32" or "bytes12". */
struct type_name component_type_name(const jostle_component *component);

/* Sets the component's type and size from such a name, in any case. The size is not checked. */
bool component_type_parse(const char *name, jostle_component *component);

/* Reads a signed number of that size. */
int64_t read_signed(const void *value, uint32_t size_bytes);
