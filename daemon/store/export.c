#include "daemon/store/export.h"

static bool take_everything(struct export *export, const struct store_handle *handle,
                            struct failure *failure) {
    const struct schema *schema = &export->snapshot.header.schema;
    return snapshot_take_all(&export->snapshot, handle, failure) &&
           rows_lay_out(&export->rows, &handle->memory, schema->components, NULL, schema->count, failure);
}

struct export *export_begin(const struct store_handle *handle, struct failure *failure) {
    struct export *export = calloc(1, sizeof *export);
    if (!export) {
        failed_for_memory(failure);
        return NULL;
    }
    pthread_mutex_lock(&handle->store->lock);
    const bool taken = take_everything(export, handle, failure);
    pthread_mutex_unlock(&handle->store->lock);
    if (taken) return export;
    export_end(export);
    return NULL;
}

static bool next_chunk(struct export *export, struct failure *failure) {
    chain_release(export->chunk.chain);
    if (!snapshot_next(&export->snapshot, &export->chunk, failure)) return false;
    export->reader = chain_read(export->chunk.chain);
    export->left_in_chunk = chain_count(export->chunk.chain);
    return true;
}

bool export_next(struct export *export, uint32_t *row_count, struct failure *failure) {
    for (*row_count = 0; *row_count < export->rows.max_entities; export->left_in_chunk--) {
        if (export->left_in_chunk == 0 && !next_chunk(export, failure)) return false;
        if (export->left_in_chunk == 0) break;
        rows_unpack(&export->rows, (*row_count)++, body_from_chain(&export->reader, export->scratch), 0);
    }
    return true;
}

void export_end(struct export *export) {
    if (!export) return;
    chain_release(export->chunk.chain);
    snapshot_release(&export->snapshot);
    free(export);
}
