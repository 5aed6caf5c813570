/* One connection to a store's SQLite file, as docs/internals/store-format.md describes it. All that is read is checked,
 * and what fails a check is read a second time before it counts as damage.
 *
 * Threads: one at a time. Several connections of this process may read a file while one writes it. Other
 *          processes are locked out. */
#pragma once
#include "daemon/store/header.h"
#include "shm/protocol/store_format.h"

/* The SQLite VFS. It keeps the log's index in memory, so a store opens on a full disk. */
#define STORE_VFS "unix-excl"

struct store_file;

/* Reads nothing yet. */
struct store_file *file_connect(const char *path, struct failure *failure);

/* Refuses what is no store of a known format. Gives the user_version, and ends the view. */
bool file_identify(struct store_file *file, uint32_t *user_version, struct failure *failure);

/* Does both. */
struct store_file *file_open(const char *path, struct failure *failure);

/* Leaves the file and its log as they are. Takes NULL. */
void file_close(struct store_file *file);

/* The stamp of the main file alone, whatever its log holds. Any thread may ask. */
bool file_read_stamp(const struct store_file *file, uint32_t *stamp, struct failure *failure);

/* ---- Drafts: new files, with no log, that get their name once they are whole */

/* Its rows can be written at once. */
struct store_file *file_begin_draft(const char *path, uint32_t stamp, struct failure *failure);

/* Closes it. It is on disk after a success. */
bool file_finish_draft(struct store_file *file, const struct store_header *header, struct failure *failure);

/* Creates an empty store, which appears whole or not at all. */
bool file_create(const char *path, const struct store_header *header, struct failure *failure);

/* ---- Reading. The first read begins a view of one commit, which lasts until it is ended. */

/* Gives the commit. */
bool file_begin_view(struct store_file *file, uint64_t *commit, struct failure *failure);
void file_end_view(struct store_file *file);

/* So that the next reads come from the disk. */
void file_forget_pages(struct store_file *file);

bool file_read_header(struct store_file *file, struct store_header *header, struct failure *failure);

struct stored_chunk {
    uint64_t version; /* the commit that last changed it, or an earlier one if that was an import */
    uint32_t entity_count;
    const unsigned char *bytes; /* valid until the next chunk is read or the view ends */
    size_t size_bytes;
};

uint64_t chunk_checksum(uint64_t key, uint64_t version, const unsigned char *bytes, size_t size_bytes);

/* For bytes that nobody vouches for. Counts their entities. */
bool chunk_check(const struct store_header *header, uint64_t key, uint64_t checksum,
                 struct stored_chunk *chunk, struct error *error);

/* One that the file lacks has no bytes. */
bool file_read_chunk(struct store_file *file, const struct store_header *header, uint64_t key,
                     struct stored_chunk *chunk, struct failure *failure);

/* These give 0 if there is none. The next key may be that of an empty chunk. */
bool file_next_key(struct store_file *file, uint64_t least_key, uint64_t *key, struct failure *failure);
bool file_find_id(struct store_file *file, uint64_t id, uint64_t *key, struct failure *failure);
bool file_find_epoch(struct store_file *file, uint64_t epoch, uint64_t *last_commit, struct failure *failure);
bool file_newest_epoch(struct store_file *file, uint64_t *epoch, struct failure *failure);

/* A page of the table of ids or of epochs, whose rows are two numbers. Zero it to start from the first. */
enum { MAX_PAIRS = 4096 };
struct pairs {
    uint32_t count; /* under MAX_PAIRS: this is the last page */
    uint64_t each[MAX_PAIRS][2];
};

/* Replaces the page with the next. */
bool file_read_pairs(struct store_file *file, enum dump_table table, struct pairs *pairs,
                     struct failure *failure);

/* Has SQLite check its own pages. */
bool file_check_pages(struct store_file *file, const struct onlooker *onlooker, struct failure *failure);

/* The size that the main file has once the log is in it, and how much of that later rows can take. */
bool file_measure(struct store_file *file, uint64_t *size_bytes, uint64_t *free_bytes,
                  struct failure *failure);

/* Gives false. */
bool file_damaged(const struct store_file *file, struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- Writing. After any failure, roll back. */

/* Once, for the connection that will write. Readers then never hold it up. */
bool file_use_log(struct store_file *file, struct failure *failure);

/* Also stamps the file, and so brings one of format 1 to the present format. */
bool file_begin_writing(struct store_file *file, uint32_t stamp, struct failure *failure);

/* A chunk of no bytes is deleted, and so is an id with a key of 0. */
bool file_write_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure);
bool file_write_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure);

bool file_write_epoch(struct store_file *file, uint64_t epoch, uint64_t last_commit, struct failure *failure);
bool file_write_header(struct store_file *file, const struct store_header *header, struct failure *failure);

/* All is on disk when this returns. After a failure `may_be_logged` says whether the log may hold the whole
 * transaction all the same, which SQLite would then take up after a crash. */
bool file_commit(struct store_file *file, bool *may_be_logged, struct failure *failure);
void file_roll_back(struct store_file *file);

/* Syncs the main file and the log. SQLite does not, for what it finds there at opening. */
bool file_sync(struct store_file *file, struct failure *failure);

enum checkpoint {
    CHECKPOINT_IF_LONG, /* after a commit */
    CHECKPOINT_ALL,
};

/* Copies the log into the main file. Returns whether that now has every commit, on disk. */
bool file_checkpoint(struct store_file *file, enum checkpoint kind);

/* After a checkpoint that has copied everything: gives the log's room back to the disk, unless a reader needs
 * it. */
void file_empty_log(struct store_file *file);

/* During a view: whether the log holds any transaction that is whole. */
bool file_has_logged_transaction(struct store_file *file);

/* ---- The import tables. Their rows count only once the header has HEADER_HAS_IMPORT_ROWS. */

/* Here a chunk of no bytes stands for one that is left empty. */
bool file_stage_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure);
bool file_stage_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure);

/* For a file of the present format. */
bool file_has_staged_rows(struct store_file *file, bool *has_rows, struct failure *failure);

/* Takes some rows out of the import tables: into the main ones if they count, and otherwise to nowhere. Gives
 * about how many bytes they had, which is 0 once there are none. */
bool file_drain_staged_rows(struct store_file *file, uint64_t *size_bytes, struct failure *failure);
