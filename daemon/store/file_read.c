/* Reads the rows of a store file. */
#include <string.h>

#include "daemon/store/header_codec.h"
#include "daemon/store/packed.h"
#include "daemon/store/sql.h"

enum { STEPS_BETWEEN_LOOKS = 10000 };

/* ---- The header, and views */

typedef bool header_decoder(const unsigned char *bytes, size_t size_bytes, struct store_header *header);

static bool try_header(struct store_file *file, header_decoder *decode, struct store_header *header,
                       struct failure *failure) {
    sqlite3_stmt *row;
    if (!sql_query(file, READ_HEADER, NULL, &row, failure)) return false;
    const unsigned char *bytes = row ? sqlite3_column_blob(row, 1) : NULL;
    const size_t size_bytes = bytes ? (size_t)sqlite3_column_bytes(row, 1) : 0;
    if (!bytes || packed_checksum(0, bytes, size_bytes) != sql_number(row, 0))
        return file_damaged(file, failure, "its header fails its checksum");
    return decode(bytes, size_bytes, header) || file_damaged(file, failure, "its header is malformed");
}

static bool read_header(struct store_file *file, header_decoder *decode, struct store_header *header,
                        struct failure *failure) {
    for (int attempts = 0; !try_header(file, decode, header, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    return true;
}

bool sql_enter_view(struct store_file *file, struct failure *failure) {
    struct store_header header = {0};
    if (!read_header(file, header_decode_figures, &header, failure)) return false;
    file->view_commit = header.commit;
    file->has_import_rows = header.flags & HEADER_HAS_IMPORT_ROWS;
    return true;
}

static bool ensure_view(struct store_file *file, struct failure *failure) {
    if (!sqlite3_get_autocommit(file->database)) return true;
    if (sql_run(file, BEGIN_VIEW, NULL, 0, failure) && sql_enter_view(file, failure)) return true;
    file_end_view(file);
    return false;
}

bool file_begin_view(struct store_file *file, uint64_t *commit, struct failure *failure) {
    if (!ensure_view(file, failure)) return false;
    *commit = file->view_commit;
    return true;
}

bool file_read_header(struct store_file *file, struct store_header *header, struct failure *failure) {
    return ensure_view(file, failure) && read_header(file, header_decode, header, failure);
}

/* ---- Chunks */

uint64_t chunk_checksum(uint64_t key, uint64_t version, const unsigned char *bytes, size_t size_bytes) {
    return packed_checksum(key ^ version * GOLDEN_GAMMA, bytes, size_bytes);
}

bool chunk_check(const struct store_header *header, uint64_t key, uint64_t checksum,
                 struct stored_chunk *chunk, struct error *error) {
    struct error reason;
    if (chunk_checksum(key, chunk->version, chunk->bytes, chunk->size_bytes) != checksum)
        error_set(&reason, "it fails its checksum");
    else if (chunk->version > header->commit)
        error_set(&reason, "it is newer than the store");
    else if (chunk->size_bytes == 0 ||
             packed_check(header, key, chunk->bytes, chunk->size_bytes, &chunk->entity_count, &reason))
        return true;
    return error_set(error, "the chunk at (%g, %g): %.100s", tile_of_key(key, 0) * (double)header->chunk_size,
                     tile_of_key(key, 1) * (double)header->chunk_size, reason.text);
}

static bool try_chunk(struct store_file *file, const struct store_header *header, uint64_t key,
                      struct stored_chunk *chunk, struct failure *failure) {
    sqlite3_stmt *row = NULL;
    *chunk = (struct stored_chunk){0};
    if (file->has_import_rows && !sql_query(file, READ_STAGED_CHUNK, &key, &row, failure)) return false;
    if (!row && !sql_query(file, READ_CHUNK, &key, &row, failure)) return false;
    if (!row) return true;
    chunk->version = sql_number(row, 0);
    chunk->bytes = sqlite3_column_blob(row, 2);
    chunk->size_bytes = chunk->bytes ? (size_t)sqlite3_column_bytes(row, 2) : 0;
    struct error error;
    return chunk_check(header, key, sql_number(row, 1), chunk, &error) ||
           file_damaged(file, failure, "%.190s", error.text);
}

bool file_read_chunk(struct store_file *file, const struct store_header *header, uint64_t key,
                     struct stored_chunk *chunk, struct failure *failure) {
    if (!ensure_view(file, failure)) return false;
    for (int attempts = 0; !try_chunk(file, header, key, chunk, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    return true;
}

/* ---- Numbers */

/* The number may be NULL. */
static bool look_up(struct store_file *file, enum statement which, const uint64_t *number, uint64_t *found,
                    struct failure *failure) {
    sqlite3_stmt *row;
    if (!ensure_view(file, failure)) return false;
    for (int attempts = 0; !sql_query(file, which, number, &row, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    *found = row ? sql_number(row, 0) : 0;
    return true;
}

/* A key out of order would keep a walk over the chunks going for ever. */
bool file_next_key(struct store_file *file, uint64_t least_key, uint64_t *key, struct failure *failure) {
    uint64_t staged_key = 0;
    if (!look_up(file, NEXT_KEY, &least_key, key, failure) ||
        (file->has_import_rows && !look_up(file, NEXT_STAGED_KEY, &least_key, &staged_key, failure)))
        return false;
    if (staged_key != 0 && (*key == 0 || staged_key < *key)) *key = staged_key;
    return *key == 0 || (*key >= least_key && *key >> 2 * TILE_BITS == 0) ||
           file_damaged(file, failure, "its chunks are out of order");
}

bool file_find_id(struct store_file *file, uint64_t id, uint64_t *key, struct failure *failure) {
    *key = 0;
    if (!ensure_view(file, failure) ||
        (file->has_import_rows && !look_up(file, FIND_STAGED_ID, &id, key, failure)))
        return false;
    return *key != 0 || look_up(file, FIND_ID, &id, key, failure);
}

bool file_find_epoch(struct store_file *file, uint64_t epoch, uint64_t *last_commit,
                     struct failure *failure) {
    return look_up(file, FIND_EPOCH, &epoch, last_commit, failure);
}

bool file_newest_epoch(struct store_file *file, uint64_t *epoch, struct failure *failure) {
    return look_up(file, NEWEST_EPOCH, &(uint64_t){1}, epoch, failure);
}

bool file_measure(struct store_file *file, uint64_t *size_bytes, uint64_t *free_bytes,
                  struct failure *failure) {
    return look_up(file, READ_SIZE_BYTES, NULL, size_bytes, failure) &&
           look_up(file, READ_FREE_BYTES, NULL, free_bytes, failure);
}

bool file_has_staged_rows(struct store_file *file, bool *has_rows, struct failure *failure) {
    uint64_t answer = 0;
    const bool is_read = file->format == 1 || look_up(file, HAS_STAGED_ROWS, NULL, &answer, failure);
    *has_rows = answer != 0;
    return is_read;
}

/* ---- Whole tables */

/* Rows out of order would keep a walk over the table going for ever. SQLite orders them as signed numbers. */
static bool try_pairs(struct store_file *file, enum statement which, uint64_t least, struct pairs *pairs,
                      struct failure *failure) {
    sqlite3_stmt *row;
    bool is_read = sql_query(file, which, &least, &row, failure);
    for (pairs->count = 0; is_read && row && pairs->count < MAX_PAIRS;
         is_read = sql_next(file, &row, failure)) {
        const uint64_t first = sql_number(row, 0);
        if ((int64_t)first < (int64_t)least) return file_damaged(file, failure, "its rows are out of order");
        least = first;
        pairs->each[pairs->count][0] = first;
        pairs->each[pairs->count++][1] = sql_number(row, 1);
    }
    return is_read;
}

bool file_read_pairs(struct store_file *file, enum dump_table table, struct pairs *pairs,
                     struct failure *failure) {
    const uint64_t first = (uint64_t)INT64_MIN,
                   least = pairs->count ? pairs->each[pairs->count - 1][0] + 1 : first;
    if (pairs->count > 0 && least == first) {
        pairs->count = 0;
        return true;
    }
    if (!ensure_view(file, failure)) return false;
    const enum statement which = table == DUMP_EPOCHS    ? EPOCHS_FROM
                                 : file->has_import_rows ? MERGED_IDS_FROM
                                                         : IDS_FROM;
    for (int attempts = 0; !try_pairs(file, which, least, pairs, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    return true;
}

static int should_interrupt(void *context) {
    const struct onlooker *onlooker = context;
    return !onlooker->go_on(onlooker->context, 0, 1);
}

static bool try_pages(struct store_file *file, const struct onlooker *onlooker, struct failure *failure) {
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

bool file_check_pages(struct store_file *file, const struct onlooker *onlooker, struct failure *failure) {
    if (!ensure_view(file, failure)) return false;
    for (int attempts = 0; !try_pages(file, onlooker, failure);)
        if (!sql_should_read_again(file, failure, &attempts)) return false;
    return true;
}
