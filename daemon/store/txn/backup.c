/* Produces and consumes dumps, and checks their integrity in both directions. */
#include "daemon/store/txn/backup.h"

#include <unistd.h>

#include "daemon/store/txn/reader.h"
#include "daemon/store/txn/saver.h"
#include "shm/base/entropy.h"

/* ---- The integrity check */

static void digest_add(struct entity_digest *digest, uint64_t id, uint64_t key) {
    digest->count++;
    digest->sum += mix64(mix64(id) ^ key);
}

/* The bytes must have passed chunk_check_records. */
static void integrity_add_chunk(struct integrity_check *integrity, uint64_t key, const unsigned char *bytes,
                                size_t size_bytes) {
    integrity->chunk_count++;
    for (const unsigned char *cursor = bytes; cursor < bytes + size_bytes;) {
        const uint64_t id = record_id(record_from_bytes(&cursor));
        if (id > integrity->highest_id) integrity->highest_id = id;
        digest_add(&integrity->in_chunks, id, key);
    }
}

static void integrity_add_id(struct integrity_check *integrity, uint64_t id, uint64_t key) {
    digest_add(&integrity->in_index, id, key);
}

static bool integrity_verify(const struct integrity_check *integrity, const struct store_header *header,
                             struct error *error) {
    if (integrity->chunk_count != header->chunk_count || integrity->in_chunks.count != header->entity_count)
        return error_set(
            error,
            "it has %" PRIu64 " entities in %" PRIu64 " chunks, and should have %" PRIu64 " in %" PRIu64,
            integrity->in_chunks.count, integrity->chunk_count, header->entity_count, header->chunk_count);
    if (integrity->highest_id > header->highest_id)
        return error_set(error, "id %" PRIu64 " is above the highest id in its header",
                         integrity->highest_id);
    return (integrity->in_index.count == integrity->in_chunks.count &&
            integrity->in_index.sum == integrity->in_chunks.sum) ||
           error_set(error, "its index of ids does not match its chunks");
}

/* ---- Dumping */

/* NEWER_IDS and CURRENT_EPOCH supply rows that the file lacks because they have not been saved yet. */
enum dump_stage { HEADER, CHUNKS, FILE_IDS, NEWER_IDS, FILE_EPOCHS, CURRENT_EPOCH, DONE };

struct dump {
    const struct store_handle *handle;
    struct snapshot snapshot;
    struct map newer_ids; /* the store's unsaved changes to the id index */
    struct integrity_check integrity;
    enum dump_stage stage;
    size_t cursor; /* into `pairs` or `newer_ids` */
    struct pairs pairs;
    bool has_row; /* `row` and `blob` hold a row that has not been output yet */
    struct dump_row row;
    struct array blob;
};

static bool take_snapshot(struct dump *dump, struct error *error) {
    struct store *store = dump->handle->store;
    pthread_mutex_lock(&store->lock);
    const bool is_taken = snapshot_take_all(&dump->snapshot, dump->handle, error) &&
                          ((map_put_all(&dump->newer_ids, &store->saving_ids) &&
                            map_put_all(&dump->newer_ids, &store->unsaved_ids)) ||
                           error_no_memory(error));
    pthread_mutex_unlock(&store->lock);
    dump->snapshot.header.flags = 0;
    return is_taken;
}

/* A failed sync is ignored, because a backup matters most when the store cannot be saved. */
struct dump *dump_begin(const struct store_handle *handle, struct error *error) {
    struct store_header stored;
    struct dump *dump = alloc_or_error(sizeof *dump, error);
    if (!dump) return NULL;
    dump->handle = handle;
    (void)store_sync(handle, error);
    db_drop_page_cache(handle->db);
    if (store_check_not_replaced(handle->store, error) && take_snapshot(dump, error) &&
        db_read_header(handle->db, &stored, error) && db_check_pages(handle->db, &handle->progress, error))
        return dump;
    store_handle_read_error(handle->store, error);
    dump_end(dump);
    return NULL;
}

const struct store_header *dump_header(const struct dump *dump) { return &dump->snapshot.header; }

void dump_end(struct dump *dump) {
    if (!dump) return;
    snapshot_release(&dump->snapshot);
    map_free(&dump->newer_ids);
    array_free(&dump->blob);
    free(dump);
}

/* Each step_* function produces at most one row, and may advance to the next stage. */
static void make_row(struct dump *dump, enum dump_table table, uint64_t first, uint64_t second,
                     uint64_t third) {
    dump->row = (struct dump_row){table, (uint32_t)dump->blob.count, {first, second, third}};
    dump->has_row = true;
}

static void next_stage(struct dump *dump) {
    dump->stage++;
    dump->cursor = dump->pairs.count = 0;
}

static bool step_header(struct dump *dump, struct error *error) {
    unsigned char *bytes = array_add_bytes(&dump->blob, MAX_HEADER_BYTES);
    if (!bytes) return error_no_memory(error);
    dump->blob.count = header_encode(dump_header(dump), bytes);
    make_row(dump, DUMP_HEADER, 1, store_checksum(0, bytes, dump->blob.count), 0);
    next_stage(dump);
    return true;
}

