/* A store's components, by index. A plain value. */
#pragma once
#include "daemon/store/failure.h"

struct schema {
    uint32_t count;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
};

/* The index of the component with exactly that name, or the count. */
uint32_t schema_find(const struct schema *schema, const char *name);

/* In these, the component's name need not be terminated. */

/* Checks a component and adds it. Names that differ only in case are allowed, since format 1 allowed them. */
bool schema_append(struct schema *schema, const jostle_component *component, struct failure *failure);

/* Finds the component, or checks it and adds it. One that had no type takes the given one. */
bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct failure *failure);

/* Gives the schema as the alteration would leave it, and the index that the component has before it. */
bool schema_alter(const struct schema *schema, const struct store_alter *request, struct schema *altered,
                  uint32_t *index, struct failure *failure);

bool schema_equals(const struct schema *a, const struct schema *b);
