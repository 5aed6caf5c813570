#include "daemon/store/sql.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const statement_texts[STATEMENT_COUNT] = {
    [BEGIN_VIEW] = "BEGIN",
    [BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [READ_IDENTITY] = "SELECT * FROM pragma_application_id, pragma_user_version",
    [READ_SIZE_BYTES] = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    [READ_FREE_BYTES] = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size",
    [CHECK_PAGES] = "PRAGMA integrity_check(1)",
    [READ_HEADER] = "SELECT checksum, bytes FROM header WHERE id = 1",
    [WRITE_HEADER] = "REPLACE INTO header VALUES (1, ?, ?)",
    [READ_CHUNK] = "SELECT version, checksum, bytes FROM chunks WHERE key = ?",
    [NEXT_KEY] = "SELECT key FROM chunks WHERE key >= ? ORDER BY key LIMIT 1",
    [WRITE_CHUNK] = "REPLACE INTO chunks VALUES (?, ?, ?, ?)",
    [DELETE_CHUNK] = "DELETE FROM chunks WHERE key = ?",
    [FIND_ID] = "SELECT key FROM ids WHERE id = ?",
    [IDS_FROM] = "SELECT id, key FROM ids WHERE id >= ? ORDER BY id",
    [WRITE_ID] = "REPLACE INTO ids VALUES (?, ?)",
    [DELETE_ID] = "DELETE FROM ids WHERE id = ?",
    [FIND_EPOCH] = "SELECT last_commit FROM epochs WHERE epoch = ?",
    [NEWEST_EPOCH] = "SELECT epoch FROM epochs WHERE last_commit >= ? ORDER BY last_commit DESC LIMIT 1",
    [EPOCHS_FROM] = "SELECT epoch, last_commit FROM epochs WHERE epoch >= ? ORDER BY epoch",
    [WRITE_EPOCH] = "REPLACE INTO epochs VALUES (?, ?)",
    [FORGET_EPOCHS] = ("DELETE FROM epochs WHERE last_commit <= "
                       "(SELECT last_commit FROM epochs ORDER BY last_commit DESC LIMIT 1 OFFSET 1000)"),
    [HAS_STAGED_ROWS] = "SELECT EXISTS (SELECT 1 FROM import_chunks) OR EXISTS (SELECT 1 FROM import_ids)",
    [READ_STAGED_CHUNK] = "SELECT version, checksum, bytes FROM import_chunks WHERE key = ?",
    [NEXT_STAGED_KEY] = "SELECT key FROM import_chunks WHERE key >= ? ORDER BY key LIMIT 1",
    [STAGED_CHUNK_SIZES] = "SELECT key, length(bytes) FROM import_chunks ORDER BY key",
    [STAGE_CHUNK] = "REPLACE INTO import_chunks VALUES (?, ?, ?, ?)",
    [UNSTAGE_CHUNKS] = "DELETE FROM import_chunks WHERE key BETWEEN ? AND ?",
    [MERGE_CHUNKS] =
        "REPLACE INTO chunks SELECT * FROM import_chunks WHERE key BETWEEN ? AND ? AND length(bytes) > 0",
    [MERGE_EMPTY_CHUNKS] =
        ("DELETE FROM chunks WHERE key IN "
         "(SELECT key FROM import_chunks WHERE key BETWEEN ? AND ? AND length(bytes) = 0)"),
    [FIND_STAGED_ID] = "SELECT key FROM import_ids WHERE id = ?",
    [MERGED_IDS_FROM] = ("SELECT id, key FROM ids WHERE id >= ?1 AND "
                         "NOT EXISTS (SELECT 1 FROM import_ids WHERE import_ids.id = ids.id) "
                         "UNION ALL SELECT id, key FROM import_ids WHERE id >= ?1 ORDER BY id"),
    [STAGED_ID_SIZES] = "SELECT id, 0 FROM import_ids ORDER BY id",
    [STAGE_ID] = "REPLACE INTO import_ids VALUES (?, ?)",
    [UNSTAGE_IDS] = "DELETE FROM import_ids WHERE id BETWEEN ? AND ?",
    [MERGE_IDS] = "REPLACE INTO ids SELECT * FROM import_ids WHERE id BETWEEN ? AND ?",
};

