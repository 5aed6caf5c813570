/* Reads and writes the header, chunks, ids and epochs of a store's file, and creates new files. */
#include "daemon/store/sqlite/tables.h"

#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/sqlite/files.h"
#include "shm/base/entropy.h"

/* SQLite's integrity check polls for cancellation after this many instructions of its virtual machine. */
enum { STEPS_PER_POLL = 10000 };

/* One call drains about DRAIN_STEP_BYTES from the staging tables. A row counts as its blob plus ROW_BYTES. */
enum { DRAIN_STEP_BYTES = 256 << 10, ROW_BYTES = 64 };

/* ---- Reading the header. Throughout, a try_* function makes one attempt, which its caller may repeat. */

typedef bool header_decoder(const unsigned char *bytes, size_t size_bytes, struct store_header *header);

static bool try_header(struct store_db *db, header_decoder *decode, struct store_header *header,
                       struct error *error) {
    sqlite3_stmt *row;
    if (!sql_query(db, READ_HEADER, NULL, &row, error)) return false;
    const unsigned char *bytes = row ? sqlite3_column_blob(row, 1) : NULL;
    const size_t size_bytes = bytes ? (size_t)sqlite3_column_bytes(row, 1) : 0;
    if (!bytes || store_checksum(0, bytes, size_bytes) != sql_number(row, 0))
        return db_damaged(db, error, "its header fails its checksum");
    return decode(bytes, size_bytes, header) || db_damaged(db, error, "its header is malformed");
}

