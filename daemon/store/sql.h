/* What the parts of file.h share: the connection, its statements, and words for SQLite's errors. */
#pragma once
#include <limits.h>
#include <sqlite3.h>
#include <sys/types.h>

#include "daemon/store/file.h"

enum statement {
    BEGIN_VIEW,
    BEGIN_WRITING,
    COMMIT,
    READ_HEADER,
    WRITE_HEADER,
    READ_CHUNK,
    NEXT_KEY,
    WRITE_CHUNK,
    DELETE_CHUNK,
    FIND_ID,
    ALL_IDS,
    WRITE_ID,
    DELETE_ID,
    FIND_EPOCH,
    WRITE_EPOCH,
    FORGET_EPOCHS,
    CHECK_PAGES,
    READ_IDENTITY,
    FIX_VIEW,
    STATEMENT_COUNT
};

struct store_file {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_COUNT]; /* each prepared when first used */
    int log_pages;
    int pages_at_last_wait; /* for readers to leave the log */
    bool had_log;
    ino_t inode, log_inode; /* of the connection that writes */
    char path[PATH_MAX];
};

struct store_file *sql_connect(const char *path, int open_flags, struct failure *failure);

/* Puts the connection's last error into words, and returns false. */
bool sql_failed(const struct store_file *file, struct failure *failure);

/* Gives the statement with its first parameters bound to the numbers, or NULL. */
sqlite3_stmt *sql_bind(struct store_file *file, enum statement which, const uint64_t *numbers, int count);

/* Runs a statement that gives no rows. Takes NULL, which is a failure. */
bool sql_run(struct store_file *file, sqlite3_stmt *statement, struct failure *failure);

/* Runs a query, within the view, up to its first row. *row is NULL if it has none. */
bool sql_query(struct store_file *file, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct failure *failure);

static inline uint64_t sql_number(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}
