/* Looks after whole stores. For jostlectl and the tests: libjostle does not export this. A store's figures
 * and components are in jostle_store_get_info().
 *
 * Errors: as in jostle.h, a failed call leaves its words in jostle_last_error(). A change that gives
 *         JOSTLE_E_IN_DOUBT has been made wholly or not at all. */
#pragma once
#include <stdint.h>

#include "jostle/store.h"
#include "shm/protocol/store_protocol.h"

/* As jostle_store_open, with further STORE_HELLO_* flags. */
jostle_status store_open_as(const jostle_store_options *options, uint32_t hello_flags, jostle_store **store);

/* ---- Listing */

struct store_list {
    uint32_t count;
    struct store_row
        *entries; /* by name; a name is terminated but may hold any bytes, and a problem is printable */
};

/* The stores that this user may open or look after. The socket is as for resolve_socket. Free a successful
 * result. */
jostle_status store_list_fetch(const char *socket, struct store_list *list);
void store_list_free(struct store_list *list);

struct claim_list {
    uint32_t count;
    struct store_claim_message *claims; /* oldest first; the caller frees them after a success */
};

jostle_status store_claims_fetch(jostle_store *store, struct claim_list *list);

/* Takes away the claims of a process, or of EVERY_PROCESS, and gives their count. */
jostle_status store_evict(jostle_store *store, uint64_t pid, uint32_t *count);

/* ---- Checking and backing up. These work on the latest commit, while games go on. */

/* Told a few times a second how far a long call has come, in units of its own. May be NULL. */
struct store_progress {
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

struct store_totals {
    uint64_t commit, entity_count, chunk_count;
};

/* Reads the whole file. JOSTLE_E_STORAGE names the first damage, or commits that are missing or unsaved. */
jostle_status store_check(jostle_store *store, const struct store_progress *progress,
                          struct store_totals *totals);

/* Checks a store that lacks synced commits, and lets it go on without them. */
jostle_status store_accept_loss(jostle_store *store, const struct store_progress *progress,
                                struct store_totals *totals);

/* Some of the rows of a dump, as shm/protocol/store_format.h lays them out. */
struct dump_batch {
    unsigned char *bytes;
    uint64_t size_bytes;
    bool is_complete; /* there are no more, and all have passed their checks */
};

jostle_status store_backup_begin(jostle_store *store, const struct store_progress *progress,
                                 struct store_totals *totals);

/* A batch that is complete may come with JOSTLE_E_STORAGE: the backup is whole, but the store has commits
 * that are missing or unsaved. */
jostle_status store_backup_next(jostle_store *store, const struct store_progress *progress,
                                struct dump_batch *batch);
void store_backup_abandon(jostle_store *store);

/* ---- Exporting and importing
 *
 * Rows travel in batches of up to the handle's max_entities. A batch takes the place of the handle's region,
 * and jostle_region_abandon() gives up the export or the import. So does any failure. */

/* Gives an empty batch, with a column for each of the info's first column_count components. */
jostle_status store_export_begin(jostle_store *store, jostle_region **batch, struct store_totals *totals);

/* Refills the batch, chunk by chunk and in no order of ids. A count of 0 ends the export. */
jostle_status store_export_next(jostle_region *batch);

/* Gives an empty batch whose columns are these components, in this order. Those that the store lacks are
 * defined by the commit. The fields are those of a store_import. Add rows with jostle_region_spawn(), which
 * here refuses an id of 0. */
jostle_status store_import_begin(jostle_store *store, const jostle_component *components,
                                 uint32_t component_count, uint32_t updated_fields, jostle_region **batch);

#define NO_BAD_ROW UINT64_MAX

/* Hands over the batch's rows, and empties it. After a failure, bad_row is the row at fault, counted from 0
 * over all batches, or NO_BAD_ROW. */
jostle_status store_import_send(jostle_region *batch, uint64_t *bad_row);

struct import_outcome {
    struct store_totals totals; /* the whole store's */
    uint64_t updated_count;
    uint64_t bad_row;
};

/* Sends what is left, and makes every row one commit that is on disk when this returns. An id that an earlier
 * row has, or the store unless the import updates, is JOSTLE_E_INVALID. */
jostle_status store_import_commit(jostle_region *batch, const struct store_progress *progress,
                                  struct import_outcome *outcome);

/* ---- Offline work, on a handle that was opened with STORE_HELLO_OFFLINE and can do nothing else */

/* The store as it was at the opening, or when a restore was checked. NULL if there is none. */
const struct store_row *store_offline_row(const jostle_store *store);

jostle_status store_delete(jostle_store *store);

/* Gives how many entities have the component; 0 for a rename. */
jostle_status store_alter(jostle_store *store, const struct store_alter *request,
                          const struct store_progress *progress, uint64_t *changed_count);

/* A restore is begun, is sent its rows, is checked, and only then changes the store. Closing the handle gives
 * it up. */
jostle_status store_restore_begin(jostle_store *store);

/* Sends the batch's rows, if it has any, and leaves it empty with room for at least so many bytes. */
jostle_status store_restore_send(jostle_store *store, struct dump_batch *batch, uint64_t room_bytes);

jostle_status store_restore_check(jostle_store *store, struct store_totals *totals);
jostle_status store_restore_commit(jostle_store *store);