static bool read_header(struct store_db *db, header_decoder *decode, struct store_header *header,
                        struct error *error) {
    for (int attempts = 0; !try_header(db, decode, header, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    return true;
}

/* Reads from the header which commit a new transaction sees, and whether the staging tables apply. */
static bool load_transaction_state(struct store_db *db, struct error *error) {
    struct store_header header = {0};
    if (!read_header(db, header_decode_without_schema, &header, error)) return false;
    db->read_commit = header.commit;
    db->has_committed_import = header.flags & HEADER_HAS_COMMITTED_IMPORT;
    return true;
}

static bool ensure_reading(struct store_db *db, struct error *error) {
    if (!sqlite3_get_autocommit(db->database)) return true;
    if (sql_run(db, BEGIN_READ, NULL, 0, error) && load_transaction_state(db, error)) return true;
    db_end_read(db);
    return false;
}

bool db_begin_read(struct store_db *db, uint64_t *commit, struct error *error) {
    if (!ensure_reading(db, error)) return false;
    *commit = db->read_commit;
    return true;
}

bool db_read_header(struct store_db *db, struct store_header *header, struct error *error) {
    return ensure_reading(db, error) && read_header(db, header_decode, header, error);
}

/* ---- Reading chunks */

static bool try_read_chunk(struct store_db *db, const struct store_header *header, uint64_t key,
                           struct stored_chunk *chunk, struct error *error) {
    sqlite3_stmt *row = NULL;
    *chunk = (struct stored_chunk){0};
    if (db->has_committed_import && !sql_query(db, READ_STAGED_CHUNK, &key, &row, error)) return false;
    if (!row && !sql_query(db, READ_CHUNK, &key, &row, error)) return false;
    if (!row) return true;
    chunk->version = sql_number(row, 0);
    chunk->bytes = sqlite3_column_blob(row, 2);
    chunk->size_bytes = chunk->bytes ? (size_t)sqlite3_column_bytes(row, 2) : 0;
    struct error reason;
    return chunk_check(header, key, sql_number(row, 1), chunk, &reason) ||
           db_damaged(db, error, "%.190s", reason.text);
}

bool db_read_chunk(struct store_db *db, const struct store_header *header, uint64_t key,
                   struct stored_chunk *chunk, struct error *error) {
    if (!ensure_reading(db, error)) return false;
    for (int attempts = 0; !try_read_chunk(db, header, key, chunk, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    return true;
}

/* ---- Reading single numbers */

/* `number` is the query's parameter, or NULL. */
static bool query_number(struct store_db *db, enum statement which, const uint64_t *number, uint64_t *found,
                         struct error *error) {
    sqlite3_stmt *row;
    if (!ensure_reading(db, error)) return false;
    for (int attempts = 0; !sql_query(db, which, number, &row, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    *found = row ? sql_number(row, 0) : 0;
    return true;
}

/* A corrupt file could return a key that is out of order, and so keep a scan of the chunks going forever. */
bool db_next_key(struct store_db *db, uint64_t min_key, uint64_t *key, struct error *error) {
    uint64_t staged_key = 0;
    if (!query_number(db, NEXT_KEY, &min_key, key, error) ||
        (db->has_committed_import && !query_number(db, NEXT_STAGED_KEY, &min_key, &staged_key, error)))
        return false;
    if (staged_key != 0 && (*key == 0 || staged_key < *key)) *key = staged_key;
    return *key == 0 || (*key >= min_key && *key >> 2 * CELL_BITS == 0) ||
           db_damaged(db, error, "its chunks are out of order");
}

bool db_find_id(struct store_db *db, uint64_t id, uint64_t *key, struct error *error) {
    *key = 0;
    if (!ensure_reading(db, error) ||
        (db->has_committed_import && !query_number(db, FIND_STAGED_ID, &id, key, error)))
        return false;
    return *key != 0 || query_number(db, FIND_ID, &id, key, error);
}

bool db_find_epoch(struct store_db *db, uint64_t epoch, uint64_t *last_commit, struct error *error) {
    return query_number(db, FIND_EPOCH, &epoch, last_commit, error);
}

bool db_newest_epoch(struct store_db *db, uint64_t *epoch, struct error *error) {
    return query_number(db, NEWEST_EPOCH, &(uint64_t){1}, epoch, error);
}

bool db_measure(struct store_db *db, uint64_t *size_bytes, uint64_t *free_bytes, struct error *error) {
    return query_number(db, READ_SIZE_BYTES, NULL, size_bytes, error) &&
           query_number(db, READ_FREE_BYTES, NULL, free_bytes, error);
}

bool db_has_staged_rows(struct store_db *db, bool *has_rows, struct error *error) {
    uint64_t answer = 0;
    const bool is_read = db->format == 1 || query_number(db, HAS_STAGED_ROWS, NULL, &answer, error);
    *has_rows = answer != 0;
    return is_read;
}

/* ---- Reading whole tables */

/* Rows that are out of order would keep a scan going forever. SQLite orders them as signed numbers. */
static bool try_pairs(struct store_db *db, enum statement which, uint64_t start, struct pairs *pairs,
                      struct error *error) {
    sqlite3_stmt *row;
    bool is_read = sql_query(db, which, &start, &row, error);
    for (pairs->count = 0; is_read && row && pairs->count < MAX_PAIRS; is_read = sql_next(db, &row, error)) {
        const uint64_t first = sql_number(row, 0);
        if ((int64_t)first < (int64_t)start) return db_damaged(db, error, "its rows are out of order");
        start = first;
        pairs->items[pairs->count][0] = first;
        pairs->items[pairs->count++][1] = sql_number(row, 1);
    }
    return is_read;
}

bool db_read_pairs(struct store_db *db, enum dump_table table, struct pairs *pairs, struct error *error) {
    const uint64_t first = (uint64_t)INT64_MIN,
                   start = pairs->count ? pairs->items[pairs->count - 1][0] + 1 : first;
    if (pairs->count > 0 && start == first) {
        pairs->count = 0;
        return true;
    }
    if (!ensure_reading(db, error)) return false;
    const enum statement which = table == DUMP_EPOCHS       ? EPOCHS_FROM
                                 : db->has_committed_import ? MERGED_IDS_FROM
                                                            : IDS_FROM;
    for (int attempts = 0; !try_pairs(db, which, start, pairs, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    return true;
}

static int should_interrupt(void *context) {
    struct error unused;
    return !report_progress(context, 0, 1, &unused);
}

static bool try_check_pages(struct store_db *db, const struct progress_callback *progress,
                            struct error *error) {
    sqlite3_stmt *row;
    sqlite3_progress_handler(db->database, STEPS_PER_POLL, should_interrupt, (void *)progress);
    const bool has_run = sql_query(db, CHECK_PAGES, NULL, &row, error);
    sqlite3_progress_handler(db->database, 0, NULL, NULL);
    if (!report_progress(progress, 0, 1, error) || !has_run) return false;
    const char *verdict = row ? (const char *)sqlite3_column_text(row, 0) : NULL;
    if (!verdict) return error_no_memory(error);
    const char *last_line = strrchr(verdict, '\n');
    return strcmp(verdict, "ok") == 0 || db_damaged(db, error, "%s", last_line ? last_line + 1 : verdict);
}

bool db_check_pages(struct store_db *db, const struct progress_callback *progress, struct error *error) {
    if (!ensure_reading(db, error)) return false;
    for (int attempts = 0; !try_check_pages(db, progress, error);)
        if (!db_should_retry_read(db, error, &attempts)) return false;
    return true;
}

/* ---- Writing */

/* A copy that another program has made may no longer be in WAL mode. The read makes SQLite create the log. */
bool db_prepare_for_writing(struct store_db *db, struct error *error) {
    uint64_t commit = 0;
    db_end_read(db);
    const bool is_ready = sql_execute(db, "PRAGMA journal_mode = WAL; PRAGMA cache_size = -16384", error) &&
                          db_begin_read(db, &commit, error);
    db_end_read(db);
    return is_ready;
}

bool db_begin_write(struct store_db *db, uint32_t stamp, struct error *error) {
    char pragma[48];
    (void)snprintf(pragma, sizeof pragma, "PRAGMA user_version = %u", store_user_version(stamp));
    return sql_run(db, BEGIN_WRITE, NULL, 0, error) && sql_execute(db, pragma, error) &&
           (db->format == STORE_FORMAT_VERSION || sql_execute(db, STORE_IMPORT_TABLES, error)) &&
           load_transaction_state(db, error);
}

static bool write_chunk(struct store_db *db, enum statement which, uint64_t key, uint64_t version,
                        const unsigned char *bytes, size_t size_bytes, struct error *error) {
    const uint64_t numbers[] = {key, version, chunk_checksum(key, version, bytes, size_bytes)};
    return sql_run_with_bytes(db, which, numbers, 3, bytes, size_bytes, error);
}

/* The staged row of a committed import would hide a newer row in the main table. */
static bool unstage(struct store_db *db, enum statement which, uint64_t key, struct error *error) {
    return !db->has_committed_import || sql_run(db, which, (const uint64_t[]){key, key}, 2, error);
}

bool db_write_chunk(struct store_db *db, uint64_t key, uint64_t version, const unsigned char *bytes,
                    size_t size_bytes, struct error *error) {
    return unstage(db, UNSTAGE_CHUNKS, key, error) &&
           (size_bytes ? write_chunk(db, WRITE_CHUNK, key, version, bytes, size_bytes, error)
                       : sql_run(db, DELETE_CHUNK, &key, 1, error));
}

bool db_write_id(struct store_db *db, uint64_t id, uint64_t key, struct error *error) {
    return unstage(db, UNSTAGE_IDS, id, error) &&
           (key ? sql_run(db, WRITE_ID, (const uint64_t[]){id, key}, 2, error)
                : sql_run(db, DELETE_ID, &id, 1, error));
}

bool db_write_epoch(struct store_db *db, uint64_t epoch, uint64_t last_commit, struct error *error) {
    return sql_run(db, WRITE_EPOCH, (const uint64_t[]){epoch, last_commit}, 2, error) &&
           sql_run(db, PRUNE_EPOCHS, NULL, 0, error);
}

bool db_write_header(struct store_db *db, const struct store_header *header, struct error *error) {
    unsigned char bytes[MAX_HEADER_BYTES];
    const size_t size_bytes = header_encode(header, bytes);
    const uint64_t checksum = store_checksum(0, bytes, size_bytes);
    return sql_run_with_bytes(db, WRITE_HEADER, &checksum, 1, bytes, size_bytes, error);
}

/* If the disk was full, the log's last frame, which marks the commit, cannot have been written. */
bool db_commit(struct store_db *db, bool *may_be_logged, struct error *error) {
    sql_reset_all(db);
    const bool is_committed = sql_run(db, COMMIT, NULL, 0, error);
    *may_be_logged = !is_committed && sqlite3_errcode(db->database) != SQLITE_FULL;
    if (is_committed) db->format = STORE_FORMAT_VERSION;
    return is_committed;
}

/* ---- The staging tables */

bool db_stage_chunk(struct store_db *db, uint64_t key, uint64_t version, const unsigned char *bytes,
                    size_t size_bytes, struct error *error) {
    return write_chunk(db, STAGE_CHUNK, key, version, bytes, size_bytes, error);
}

bool db_stage_id(struct store_db *db, uint64_t id, uint64_t key, struct error *error) {
    return sql_run(db, STAGE_ID, (const uint64_t[]){id, key}, 2, error);
}

/* Chooses the next rows to drain. Outputs their first and last key, and their size. */
static bool choose_drain_span(struct store_db *db, enum statement sizes, uint64_t span[2],
                              uint64_t *size_bytes, struct error *error) {
    sqlite3_stmt *row;
    bool is_read = sql_query(db, sizes, NULL, &row, error);
    if (row) span[0] = sql_number(row, 0);
    for (*size_bytes = 0; is_read && row && *size_bytes < DRAIN_STEP_BYTES;
         is_read = sql_next(db, &row, error)) {
        span[1] = sql_number(row, 0);
        *size_bytes += sql_number(row, 1) + ROW_BYTES;
    }
    sql_reset_all(db);
    return is_read;
}

bool db_drain_staged_rows(struct store_db *db, uint64_t *size_bytes, struct error *error) {
    const bool merges = db->has_committed_import;
    uint64_t span[2] = {0};
    if (!choose_drain_span(db, STAGED_CHUNK_SIZES, span, size_bytes, error)) return false;
    if (*size_bytes > 0)
        return (!merges || (sql_run(db, MERGE_CHUNKS, span, 2, error) &&
                            sql_run(db, MERGE_EMPTY_CHUNKS, span, 2, error))) &&
               sql_run(db, UNSTAGE_CHUNKS, span, 2, error);
    if (!choose_drain_span(db, STAGED_ID_SIZES, span, size_bytes, error)) return false;
    return *size_bytes == 0 ||
           ((!merges || sql_run(db, MERGE_IDS, span, 2, error)) && sql_run(db, UNSTAGE_IDS, span, 2, error));
}

/* ---- New files */

/* The file is created here because SQLite would make it readable by others. Its log inherits its mode. */
struct store_db *db_begin_new_file(const char *path, uint32_t stamp, struct error *error) {
    char settings[192];
    (void)snprintf(settings, sizeof settings,
                   "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = %d; "
                   "PRAGMA user_version = %u;",
                   STORE_APPLICATION_ID, store_user_version(stamp));
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) != 0) {
        error_from_errno(error, "create", path);
        return NULL;
    }
    struct store_db *db = db_connect(path, error);
    if (db && sql_execute(db, settings, error) && sql_execute(db, STORE_TABLES, error)) return db;
    db_close(db);
    return NULL;
}

bool db_finish_new_file(struct store_db *db, const struct store_header *header, struct error *error) {
    const struct path path = path_with_suffix(db->path, "");
    bool unused = false;
    const bool is_complete = db_write_header(db, header, error) && db_commit(db, &unused, error) &&
                             sql_execute(db, "PRAGMA journal_mode = WAL", error);
    db_close(db);
    (void)store_files_delete_log(path.text);
    return is_complete && path_sync(path.text, error);
}

/* If an earlier store of this name was deleted by hand, its companion files would be mistaken for the new
 * store's. Their removal is therefore made durable before the rename. */
bool db_create_store(const char *path, const struct store_header *header, struct error *error) {
    const struct path temp_path = path_temporary(path);
    store_files_delete_companions(path);
    struct store_db *db = db_begin_new_file(temp_path.text, (uint32_t)random_number(), error);
    if (db && db_finish_new_file(db, header, error) && path_sync_ancestors(path, error))
        return path_publish(temp_path.text, path, error) == PUBLISH_DURABLE;
    (void)unlink(temp_path.text);
    return false;
}
