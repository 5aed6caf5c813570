/* Writes the rows of a store file. */
#include <stdio.h>

#include "daemon/store/header_codec.h"
#include "daemon/store/packed.h"
#include "daemon/store/sql.h"

/* One step of draining the import tables. A row counts as its blob and this many bytes. */
enum { DRAINED_BYTES = 256 << 10, ROW_BYTES = 64 };

bool file_begin_writing(struct store_file *file, uint32_t stamp, struct failure *failure) {
    char stamping[48];
    (void)snprintf(stamping, sizeof stamping, "PRAGMA user_version = %u", store_user_version(stamp));
    return sql_run(file, BEGIN_WRITING, NULL, 0, failure) && sql_execute(file, stamping, failure) &&
           (file->format == STORE_FORMAT_VERSION || sql_execute(file, STORE_IMPORT_TABLES, failure)) &&
           sql_enter_view(file, failure);
}

static bool write_chunk(struct store_file *file, enum statement which, uint64_t key, uint64_t version,
                        const unsigned char *bytes, size_t size_bytes, struct failure *failure) {
    const uint64_t numbers[] = {key, version, chunk_checksum(key, version, bytes, size_bytes)};
    return sql_run_with_bytes(file, which, numbers, 3, bytes, size_bytes, failure);
}

/* A row of an import that has committed would hide the newer one. */
static bool unstage(struct store_file *file, enum statement which, uint64_t key, struct failure *failure) {
    return !file->has_import_rows || sql_run(file, which, (const uint64_t[]){key, key}, 2, failure);
}

bool file_write_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure) {
    return unstage(file, UNSTAGE_CHUNKS, key, failure) &&
           (size_bytes ? write_chunk(file, WRITE_CHUNK, key, version, bytes, size_bytes, failure)
                       : sql_run(file, DELETE_CHUNK, &key, 1, failure));
}

bool file_write_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure) {
    return unstage(file, UNSTAGE_IDS, id, failure) &&
           (key ? sql_run(file, WRITE_ID, (const uint64_t[]){id, key}, 2, failure)
                : sql_run(file, DELETE_ID, &id, 1, failure));
}

bool file_write_epoch(struct store_file *file, uint64_t epoch, uint64_t last_commit,
                      struct failure *failure) {
    return sql_run(file, WRITE_EPOCH, (const uint64_t[]){epoch, last_commit}, 2, failure) &&
           sql_run(file, FORGET_EPOCHS, NULL, 0, failure);
}

bool file_write_header(struct store_file *file, const struct store_header *header, struct failure *failure) {
    unsigned char bytes[MAX_HEADER_BYTES];
    const size_t size_bytes = header_encode(header, bytes);
    const uint64_t checksum = packed_checksum(0, bytes, size_bytes);
    return sql_run_with_bytes(file, WRITE_HEADER, &checksum, 1, bytes, size_bytes, failure);
}

/* On a full disk the log's last frame, which is the one that commits, cannot have been written. */
bool file_commit(struct store_file *file, bool *may_be_logged, struct failure *failure) {
    sql_reset_all(file);
    const bool is_committed = sql_run(file, COMMIT, NULL, 0, failure);
    *may_be_logged = !is_committed && sqlite3_errcode(file->database) != SQLITE_FULL;
    if (is_committed) file->format = STORE_FORMAT_VERSION;
    return is_committed;
}

/* ---- The import tables */

bool file_stage_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure) {
    return write_chunk(file, STAGE_CHUNK, key, version, bytes, size_bytes, failure);
}

bool file_stage_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure) {
    return sql_run(file, STAGE_ID, (const uint64_t[]){id, key}, 2, failure);
}

/* Gives the first and the last key of a step's rows, and their size. */
static bool measure_step(struct store_file *file, enum statement sizes, uint64_t span[2],
                         uint64_t *size_bytes, struct failure *failure) {
    sqlite3_stmt *row;
    bool is_read = sql_query(file, sizes, NULL, &row, failure);
    if (row) span[0] = sql_number(row, 0);
    for (*size_bytes = 0; is_read && row && *size_bytes < DRAINED_BYTES;
         is_read = sql_next(file, &row, failure)) {
        span[1] = sql_number(row, 0);
        *size_bytes += sql_number(row, 1) + ROW_BYTES;
    }
    sql_reset_all(file);
    return is_read;
}

bool file_drain_staged_rows(struct store_file *file, uint64_t *size_bytes, struct failure *failure) {
    const bool merges = file->has_import_rows;
    uint64_t span[2] = {0};
    if (!measure_step(file, STAGED_CHUNK_SIZES, span, size_bytes, failure)) return false;
    if (*size_bytes > 0)
        return (!merges || (sql_run(file, MERGE_CHUNKS, span, 2, failure) &&
                            sql_run(file, MERGE_EMPTY_CHUNKS, span, 2, failure))) &&
               sql_run(file, UNSTAGE_CHUNKS, span, 2, failure);
    if (!measure_step(file, STAGED_ID_SIZES, span, size_bytes, failure)) return false;
    return *size_bytes == 0 || ((!merges || sql_run(file, MERGE_IDS, span, 2, failure)) &&
                                sql_run(file, UNSTAGE_IDS, span, 2, failure));
}
