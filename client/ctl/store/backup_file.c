/* Copies the rows of a store between the daemon and an SQLite backup file. */
#include "client/ctl/store/backup_file.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/cli/command.h"
#include "shm/base/entropy.h"
#include "shm/protocol/store_format.h"

/* A row of each table has `number_count` integer columns, followed by a blob if `has_blob` is set. */
static const struct table {
    const char *insert_sql, *select_sql;
    int number_count;
    bool has_blob;
} tables[DUMP_TABLE_COUNT] = {
    [DUMP_HEADER] = {"INSERT INTO header VALUES (?, ?, ?)", "SELECT id, checksum, bytes FROM header", 2,
                     true},
    [DUMP_CHUNKS] = {"INSERT INTO chunks VALUES (?, ?, ?, ?)",
                     "SELECT key, version, checksum, bytes FROM chunks ORDER BY key", 3, true},
    [DUMP_IDS] = {"INSERT INTO ids VALUES (?, ?)", "SELECT id, key FROM ids ORDER BY id", 2, false},
    [DUMP_EPOCHS] = {"REPLACE INTO epochs VALUES (?, ?)",
                     "SELECT epoch, last_commit FROM epochs ORDER BY epoch", 2, false},
};

struct backup_file {
    sqlite3 *database;
    sqlite3_stmt *statements[DUMP_TABLE_COUNT];
    const char *action; /* "read" or "write" */
    struct error *error;
};

static jostle_status sqlite_error(const struct backup_file *file) {
    const int code = sqlite3_errcode(file->database), err = sqlite3_system_errno(file->database);
    error_set(file->error, "cannot %s the backup: %s", file->action,
              (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && err ? strerror(err)
                                                                       : sqlite3_errmsg(file->database));
    return JOSTLE_E_SYSTEM;
}

static jostle_status check_daemon_status(const struct backup_file *file, jostle_status status) {
    if (status != JOSTLE_OK) error_from_library(file->error);
    return status;
}

static jostle_status execute(const struct backup_file *file, const char *statements) {
    return sqlite3_exec(file->database, statements, NULL, NULL, NULL) == SQLITE_OK ? JOSTLE_OK
                                                                                   : sqlite_error(file);
}

/* The path is always passed as a percent-encoded URI. Otherwise SQLite would interpret a path that starts
 * with "file:" as a URI, and ":memory:" as no file at all. */
static jostle_status open_file(struct backup_file *file, const char *path, int flags,
                               const char *parameters) {
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, path[0] == '/' ? "file:///" : "file:./");
    for (const char *at = path + (path[0] == '/'); *at; at++)
        sqlite3_str_appendf(uri, "%%%02X", (unsigned char)*at);
    sqlite3_str_appendall(uri, parameters);
    char *text = sqlite3_str_finish(uri);
    const int result =
        text ? sqlite3_open_v2(text, &file->database, flags | SQLITE_OPEN_URI, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return result == SQLITE_OK ? JOSTLE_OK : sqlite_error(file);
}

static void close_file(const struct backup_file *file) {
    for (int i = 0; i < DUMP_TABLE_COUNT; i++) (void)sqlite3_finalize(file->statements[i]);
    (void)sqlite3_close(file->database);
}

static jostle_status prepare(struct backup_file *file, enum dump_table table, const char *text) {
    return sqlite3_prepare_v2(file->database, text, -1, &file->statements[table], NULL) == SQLITE_OK
               ? JOSTLE_OK
               : sqlite_error(file);
}

/* ---- Writing */

/* With exclusive locking, SQLite creates no -shm file when the backup is switched to WAL mode. Journalling
 * and syncing are off because the file is temporary until the caller syncs and renames it. */
static jostle_status create_tables(struct backup_file *file, const char *path) {
    char settings[256];
    (void)snprintf(
        settings, sizeof settings,
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; "
        "PRAGMA application_id = %d; PRAGMA user_version = %u;",
        STORE_APPLICATION_ID, store_user_version((uint32_t)random_number() | 1));
    jostle_status status = open_file(file, path, SQLITE_OPEN_READWRITE, "");
    if (status == JOSTLE_OK) status = execute(file, settings);
    if (status == JOSTLE_OK) status = execute(file, STORE_TABLES);
    for (enum dump_table table = 0; status == JOSTLE_OK && table < DUMP_TABLE_COUNT; table++)
        status = prepare(file, table, tables[table].insert_sql);
    return status;
}

static jostle_status insert_row(const struct backup_file *file, const struct dump_row *row) {
    const struct table *table = &tables[row->table];
    sqlite3_stmt *statement = file->statements[row->table];
    (void)sqlite3_reset(statement);
    for (int i = 0; i < table->number_count; i++)
        (void)sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)row->numbers[i]);
    if (table->has_blob)
        (void)sqlite3_bind_blob64(statement, table->number_count + 1, row + 1, row->blob_bytes,
                                  SQLITE_STATIC);
    return sqlite3_step(statement) == SQLITE_DONE ? JOSTLE_OK : sqlite_error(file);
}

