/* Reference counting of level blobs, and the digest that identifies a level. */
#include "daemon/engine/level_blob.h"

#include <stdlib.h>

#include "shm/base/integer_hash.h"

struct level_blob *level_blob_create(const struct arena *memory, size_t size_bytes, bool is_file_backed) {
    struct level_blob *blob = malloc(sizeof *blob);
    if (blob)
        *blob = (struct level_blob){.memory = *memory,
                                    .size_bytes = size_bytes,
                                    .is_file_backed = is_file_backed,
                                    .reference_count = 1};
    return blob;
}

struct level_blob *level_blob_retain(struct level_blob *blob) {
    if (blob) atomic_fetch_add(&blob->reference_count, 1);
    return blob;
}

void level_blob_release(struct level_blob *blob) {
    if (!blob || atomic_fetch_sub(&blob->reference_count, 1) > 1) return;
    arena_release(&blob->memory);
    free(blob);
}

void level_blob_evict(const struct level_blob *blob) {
    if (blob->is_file_backed) arena_drop_pages(&blob->memory);
}

struct digest level_digest(const void *bytes, uint64_t size_bytes, float units_per_metre, uint32_t up_axis) {
    return digest_of(bytes, (size_t)size_bytes, (uint64_t)up_axis << 32 | float_bits(units_per_metre));
}
