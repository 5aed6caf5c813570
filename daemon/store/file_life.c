/* Creates, opens, syncs and checkpoints store files. */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/paths.h"
#include "daemon/store/sql.h"
#include "shm/base/entropy.h"

/* The first two are of SQLite's file format. */
enum { SQLITE_HEADER_BYTES = 100, USER_VERSION_AT = 60 };
enum { BUSY_TIMEOUT_MS = 5000, SHORT_TIMEOUT_MS = 50, READERS_TIMEOUT_MS = 250 };
enum { CHECKPOINT_PAGES = 1024, LONG_LOG_PAGES = 16384 };

/* Debian builds SQLite to overwrite all that is deleted, which would double the writing. */
static const char connection_settings[] =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON;"
    "PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;";

/* ---- Opening */

/* Having a hook also turns off SQLite's own checkpoints. */
static int note_log_length(void *context, sqlite3 *database, const char *name, int page_count) {
    (void)database, (void)name;
    ((struct store_file *)context)->log_pages = page_count;
    return SQLITE_OK;
}

/* A file that was copied from elsewhere must not bring code with it. */
static void configure(struct store_file *file) {
    sqlite3 *database = file->database;
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    (void)sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    (void)sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    (void)sqlite3_wal_hook(database, note_log_length, file);
    (void)sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file->main_file);
}

