#include "daemon/store/sql.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Connections of one daemon lock each other out only while one recovers or removes the log. */
enum { BUSY_TIMEOUT_MS = 30000, SHORT_TIMEOUT_MS = 50, READERS_TIMEOUT_MS = 250 };
enum { TIDY_PAGES = 1024, LONG_LOG_PAGES = 16384 };

static const char *const statement_texts[STATEMENT_COUNT] = {
    [BEGIN_VIEW] = "BEGIN",
    [BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [READ_HEADER] = "SELECT checksum, bytes FROM header WHERE id = 1",
    [WRITE_HEADER] = "REPLACE INTO header VALUES (1, ?, ?)",
    [READ_CHUNK] = "SELECT version, checksum, bytes FROM chunks WHERE key = ?",
    [NEXT_KEY] = "SELECT key FROM chunks WHERE key >= ? ORDER BY key LIMIT 1",
    [WRITE_CHUNK] = "REPLACE INTO chunks VALUES (?, ?, ?, ?)",
    [DELETE_CHUNK] = "DELETE FROM chunks WHERE key = ?",
    [FIND_ID] = "SELECT key FROM ids WHERE id = ?",
    [ALL_IDS] = "SELECT id, key FROM ids",
    [WRITE_ID] = "REPLACE INTO ids VALUES (?, ?)",
    [DELETE_ID] = "DELETE FROM ids WHERE id = ?",
    [FIND_EPOCH] = "SELECT last_commit FROM epochs WHERE epoch = ?",
    [WRITE_EPOCH] = "REPLACE INTO epochs VALUES (?, ?)",
    [FORGET_EPOCHS] = ("DELETE FROM epochs WHERE last_commit <= "
                       "(SELECT last_commit FROM epochs ORDER BY last_commit DESC LIMIT 1 OFFSET 1000)"),
    [CHECK_PAGES] = "PRAGMA integrity_check(1)",
    [FIX_VIEW] = "SELECT 1 FROM header",
    [READ_IDENTITY] = "SELECT * FROM pragma_application_id, pragma_user_version",
};

bool file_damaged(const struct store_file *file, struct failure *failure, const char *format, ...) {
    char damage[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(damage, sizeof damage, format, arguments);
    va_end(arguments);
    failed(failure, REFUSAL_STORAGE, "the store's file is damaged: %s; restore %s from a backup", damage,
           file->path);
    failure->is_damage = true;
    return false;
}

bool sql_failed(const struct store_file *file, struct failure *failure) {
    const int code = sqlite3_errcode(file->database), error = sqlite3_system_errno(file->database);
    const char *words = sqlite3_errmsg(file->database);
    if (code == SQLITE_NOMEM) return failed_for_memory(failure);
    /* The statements are fixed, so a plain error means that the tables are not as they should be. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return file_damaged(file, failure, "%s", words);
    if (code == SQLITE_FULL)
        return failed(failure, REFUSAL_STORAGE, "the disk is full; make room for %s", file->path);
    const bool has_errno = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && error;
    return failed(failure, REFUSAL_STORAGE, "%s%s%s; see to the disk and the rights of %s", words,
                  has_errno ? ": " : "", has_errno ? strerror(error) : "", file->path);
}

/* Having a hook also turns off SQLite's own checkpoints. */
static int note_log_length(void *context, sqlite3 *database, const char *name, int page_count) {
    (void)database, (void)name;
    ((struct store_file *)context)->log_pages = page_count;
    return SQLITE_OK;
}

/* A file that was restored from elsewhere must not bring code with it. */
static void configure(struct store_file *file) {
    sqlite3 *database = file->database;
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    (void)sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    (void)sqlite3_wal_hook(database, note_log_length, file);
}

struct store_file *sql_connect(const char *path, int open_flags, struct failure *failure) {
    struct store_file *file = calloc(1, sizeof *file);
    if (!file) {
        failed_for_memory(failure);
        return NULL;
    }
    (void)snprintf(file->path, sizeof file->path, "%s", path);
    if (sqlite3_open_v2(path, &file->database, open_flags | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK) {
        configure(file);
        return file;
    }
    sql_failed(file, failure);
    file_close(file);
    return NULL;
}

void file_close(struct store_file *file) {
    if (!file) return;
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_finalize(file->statements[i]);
    (void)sqlite3_close(file->database);
    free(file);
}

sqlite3_stmt *sql_bind(struct store_file *file, enum statement which, const uint64_t *numbers, int count) {
    sqlite3_stmt **statement = &file->statements[which];
    if (!*statement && sqlite3_prepare_v2(file->database, statement_texts[which], -1, statement, NULL))
        return NULL;
    (void)sqlite3_reset(*statement);
    for (int i = 0; i < count; i++) (void)sqlite3_bind_int64(*statement, i + 1, (sqlite3_int64)numbers[i]);
    return *statement;
}

bool sql_run(struct store_file *file, sqlite3_stmt *statement, struct failure *failure) {
    return (statement && sqlite3_step(statement) == SQLITE_DONE) || sql_failed(file, failure);
}

bool sql_query(struct store_file *file, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct failure *failure) {
    if (sqlite3_get_autocommit(file->database) &&
        !sql_run(file, sql_bind(file, BEGIN_VIEW, NULL, 0), failure))
        return false;
    sqlite3_stmt *statement = sql_bind(file, which, number, number ? 1 : 0);
    const int result = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    *row = result == SQLITE_ROW ? statement : NULL;
    return result == SQLITE_ROW || result == SQLITE_DONE || sql_failed(file, failure);
}

/* An error may have ended the transaction already. */
void file_roll_back(struct store_file *file) {
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_reset(file->statements[i]);
    if (!sqlite3_get_autocommit(file->database))
        (void)sqlite3_exec(file->database, "ROLLBACK", NULL, NULL, NULL);
}

void file_end_view(struct store_file *file) {
    if (!sqlite3_get_autocommit(file->database)) file_roll_back(file);
}

/* If it fails, the log still has everything. */
static void checkpoint(struct store_file *file, int mode, int timeout_ms) {
    (void)sqlite3_busy_timeout(file->database, timeout_ms);
    (void)sqlite3_wal_checkpoint_v2(file->database, NULL, mode, NULL, NULL);
    (void)sqlite3_busy_timeout(file->database, BUSY_TIMEOUT_MS);
}

/* The log starts again only when nobody is reading it, which readers that overlap never allow unless they
 * are waited for. That is done seldom, since an export outlasts any wait. */
void file_tidy(struct store_file *file) {
    if (file->log_pages < file->pages_at_last_wait) file->pages_at_last_wait = 0;
    if (file->log_pages - file->pages_at_last_wait >= LONG_LOG_PAGES) {
        file->pages_at_last_wait = file->log_pages;
        checkpoint(file, SQLITE_CHECKPOINT_RESTART, READERS_TIMEOUT_MS);
    } else if (file->log_pages >= TIDY_PAGES) {
        checkpoint(file, SQLITE_CHECKPOINT_PASSIVE, 0);
    }
}

void file_shorten_log(struct store_file *file) {
    checkpoint(file, SQLITE_CHECKPOINT_TRUNCATE, SHORT_TIMEOUT_MS);
}
