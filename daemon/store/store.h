/* One open store, as its handles use it.
 *
 * Threads: each handle has one at a time, and may block it on the disk. Any number work side by side.
 * Errors:  a call that fails has changed nothing. */
#pragma once
#include "daemon/store/rows.h"

/* These may change between calls. */
struct store_limits {
    uint64_t entities;
    uint64_t memory_bytes; /* of one store's chunks */
    uint64_t import_bytes; /* of all imports under way */
    uint32_t store_count;
};

struct store;
struct store_file;

/* The caller fills in the last three. */
struct store_handle {
    struct store *store;
    struct store_file *file; /* for reading */
    struct store_limits limits;
    struct onlooker onlooker;
    struct row_memory memory;
};

/* Also tells the store of the handle's limit on memory. */
void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_figures *figures);

/* The last commit of that epoch that the store has; 0 if none was saved, and UINT64_MAX if it is the present.
 */
bool store_find_epoch(const struct store_handle *handle, uint64_t epoch, uint64_t *last_commit,
                      struct failure *failure);

/* A new component is a commit, and is on disk when this returns. */
bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct failure *failure);

bool store_find(const struct store_handle *handle, uint64_t id, jostle_agent *agent, struct failure *failure);

/* Gives the first of so many ids that the store has never held, and will give to nobody else. */
uint64_t store_lease_ids(const struct store_handle *handle, uint32_t count);

bool store_sync(const struct store_handle *handle, struct failure *failure);
