/* Adds any number of entities as one commit. They are gathered in memory of their own, and go straight to the
 * file, so that a full disk leaves the store as it was. */
#pragma once
#include "daemon/store/store.h"

struct import;

/* The rows will have these components. NULL after a failure. */
struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, struct failure *failure);

/* A failure's row counts from the import's first. */
bool import_rows(struct import *import, uint32_t row_count, struct failure *failure);

/* Other commits wait meanwhile. */
bool import_commit(struct import *import, struct failure *failure);

/* Of the store, as the commit left it. */
const struct store_header *import_header(const struct import *import);

/* After any failure, or the commit. Takes NULL. */
void import_end(struct import *import);