bool file_damaged(const struct store_file *file, struct failure *failure, const char *format, ...) {
    char damage[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(damage, sizeof damage, format, arguments);
    va_end(arguments);
    failed(failure, JOSTLE_E_STORAGE,
           "the store's file is damaged: %s; see to the disk of %s, or run `jostlectl store restore`", damage,
           file->path);
    failure->is_damage = true;
    return false;
}

bool sql_failed_with(const struct store_file *file, int code, struct failure *failure) {
    const bool is_last = code == sqlite3_errcode(file->database);
    const char *words = is_last ? sqlite3_errmsg(file->database) : sqlite3_errstr(code);
    if (code == SQLITE_NOMEM) return failed_for_memory(failure);
    /* The statements are fixed, so a plain error means that the tables are not as they should be. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return file_damaged(file, failure, "%s", words);
    if (code == SQLITE_FULL)
        return failed(failure, JOSTLE_E_STORAGE, "the disk is full; make room for %s", file->path);
    if (code == SQLITE_BUSY)
        return failed(failure, JOSTLE_E_STORAGE, "another program has %s open; end that program", file->path);
    const int err = is_last && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
                        ? sqlite3_system_errno(file->database)
                        : 0;
    return failed(failure, JOSTLE_E_STORAGE, "%s%s%s; see to the disk and the rights of %s", words,
                  err ? ": " : "", err ? strerror(err) : "", file->path);
}

bool sql_failed(const struct store_file *file, struct failure *failure) {
    return sql_failed_with(file, sqlite3_errcode(file->database), failure);
}

bool sql_execute(struct store_file *file, const char *statements, struct failure *failure) {
    return sqlite3_exec(file->database, statements, NULL, NULL, NULL) == SQLITE_OK ||
           sql_failed(file, failure);
}

sqlite3_stmt *sql_bind(struct store_file *file, enum statement which, const uint64_t *numbers, int count) {
    sqlite3_stmt **statement = &file->statements[which];
    if (!*statement && sqlite3_prepare_v2(file->database, statement_texts[which], -1, statement, NULL))
        return NULL;
    (void)sqlite3_reset(*statement);
    for (int i = 0; i < count; i++) (void)sqlite3_bind_int64(*statement, i + 1, (sqlite3_int64)numbers[i]);
    return *statement;
}

bool sql_run(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
             struct failure *failure) {
    sqlite3_stmt *statement = sql_bind(file, which, numbers, count);
    return (statement && sqlite3_step(statement) == SQLITE_DONE) || sql_failed(file, failure);
}

/* A null pointer would be bound as NULL, not as an empty blob. */
bool sql_run_with_bytes(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
                        const unsigned char *bytes, size_t size_bytes, struct failure *failure) {
    sqlite3_stmt *statement = sql_bind(file, which, numbers, count);
    return (statement &&
            sqlite3_bind_blob64(statement, count + 1, size_bytes ? (const void *)bytes : "", size_bytes,
                                SQLITE_STATIC) == SQLITE_OK &&
            sqlite3_step(statement) == SQLITE_DONE) ||
           sql_failed(file, failure);
}

bool sql_next(struct store_file *file, sqlite3_stmt **row, struct failure *failure) {
    const int result = *row ? sqlite3_step(*row) : SQLITE_ERROR;
    if (result != SQLITE_ROW) *row = NULL;
    return result == SQLITE_ROW || result == SQLITE_DONE || sql_failed(file, failure);
}

bool sql_query(struct store_file *file, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct failure *failure) {
    *row = sql_bind(file, which, number, number ? 1 : 0);
    return sql_next(file, row, failure);
}

void sql_reset_all(struct store_file *file) {
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_reset(file->statements[i]);
}

void file_forget_pages(struct store_file *file) {
    sql_reset_all(file);
    (void)sqlite3_db_release_memory(file->database);
}

/* Corruption, unlike an I/O error, leaves the transaction open, so the second read has the same view. */
bool sql_should_read_again(struct store_file *file, const struct failure *failure, int *attempts) {
    if (!failure->is_damage || ++*attempts > 1) return false;
    file_forget_pages(file);
    return true;
}

/* An error may have ended the transaction already. */
void file_roll_back(struct store_file *file) {
    sql_reset_all(file);
    if (!sqlite3_get_autocommit(file->database))
        (void)sqlite3_exec(file->database, "ROLLBACK", NULL, NULL, NULL);
}

void file_end_view(struct store_file *file) {
    if (!sqlite3_get_autocommit(file->database)) file_roll_back(file);
}
