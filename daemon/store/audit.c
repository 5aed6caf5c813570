#include "daemon/store/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "daemon/store/state.h"

enum { IDS_BETWEEN_LOOKS = 16384 };

/* The chunks and the index of ids must give the same count and the same sum, which takes no memory to tell.
 */
struct census {
    const struct store_handle *handle;
    const struct store_header *header;
    uint64_t entity_count, sum;
};

static void count_entity(struct census *census, uint64_t id, uint64_t key) {
    census->entity_count++;
    census->sum += mix64(mix64(id) ^ key);
}

static bool count_chunk(struct census *census, uint64_t key, struct failure *failure) {
    const struct store_header *header = census->header;
    struct stored_chunk chunk;
    if (!file_read_chunk(census->handle->file, header, key, &chunk, failure)) return false;
    const unsigned char *cursor = chunk.bytes;
    for (uint32_t i = 0; i < chunk.entity_count; i++) {
        const uint64_t id = body_id(body_from_bytes(&cursor));
        if (id > header->highest_id)
            return file_damaged(census->handle->file, failure, "id %" PRIu64 " is above its highest", id);
        count_entity(census, id, key);
    }
    return may_go_on(&census->handle->onlooker, census->entity_count, 2 * header->entity_count, failure);
}

static bool count_chunks(struct census *census, struct failure *failure) {
    struct store_file *file = census->handle->file;
    const struct store_header *header = census->header;
    uint64_t chunk_count = 0;
    for (uint64_t key = 0;; chunk_count++) {
        if (!file_next_key(file, key + 1, &key, failure)) return false;
        if (key == 0) break;
        if (!count_chunk(census, key, failure)) return false;
    }
    return (chunk_count == header->chunk_count && census->entity_count == header->entity_count) ||
           file_damaged(file, failure,
                        "it has %" PRIu64 " entities in %" PRIu64 " chunks, and should have %" PRIu64
                        " in %" PRIu64,
                        census->entity_count, chunk_count, header->entity_count, header->chunk_count);
}

static bool count_id(void *context, uint64_t id, uint64_t key, struct failure *failure) {
    struct census *census = context;
    const uint64_t total = census->header->entity_count;
    count_entity(census, id, key);
    return census->entity_count % IDS_BETWEEN_LOOKS ||
           may_go_on(&census->handle->onlooker, total + census->entity_count, 2 * total, failure);
}

/* Leaves the view open. A store that cannot be saved is checked as it is. */
static bool check_view(const struct store_handle *handle, struct store_header *header,
                       struct failure *failure) {
    struct census in_chunks = {.handle = handle, .header = header}, in_index = in_chunks;
    (void)store_sync(handle, failure);
    const bool is_sound =
        file_read_header(handle->file, header, failure) &&
        file_check_pages(handle->file, &handle->onlooker, failure) && count_chunks(&in_chunks, failure) &&
        file_visit_ids(handle->file, count_id, &in_index, failure) &&
        ((in_index.entity_count == in_chunks.entity_count && in_index.sum == in_chunks.sum) ||
         file_damaged(handle->file, failure, "its index of ids does not match its chunks"));
    return is_sound || store_note_failure(handle->store, failure);
}

bool store_check_file(const struct store_handle *handle, struct store_header *header,
                      struct failure *failure) {
    const bool is_sound = check_view(handle, header, failure);
    file_end_view(handle->file);
    return is_sound;
}

int store_copy_file(const struct store_handle *handle, struct store_header *header, struct failure *failure) {
    char path[PATH_MAX];
    int fd = -1;
    file_scratch_path(handle->store->path, path);
    pthread_mutex_lock(&handle->store->backup_lock);
    if (check_view(handle, header, failure) && file_copy(handle->file, path, &handle->onlooker, failure)) {
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0) failed(failure, REFUSAL_STORAGE, "cannot open the copy: %s", strerror(errno));
    }
    file_end_view(handle->file);
    file_delete(path);
    pthread_mutex_unlock(&handle->store->backup_lock);
    return fd;
}
