/* Backups, restores and integrity checks. All three work on a dump, which is the rows of a store's tables in
 * the order that shm/protocol/store_format.h defines. A backup produces a dump, a check produces and discards
 * one, and a restore builds a new file from one.
 *
 * Threads: the handle's. */
#pragma once
#include <sys/queue.h>

#include "daemon/store/store.h"

/* Verifies that the header, the chunks and the id index agree. The chunks and the index each list every
 * entity with its chunk, so both must give the same count and the same sum of hashes of (id, chunk key). That
 * can be compared without holding either in memory. A zeroed check is empty. */
struct integrity_check {
    uint64_t chunk_count, highest_id;
    struct entity_digest {
        uint64_t count, sum;
    } in_chunks, in_index;
};

/* ---- Dumping a store as of one commit, while games go on. Everything is validated along the way. The dump
 * includes commits that could not be saved, and none of the deleted data that the file's free pages hold. */

struct dump;

/* Returns NULL on failure. */
struct dump *dump_begin(const struct store_handle *handle, struct error *error);

const struct store_header *dump_header(const struct dump *dump);

/* Fills the handle's memory with the next rows. A size of 0 marks the end, and means that every check has
 * passed. */
bool dump_next(struct dump *dump, uint64_t *size_bytes, struct error *error);

/* Accepts NULL. */
void dump_end(struct dump *dump);

/* Checks the whole store, and outputs the header of the commit that it checked. A store that passes is no
 * longer considered damaged. */
bool store_check_integrity(const struct store_handle *handle, struct store_header *header,
                           struct error *error);

/* ---- Building a new file from a dump. The rows come from a client, and are untrusted; the daemon never
 * opens the backup file itself. */

struct restore {
    const struct store_handle *handle;
    LIST_ENTRY(restore) link; /* guarded by the registry's lock */
    struct path temp_path;
    _Atomic uint64_t disk_usage_bytes; /* charged to the caller's disk quota */
    struct store_db *db;               /* NULL after restore_finish */
    uint32_t stamp;                    /* the new file's first transaction number */
    uint32_t owner;                    /* of the new file; UNKNOWN_OWNER keeps the backup's owner */
    bool has_header;
    struct store_header header;
    struct integrity_check integrity;
    struct dump_row last_row;
    struct array blob;
};

/* Creates a temporary file beside `path`. Returns NULL on failure. */
struct restore *restore_begin(const struct store_handle *handle, const char *path, uint32_t owner,
                              struct error *error);

/* Reads that many bytes of dump rows from the handle's memory. */
bool restore_rows(struct restore *restore, uint64_t size_bytes, struct error *error);

/* Runs the final checks. On success the temporary file is complete and on disk. */
bool restore_finish(struct restore *restore, struct error *error);

/* Deletes the temporary file, unless it has been renamed. */
void restore_end(struct restore *restore);
