/* Administers whole stores: listing, checking, backing up, exporting, importing, altering and restoring. This
 * is for jostlectl and the tests, and libjostle does not export it. jostle_store_get_info() has a store's
 * statistics and components.
 *
 * Errors: as in jostle.h, a failed call leaves its message in jostle_last_error(). A change that returns
 *         JOSTLE_E_IN_DOUBT has been applied either completely or not at all. */
#pragma once
#include <stdint.h>

#include "jostle/store.h"
#include "shm/protocol/store_protocol.h"

/* jostle_store_open, with additional STORE_HELLO_* flags. */
jostle_status store_open_as(const jostle_store_options *options, uint32_t hello_flags, jostle_store **store);

/* ---- Listing stores and claims */

struct store_list {
    uint32_t count;
    /* Sorted by name. A name is terminated but may hold any bytes. An error text is safe to print. */
    struct store_status *entries;
};

/* Lists the stores that this user may open or administer. `socket` is as for resolve_socket. Free the list
 * after a success. */
jostle_status store_list_fetch(const char *socket, struct store_list *list);
void store_list_free(struct store_list *list);

struct claim_list {
    uint32_t count;
    struct store_claim_message *claims; /* oldest first; the caller frees them after a success */
};

jostle_status store_claims_fetch(jostle_store *store, struct claim_list *list);

/* Revokes the claims of one process, or of EVERY_PROCESS, and outputs how many there were. */
jostle_status store_evict(jostle_store *store, uint64_t pid, uint32_t *count);

/* ---- Checking and backing up. These work on the latest commit, while games go on. */

/* Called a few times a second during a long call. Only the ratio done / total has a meaning. Every function
 * accepts NULL in place of this. */
struct store_progress {
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

struct store_totals {
    uint64_t commit, entity_count, chunk_count;
};

/* Reads the whole file. JOSTLE_E_STORAGE reports the first damage, or commits that are missing or unsaved. */
jostle_status store_check(jostle_store *store, const struct store_progress *progress,
                          struct store_totals *totals);

/* Checks a store that has lost synced commits, and lets it continue without them. */
jostle_status store_accept_loss(jostle_store *store, const struct store_progress *progress,
                                struct store_totals *totals);

/* Some of the rows of a dump, laid out as shm/protocol/store_format.h describes. */
struct dump_batch {
    unsigned char *bytes;
    uint64_t size_bytes;
    bool is_complete; /* the dump has ended, and has passed every check */
};

jostle_status store_backup_begin(jostle_store *store, const struct store_progress *progress,
                                 struct store_totals *totals);

/* A complete batch may come with JOSTLE_E_STORAGE. The backup is then valid, but the store has commits that
 * are missing or unsaved. */
jostle_status store_backup_next(jostle_store *store, const struct store_progress *progress,
                                struct dump_batch *batch);
void store_backup_abandon(jostle_store *store);

/* ---- Exporting and importing
 *
 * Rows travel in batches of up to the handle's max_entities. A batch takes the place of the handle's region.
 * jostle_region_abandon() cancels the export or the import, and so does any failure. */

/* Outputs an empty batch. Its columns are the first column_count components of the store's info. */
jostle_status store_export_begin(jostle_store *store, jostle_region **batch, struct store_totals *totals);

/* Refills the batch. Entities come in order of chunks, not of ids. A count of 0 marks the end. */
jostle_status store_export_next(jostle_region *batch);

/* Outputs an empty batch whose columns are these components, in this order. The commit defines any that the
 * store lacks. `updated_fields` is as in struct store_import. Add rows with jostle_region_spawn(), which
 * refuses an id of 0 here. */
jostle_status store_import_begin(jostle_store *store, const jostle_component *components,
                                 uint32_t component_count, uint32_t updated_fields, jostle_region **batch);

/* Sends the batch's rows, and empties it. After a failure, bad_row is the row that caused it, counted from 0
 * over all batches, or NO_BAD_ROW. */
jostle_status store_import_send(jostle_region *batch, uint64_t *bad_row);

struct import_outcome {
    struct store_totals totals; /* of the whole store */
    uint64_t updated_count;
    uint64_t bad_row;
};

/* Sends any remaining rows, and commits all of them at once. They are on disk when this succeeds. An id that
 * an earlier row has is JOSTLE_E_INVALID, and so is one that the store has, unless the import updates. */
jostle_status store_import_commit(jostle_region *batch, const struct store_progress *progress,
                                  struct import_outcome *outcome);

/* ---- Offline operations. They need a handle opened with STORE_HELLO_OFFLINE, which can do nothing else. */

/* The store's status as of the opening, or of store_restore_check. NULL if there is no such store. */
const struct store_status *store_offline_status(const jostle_store *store);

jostle_status store_delete(jostle_store *store);

/* Outputs how many entities had the component, or 0 for a rename. */
jostle_status store_alter(jostle_store *store, const struct store_alter *request,
                          const struct store_progress *progress, uint64_t *changed_count);

/* A restore takes four calls, in this order, and only the last changes the store. Closing the handle cancels
 * it. */
jostle_status store_restore_begin(jostle_store *store);

/* Sends the batch's rows, if any. Leaves the batch empty, with a capacity of at least `capacity_bytes`. */
jostle_status store_restore_send(jostle_store *store, struct dump_batch *batch, uint64_t capacity_bytes);

jostle_status store_restore_check(jostle_store *store, struct store_totals *totals);
jostle_status store_restore_commit(jostle_store *store);