static bool step_chunks(struct dump *dump, struct error *error) {
    struct chunk_ref chunk;
    if (!snapshot_next(&dump->snapshot, &chunk, error)) return false;
    if (chunk.key == 0) {
        next_stage(dump);
        return true;
    }
    const bool is_copied = chain_copy_out(chunk.chain, &dump->blob);
    chain_release(chunk.chain);
    if (!is_copied) return error_no_memory(error);
    integrity_add_chunk(&dump->integrity, chunk.key, dump->blob.items, dump->blob.count);
    make_row(dump, DUMP_CHUNKS, chunk.key, chunk.version,
             chunk_checksum(chunk.key, chunk.version, dump->blob.items, dump->blob.count));
    return true;
}

static void make_id_row(struct dump *dump, uint64_t id, uint64_t key) {
    integrity_add_id(&dump->integrity, id, key);
    make_row(dump, DUMP_IDS, id, key, 0);
}

static bool step_pairs(struct dump *dump, enum dump_table table, struct error *error) {
    struct pairs *pairs = &dump->pairs;
    if (dump->cursor == pairs->count) {
        dump->cursor = 0;
        if (!db_read_pairs(dump->handle->db, table, pairs, error)) return false;
        if (pairs->count == 0) next_stage(dump);
        return true;
    }
    const uint64_t *pair = pairs->items[dump->cursor++];
    if (table == DUMP_EPOCHS)
        make_row(dump, table, pair[0], pair[1], 0);
    else if (!map_find(&dump->newer_ids, pair[0]))
        make_id_row(dump, pair[0], pair[1]);
    return true;
}

static bool step_newer_ids(struct dump *dump, struct error *error) {
    const struct map_slot *slot = map_next(&dump->newer_ids, &dump->cursor);
    struct error reason;
    if (slot && slot->value) make_id_row(dump, slot->key, slot->value);
    if (slot) return true;
    next_stage(dump);
    return integrity_verify(&dump->integrity, dump_header(dump), &reason) ||
           db_damaged(dump->handle->db, error, "%.190s", reason.text);
}

static void step_current_epoch(struct dump *dump) {
    const struct store *store = dump->handle->store;
    if (dump_header(dump)->commit > store->epochs.opened_commit)
        make_row(dump, DUMP_EPOCHS, store->epochs.current, dump_header(dump)->commit, 0);
    next_stage(dump);
}

static bool step(struct dump *dump, struct error *error) {
    dump->blob.count = 0;
    switch (dump->stage) {
    case HEADER:
        return step_header(dump, error);
    case CHUNKS:
        return step_chunks(dump, error);
    case FILE_IDS:
        return step_pairs(dump, DUMP_IDS, error);
    case NEWER_IDS:
        return step_newer_ids(dump, error);
    case FILE_EPOCHS:
        return step_pairs(dump, DUMP_EPOCHS, error);
    default:
        step_current_epoch(dump);
        return true;
    }
}

/* Afterwards there is a row, unless the dump is done. */
static bool fetch_row(struct dump *dump, struct error *error) {
    const struct integrity_check *integrity = &dump->integrity;
    while (!dump->has_row && dump->stage != DONE) {
        if (!step(dump, error)) return store_handle_read_error(dump->handle->store, error);
        if (dump->cursor == 0 &&
            !report_progress(&dump->handle->progress, integrity->in_chunks.count + integrity->in_index.count,
                             2 * dump_header(dump)->entity_count, error))
            return false;
    }
    return true;
}

bool dump_next(struct dump *dump, uint64_t *size_bytes, struct error *error) {
    struct row_memory *memory = dump->handle->memory;
    *size_bytes = 0;
    if (!row_memory_require(memory, DUMP_BATCH_BYTES, error)) return false;
    for (; fetch_row(dump, error); dump->has_row = false) {
        const uint64_t row_bytes = dump_row_size(dump->row.blob_bytes);
        if (!dump->has_row || (*size_bytes > 0 && *size_bytes + row_bytes > DUMP_BATCH_BYTES)) return true;
        if (!row_memory_require(memory, row_bytes, error)) return false;
        memcpy(memory->base + *size_bytes, &dump->row, sizeof dump->row);
        memcpy(memory->base + *size_bytes + sizeof dump->row, dump->blob.items, dump->row.blob_bytes);
        *size_bytes += row_bytes;
    }
    return false;
}

bool store_check_integrity(const struct store_handle *handle, struct store_header *header,
                           struct error *error) {
    struct dump *dump = dump_begin(handle, error);
    bool is_valid = dump != NULL;
    for (; is_valid && dump->stage != DONE; dump->has_row = false) is_valid = fetch_row(dump, error);
    if (is_valid) {
        *header = *dump_header(dump);
        store_clear_damage(handle->store);
    }
    dump_end(dump);
    return is_valid;
}