struct store_file *file_connect(const char *path, struct failure *failure) {
    struct store_file *file = calloc(1, sizeof *file);
    if (!file) {
        failed_for_memory(failure);
        return NULL;
    }
    (void)snprintf(file->path, sizeof file->path, "%s", path);
    if (sqlite3_open_v2(path, &file->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, STORE_VFS) ==
        SQLITE_OK) {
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

/* A descriptor of our own would drop SQLite's locks when it was closed. */
bool file_read_stamp(const struct store_file *file, uint32_t *stamp, struct failure *failure) {
    uint32_t user_version = 0;
    const int result = file->main_file->pMethods->xRead(file->main_file, &user_version, sizeof user_version,
                                                        USER_VERSION_AT);
    *stamp = store_stamp_of(be32toh(user_version));
    return result == SQLITE_OK || result == SQLITE_IOERR_SHORT_READ ||
           failed(failure, JOSTLE_E_STORAGE, "cannot read %s; see to the disk", file->path);
}

static bool read_identity(struct store_file *file, uint32_t *user_version, struct failure *failure) {
    sqlite3_stmt *row;
    /* SQLite would take an empty file for a new database, and delete its log. */
    if (path_size(file->path) < SQLITE_HEADER_BYTES) return file_damaged(file, failure, "it is cut short");
    if (!sql_query(file, READ_IDENTITY, NULL, &row, failure)) return false;
    if (!row || sql_number(row, 0) != STORE_APPLICATION_ID)
        return file_damaged(file, failure, "it is not a store");
    *user_version = (uint32_t)sql_number(row, 1);
    sql_reset_all(file);
    return sql_execute(file, connection_settings, failure);
}

bool file_identify(struct store_file *file, uint32_t *user_version, struct failure *failure) {
    for (int attempts = 0; !read_identity(file, user_version, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    file->format = store_format_of(*user_version);
    return store_format_is_known(file->format) ||
           failed(failure, JOSTLE_E_MISMATCH,
                  "%s has format %u, and this daemon reads formats up to %d; upgrade the daemon", file->path,
                  file->format, STORE_FORMAT_VERSION);
}

struct store_file *file_open(const char *path, struct failure *failure) {
    struct store_file *file = file_connect(path, failure);
    uint32_t user_version = 0;
    if (file && file_identify(file, &user_version, failure)) return file;
    file_close(file);
    return NULL;
}

/* ---- Drafts */

/* The file is made here rather than by SQLite, which would let others read it. Its log takes its mode. */
struct store_file *file_begin_draft(const char *path, uint32_t stamp, struct failure *failure) {
    char settings[192];
    (void)snprintf(settings, sizeof settings,
                   "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = %d; "
                   "PRAGMA user_version = %u;",
                   STORE_APPLICATION_ID, store_user_version(stamp));
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) != 0) {
        failed_for_path(failure, "create", path);
        return NULL;
    }
    struct store_file *file = file_connect(path, failure);
    if (file && sql_execute(file, settings, failure) && sql_execute(file, STORE_TABLES, failure)) return file;
    file_close(file);
    return NULL;
}

bool file_finish_draft(struct store_file *file, const struct store_header *header, struct failure *failure) {
    const struct path path = path_with(file->path, "");
    bool unused = false;
    const bool is_whole = file_write_header(file, header, failure) && file_commit(file, &unused, failure) &&
                          sql_execute(file, "PRAGMA journal_mode = WAL", failure);
    file_close(file);
    (void)paths_delete_log(path.text);
    return is_whole && path_sync(path.text, failure);
}

/* The files of a store that was deleted by hand would be taken for this one's, so their removal is synced
 * too.
 */
bool file_create(const char *path, const struct store_header *header, struct failure *failure) {
    const struct path draft = path_of_draft(path);
    paths_delete_companions(path);
    struct store_file *file = file_begin_draft(draft.text, (uint32_t)random_number(), failure);
    const bool is_created = file && file_finish_draft(file, header, failure) &&
                            path_sync_ancestors(path, failure) &&
                            (rename(draft.text, path) == 0 || failed_for_path(failure, "create", path));
    if (!is_created) (void)unlink(draft.text);
    return is_created;
}

/* ---- The log */

/* A copy that another program has made may have been taken out of that mode. Its log appears with a view. */
bool file_use_log(struct store_file *file, struct failure *failure) {
    uint64_t commit = 0;
    file_end_view(file);
    const bool is_ready =
        sql_execute(file, "PRAGMA journal_mode = WAL; PRAGMA cache_size = -16384", failure) &&
        file_begin_view(file, &commit, failure);
    file_end_view(file);
    return is_ready;
}

bool file_sync(struct store_file *file, struct failure *failure) {
    sqlite3_file *log = NULL;
    (void)sqlite3_file_control(file->database, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    int result = file->main_file->pMethods->xSync(file->main_file, SQLITE_SYNC_NORMAL);
    if (result == SQLITE_OK && log && log->pMethods) result = log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
    return result == SQLITE_OK || sql_failed_with(file, result, failure);
}

/* If it fails, the log still has everything. */
static bool checkpoint(struct store_file *file, int mode, int timeout_ms) {
    int log_pages = -1, copied_pages = -1;
    (void)sqlite3_busy_timeout(file->database, timeout_ms);
    const int result = sqlite3_wal_checkpoint_v2(file->database, "main", mode, &log_pages, &copied_pages);
    (void)sqlite3_busy_timeout(file->database, BUSY_TIMEOUT_MS);
    return (result == SQLITE_OK || result == SQLITE_BUSY) && log_pages >= 0 && copied_pages == log_pages;
}

/* The log starts again only when nobody is reading it, which readers that overlap never allow unless they
 * are waited for. That is done seldom, since an export outlasts any wait. */
bool file_checkpoint(struct store_file *file, enum checkpoint kind) {
    if (kind == CHECKPOINT_ALL) return checkpoint(file, SQLITE_CHECKPOINT_FULL, SHORT_TIMEOUT_MS);
    if (file->log_pages < file->pages_at_last_wait) file->pages_at_last_wait = 0;
    if (file->log_pages - file->pages_at_last_wait < LONG_LOG_PAGES)
        return file->log_pages >= CHECKPOINT_PAGES && checkpoint(file, SQLITE_CHECKPOINT_PASSIVE, 0);
    file->pages_at_last_wait = file->log_pages;
    return checkpoint(file, SQLITE_CHECKPOINT_RESTART, READERS_TIMEOUT_MS);
}

void file_empty_log(struct store_file *file) {
    (void)checkpoint(file, SQLITE_CHECKPOINT_TRUNCATE, SHORT_TIMEOUT_MS);
}

/* No call gives the count of valid frames without copying them. It is mxFrame in the header of the WAL-index,
 * whose layout is in SQLite's "WAL-mode File Format". */
bool file_has_logged_transaction(struct store_file *file) {
    enum { INDEX_BLOCK_BYTES = 32768, MX_FRAME_WORD = 4 };
    volatile void *index = NULL;
    return file->main_file->pMethods->xShmMap(file->main_file, 0, INDEX_BLOCK_BYTES, 0, &index) ==
               SQLITE_OK &&
           index && ((const volatile uint32_t *)index)[MX_FRAME_WORD] > 0;
}
