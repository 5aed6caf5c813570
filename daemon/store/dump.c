#include "daemon/store/dump.h"

#include "daemon/store/census.h"
#include "daemon/store/header_codec.h"
#include "daemon/store/snapshot.h"

/* NEWER_IDS and PRESENT_EPOCH give what the file lacks, since it has not been saved yet. */
enum stage { HEADER, CHUNKS, FILE_IDS, NEWER_IDS, FILE_EPOCHS, PRESENT_EPOCH, DONE };

struct dump {
    const struct store_handle *handle;
    struct snapshot snapshot;
    struct map newer_ids; /* as the store's unsaved_ids */
    struct census census;
    enum stage stage;
    size_t cursor; /* in the pairs, or the newer ids */
    struct pairs pairs;
    bool has_row; /* that has not been given out yet */
    struct dump_row row;
    struct array blob;
};

static bool take_snapshot(struct dump *dump, struct failure *failure) {
    struct store *store = dump->handle->store;
    pthread_mutex_lock(&store->lock);
    const bool is_taken = snapshot_take_all(&dump->snapshot, dump->handle, failure) &&
                          ((map_put_all(&dump->newer_ids, &store->saving_ids) &&
                            map_put_all(&dump->newer_ids, &store->unsaved_ids)) ||
                           failed_for_memory(failure));
    pthread_mutex_unlock(&store->lock);
    dump->snapshot.header.flags = 0;
    return is_taken;
}

