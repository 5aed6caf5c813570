#include "daemon/store/import.h"

#include <inttypes.h>

#include "daemon/store/ids.h"
#include "daemon/store/region.h"
#include "daemon/store/saver.h"

enum { IDS_BETWEEN_LOOKS = 16384 };

/* Of all imports in this process. */
static _Atomic uint64_t gathered_bytes;

struct import {
    const struct store_handle *handle;
    struct store_header header; /* the store's, as the commit would leave it */
    uint32_t known_count;       /* of the components, those that the store had */
    struct rows rows;
    struct chain_arena arena;
    struct list placements;
    uint64_t counted_bytes;
    struct piles piles;
};

/* ---- Gathering */

static bool plan_columns(struct import *import, const jostle_component *components, uint32_t count,
                         struct failure *failure) {
    uint32_t indexes[JOSTLE_MAX_COMPONENTS];
    bool is_used[JOSTLE_MAX_COMPONENTS] = {false};
    for (uint32_t i = 0; i < count; i++) {
        if (!schema_define(&import->header.schema, &components[i], &indexes[i], failure)) return false;
        if (is_used[indexes[i]])
            return failed(failure, REFUSAL_INVALID, "component \"%s\" comes twice", components[i].name);
        is_used[indexes[i]] = true;
    }
    return rows_lay_out(&import->rows, &import->handle->memory, components, indexes, count, failure);
}

struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, struct failure *failure) {
    struct import *import = calloc(1, sizeof *import);
    if (!import) {
        failed_for_memory(failure);
        return NULL;
    }
    struct store_figures unused;
    store_describe(handle, &import->header, &unused);
    const struct tiling tiling = header_tiling(&import->header);
    import->handle = handle;
    import->known_count = import->header.schema.count;
    chain_arena_init(&import->arena);
    piles_init(&import->piles, &import->arena, &tiling);
    if (plan_columns(import, components, component_count, failure)) return import;
    import_end(import);
    return NULL;
}

/* The list of placements is sorted with a second of its size. */
static bool check_memory(struct import *import, struct failure *failure) {
    const uint64_t size_bytes = chain_arena_size(&import->arena) +
                                2 * import->placements.count * sizeof(struct placement) +
                                import->piles.chains.slot_count * sizeof(struct map_slot);
    const uint64_t added_bytes = size_bytes - import->counted_bytes,
                   limit_bytes = import->handle->limits.import_bytes;
    import->counted_bytes = size_bytes;
    return atomic_fetch_add(&gathered_bytes, added_bytes) + added_bytes <= limit_bytes ||
           failed(failure, REFUSAL_CAPACITY,
                  "imports may take %" PRIu64 " MiB of memory; split the file, or raise store.import_mib",
                  limit_bytes >> 20);
}

static bool add_row(struct import *import, uint32_t row, struct failure *failure) {
    struct placement placement;
    const uint64_t number = import->placements.count;
    if (!piles_add_row(&import->piles, &import->rows, row, &placement, failure))
        return failure->row != NO_ROW && blame_row(failure, number);
    if (placement.id == 0)
        return failed(failure, REFUSAL_INVALID, "an id must not be 0") || blame_row(failure, number);
    placement.row = number;
    return add_placement(&import->placements, placement, failure);
}

bool import_rows(struct import *import, uint32_t row_count, struct failure *failure) {
    if (row_count > import->rows.max_entities)
        return failed(failure, REFUSAL_INVALID, "a batch cannot have %u rows", row_count);
    for (uint32_t row = 0; row < row_count; row++)
        if (!add_row(import, row, failure) ||
            ((row + 1) % IDS_BETWEEN_LOOKS == 0 && !check_memory(import, failure)))
            return false;
    return check_memory(import, failure) && header_check_room(&import->header, import->placements.count,
                                                              import->handle->limits.entities, failure);
}

const struct store_header *import_header(const struct import *import) { return &import->header; }

void import_end(struct import *import) {
    if (!import) return;
    atomic_fetch_sub(&gathered_bytes, import->counted_bytes);
    map_free(&import->piles.chains);
    chain_arena_destroy(&import->arena);
    list_free(&import->placements);
    free(import);
}

/* ---- Committing, under the commit lock */

/* The packed rows hold the indexes that the new components were going to get. */
static bool merge_schemas(struct schema *planned, uint32_t known_count, const struct schema *present,
                          struct failure *failure) {
    const uint32_t common = planned->count < present->count ? planned->count : present->count;
    if (memcmp(planned->components + known_count, present->components + known_count,
               (common - known_count) * sizeof(jostle_component)) != 0)
        return failed(failure, REFUSAL_CONFLICT,
                      "the store has got other components meanwhile; import again");
    if (present->count > planned->count) *planned = *present;
    return true;
}

