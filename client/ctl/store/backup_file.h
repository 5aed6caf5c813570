/* Writes and reads backups. A backup is an SQLite file in the format of a store. Only its rows pass to and
 * from the daemon, so a backup takes no space on the daemon's disk, contains no remains of deleted data, and
 * is never opened by the daemon.
 *
 * Both functions return the daemon's status, or JOSTLE_E_SYSTEM for a local failure, and set the error. */
#pragma once
#include "client/lib/store/store_admin.h"
#include "shm/base/error.h"

/* Fills an existing, empty file, which the caller must then sync. `is_complete` can be true even after a
 * failure, if the daemon has sent every row but cannot save the store itself. */
jostle_status backup_file_write(jostle_store *store, const char *path, const struct store_progress *progress,
                                struct store_totals *totals, bool *is_complete, struct error *error);

/* Sends a backup to the daemon, which verifies it. `store` must be an offline handle. The backup replaces the
 * store only when the caller then calls store_restore_commit. */
jostle_status backup_file_send(jostle_store *store, const char *path, const struct store_progress *progress,
                               struct store_totals *totals, struct error *error);
