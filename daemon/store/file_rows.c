/* Reads and writes the rows of a store file. */
#include <string.h>

#include "daemon/store/header_codec.h"
#include "daemon/store/packed.h"
#include "daemon/store/sql.h"

enum { STEPS_BETWEEN_LOOKS = 10000 };

static uint64_t chunk_checksum(uint64_t key, uint64_t version, const unsigned char *bytes,
                               size_t size_bytes) {
    return packed_checksum(key ^ version * GOLDEN_GAMMA, bytes, size_bytes);
}

static bool check_chunk(const struct store_header *header, uint64_t key, uint64_t checksum,
                        struct stored_chunk *chunk, struct problem *problem) {
    if (!chunk->bytes || chunk_checksum(key, chunk->version, chunk->bytes, chunk->size_bytes) != checksum)
        return refuse(problem, "it fails its checksum");
    if (chunk->version > header->commit) return refuse(problem, "it is newer than the store");
    return packed_check(header, key, chunk->bytes, chunk->size_bytes, &chunk->entity_count, problem);
}

bool file_read_chunk(struct store_file *file, const struct store_header *header, uint64_t key,
                     struct stored_chunk *chunk, struct failure *failure) {
    sqlite3_stmt *row;
    *chunk = (struct stored_chunk){0};
    if (!sql_query(file, READ_CHUNK, &key, &row, failure)) return false;
    if (!row) return true;
    chunk->version = sql_number(row, 0);
    chunk->bytes = sqlite3_column_blob(row, 2);
    chunk->size_bytes = (size_t)sqlite3_column_bytes(row, 2);
    struct problem problem;
    return check_chunk(header, key, sql_number(row, 1), chunk, &problem) ||
           file_damaged(file, failure, "the chunk at (%g, %g): %s",
                        tile_of_key(key, 0) * (double)header->chunk_size,
                        tile_of_key(key, 1) * (double)header->chunk_size, problem.text);
}

/* SQLite fixes a view only when something is read. */
bool file_begin_view(struct store_file *file, struct failure *failure) {
    sqlite3_stmt *row;
    return sql_query(file, FIX_VIEW, NULL, &row, failure);
}

static bool look_up(struct store_file *file, enum statement which, uint64_t number, uint64_t *found,
                    struct failure *failure) {
    sqlite3_stmt *row;
    if (!sql_query(file, which, &number, &row, failure)) return false;
    *found = row ? sql_number(row, 0) : 0;
    return true;
}

/* A key out of order would keep a walk over the chunks going for ever. */
bool file_next_key(struct store_file *file, uint64_t least_key, uint64_t *key, struct failure *failure) {
    if (!look_up(file, NEXT_KEY, least_key, key, failure)) return false;
    return *key == 0 || (*key >= least_key && *key >> 2 * TILE_BITS == 0) ||
           file_damaged(file, failure, "its chunks are out of order");
}

bool file_find_id(struct store_file *file, uint64_t id, uint64_t *key, struct failure *failure) {
    return look_up(file, FIND_ID, id, key, failure);
}

bool file_find_epoch(struct store_file *file, uint64_t epoch, uint64_t *last_commit,
                     struct failure *failure) {
    return look_up(file, FIND_EPOCH, epoch, last_commit, failure);
}

bool file_visit_ids(struct store_file *file, id_visitor *visit, void *context, struct failure *failure) {
    sqlite3_stmt *row;
    if (!sql_query(file, ALL_IDS, NULL, &row, failure)) return false;
    int result = row ? SQLITE_ROW : SQLITE_DONE;
    for (; result == SQLITE_ROW; result = sqlite3_step(row))
        if (!visit(context, sql_number(row, 0), sql_number(row, 1), failure)) return false;
    return result == SQLITE_DONE || sql_failed(file, failure);
}

static int should_interrupt(void *context) {
    const struct onlooker *onlooker = context;
    return !onlooker->go_on(onlooker->context, 0, 1);
}

bool file_check_pages(struct store_file *file, const struct onlooker *onlooker, struct failure *failure) {
    sqlite3_stmt *row;
    sqlite3_progress_handler(file->database, STEPS_BETWEEN_LOOKS, should_interrupt, (void *)onlooker);
    const bool has_run = sql_query(file, CHECK_PAGES, NULL, &row, failure);
    sqlite3_progress_handler(file->database, 0, NULL, NULL);
    if (!may_go_on(onlooker, 0, 1, failure) || !has_run) return false;
    const char *verdict = row ? (const char *)sqlite3_column_text(row, 0) : NULL;
    if (!verdict) return failed_for_memory(failure);
    const char *last_line = strrchr(verdict, '\n');
    return strcmp(verdict, "ok") == 0 ||
           file_damaged(file, failure, "%s", last_line ? last_line + 1 : verdict);
}

static bool run_with(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
                     struct failure *failure) {
    return sql_run(file, sql_bind(file, which, numbers, count), failure);
}

/* The bytes are the parameter after the numbers. */
static bool run_with_bytes(struct store_file *file, enum statement which, const uint64_t *numbers, int count,
                           const unsigned char *bytes, size_t size_bytes, struct failure *failure) {
    sqlite3_stmt *statement = sql_bind(file, which, numbers, count);
    if (statement && sqlite3_bind_blob64(statement, count + 1, bytes, size_bytes, SQLITE_STATIC))
        return sql_failed(file, failure);
    return sql_run(file, statement, failure);
}

bool file_begin_writing(struct store_file *file, struct failure *failure) {
    return run_with(file, BEGIN_WRITING, NULL, 0, failure);
}

bool file_write_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure) {
    if (size_bytes == 0) return run_with(file, DELETE_CHUNK, &key, 1, failure);
    const uint64_t numbers[] = {key, version, chunk_checksum(key, version, bytes, size_bytes)};
    return run_with_bytes(file, WRITE_CHUNK, numbers, 3, bytes, size_bytes, failure);
}

bool file_write_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure) {
    const uint64_t numbers[] = {id, key};
    return key ? run_with(file, WRITE_ID, numbers, 2, failure) : run_with(file, DELETE_ID, &id, 1, failure);
}

bool file_commit(struct store_file *file, const struct store_header *header, uint64_t epoch,
                 struct failure *failure) {
    unsigned char bytes[MAX_HEADER_BYTES];
    const size_t size_bytes = header_encode(header, bytes);
    const uint64_t checksum = packed_checksum(0, bytes, size_bytes), ending[] = {epoch, header->commit};
    if (epoch &&
        !(run_with(file, WRITE_EPOCH, ending, 2, failure) && run_with(file, FORGET_EPOCHS, NULL, 0, failure)))
        return false;
    if (!run_with_bytes(file, WRITE_HEADER, &checksum, 1, bytes, size_bytes, failure)) return false;
    /* A query that is left on a row would keep its view open past the commit. */
    for (int i = 0; i < STATEMENT_COUNT; i++) (void)sqlite3_reset(file->statements[i]);
    return run_with(file, COMMIT, NULL, 0, failure);
}