static jostle_status insert_rows(const struct backup_file *file, const struct dump_batch *batch) {
    jostle_status status = JOSTLE_OK;
    for (uint64_t at = 0; status == JOSTLE_OK && at < batch->size_bytes;) {
        const struct dump_row *row = (const void *)(batch->bytes + at);
        if (batch->size_bytes - at < sizeof *row || row->table >= DUMP_TABLE_COUNT ||
            batch->size_bytes - at < dump_row_size(row->blob_bytes)) {
            error_set(file->error, "the daemon has sent malformed rows");
            return JOSTLE_E_MISMATCH;
        }
        status = insert_row(file, row);
        at += dump_row_size(row->blob_bytes);
    }
    return status;
}

jostle_status backup_file_write(jostle_store *store, const char *path, const struct store_progress *progress,
                                struct store_totals *totals, bool *is_complete, struct error *error) {
    struct backup_file file = {.action = "write", .error = error};
    struct dump_batch batch = {.is_complete = false};
    jostle_status status = create_tables(&file, path);
    if (status == JOSTLE_OK) status = check_daemon_status(&file, store_backup_begin(store, progress, totals));
    while (status == JOSTLE_OK && !batch.is_complete) {
        status = check_daemon_status(&file, store_backup_next(store, progress, &batch));
        if (status == JOSTLE_OK) status = insert_rows(&file, &batch);
    }
    if (!batch.is_complete) store_backup_abandon(store);
    *is_complete = batch.is_complete && execute(&file, "COMMIT; PRAGMA journal_mode = WAL") == JOSTLE_OK;
    close_file(&file);
    return batch.is_complete && !*is_complete ? JOSTLE_E_SYSTEM : status;
}

/* ---- Reading */

/* A backup is untrusted, so views and functions in its schema are disabled. It is opened as immutable so that
 * it can be in a read-only folder. SQLite then ignores a write-ahead log, so a file that has one is refused.
 */
