/* Builds a new file for a store from the rows of a backup, and checks it all before it is used.
 *
 * Trust: none in the rows. The daemon never opens the backup itself. */
#pragma once
#include <sys/queue.h>

#include "daemon/store/census.h"
#include "daemon/store/file.h"
#include "daemon/store/paths.h"
#include "daemon/store/store.h"

struct restore {
    const struct store_handle *handle;
    LIST_ENTRY(restore) link; /* under the depot's lock */
    struct path draft;
    _Atomic uint64_t draft_bytes; /* what it counts for in its caller's share of the disk */
    struct store_file *file;      /* NULL once it is finished */
    uint32_t stamp;
    uint32_t owner; /* UNKNOWN_OWNER: the backup's */
    bool has_header;
    struct store_header header;
    struct census census;
    struct dump_row last_row;
    struct array blob;
};

/* The draft goes beside the file at that path. NULL after a failure. */
struct restore *restore_begin(const struct store_handle *handle, const char *path, uint32_t owner,
                              struct failure *failure);

/* Takes so many bytes of rows from the handle's memory. */
bool restore_rows(struct restore *restore, uint64_t size_bytes, struct failure *failure);

/* The draft is then whole and on disk. */
bool restore_finish(struct restore *restore, struct failure *failure);

/* Deletes the draft if it is still there. */
void restore_end(struct restore *restore);
