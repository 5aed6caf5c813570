/* Looks after whole stores. For jostlectl and the tests: libjostle does not export this. A store's figures
 * and components are in jostle_store_get_info().
 *
 * Errors: as in jostle.h, a failed call leaves its words in jostle_last_error(). */
#pragma once
#include <stdint.h>

#include "jostle/store.h"

/* ---- Listing */

struct store_entry {
    char name[JOSTLE_STORE_NAME_BYTES]; /* terminated, but as its creator gave it: escape it to show it */
    uint32_t owner;
    uint32_t handle_count;
    uint64_t entity_count, commit, file_bytes;
    char problem[256]; /* printable; unless empty, the file is unreadable and only its size is known */
};

struct store_list {
    uint32_t count;
    struct store_entry *entries; /* by name */
};

/* The stores that this user may open. The socket is as for resolve_socket. Free a successful result. */
jostle_status store_list_fetch(const char *socket, struct store_list *list);
void store_list_free(struct store_list *list);

/* ---- Checking and copying. These work on the latest commit, while games go on. */

/* Told a few times a second how far a long call has come, in units of its own. May be NULL. */
struct store_progress {
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

struct store_totals {
    uint64_t commit, entity_count, chunk_count;
};

/* Reads the whole file. Damage is JOSTLE_E_STORAGE, and the words name the first. */
jostle_status store_check(jostle_store *store, const struct store_progress *progress,
                          struct store_totals *totals);

/* Writes a complete store file to the descriptor, which the caller syncs and closes. To restore it, put it in
 * the state directory; docs/store.md says how. */
jostle_status store_backup(jostle_store *store, int fd, const struct store_progress *progress,
                           struct store_totals *totals);

/* ---- Exporting and importing
 *
 * Rows travel in batches of up to the handle's max_entities. A batch takes the place of the handle's region,
 * and jostle_region_abandon() gives up the export or the import. So does any failure. */

/* Gives an empty batch, with a column for each of the info's first column_count components. */
jostle_status store_export_begin(jostle_store *store, jostle_region **batch, struct store_totals *totals);

/* Refills the batch, chunk by chunk and in no order of ids. A count of 0 ends the export. */
jostle_status store_export_next(jostle_region *batch);

/* As jostle_store_open, but a store that this creates is gone again unless something is committed to it. */
jostle_status store_open_for_import(const jostle_store_options *options, jostle_store **store);

/* Gives an empty batch whose columns are these components, in this order. Those that the store lacks are
 * defined by the commit. Add rows with jostle_region_spawn(), which here refuses an id of 0. */
jostle_status store_import_begin(jostle_store *store, const jostle_component *components,
                                 uint32_t component_count, jostle_region **batch);

#define NO_BAD_ROW UINT64_MAX

/* Hands over the batch's rows, and empties it. After a failure, bad_row is the row at fault, counted from 0
 * over all batches, or NO_BAD_ROW. */
jostle_status store_import_send(jostle_region *batch, uint64_t *bad_row);

/* Sends what is left, and adds every row to the store as one commit that is on disk when this returns. An id
 * that an earlier row or the store has is JOSTLE_E_INVALID, with bad_row. The totals are the whole store's.
 */
jostle_status store_import_commit(jostle_region *batch, const struct store_progress *progress,
                                  struct store_totals *totals, uint64_t *bad_row);