static bool plan_header(struct import *import, struct failure *failure) {
    struct store *store = import->handle->store;
    struct schema schema = import->header.schema;
    pthread_mutex_lock(&store->lock);
    import->header = store->header;
    const bool is_writable = store_check_writable(store, failure);
    pthread_mutex_unlock(&store->lock);
    if (!is_writable || !merge_schemas(&schema, import->known_count, &import->header.schema, failure) ||
        !header_check_room(&import->header, import->placements.count, import->handle->limits.entities,
                           failure))
        return false;
    const struct placement *placements = import->placements.items;
    for (size_t i = 0; i < import->placements.count; i++) header_note_id(&import->header, placements[i].id);
    import->header.schema = schema;
    import->header.entity_count += import->placements.count;
    import->header.commit++;
    return true;
}

/* The new entities go at the end, as a claim that holds the chunk expects. */
static bool write_pile(struct import *import, uint64_t key, const struct chain *pile, struct list *scratch,
                       struct failure *failure) {
    struct store_file *file = import->handle->store->writer;
    struct stored_chunk stored;
    if (!file_read_chunk(file, &import->header, key, &stored, failure)) return false;
    const size_t size_bytes = stored.size_bytes + pile->size_bytes;
    if (!packed_check_size(&import->piles.tiling, key, size_bytes, failure)) return false;
    if (!list_reserve(scratch, size_bytes, 1)) return failed_for_memory(failure);
    if (stored.size_bytes > 0) memcpy(scratch->items, stored.bytes, stored.size_bytes);
    chain_copy_out(pile, (unsigned char *)scratch->items + stored.size_bytes);
    import->header.chunk_count += stored.size_bytes == 0;
    return file_write_chunk(file, key, import->header.commit, scratch->items, size_bytes, failure);
}

static int compare_slots(const void *left, const void *right) {
    return ORDER_OF(((const struct map_slot *)left)->key, ((const struct map_slot *)right)->key);
}

/* In order, so that neighbours are near in the file. They count as the first half of the progress. */
static bool write_piles(struct import *import, struct failure *failure) {
    struct list sorted = {0}, scratch = {0};
    bool written = list_reserve(&sorted, import->piles.chains.count, sizeof(struct map_slot)) ||
                   failed_for_memory(failure);
    struct map_slot *piles = sorted.items;
    size_t cursor = 0;
    for (const struct map_slot *slot; written && (slot = map_next(&import->piles.chains, &cursor));)
        piles[sorted.count++] = *slot;
    list_sort(&sorted, sizeof *piles, compare_slots);
    for (size_t i = 0; written && i < sorted.count; i++)
        written = write_pile(import, piles[i].key, piles[i].pointer, &scratch, failure) &&
                  may_go_on(&import->handle->onlooker, i, 2 * sorted.count, failure);
    list_free(&scratch);
    list_free(&sorted);
    return written;
}

static bool write_ids(const struct import *import, struct failure *failure) {
    const struct placement *placements = import->placements.items;
    const size_t count = import->placements.count;
    for (size_t i = 0; i < count; i++)
        if (!file_write_id(import->handle->store->writer, placements[i].id, placements[i].key, failure) ||
            (i % IDS_BETWEEN_LOOKS == 0 &&
             !may_go_on(&import->handle->onlooker, count + i, 2 * count, failure)))
            return false;
    return true;
}

/* Every cached chunk is saved, so those that have changed can simply be evicted. */
static void publish(struct import *import) {
    struct store *store = import->handle->store;
    const uint64_t commit = import->header.commit;
    if (store->header.next_id > import->header.next_id) import->header.next_id = store->header.next_id;
    store->header = import->header;
    store->saved_commit = store->cache.newest_evicted = commit;
    size_t cursor = 0;
    for (const struct map_slot *pile; (pile = map_next(&import->piles.chains, &cursor));) {
        struct chunk *chunk = cache_find(&store->cache, pile->key);
        if (chunk) cache_evict(&store->cache, chunk);
        tell_regions(store, pile->key, commit);
    }
}

static bool commit_file(struct import *import, struct failure *failure) {
    struct store *store = import->handle->store;
    pthread_mutex_lock(&store->lock);
    store->is_importing = true;
    pthread_mutex_unlock(&store->lock);
    const bool committed = file_commit(store->writer, &import->header, store->epoch, failure);
    pthread_mutex_lock(&store->lock);
    if (committed) publish(import);
    store->is_importing = false;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    return committed;
}

static bool write_all(struct import *import, struct failure *failure) {
    struct store *store = import->handle->store;
    if (!file_check_in_place(store->writer, failure)) return false;
    pthread_mutex_lock(&store->write_lock);
    const bool written = file_begin_writing(store->writer, failure) && write_piles(import, failure) &&
                         write_ids(import, failure) && commit_file(import, failure);
    if (!written) file_roll_back(store->writer);
    if (written || !failure->is_damage) file_shorten_log(store->writer);
    pthread_mutex_unlock(&store->write_lock);
    return written || store_note_failure(store, failure);
}

bool import_commit(struct import *import, struct failure *failure) {
    const struct store_handle *handle = import->handle;
    if (!check_distinct(&import->placements, failure)) return false;
    pthread_mutex_lock(&handle->store->commit_lock);
    const bool committed = store_sync(handle, failure) && plan_header(import, failure) &&
                           check_unused(handle, &import->placements, failure) && write_all(import, failure);
    pthread_mutex_unlock(&handle->store->commit_lock);
    return committed;
}