static jostle_status open_backup(struct backup_file *file, const char *path) {
    char log[PATH_MAX];
    struct stat status;
    (void)snprintf(log, sizeof log, "%s-wal", path);
    if (stat(log, &status) == 0 && status.st_size > 0) {
        error_set(file->error,
                  "%.150s has a -wal file with further commits; copy both into a state "
                  "directory, and back that store up",
                  path);
        return JOSTLE_E_SYSTEM;
    }
    if (open_file(file, path, SQLITE_OPEN_READONLY, "?immutable=1") != JOSTLE_OK) return JOSTLE_E_SYSTEM;
    (void)sqlite3_db_config(file->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    (void)sqlite3_db_config(file->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return execute(file, "PRAGMA cell_size_check = ON");
}

static jostle_status check_identity(const struct backup_file *file) {
    sqlite3_stmt *row = NULL;
    const bool is_read =
        sqlite3_prepare_v2(file->database, "SELECT * FROM pragma_application_id, pragma_user_version", -1,
                           &row, NULL) == SQLITE_OK &&
        sqlite3_step(row) == SQLITE_ROW;
    const uint32_t format = is_read ? store_format_of((uint32_t)sqlite3_column_int(row, 1)) : 0;
    jostle_status status = JOSTLE_E_SYSTEM;
    if (!is_read)
        sqlite_error(file);
    else if (sqlite3_column_int(row, 0) != STORE_APPLICATION_ID)
        error_set(file->error, "the file is not a backup of a store");
    else if (!store_format_is_known(format))
        error_set(file->error,
                  "the backup has format %u, and this release reads formats up to %d; upgrade jostle", format,
                  STORE_FORMAT_VERSION);
    else
        status = JOSTLE_OK;
    (void)sqlite3_finalize(row);
    return status;
}

struct upload {
    jostle_store *store;
    const struct store_progress *progress;
    struct dump_batch batch;
    uint64_t sent_bytes, file_bytes;
};

static jostle_status send_row(const struct backup_file *file, enum dump_table which, struct upload *upload) {
    const struct table *table = &tables[which];
    sqlite3_stmt *statement = file->statements[which];
    const void *blob = table->has_blob ? sqlite3_column_blob(statement, table->number_count) : NULL;
    struct dump_row row = {
        which, blob ? (uint32_t)sqlite3_column_bytes(statement, table->number_count) : 0, {0}};
    struct dump_batch *batch = &upload->batch;
    const uint64_t row_bytes = dump_row_size(row.blob_bytes);
    if (!batch->bytes || batch->size_bytes + row_bytes > DUMP_BATCH_BYTES) {
        const jostle_status status = store_restore_send(
            upload->store, batch, row_bytes > DUMP_BATCH_BYTES ? row_bytes : DUMP_BATCH_BYTES);
        if (status != JOSTLE_OK) return check_daemon_status(file, status);
        if (upload->progress)
            upload->progress->report(upload->progress->context, upload->sent_bytes, upload->file_bytes);
    }
    for (int i = 0; i < table->number_count; i++)
        row.numbers[i] = (uint64_t)sqlite3_column_int64(statement, i);
    memcpy(batch->bytes + batch->size_bytes, &row, sizeof row);
    if (blob) memcpy(batch->bytes + batch->size_bytes + sizeof row, blob, row.blob_bytes);
    batch->size_bytes += row_bytes;
    upload->sent_bytes += row.blob_bytes + sizeof(uint64_t) * (uint64_t)table->number_count;
    return JOSTLE_OK;
}

static jostle_status send_table(struct backup_file *file, enum dump_table table, struct upload *upload) {
    jostle_status status = prepare(file, table, tables[table].select_sql);
    int result = SQLITE_DONE;
    while (status == JOSTLE_OK && (result = sqlite3_step(file->statements[table])) == SQLITE_ROW)
        status = send_row(file, table, upload);
    return status != JOSTLE_OK || result == SQLITE_DONE ? status : sqlite_error(file);
}

jostle_status backup_file_send(jostle_store *store, const char *path, const struct store_progress *progress,
                               struct store_totals *totals, struct error *error) {
    struct backup_file file = {.action = "read", .error = error};
    struct stat size = {0};
    (void)stat(path, &size);
    struct upload upload = {.store = store, .progress = progress, .file_bytes = (uint64_t)size.st_size};
    jostle_status status = open_backup(&file, path);
    if (status == JOSTLE_OK) status = check_identity(&file);
    if (status == JOSTLE_OK) status = check_daemon_status(&file, store_restore_begin(store));
    for (enum dump_table table = 0; status == JOSTLE_OK && table < DUMP_TABLE_COUNT; table++)
        status = send_table(&file, table, &upload);
    close_file(&file);
    if (status == JOSTLE_OK) status = check_daemon_status(&file, store_restore_send(store, &upload.batch, 0));
    return status == JOSTLE_OK ? check_daemon_status(&file, store_restore_check(store, totals)) : status;
}
