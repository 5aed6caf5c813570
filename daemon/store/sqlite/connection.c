/* Holds the store's SQL, translates SQLite's errors, and opens and checkpoints its files. */
#include "daemon/store/sqlite/connection.h"

#include <endian.h>
#include <stdarg.h>
#include <stdlib.h>

#include "daemon/store/chunk_memory.h"
#include "daemon/store/sqlite/files.h"

/* From SQLite's file format. */
enum { SQLITE_HEADER_BYTES = 100, USER_VERSION_AT = 60 };

enum { BUSY_TIMEOUT_MS = 5000, SHORT_TIMEOUT_MS = 50, READERS_TIMEOUT_MS = 250 };

enum { CHECKPOINT_PAGES = 1024, LONG_LOG_PAGES = 16384 };

/* Debian builds SQLite with secure_delete on, which overwrites deleted data and would double the writes. */
static const char connection_settings[] =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON;PRAGMA cache_size = "
    "-1024; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;";

static const char *const statement_texts[STATEMENT_COUNT] = {
    [BEGIN_READ] = "BEGIN",
    [BEGIN_WRITE] = "BEGIN IMMEDIATE",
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
    [PRUNE_EPOCHS] = ("DELETE FROM epochs WHERE last_commit <= (SELECT last_commit FROM epochs ORDER BY "
                      "last_commit DESC LIMIT 1 OFFSET 1000)"),
    [HAS_STAGED_ROWS] = "SELECT EXISTS (SELECT 1 FROM import_chunks) OR EXISTS (SELECT 1 FROM import_ids)",
    [READ_STAGED_CHUNK] = "SELECT version, checksum, bytes FROM import_chunks WHERE key = ?",
    [NEXT_STAGED_KEY] = "SELECT key FROM import_chunks WHERE key >= ? ORDER BY key LIMIT 1",
    [STAGED_CHUNK_SIZES] = "SELECT key, length(bytes) FROM import_chunks ORDER BY key",
    [STAGE_CHUNK] = "REPLACE INTO import_chunks VALUES (?, ?, ?, ?)",
    [UNSTAGE_CHUNKS] = "DELETE FROM import_chunks WHERE key BETWEEN ? AND ?",
    [MERGE_CHUNKS] =
        "REPLACE INTO chunks SELECT * FROM import_chunks WHERE key BETWEEN ? AND ? AND length(bytes) > 0",
    [MERGE_EMPTY_CHUNKS] = ("DELETE FROM chunks WHERE key IN (SELECT key FROM import_chunks WHERE key "
                            "BETWEEN ? AND ? AND length(bytes) = 0)"),
    [FIND_STAGED_ID] = "SELECT key FROM import_ids WHERE id = ?",
    [MERGED_IDS_FROM] =
        ("SELECT id, key FROM ids WHERE id >= ?1 AND NOT EXISTS (SELECT 1 FROM import_ids WHERE "
         "import_ids.id = ids.id) UNION ALL SELECT id, key FROM import_ids WHERE id >= ?1 ORDER BY id"),
    [STAGED_ID_SIZES] = "SELECT id, 0 FROM import_ids ORDER BY id",
    [STAGE_ID] = "REPLACE INTO import_ids VALUES (?, ?)",
    [UNSTAGE_IDS] = "DELETE FROM import_ids WHERE id BETWEEN ? AND ?",
    [MERGE_IDS] = "REPLACE INTO ids SELECT * FROM import_ids WHERE id BETWEEN ? AND ?",
};

/* ---- Errors */

