/* Reference counting of level blobs, and the digest that identifies a level. */
#include "daemon/engine/level_blob.h"

#include <stdlib.h>

#include "shm/base/integer_hash.h"

/* ---- Counters */

struct byte_counter *byte_counter_retain(struct byte_counter *counter) {
    if (counter) atomic_fetch_add(&counter->reference_count, 1);
    return counter;
}

struct byte_counter *byte_counter_create(struct byte_counter *parent) {
    struct byte_counter *counter = malloc(sizeof *counter);
    if (counter)
        *counter = (struct byte_counter){.reference_count = 1, .parent = byte_counter_retain(parent)};
    return counter;
}

void byte_counter_release(struct byte_counter *counter) {
    if (!counter || atomic_fetch_sub(&counter->reference_count, 1) > 1) return;
    byte_counter_release(counter->parent);
    free(counter);
}

void byte_counter_add(struct byte_counter *counter, int64_t change_bytes) {
    for (; counter; counter = counter->parent) atomic_fetch_add(&counter->bytes, (uint64_t)change_bytes);
}

/* ---- Blobs */

struct level_blob *level_blob_create(const struct arena *memory, size_t size_bytes, bool is_file_backed) {
    struct level_blob *blob = malloc(sizeof *blob);
    if (blob)
        *blob = (struct level_blob){.memory = *memory,
                                    .size_bytes = size_bytes,
                                    .is_file_backed = is_file_backed,
                                    .reference_count = 1};
    return blob;
}

struct level_blob *level_blob_patch(struct level_blob *parent, const struct edit_tile *edits, size_t count,
                                    struct byte_counter *usage) {
    struct level_blob *blob = malloc(sizeof *blob);
    if (!blob) return NULL;
    *blob = (struct level_blob){.reference_count = 1,
                                .base = level_blob_retain(parent->base ? parent->base : parent),
                                .edits = edits_retain(parent->edits),
                                .edit_usage = byte_counter_retain(usage)};
    const bool is_made = edits_put(&blob->edits, edits, count, &blob->size_bytes);
    byte_counter_add(usage, (int64_t)blob->size_bytes);
    if (is_made) return blob;
    level_blob_release(blob);
    return NULL;
}

struct level_blob *level_blob_retain(struct level_blob *blob) {
    if (blob) atomic_fetch_add(&blob->reference_count, 1);
    return blob;
}

void level_blob_release(struct level_blob *blob) {
    if (!blob || atomic_fetch_sub(&blob->reference_count, 1) > 1) return;
    byte_counter_add(blob->edit_usage, -(int64_t)edits_release(blob->edits));
    byte_counter_add(blob->orphans, -(int64_t)blob->orphan_bytes);
    byte_counter_release(blob->edit_usage);
    byte_counter_release(blob->orphans);
    level_blob_release(blob->base);
    arena_release(&blob->memory);
    free(blob);
}

/* A base takes a mapping however small it is, and a recording must survive a change of level however large.
 */
void level_blob_disown(struct level_blob *blob) {
    enum { MIN_BASE_BYTES = MAX_ORPHAN_BYTES / 512, MAX_BASE_BYTES = MAX_ORPHAN_BYTES / 3 + 1 };
    if (!blob) return;
    blob->orphan_bytes = blob->base                          ? sizeof *blob + blob->size_bytes
                         : blob->size_bytes < MIN_BASE_BYTES ? MIN_BASE_BYTES
                         : blob->size_bytes > MAX_BASE_BYTES ? MAX_BASE_BYTES
                                                             : blob->size_bytes;
    byte_counter_add(blob->orphans, (int64_t)blob->orphan_bytes);
    level_blob_release(blob);
}

void level_blob_evict(const struct level_blob *blob) {
    if (blob->is_file_backed) arena_drop_pages(&blob->memory);
}

struct digest level_digest(const void *bytes, uint64_t size_bytes, float units_per_metre, uint32_t up_axis) {
    return digest_of(bytes, (size_t)size_bytes, (uint64_t)up_axis << 32 | float_bits(units_per_metre));
}

/* ---- Lists */

struct blob_list *blob_list_create(uint64_t hash, uint32_t capacity) {
    struct blob_list *list = malloc(sizeof *list + capacity * sizeof(struct level_blob *));
    if (list) *list = (struct blob_list){.reference_count = 1, .hash = hash};
    return list;
}

void blob_list_add(struct blob_list *list, struct level_blob *blob, struct byte_counter *orphans) {
    list->each[list->count++] = level_blob_retain(blob);
    for (; blob && !blob->orphans; blob = blob->base) blob->orphans = byte_counter_retain(orphans);
}

struct blob_list *blob_list_retain(struct blob_list *list) {
    if (list) atomic_fetch_add(&list->reference_count, 1);
    return list;
}

void blob_list_release(struct blob_list *list) {
    if (!list || atomic_fetch_sub(&list->reference_count, 1) > 1) return;
    for (uint32_t i = 0; i < list->count; i++) level_blob_release(list->each[i]);
    free(list);
}
