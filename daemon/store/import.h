/* Adds or updates any number of entities as one commit. They are gathered in memory of their own, and then
 * staged in the file while games go on. */
#pragma once
#include "daemon/store/store.h"

struct import;

/* The rows will have these components. The fields are those of a store_import. NULL after a failure. */
struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, uint32_t updated_fields, struct failure *failure);

/* A failure's row counts from the import's first. */
bool import_rows(struct import *import, uint32_t row_count, struct failure *failure);

/* It is on disk when this returns. Gives how many of its rows were for entities that the store had. */
bool import_commit(struct import *import, uint64_t *updated_count, struct failure *failure);

/* Of the store, as the commit left it. */
const struct store_header *import_header(const struct import *import);

/* After any failure, or the commit. Takes NULL. */
void import_end(struct import *import);
