/* Adds or updates any number of entities as one commit, while games go on committing.
 *
 * Threads: the handle's. Several imports of a store may receive rows at once, but commit one at a time. */
#pragma once
#include "daemon/store/store.h"

struct import;

/* The rows will have a column for each of the components. `updated_fields` is as in struct store_import.
 * Returns NULL on failure. */
struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, uint32_t updated_fields, struct error *error);

/* Receives a batch from the handle's rows. */
bool import_rows(struct import *import, uint32_t row_count, struct error *error);

/* The import is on disk when this succeeds. Outputs how many of its rows updated an existing entity. */
bool import_commit(struct import *import, uint64_t *updated_count, struct error *error);

/* After a failure: the row that caused it, counted from 0 over all batches, or NO_BAD_ROW. */
uint64_t import_bad_row(const struct import *import);

/* After a commit: the store's header, as the import left it. */
const struct store_header *import_header(const struct import *import);

/* Call this after the commit, or after any failure. Accepts NULL. */
void import_end(struct import *import);