bool db_damaged(const struct store_db *db, struct error *error, const char *format, ...) {
    char damage[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(damage, sizeof damage, format, arguments);
    va_end(arguments);
    return error_set_status(
        error, STORE_E_DAMAGED,
        "the store's file is damaged: %s; check the disk that holds %s, or run `jostlectl store restore`",
        damage, db->path);
}

static bool error_from_code(const struct store_db *db, int code, struct error *error) {
    const bool is_last = code == sqlite3_errcode(db->database);
    const char *reason = is_last ? sqlite3_errmsg(db->database) : sqlite3_errstr(code);
    if (code == SQLITE_NOMEM) return error_no_memory(error);
    /* The SQL is fixed, so a generic error means that the tables have the wrong layout. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return db_damaged(db, error, "%s", reason);
    if (code == SQLITE_FULL)
        return error_set_status(error, JOSTLE_E_STORAGE, "the disk is full; make room for %s", db->path);
    if (code == SQLITE_BUSY)
        return error_set_status(error, JOSTLE_E_STORAGE, "another program has %s open; end that program",
                                db->path);
    const int err =
        is_last && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) ? sqlite3_system_errno(db->database) : 0;
    return error_set_status(error, JOSTLE_E_STORAGE, "%s%s%s; check the disk and the permissions of %s",
                            reason, err ? ": " : "", err ? strerror(err) : "", db->path);
}

static bool error_from_sqlite(const struct store_db *db, struct error *error) {
    return error_from_code(db, sqlite3_errcode(db->database), error);
}

void db_drop_page_cache(struct store_db *db) {
    sql_reset_all(db);
    (void)sqlite3_db_release_memory(db->database);
}

/* Corruption, unlike an I/O error, leaves the transaction open, so the second read sees the same commit. */
bool db_should_retry_read(struct store_db *db, const struct error *error, int *attempts) {
    if (error->status != STORE_E_DAMAGED || ++*attempts > 1) return false;
    db_drop_page_cache(db);
    return true;
}

/* ---- Statements */

bool sql_execute(struct store_db *db, const char *statements, struct error *error) {
    return sqlite3_exec(db->database, statements, NULL, NULL, NULL) == SQLITE_OK ||
           error_from_sqlite(db, error);
}

/* Returns the statement with its first parameters bound to the numbers, or NULL if it cannot be prepared. */
static sqlite3_stmt *sql_bind(struct store_db *db, enum statement which, const uint64_t *numbers, int count) {
    sqlite3_stmt **statement = &db->statements[which];
    if (!*statement && sqlite3_prepare_v2(db->database, statement_texts[which], -1, statement, NULL))
        return NULL;
    (void)sqlite3_reset(*statement);
    for (int i = 0; i < count; i++) (void)sqlite3_bind_int64(*statement, i + 1, (sqlite3_int64)numbers[i]);
    return *statement;
}

bool sql_run(struct store_db *db, enum statement which, const uint64_t *numbers, int count,
             struct error *error) {
    sqlite3_stmt *statement = sql_bind(db, which, numbers, count);
    return (statement && sqlite3_step(statement) == SQLITE_DONE) || error_from_sqlite(db, error);
}

/* An empty blob needs a non-null pointer, because SQLite binds a null pointer as SQL NULL. */
bool sql_run_with_bytes(struct store_db *db, enum statement which, const uint64_t *numbers, int count,
                        const unsigned char *bytes, size_t size_bytes, struct error *error) {
    sqlite3_stmt *statement = sql_bind(db, which, numbers, count);
    return (statement &&
            sqlite3_bind_blob64(statement, count + 1, size_bytes ? (const void *)bytes : "", size_bytes,
                                SQLITE_STATIC) == SQLITE_OK &&
            sqlite3_step(statement) == SQLITE_DONE) ||
           error_from_sqlite(db, error);
}

bool sql_next(struct store_db *db, sqlite3_stmt **row, struct error *error) {
    const int result = *row ? sqlite3_step(*row) : SQLITE_ERROR;
    if (result != SQLITE_ROW) *row = NULL;
    return result == SQLITE_ROW || result == SQLITE_DONE || error_from_sqlite(db, error);
}

bool sql_query(struct store_db *db, enum statement which, const uint64_t *number, sqlite3_stmt **row,
               struct error *error) {
    *row = sql_bind(db, which, number, number ? 1 : 0);
    return sql_next(db, row, error);
}

void sql_reset_all(struct store_db *db) {
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_reset(db->statements[i]);
}

/* SQLite may have ended the transaction already, after an error. */
void db_rollback(struct store_db *db) {
    sql_reset_all(db);
    if (!sqlite3_get_autocommit(db->database)) (void)sqlite3_exec(db->database, "ROLLBACK", NULL, NULL, NULL);
}

void db_end_read(struct store_db *db) {
    if (!sqlite3_get_autocommit(db->database)) db_rollback(db);
}

/* ---- Opening and closing */

/* Installing this hook also turns off SQLite's automatic checkpoints. */
static int on_log_commit(void *context, sqlite3 *database, const char *name, int page_count) {
    (void)database, (void)name;
    ((struct store_db *)context)->log_pages = page_count;
    return SQLITE_OK;
}

/* Disables triggers and views, so that a file that was copied from elsewhere cannot run code. */
static void configure(struct store_db *db) {
    sqlite3 *database = db->database;
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    (void)sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    (void)sqlite3_wal_hook(database, on_log_commit, db);
    (void)sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &db->main_file);
}

struct store_db *db_connect(const char *path, struct error *error) {
    struct store_db *db = alloc_or_error(sizeof *db, error);
    if (!db) return NULL;
    (void)snprintf(db->path, sizeof db->path, "%s", path);
    if (sqlite3_open_v2(path, &db->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, STORE_VFS) ==
        SQLITE_OK) {
        configure(db);
        return db;
    }
    error_from_sqlite(db, error);
    db_close(db);
    return NULL;
}

void db_close(struct store_db *db) {
    if (!db) return;
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_finalize(db->statements[i]);
    (void)sqlite3_close(db->database);
    free(db);
}

/* Reads through SQLite's own descriptor, because closing a second one would drop SQLite's POSIX locks. */
bool db_read_stamp(const struct store_db *db, uint32_t *stamp, struct error *error) {
    uint32_t user_version = 0;
    const int result =
        db->main_file->pMethods->xRead(db->main_file, &user_version, sizeof user_version, USER_VERSION_AT);
    *stamp = store_stamp_of(be32toh(user_version));
    return result == SQLITE_OK || result == SQLITE_IOERR_SHORT_READ ||
           error_set_status(error, JOSTLE_E_STORAGE, "cannot read %s; check the disk", db->path);
}

static bool read_identity(struct store_db *db, uint32_t *user_version, struct error *error) {
    sqlite3_stmt *row;
    /* SQLite would treat an empty file as a new database, and delete its log. */
    if (path_size(db->path) < SQLITE_HEADER_BYTES) return db_damaged(db, error, "it is cut short");
    if (!sql_query(db, READ_IDENTITY, NULL, &row, error)) return false;
    if (!row || sql_number(row, 0) != STORE_APPLICATION_ID) return db_damaged(db, error, "it is not a store");
    *user_version = (uint32_t)sql_number(row, 1);
    sql_reset_all(db);
    return sql_execute(db, connection_settings, error);
}

bool db_identify(struct store_db *db, uint32_t *user_version, struct error *error) {
    for (int attempts = 0; !read_identity(db, user_version, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    db->format = store_format_of(*user_version);
    return store_format_is_known(db->format) ||
           error_set_status(error, JOSTLE_E_MISMATCH,
                            "%s has format %u, and this daemon reads formats up to %d; upgrade the daemon",
                            db->path, db->format, STORE_FORMAT_VERSION);
}

struct store_db *db_open(const char *path, struct error *error) {
    struct store_db *db = db_connect(path, error);
    uint32_t user_version = 0;
    if (db && db_identify(db, &user_version, error)) return db;
    db_close(db);
    return NULL;
}

/* ---- The log */

bool db_sync(struct store_db *db, struct error *error) {
    sqlite3_file *log = NULL;
    (void)sqlite3_file_control(db->database, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    int result = db->main_file->pMethods->xSync(db->main_file, SQLITE_SYNC_NORMAL);
    if (result == SQLITE_OK && log && log->pMethods) result = log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
    return result == SQLITE_OK || error_from_code(db, result, error);
}

/* A failed checkpoint loses nothing, since the log still has every transaction. */
static bool run_checkpoint(struct store_db *db, int mode, int timeout_ms) {
    int log_pages = -1, copied_pages = -1;
    (void)sqlite3_busy_timeout(db->database, timeout_ms);
    const int result = sqlite3_wal_checkpoint_v2(db->database, "main", mode, &log_pages, &copied_pages);
    (void)sqlite3_busy_timeout(db->database, BUSY_TIMEOUT_MS);
    return (result == SQLITE_OK || result == SQLITE_BUSY) && log_pages >= 0 && copied_pages == log_pages;
}

/* SQLite reuses the log from its start only at a moment when nobody is reading it. With overlapping readers
 * that moment never comes unless a checkpoint waits for them. It waits only once for every LONG_LOG_PAGES of
 * growth, because an export can outlast any timeout. */
bool db_checkpoint(struct store_db *db, enum checkpoint kind) {
    if (kind == CHECKPOINT_ALL) return run_checkpoint(db, SQLITE_CHECKPOINT_FULL, SHORT_TIMEOUT_MS);
    if (db->log_pages < db->pages_at_last_wait) db->pages_at_last_wait = 0;
    if (db->log_pages - db->pages_at_last_wait < LONG_LOG_PAGES)
        return db->log_pages >= CHECKPOINT_PAGES && run_checkpoint(db, SQLITE_CHECKPOINT_PASSIVE, 0);
    db->pages_at_last_wait = db->log_pages;
    return run_checkpoint(db, SQLITE_CHECKPOINT_RESTART, READERS_TIMEOUT_MS);
}

void db_truncate_log(struct store_db *db) {
    (void)run_checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE, SHORT_TIMEOUT_MS);
}

/* SQLite has no call that counts the log's valid frames without checkpointing them. The count is the field
 * mxFrame in the header of the WAL-index, which SQLite's "WAL-mode File Format" documents. */
bool db_log_has_transaction(struct store_db *db) {
    enum { INDEX_BLOCK_BYTES = 32768, MX_FRAME_WORD = 4 };
    volatile void *index = NULL;
    return db->main_file->pMethods->xShmMap(db->main_file, 0, INDEX_BLOCK_BYTES, 0, &index) == SQLITE_OK &&
           index && ((const volatile uint32_t *)index)[MX_FRAME_WORD] > 0;
}
