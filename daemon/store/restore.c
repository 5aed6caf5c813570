#include "daemon/store/restore.h"

#include <unistd.h>

#include "daemon/store/header_codec.h"
#include "shm/base/entropy.h"

static bool failed_for_backup(const char *reason, struct failure *failure) {
    return failed(failure, JOSTLE_E_INVALID, "the backup is damaged: %.400s", reason);
}

struct restore *restore_begin(const struct store_handle *handle, const char *path, uint32_t owner,
                              struct failure *failure) {
    struct restore *restore = calloc(1, sizeof *restore);
    if (!restore) {
        failed_for_memory(failure);
        return NULL;
    }
    *restore = (struct restore){.handle = handle,
                                .draft = path_of_draft(path),
                                .stamp = (uint32_t)random_number() | 1,
                                .owner = owner};
    restore->file = file_begin_draft(restore->draft.text, restore->stamp, failure);
    if (restore->file) return restore;
    restore_end(restore);
    return NULL;
}

void restore_end(struct restore *restore) {
    file_close(restore->file);
    (void)unlink(restore->draft.text);
    array_free(&restore->blob);
    free(restore);
}

static bool take_header(struct restore *restore, const struct dump_row *row, struct failure *failure) {
    const struct array *blob = &restore->blob;
    if (packed_checksum(0, blob->items, blob->count) != row->numbers[1])
        return failed_for_backup("its header fails its checksum", failure);
    if (!header_decode(blob->items, blob->count, &restore->header))
        return failed_for_backup("its header is malformed", failure);
    if (restore->header.flags)
        return failed(failure, JOSTLE_E_INVALID,
                      "the file was copied during an import; use one that `jostlectl store backup` has made");
    if (restore->owner != UNKNOWN_OWNER) restore->header.owner = restore->owner;
    restore->has_header = true;
    return true;
}

static bool take_chunk(struct restore *restore, const struct dump_row *row, struct failure *failure) {
    const uint64_t key = row->numbers[0];
    struct stored_chunk chunk = {row->numbers[1], 0, restore->blob.items, restore->blob.count};
    struct error error;
    if (chunk.size_bytes == 0) return failed_for_backup("it has an empty chunk", failure);
    if (!chunk_check(&restore->header, key, row->numbers[2], &chunk, &error))
        return failed_for_backup(error.text, failure);
    census_add_chunk(&restore->census, key, chunk.bytes, chunk.size_bytes);
    return file_write_chunk(restore->file, key, chunk.version, chunk.bytes, chunk.size_bytes, failure);
}

/* In order, so that no row comes twice. */
static bool is_in_order(const struct restore *restore, const struct dump_row *row) {
    const struct dump_row *last = &restore->last_row;
    if (!restore->has_header || row->table == DUMP_HEADER)
        return !restore->has_header && row->table == DUMP_HEADER;
    return row->table < DUMP_TABLE_COUNT &&
           (row->table > last->table ||
            (row->table == last->table && (int64_t)row->numbers[0] > (int64_t)last->numbers[0]));
}

static bool take_row(struct restore *restore, const struct dump_row *row, struct failure *failure) {
    if (!is_in_order(restore, row)) return failed_for_backup("its rows are missing or out of order", failure);
    restore->last_row = *row;
    switch (row->table) {
    case DUMP_HEADER:
        return take_header(restore, row, failure);
    case DUMP_CHUNKS:
        return take_chunk(restore, row, failure);
    case DUMP_IDS:
        census_add_id(&restore->census, row->numbers[0], row->numbers[1]);
        return file_write_id(restore->file, row->numbers[0], row->numbers[1], failure);
    default:
        return file_write_epoch(restore->file, row->numbers[0], row->numbers[1], failure);
    }
}

bool restore_rows(struct restore *restore, uint64_t size_bytes, struct failure *failure) {
    const struct row_memory *memory = &restore->handle->memory;
    if (size_bytes > memory->size_bytes)
        return failed(failure, JOSTLE_E_INVALID, "the rows pass their memory");
    for (uint64_t at = 0; at < size_bytes;) {
        struct dump_row row;
        if (size_bytes - at < sizeof row) return failed_for_backup("a row is cut short", failure);
        memcpy(&row, memory->base + at, sizeof row);
        /* Or the compiler might go back to the client's memory for a value that has been checked. */
        atomic_signal_fence(memory_order_seq_cst);
        if (row.blob_bytes > MAX_CHUNK_BYTES || dump_row_size(row.blob_bytes) > size_bytes - at)
            return failed_for_backup("a row is too long", failure);
        restore->blob.count = 0;
        unsigned char *blob = array_add_bytes(&restore->blob, row.blob_bytes);
        if (!blob) return failed_for_memory(failure);
        memcpy(blob, memory->base + at + sizeof row, row.blob_bytes);
        if (!take_row(restore, &row, failure)) return false;
        at += dump_row_size(row.blob_bytes);
    }
    return true;
}

bool restore_finish(struct restore *restore, struct failure *failure) {
    struct error error;
    if (!restore->has_header) return failed_for_backup("it has no header", failure);
    if (!census_check(&restore->census, &restore->header, &error))
        return failed_for_backup(error.text, failure);
    struct store_file *file = restore->file;
    restore->file = NULL;
    return file_finish_draft(file, &restore->header, failure);
}
