/* A component's column is titled NAME:TYPE. In the name, %XX stands for any byte. */
#pragma once
#include "client/ctl/store/value.h"
#include "jostle/store.h"

#define TYPE_NAMES "u8 to u64, i8 to i64, f32, f64, or bytesN for N bytes"

struct title {
    char text[3 * JOSTLE_STORE_NAME_BYTES + 16];
};

/* Plain ASCII, which needs no quotes and which no spreadsheet takes for a formula. */
struct title title_of(const jostle_component *component);

/* False if the title does not end in a type. */
bool title_read_type(const char *title, struct value_type *type);

/* For a title that has that type. The problem holds only the reason. */
bool title_read_component(const char *title, struct value_type type, jostle_component *component,
                          struct problem *problem);
