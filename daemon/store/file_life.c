/* Creates, opens, copies and deletes store files. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/header_codec.h"
#include "daemon/store/packed.h"
#include "daemon/store/sql.h"

#define MARK_SUFFIX "-damaged"

enum { APPLICATION_ID = 0x4A53544C /* "JSTL" */, SQLITE_HEADER_BYTES = 100, COPY_STEP_PAGES = 4096 };

static const char tables[] =
    "CREATE TABLE header (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, bytes BLOB NOT NULL);"
    "CREATE TABLE chunks (key INTEGER PRIMARY KEY, version INTEGER NOT NULL, checksum INTEGER NOT NULL,"
    " bytes BLOB NOT NULL);"
    "CREATE TABLE ids (id INTEGER PRIMARY KEY, key INTEGER NOT NULL);"
    "CREATE TABLE epochs (epoch INTEGER PRIMARY KEY, last_commit INTEGER NOT NULL);";

/* Debian builds SQLite to overwrite all that is deleted, which would double the writing. */
static const char connection_settings[] =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON;"
    "PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;";

static bool execute(struct store_file *file, const char *statements, struct failure *failure) {
    return sqlite3_exec(file->database, statements, NULL, NULL, NULL) == SQLITE_OK ||
           sql_failed(file, failure);
}

static const char *with_suffix(const char *path, const char *suffix, char whole[PATH_MAX]) {
    (void)snprintf(whole, PATH_MAX, "%s%s", path, suffix);
    return whole;
}

static void delete_companions(const char *path) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", MARK_SUFFIX};
    char companion[PATH_MAX];
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        (void)unlink(with_suffix(path, suffixes[i], companion));
}

void file_delete(const char *path) {
    (void)unlink(path);
    delete_companions(path);
}

void file_scratch_path(const char *path, char scratch[PATH_MAX]) { with_suffix(path, ".scratch", scratch); }

static uint64_t size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

uint64_t file_size(const char *path) {
    char log[PATH_MAX];
    return size_of(path) + size_of(with_suffix(path, "-wal", log));
}

/* Made here rather than by SQLite, which would let others read it. Its companions take its mode. */
static struct store_file *connect_to_new(const char *path, struct failure *failure) {
    file_delete(path);
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0)
        return sql_connect(path, SQLITE_OPEN_READWRITE, failure);
    failed(failure, REFUSAL_STORAGE, "cannot create %s: %s", path, strerror(errno));
    return NULL;
}

static bool write_draft(const char *path, const struct store_header *header, struct failure *failure) {
    char identity[96];
    (void)snprintf(identity, sizeof identity, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                   APPLICATION_ID, STORE_FORMAT_VERSION);
    struct store_file *file = connect_to_new(path, failure);
    const bool succeeded = file && execute(file, "PRAGMA synchronous = OFF", failure) &&
                           file_begin_writing(file, failure) && execute(file, identity, failure) &&
                           execute(file, tables, failure) && file_commit(file, header, 0, failure) &&
                           execute(file, "PRAGMA journal_mode = WAL", failure);
    file_close(file);
    return succeeded;
}

/* Not for a file that SQLite has open: closing any descriptor of it would drop SQLite's locks. */
static bool sync_path(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool succeeded = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0) close(fd);
    return succeeded;
}

bool file_create(const char *path, const struct store_header *header, struct failure *failure) {
    char draft[PATH_MAX], folder[PATH_MAX];
    file_scratch_path(path, draft);
    /* The log of a store that was deleted by hand would be applied to this one. */
    delete_companions(path);
    bool succeeded = write_draft(draft, header, failure);
    with_suffix(path, "", folder);
    if (succeeded && !(sync_path(draft) && rename(draft, path) == 0 && sync_path(dirname(folder))))
        succeeded = failed(failure, REFUSAL_STORAGE, "cannot create %s: %s", path, strerror(errno));
    file_delete(draft);
    return succeeded;
}

static bool check_identity(struct store_file *file, struct failure *failure) {
    sqlite3_stmt *row;
    if (!sql_query(file, READ_IDENTITY, NULL, &row, failure)) return false;
    if (!row || sql_number(row, 0) != APPLICATION_ID) return file_damaged(file, failure, "it is not a store");
    const uint64_t version = sql_number(row, 1);
    file_end_view(file);
    return version == STORE_FORMAT_VERSION ||
           failed(failure, REFUSAL_MISMATCH,
                  "%s has format %" PRIu64 ", and this daemon reads format %d; upgrade the daemon",
                  file->path, version, STORE_FORMAT_VERSION);
}