/* A store that cannot be saved is read as it is. */
struct dump *dump_begin(const struct store_handle *handle, struct failure *failure) {
    struct store_header stored;
    struct dump *dump = calloc(1, sizeof *dump);
    if (!dump) {
        failed_for_memory(failure);
        return NULL;
    }
    dump->handle = handle;
    (void)store_sync(handle, failure);
    file_forget_pages(handle->file);
    if (store_check_in_place(handle->store, failure) && take_snapshot(dump, failure) &&
        file_read_header(handle->file, &stored, failure) &&
        file_check_pages(handle->file, &handle->onlooker, failure))
        return dump;
    store_note_failure(handle->store, failure);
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

/* ---- The stages. Each makes the next row, or none, and may move on to the next stage. */

static void make_row(struct dump *dump, enum dump_table table, uint64_t first, uint64_t second,
                     uint64_t third) {
    dump->row = (struct dump_row){table, (uint32_t)dump->blob.count, {first, second, third}};
    dump->has_row = true;
}

static void move_on(struct dump *dump) {
    dump->stage++;
    dump->cursor = dump->pairs.count = 0;
}

static bool step_header(struct dump *dump, struct failure *failure) {
    unsigned char *bytes = array_add_bytes(&dump->blob, MAX_HEADER_BYTES);
    if (!bytes) return failed_for_memory(failure);
    dump->blob.count = header_encode(dump_header(dump), bytes);
    make_row(dump, DUMP_HEADER, 1, packed_checksum(0, bytes, dump->blob.count), 0);
    move_on(dump);
    return true;
}

static bool step_chunks(struct dump *dump, struct failure *failure) {
    struct held_chunk chunk;
    if (!snapshot_next(&dump->snapshot, &chunk, failure)) return false;
    if (chunk.key == 0) {
        move_on(dump);
        return true;
    }
    const bool is_copied = chain_copy_out(chunk.chain, &dump->blob);
    chain_release(chunk.chain);
    if (!is_copied) return failed_for_memory(failure);
    census_add_chunk(&dump->census, chunk.key, dump->blob.items, dump->blob.count);
    make_row(dump, DUMP_CHUNKS, chunk.key, chunk.version,
             chunk_checksum(chunk.key, chunk.version, dump->blob.items, dump->blob.count));
    return true;
}

static void make_id_row(struct dump *dump, uint64_t id, uint64_t key) {
    census_add_id(&dump->census, id, key);
    make_row(dump, DUMP_IDS, id, key, 0);
}

static bool step_pairs(struct dump *dump, enum dump_table table, struct failure *failure) {
    struct pairs *pairs = &dump->pairs;
    if (dump->cursor == pairs->count) {
        dump->cursor = 0;
        if (!file_read_pairs(dump->handle->file, table, pairs, failure)) return false;
        if (pairs->count == 0) move_on(dump);
        return true;
    }
    const uint64_t *pair = pairs->each[dump->cursor++];
    if (table == DUMP_EPOCHS)
        make_row(dump, table, pair[0], pair[1], 0);
    else if (!map_find(&dump->newer_ids, pair[0]))
        make_id_row(dump, pair[0], pair[1]);
    return true;
}

static bool step_newer_ids(struct dump *dump, struct failure *failure) {
    const struct map_slot *slot = map_next(&dump->newer_ids, &dump->cursor);
    struct error error;
    if (slot && slot->value) make_id_row(dump, slot->key, slot->value);
    if (slot) return true;
    move_on(dump);
    return census_check(&dump->census, dump_header(dump), &error) ||
           file_damaged(dump->handle->file, failure, "%.190s", error.text);
}

static void step_present_epoch(struct dump *dump) {
    const struct store *store = dump->handle->store;
    if (dump_header(dump)->commit > store->epochs.opened_commit)
        make_row(dump, DUMP_EPOCHS, store->epochs.present, dump_header(dump)->commit, 0);
    move_on(dump);
}

static bool step(struct dump *dump, struct failure *failure) {
    dump->blob.count = 0;
    switch (dump->stage) {
    case HEADER:
        return step_header(dump, failure);
    case CHUNKS:
        return step_chunks(dump, failure);
    case FILE_IDS:
        return step_pairs(dump, DUMP_IDS, failure);
    case NEWER_IDS:
        return step_newer_ids(dump, failure);
    case FILE_EPOCHS:
        return step_pairs(dump, DUMP_EPOCHS, failure);
    default:
        step_present_epoch(dump);
        return true;
    }
}

/* Has a row afterwards, unless the dump is done. */
static bool fetch_row(struct dump *dump, struct failure *failure) {
    const struct census *census = &dump->census;
    while (!dump->has_row && dump->stage != DONE) {
        if (!step(dump, failure)) return store_note_failure(dump->handle->store, failure);
        if (dump->cursor == 0 &&
            !may_go_on(&dump->handle->onlooker, census->in_chunks.count + census->in_index.count,
                       2 * dump_header(dump)->entity_count, failure))
            return false;
    }
    return true;
}

bool dump_next(struct dump *dump, uint64_t *size_bytes, struct failure *failure) {
    const struct row_memory *memory = &dump->handle->memory;
    *size_bytes = 0;
    if (!row_memory_check(memory, DUMP_BATCH_BYTES, failure)) return false;
    for (; fetch_row(dump, failure); dump->has_row = false) {
        const uint64_t row_bytes = dump_row_size(dump->row.blob_bytes);
        if (!dump->has_row || (*size_bytes > 0 && *size_bytes + row_bytes > DUMP_BATCH_BYTES)) return true;
        if (!row_memory_check(memory, row_bytes, failure)) return false;
        memcpy(memory->base + *size_bytes, &dump->row, sizeof dump->row);
        memcpy(memory->base + *size_bytes + sizeof dump->row, dump->blob.items, dump->row.blob_bytes);
        *size_bytes += row_bytes;
    }
    return false;
}

bool dump_check_store(const struct store_handle *handle, struct store_header *header,
                      struct failure *failure) {
    struct dump *dump = dump_begin(handle, failure);
    bool is_sound = dump != NULL;
    for (; is_sound && dump->stage != DONE; dump->has_row = false) is_sound = fetch_row(dump, failure);
    if (is_sound) {
        *header = *dump_header(dump);
        store_note_sound(handle->store);
    }
    dump_end(dump);
    return is_sound;
}
