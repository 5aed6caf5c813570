/* What the parts of file.h share: the connection, its statements, and words for SQLite's errors. */
#pragma once
#include <limits.h>
#include <sqlite3.h>

#include "daemon/store/file.h"

enum statement {
    BEGIN_VIEW,
    BEGIN_WRITING,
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
    FORGET_EPOCHS,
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

struct store_file {
    sqlite3 *database;
    sqlite3_file *main_file;
    sqlite3_stmt *statements[STATEMENT_COUNT]; /* each prepared when first used */
    uint32_t format;                           /* when it was identified, or last committed */
    uint64_t view_commit;
    bool has_import_rows; /* in the view or the transaction */
    int log_pages;
    int pages_at_last_wait; /* for readers to leave the log */
    char path[PATH_MAX];
};

/* Puts an error into words, and returns false. The first takes the connection's last. */
bool sql_failed(const struct store_file *file, struct failure *failure);
bool sql_failed_with(const struct store_file *file, int code, struct failure *failure);

bool sql_execute(struct store_file *file, const char *statements, struct failure *failure);

/* Gives the statement with its first parameters bound to the numbers, or NULL. */
sqlite3_stmt *sql_bind(struct store_file *file, enum statement which, const uint64_t *numbers, int count);

/* Runs a statement that gives no rows. The bytes are the parameter after the numbers. */
bool sql_run(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
             struct failure *failure);
bool sql_run_with_bytes(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
                        const unsigned char *bytes, size_t size_bytes, struct failure *failure);

/* Runs a query up to its first row, or on to its next. *row is NULL if there is none. */
bool sql_query(struct store_file *file, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct failure *failure);
bool sql_next(struct store_file *file, sqlite3_stmt **row, struct failure *failure);

/* A query that is left on a row keeps its pages, and its view. */
void sql_reset_all(struct store_file *file);

/* Reads the header within a transaction that has just begun, to learn which rows count. */
bool sql_enter_view(struct store_file *file, struct failure *failure);

/* After a failed read: whether to try it again. SQLite reports an I/O error as corruption, and a bad read may
 * pass, so damage counts only when it is seen twice. `*attempts` starts at 0. */
bool sql_should_read_again(struct store_file *file, const struct failure *failure, int *attempts);

static inline uint64_t sql_number(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}