bool file_read_header(struct store_file *file, struct store_header *header, struct failure *failure) {
    sqlite3_stmt *row;
    if (!sql_query(file, READ_HEADER, NULL, &row, failure)) return false;
    const unsigned char *bytes = row ? sqlite3_column_blob(row, 1) : NULL;
    const size_t size_bytes = bytes ? (size_t)sqlite3_column_bytes(row, 1) : 0;
    if (!bytes || packed_checksum(0, bytes, size_bytes) != sql_number(row, 0))
        return file_damaged(file, failure, "its header fails its checksum");
    return header_decode(bytes, size_bytes, header) || file_damaged(file, failure, "its header is malformed");
}

struct store_file *file_open(const char *path, struct store_header *header, struct failure *failure) {
    char log[PATH_MAX];
    const bool had_log = access(with_suffix(path, "-wal", log), F_OK) == 0;
    struct store_file *file = sql_connect(path, SQLITE_OPEN_READWRITE, failure);
    if (!file) return NULL;
    file->had_log = had_log;
    /* SQLite would take an empty file for a new database, and delete its log. */
    if ((size_of(path) >= SQLITE_HEADER_BYTES || file_damaged(file, failure, "it is cut short")) &&
        check_identity(file, failure) && execute(file, connection_settings, failure) &&
        (!header || file_read_header(file, header, failure)))
        return file;
    if (had_log) file_keep_log(file);
    file_close(file);
    /* On a full disk SQLite leaves the log that it has just made, which would pass for a crash. */
    if (!had_log && size_of(log) == 0) (void)unlink(log);
    return NULL;
}

bool file_had_log(const struct store_file *file) { return file->had_log; }

void file_keep_log(struct store_file *file) {
    (void)sqlite3_db_config(file->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

/* The note takes the file's time of change. On a full disk it may stay empty, and counts all the same. */
void file_mark_damaged(const char *path, const struct failure *damage) {
    char mark[PATH_MAX];
    struct stat status;
    if (stat(path, &status) != 0) return;
    const int fd = open(with_suffix(path, MARK_SUFFIX, mark), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                        S_IRUSR | S_IWUSR);
    if (fd < 0) return;
    (void)dprintf(fd, "%s\n", damage->problem.text);
    (void)futimens(fd, (const struct timespec[]){status.st_mtim, status.st_mtim});
    close(fd);
}

bool file_check_unmarked(const char *path, struct failure *damage) {
    char mark[PATH_MAX];
    struct stat status, marked;
    if (stat(with_suffix(path, MARK_SUFFIX, mark), &marked) != 0 || stat(path, &status) != 0) return true;
    if (marked.st_mtim.tv_sec == status.st_mtim.tv_sec && marked.st_mtim.tv_nsec == status.st_mtim.tv_nsec)
        return failed(damage, REFUSAL_STORAGE, "its file was found to be damaged; restore %s from a backup",
                      path);
    (void)unlink(mark);
    return true;
}

static ino_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A copy that another program has made may have been taken out of that mode. Its log appears with a view. */
bool file_use_log(struct store_file *file, struct failure *failure) {
    char log[PATH_MAX];
    file_end_view(file);
    if (!execute(file, "PRAGMA journal_mode = WAL; PRAGMA cache_size = -16384", failure) ||
        !file_begin_view(file, failure))
        return false;
    file_end_view(file);
    file->inode = inode_of(file->path);
    file->log_inode = inode_of(with_suffix(sqlite3_db_filename(file->database, "main"), "-wal", log));
    return true;
}

static bool has_gone(const char *path, ino_t inode) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino != inode : errno == ENOENT;
}

bool file_check_in_place(const struct store_file *file, struct failure *failure) {
    char log[PATH_MAX];
    with_suffix(sqlite3_db_filename(file->database, "main"), "-wal", log);
    return !(has_gone(file->path, file->inode) || has_gone(log, file->log_inode)) ||
           failed(failure, REFUSAL_STORAGE,
                  "the store's files were deleted or replaced while it was open; close every handle of %s",
                  file->path);
}

static bool copy_pages(struct store_file *file, struct store_file *copy, const struct onlooker *onlooker,
                       struct failure *failure) {
    sqlite3_backup *backup = sqlite3_backup_init(copy->database, "main", file->database, "main");
    if (!backup) return sql_failed(copy, failure);
    int result;
    while ((result = sqlite3_backup_step(backup, COPY_STEP_PAGES)) == SQLITE_OK) {
        const int total = sqlite3_backup_pagecount(backup);
        if (!may_go_on(onlooker, (uint64_t)(total - sqlite3_backup_remaining(backup)), (uint64_t)total,
                       failure))
            break;
    }
    (void)sqlite3_backup_finish(backup);
    return result == SQLITE_DONE || (result != SQLITE_OK && sql_failed(copy, failure));
}

bool file_copy(struct store_file *file, const char *path, const struct onlooker *onlooker,
               struct failure *failure) {
    struct store_file *copy = connect_to_new(path, failure);
    const bool succeeded = copy &&
                           execute(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", failure) &&
                           copy_pages(file, copy, onlooker, failure);
    file_close(copy);
    return succeeded;
}
