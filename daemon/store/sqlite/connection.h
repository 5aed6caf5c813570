/* One SQLite connection to a store's file: opening it, running its prepared statements, and managing its
 * write-ahead log ("the log"). sqlite/tables.h builds the reads and writes of rows on this.
 *
 * Threads: one at a time for each connection. Several connections in this process may read a file while one
 *          writes it. Other processes are locked out. */
#pragma once
#include <limits.h>
#include <sqlite3.h>

#include "daemon/store/store_error.h"
#include "shm/protocol/store_format.h"

/* This VFS keeps the log's index in memory rather than in a file, so a store can be opened on a full disk. */
#define STORE_VFS "unix-excl"

/* Every prepared statement. connection.c has their SQL. */
enum statement {
    BEGIN_READ,
    BEGIN_WRITE,
    COMMIT,
    READ_IDENTITY,
    READ_SIZE_BYTES,
    READ_FREE_BYTES,
    CHECK_PAGES,
    READ_HEADER,
    WRITE_HEADER,
    READ_CHUNK,
    NEXT_KEY,
    WRITE_CHUNK,
    DELETE_CHUNK,
    FIND_ID,
    IDS_FROM,
    WRITE_ID,
    DELETE_ID,
    FIND_EPOCH,
    NEWEST_EPOCH,
    EPOCHS_FROM,
    WRITE_EPOCH,
    PRUNE_EPOCHS,
    HAS_STAGED_ROWS,
    READ_STAGED_CHUNK,
    NEXT_STAGED_KEY,
    STAGED_CHUNK_SIZES,
    STAGE_CHUNK,
    UNSTAGE_CHUNKS,
    MERGE_CHUNKS,
    MERGE_EMPTY_CHUNKS,
    FIND_STAGED_ID,
    MERGED_IDS_FROM,
    STAGED_ID_SIZES,
    STAGE_ID,
    UNSTAGE_IDS,
    MERGE_IDS,
    STATEMENT_COUNT
};

struct store_db {
    sqlite3 *database;
    sqlite3_file *main_file;
    sqlite3_stmt *statements[STATEMENT_COUNT]; /* each is prepared on first use */
    uint32_t format;                           /* as of db_identify, or of this connection's last commit */
    uint64_t read_commit;      /* the store's commit number, as the open transaction sees it */
    bool has_committed_import; /* HEADER_HAS_COMMITTED_IMPORT, as the open transaction sees it */
    int log_pages;
    int pages_at_last_wait; /* the log's length when a checkpoint last waited for readers */
    char path[PATH_MAX];
};

/* ---- Opening and closing */

/* Opens the file without reading any of it. Returns NULL on failure. */
struct store_db *db_connect(const char *path, struct error *error);

/* Fails unless the file is a store of a known format. Also returns SQLite's user_version. */
bool db_identify(struct store_db *db, uint32_t *user_version, struct error *error);

/* db_connect followed by db_identify. */
struct store_db *db_open(const char *path, struct error *error);

/* Does not checkpoint, so the file and its log stay as they are. Accepts NULL. */
void db_close(struct store_db *db);

/* Reads the stamp (see shm/protocol/store_format.h) of the main file, ignoring the log. May be called on any
 * thread. */
bool db_read_stamp(const struct store_db *db, uint32_t *stamp, struct error *error);

/* ---- Statements. Parameters and columns are 64-bit unsigned numbers, which SQLite stores as signed. */

/* Runs SQL text that is not worth preparing. */
bool sql_execute(struct store_db *db, const char *statements, struct error *error);

/* These run a statement that returns no rows. The bytes are bound after the numbers. */
bool sql_run(struct store_db *db, enum statement which, const uint64_t *numbers, int count,
             struct error *error);
bool sql_run_with_bytes(struct store_db *db, enum statement which, const uint64_t *numbers, int count,
                        const unsigned char *bytes, size_t size_bytes, struct error *error);

/* Run a query up to its first row, and step to its next row. *row is NULL if there is none. `number` is the
 * query's parameter, or NULL if it has none. */
bool sql_query(struct store_db *db, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct error *error);
bool sql_next(struct store_db *db, sqlite3_stmt **row, struct error *error);

static inline uint64_t sql_number(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

/* A query that is left in mid-result keeps its pages pinned and its read transaction open. */
void sql_reset_all(struct store_db *db);

/* Rolls back the open transaction, if there is one. */
void db_rollback(struct store_db *db);

/* Ends the read transaction, if there is one. */
void db_end_read(struct store_db *db);

/* ---- Damage */

/* Reports that the file is corrupt, with the status STORE_E_DAMAGED. Returns false. */
bool db_damaged(const struct store_db *db, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Empties the connection's page cache, so that the next reads come from the disk. */
void db_drop_page_cache(struct store_db *db);

/* Decides whether to repeat a failed read. SQLite reports some I/O errors as corruption, and a bad read may
 * be transient, so damage is believed only when it is seen twice. `*attempts` starts at 0. */
bool db_should_retry_read(struct store_db *db, const struct error *error, int *attempts);

/* ---- The log */

/* Syncs the main file and the log. SQLite does not sync what it finds in them on opening. */
bool db_sync(struct store_db *db, struct error *error);

enum checkpoint {
    CHECKPOINT_IF_LONG, /* only if the log has grown long; used after each transaction */
    CHECKPOINT_ALL,
};

/* Copies the log into the main file. Returns true if the main file now holds every transaction, on disk. */
bool db_checkpoint(struct store_db *db, enum checkpoint kind);

/* After a complete checkpoint, truncates the log to free its disk space, unless a reader still needs it. */
void db_truncate_log(struct store_db *db);

/* Whether the log holds at least one complete transaction. Needs an open read transaction. */
bool db_log_has_transaction(struct store_db *db);