/* ---- Restoring */

static bool error_bad_backup(const char *reason, struct error *error) {
    return error_set(error, "the backup is damaged: %.400s", reason);
}

struct restore *restore_begin(const struct store_handle *handle, const char *path, uint32_t owner,
                              struct error *error) {
    struct restore *restore = alloc_or_error(sizeof *restore, error);
    if (!restore) return NULL;
    *restore = (struct restore){.handle = handle,
                                .temp_path = path_temporary(path),
                                .stamp = (uint32_t)random_number() | 1,
                                .owner = owner};
    restore->db = db_begin_new_file(restore->temp_path.text, restore->stamp, error);
    if (restore->db) return restore;
    restore_end(restore);
    return NULL;
}

void restore_end(struct restore *restore) {
    db_close(restore->db);
    (void)unlink(restore->temp_path.text);
    array_free(&restore->blob);
    free(restore);
}

static bool restore_header(struct restore *restore, const struct dump_row *row, struct error *error) {
    const struct array *blob = &restore->blob;
    if (store_checksum(0, blob->items, blob->count) != row->numbers[1])
        return error_bad_backup("its header fails its checksum", error);
    if (!header_decode(blob->items, blob->count, &restore->header))
        return error_bad_backup("its header is malformed", error);
    if (restore->header.flags)
        return error_set(
            error, "the file was copied during an import; use one that `jostlectl store backup` has made");
    if (restore->owner != UNKNOWN_OWNER) restore->header.owner = restore->owner;
    restore->has_header = true;
    return true;
}

static bool restore_chunk(struct restore *restore, const struct dump_row *row, struct error *error) {
    const uint64_t key = row->numbers[0];
    struct stored_chunk chunk = {row->numbers[1], 0, restore->blob.items, restore->blob.count};
    struct error reason;
    if (chunk.size_bytes == 0) return error_bad_backup("it has an empty chunk", error);
    if (!chunk_check(&restore->header, key, row->numbers[2], &chunk, &reason))
        return error_bad_backup(reason.text, error);
    integrity_add_chunk(&restore->integrity, key, chunk.bytes, chunk.size_bytes);
    return db_write_chunk(restore->db, key, chunk.version, chunk.bytes, chunk.size_bytes, error);
}

/* Requiring a strict order rules out duplicate rows. */
static bool is_in_order(const struct restore *restore, const struct dump_row *row) {
    const struct dump_row *last = &restore->last_row;
    if (!restore->has_header || row->table == DUMP_HEADER)
        return !restore->has_header && row->table == DUMP_HEADER;
    return row->table < DUMP_TABLE_COUNT &&
           (row->table > last->table ||
            (row->table == last->table && (int64_t)row->numbers[0] > (int64_t)last->numbers[0]));
}

static bool restore_row(struct restore *restore, const struct dump_row *row, struct error *error) {
    if (!is_in_order(restore, row)) return error_bad_backup("its rows are missing or out of order", error);
    restore->last_row = *row;
    switch (row->table) {
    case DUMP_HEADER:
        return restore_header(restore, row, error);
    case DUMP_CHUNKS:
        return restore_chunk(restore, row, error);
    case DUMP_IDS:
        integrity_add_id(&restore->integrity, row->numbers[0], row->numbers[1]);
        return db_write_id(restore->db, row->numbers[0], row->numbers[1], error);
    default:
        return db_write_epoch(restore->db, row->numbers[0], row->numbers[1], error);
    }
}

bool restore_rows(struct restore *restore, uint64_t size_bytes, struct error *error) {
    const struct row_memory *memory = restore->handle->memory;
    if (size_bytes > memory->size_bytes)
        return error_set(error, "the rows are larger than the shared memory");
    for (uint64_t at = 0; at < size_bytes;) {
        struct dump_row row;
        if (size_bytes - at < sizeof row) return error_bad_backup("a row is cut short", error);
        memcpy(&row, memory->base + at, sizeof row);
        /* Keeps the compiler from reloading a validated value from the client's memory. */
        atomic_signal_fence(memory_order_seq_cst);
        if (row.blob_bytes > MAX_CHUNK_BYTES || dump_row_size(row.blob_bytes) > size_bytes - at)
            return error_bad_backup("a row is too long", error);
        restore->blob.count = 0;
        if (!array_append_bytes(&restore->blob, memory->base + at + sizeof row, row.blob_bytes))
            return error_no_memory(error);
        if (!restore_row(restore, &row, error)) return false;
        at += dump_row_size(row.blob_bytes);
    }
    return true;
}

bool restore_finish(struct restore *restore, struct error *error) {
    struct error reason;
    if (!restore->has_header) return error_bad_backup("it has no header", error);
    if (!integrity_verify(&restore->integrity, &restore->header, &reason))
        return error_bad_backup(reason.text, error);
    struct store_db *db = restore->db;
    restore->db = NULL;
    return db_finish_new_file(db, &restore->header, error);
}
