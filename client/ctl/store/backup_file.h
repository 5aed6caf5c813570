/* Writes and reads backups, which are store files of their own. The daemon gives and takes only their rows,
 * so a backup needs no room on its disk, holds nothing that was removed, and is never opened by it. */
#pragma once
#include "client/lib/store/store_admin.h"
#include "shm/base/error.h"

/* Fills a file that exists and is empty. The caller syncs it. The status is that of the daemon's side, and is
 * JOSTLE_E_SYSTEM for a failure on this one; either way the problem has the words. A backup may be whole
 * after a failure, as for store_backup_next. */
jostle_status backup_file_write(jostle_store *store, const char *path, const struct store_progress *progress,
                                struct store_totals *totals, bool *is_whole, struct error *error);

/* Sends a backup to the daemon, and has it checked. The handle is for offline work, and can then commit it.
 */
jostle_status backup_file_send(jostle_store *store, const char *path, const struct store_progress *progress,
                               struct store_totals *totals, struct error *error);
