/* A component's column is titled NAME:TYPE. In the name, %XX stands for any byte. */
#pragma once
#include "client/ctl/store/value.h"
#include "jostle/store.h"

struct title {
    char text[3 * JOSTLE_STORE_NAME_BYTES + 16];
};

/* Plain ASCII, which needs no quotes and which no spreadsheet takes for a formula. */
struct title title_of(const jostle_component *component);

/* Gives a component with no name yet. False if the title does not end in a type. */
bool title_read_type(const char *title, jostle_component *component);

/* Then gives it its name. The problem holds only the reason. */
bool title_read_name(const char *title, jostle_component *component, struct error *error);
