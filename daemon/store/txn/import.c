/* An import has four phases:
 *
 * 1. Receiving. The client's rows are encoded into memory that belongs to the import.
 * 2. Merging, only for an import that updates. The chunks that hold the entities to update are
 *    locked, and each row is combined with its entity.
 * 3. Staging. Every affected chunk is written whole to the file's staging tables, in short transactions
 *    between the saves of other commits. A chunk is staged again if a region changes it in the meantime.
 * 4. Committing. One write-through commit, with little left to write, sets the header flag that makes the
 * staged rows visible. The saver thread later moves them into the main tables. */
#include "daemon/store/txn/import.h"

#include "daemon/store/txn/reader.h"
#include "daemon/store/txn/region_locks.h"
#include "daemon/store/txn/saver.h"
#include "shm/protocol/component_type.h"

#define CLAIMS_TIMEOUT_NS (10 * NS_PER_S)

/* Until an update's row is merged, the key of its placement is this bit plus the row's offset in
 * `update_rows`. No chunk key has this bit. */
#define UNMERGED (UINT64_C(1) << 63)

enum {
    ROWS_PER_MEMORY_CHECK = 16384,
    CHUNK_OVERHEAD_BYTES = 160, /* what each chunk costs in the maps and arrays of keys */
    POSITION_FIELDS = 1 << AGENT_X | 1 << AGENT_Y | 1 << AGENT_Z,
    CATCH_UP_ROUNDS = 3,
    ROW_BYTES = 64, /* what a row counts for in a time slice, besides its blob */
    /* A staged byte is written to the log, then to the main file, then to the log again when it is moved. */
    DISK_BYTES_PER_BYTE = 3
};

/* The memory of all imports in this process, which store.import_mib limits. */
static _Atomic uint64_t all_imports_bytes;

struct import {
    const struct store_handle *handle;
    struct store_header header;              /* the store's, as the commit would leave it */
    struct schema columns;                   /* in the client's order */
    uint32_t indexes[JOSTLE_MAX_COMPONENTS]; /* from column to component index */
    bool has_column[JOSTLE_MAX_COMPONENTS];  /* by component index */
    struct store_header ids; /* only highest_id and next_id are used, to track the rows' ids */
    struct rows rows;
    struct chain_arena arena;
    struct array placements; /* one for each row; sorted by id once all have been received */
    uint64_t bad_row;
    uint64_t counted_bytes; /* added to all_imports_bytes */
    uint64_t charged_bytes; /* to the memory budget, besides the arena */

    /* Updating. */
    uint32_t updated_fields;  /* a bit for each enum agent_field that the rows supply; 0 if this only adds */
    struct array update_rows; /* bytes: for each row, a struct update_row and then its encoded components */
    uint64_t updated_count;

    /* Staging. */
    bool is_watching, has_staged;
    struct map chunk_counts; /* for each staged key, its effect on the store's chunk count: 1, 0 or -1 */
    uint64_t added_chunks;   /* their sum, modulo 2^64 */
    struct array keys;       /* of the chunks to stage next */
    struct array bytes;      /* of the chunk that is being staged */

    struct chunk_batches batches; /* the entities as the import will leave them */
};

struct update_row {
    jostle_agent agent;
    uint64_t components_bytes;
};

/* ---- Receiving */

static bool plan_columns(struct import *import, struct error *error) {
    const struct schema *columns = &import->columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        if (!schema_define(&import->header.schema, &columns->components[i], &import->indexes[i], error))
            return false;
        if (import->has_column[import->indexes[i]])
            return error_set(error, "component \"%s\" is given twice", columns->components[i].name);
        import->has_column[import->indexes[i]] = true;
    }
    return rows_lay_out(&import->rows, import->handle->memory, columns->components, import->indexes,
                        columns->count, error);
}

struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, uint32_t updated_fields, struct error *error) {
    struct import *import = alloc_or_error(sizeof *import, error);
    if (!import) return NULL;
    store_describe(handle, &import->header, NULL);
    const struct chunk_grid grid = header_grid(&import->header);
    import->handle = handle;
    import->columns.count = component_count;
    memcpy(import->columns.components, components, component_count * sizeof *components);
    import->updated_fields = updated_fields;
    import->bad_row = NO_BAD_ROW;
    chain_arena_init(&import->arena);
    chunk_batches_init(&import->batches, &import->arena, &grid);
    if (plan_columns(import, error)) return import;
    import_end(import);
    return NULL;
}

/* The placements count twice, because sorting them needs a temporary copy. */
static bool check_memory(struct import *import, struct error *error) {
    const uint64_t lists_bytes = 2 * import->placements.count * sizeof(struct placement) +
                                 import->batches.chains.count * CHUNK_OVERHEAD_BYTES +
                                 import->update_rows.count;
    const uint64_t size_bytes = chain_arena_size(&import->arena) + lists_bytes;
    const uint64_t added_bytes = size_bytes - import->counted_bytes,
                   limit_bytes = import->handle->limits.import_bytes;
    if (!budget_reserve(lists_bytes - import->charged_bytes)) return error_no_memory(error);
    import->charged_bytes = lists_bytes;
    import->counted_bytes = size_bytes;
    return atomic_fetch_add(&all_imports_bytes, added_bytes) + added_bytes <= limit_bytes ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "imports may take %" PRIu64
                            " MiB of memory; split the file, or raise store.import_mib",
                            limit_bytes >> 20);
}

/* Keeps an update's row for the merging phase. Its chunk is not known until then. */
static bool keep_update_row(struct import *import, uint32_t row, struct placement *placement,
                            struct error *error) {
    const struct rows *rows = &import->rows;
    struct update_row head;
    const size_t offset = import->update_rows.count;
    if (!rows_read_agent(rows, row, &import->batches.grid, &head.agent, error)) return false;
    unsigned char *bytes = array_add_bytes(&import->update_rows, sizeof head + rows->largest_record_bytes);
    if (!bytes) return error_no_memory(error);
    head.components_bytes = rows_write_components(rows, row, bytes + sizeof head);
    memcpy(bytes, &head, sizeof head);
    import->update_rows.count = offset + sizeof head + head.components_bytes;
    *placement = (struct placement){.id = head.agent.id, .key = UNMERGED + offset};
    return true;
}

static bool add_row(struct import *import, uint32_t row, struct error *error) {
    struct placement placement;
    const bool is_added = import->updated_fields ? keep_update_row(import, row, &placement, error)
                                                 : chunk_batches_add_row(&import->batches, &import->rows, row,
                                                                         &placement, error);
    if (!is_added || placement.id == 0) {
        if (is_added) error_set(error, "an id must not be 0");
        if (error->status == JOSTLE_E_INVALID) import->bad_row = import->placements.count;
        return false;
    }
    placement.row = import->placements.count;
    header_track_id(&import->ids, placement.id);
    return placements_add(&import->placements, placement, error);
}

bool import_rows(struct import *import, uint32_t row_count, struct error *error) {
    if (row_count > import->rows.max_entities)
        return error_set(error, "a batch cannot have %u rows", row_count);
    for (uint32_t row = 0; row < row_count; row++)
        if (!add_row(import, row, error) ||
            ((row + 1) % ROWS_PER_MEMORY_CHECK == 0 && !check_memory(import, error)))
            return false;
    return check_memory(import, error) &&
           (import->updated_fields || header_check_capacity(&import->header, import->placements.count,
                                                            import->handle->limits.entities, error));
}

const struct store_header *import_header(const struct import *import) { return &import->header; }

void import_end(struct import *import) {
    if (!import) return;
    atomic_fetch_sub(&all_imports_bytes, import->counted_bytes);
    budget_release(import->charged_bytes);
    map_free(&import->batches.chains);
    chain_arena_destroy(&import->arena);
    array_free(&import->placements);
    array_free(&import->update_rows);
    free(import);
}

uint64_t import_bad_row(const struct import *import) { return import->bad_row; }

/* Adds the import's new components to a schema. The encoded rows already use the indexes that were predicted
 * when the import began, so this fails if another client has taken one of those since. */
static bool define_columns(const struct import *import, struct schema *schema, struct error *error) {
    for (uint32_t i = 0, index = 0; i < import->columns.count; i++) {
        if (!schema_define(schema, &import->columns.components[i], &index, error)) return false;
        if (index != import->indexes[i])
            return error_set_status(error, JOSTLE_E_CONFLICT,
                                    "the store has gained other components meanwhile; import again");
    }
    return true;
}

/* ---- Merging: locking the chunks to update */

static bool locate_new_chunks(const struct store_handle *handle, const struct array *placements,
                              struct map *found, struct error *error) {
    const struct placement *items = placements->items;
    struct id_lookup lookup = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < placements->count; i++) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, items[i].id, &key, error);
        if (!succeeded || key == 0 || map_find(&handle->store->import.updated_chunks, key)) continue;
        succeeded = map_reserve(found, 1) || error_no_memory(error);
        if (succeeded) (void)map_put(found, key);
    }
    db_end_read(handle->db);
    return succeeded;
}

/* The chunks that were already locked are unlocked during the wait. Otherwise a game that waits for one of
 * them might never end the claim that this is waiting for. */
static bool add_chunks_and_lock(const struct store_handle *handle, const struct map *found,
                                uint64_t deadline_ns, struct error *error) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    pthread_cond_broadcast(&store->changed);
    const bool is_locked = (map_put_all(&store->import.updated_chunks, found) || error_no_memory(error)) &&
                           lock_import_chunks(handle, deadline_ns, error);
    pthread_mutex_unlock(&store->lock);
    return is_locked;
}

/* An entity can move until its chunk is locked, so the look-up repeats until it finds no new chunk. */
static bool lock_updated_chunks(const struct store_handle *handle, const struct array *placements,
                                struct error *error) {
    enum { MAX_ROUNDS = 20 };
    const uint64_t deadline_ns = monotonic_ns() + CLAIMS_TIMEOUT_NS;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        struct map found = {0};
        const bool is_located = locate_new_chunks(handle, placements, &found, error),
                   is_complete = found.count == 0;
        const bool succeeded =
            is_located && (is_complete || add_chunks_and_lock(handle, &found, deadline_ns, error));
        map_free(&found);
        if (!succeeded || is_complete) return succeeded;
    }
    return error_set_status(error, JOSTLE_E_CONFLICT,
                            "the entities to update keep moving between chunks; import again later");
}

/* ---- Merging: combining rows with entities */

/* An entity without a capsule is decoded as disabled. That flag must not remain if the update adds one. */
static void merge_agent(jostle_agent *agent, const jostle_agent *given, uint32_t fields) {
    if (agent->radius == 0) agent->flags &= (uint16_t)~JOSTLE_AGENT_DISABLED;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        if (fields >> i & 1)
            memcpy((char *)agent + agent_fields[i].offset_bytes,
                   (const char *)given + agent_fields[i].offset_bytes, agent_fields[i].type.size_bytes);
}

/* Removes and returns the first of the encoded components, if it has that index. */
static struct record_body pop_component(struct record_body *components, uint32_t index,
                                        const struct schema *schema) {
    const bool is_present = components->size_bytes > 0 && components->bytes[0] == index + 1;
    const struct record_body taken = {components->bytes,
                                      is_present ? 1 + schema->components[index].size_bytes : 0};
    *components =
        (struct record_body){components->bytes + taken.size_bytes, components->size_bytes - taken.size_bytes};
    return taken;
}

/* `body` is the existing entity, and has no bytes if the id is new. */
static bool merge_row(struct import *import, struct placement *placement, struct record_body body,
                      struct error *error) {
    const unsigned char *row = (const unsigned char *)import->update_rows.items + (placement->key - UNMERGED);
    const struct schema *schema = &import->header.schema;
    unsigned char *merged = import->batches.scratch;
    struct update_row head;
    memcpy(&head, row, sizeof head);
    jostle_agent agent = head.agent;
    struct record_body given = {row + sizeof head, head.components_bytes}, kept = {row, 0};
    if (body.size_bytes > 0) {
        const size_t at = record_read_agent(body, 0, &agent);
        kept = (struct record_body){body.bytes + at, body.size_bytes - at};
        merge_agent(&agent, &head.agent, import->updated_fields);
    }
    size_t size_bytes = record_write_agent(merged, &agent);
    for (uint32_t index = 0; index < schema->count; index++) {
        const struct record_body newer = pop_component(&given, index, schema),
                                 older = pop_component(&kept, index, schema),
                                 chosen = import->has_column[index] ? newer : older;
        memcpy(merged + size_bytes, chosen.bytes, chosen.size_bytes);
        size_bytes += chosen.size_bytes;
    }
    placement->key = key_at(&import->batches.grid, agent.position);
    struct chain *batch = chunk_batches_get(&import->batches, placement->key);
    return (batch && record_append(batch, (struct record_body){merged, size_bytes})) ||
           error_no_memory(error);
}

static bool merge_entities(struct import *import, const struct chain *chain, struct error *error) {
    unsigned char scratch[MAX_RECORD_BYTES];
    struct chain_reader reader = chain_reader_of(chain);
    for (uint32_t i = 0; i < chain_count(chain); i++) {
        const struct record_body body = record_from_chain(&reader, scratch);
        struct placement *placement = placements_find(&import->placements, record_id(body));
        if (!placement || placement->key < UNMERGED) continue;
        if (!merge_row(import, placement, body, error)) return false;
        import->updated_count++;
    }
    return true;
}

static bool merge_chunk(struct import *import, uint64_t key, struct error *error) {
    const struct store_handle *handle = import->handle;
    struct chunk_ref chunk;
    pthread_mutex_lock(&handle->store->commit_lock);
    const bool is_fetched = fetch_chunk(handle, key, &chunk, error);
    pthread_mutex_unlock(&handle->store->commit_lock);
    if (!is_fetched) return false;
    const bool is_merged = merge_entities(import, chunk.chain, error);
    chain_release(chunk.chain);
    return is_merged && report_progress(&handle->progress, 0, 1, error);
}

static bool add_new_entities(struct import *import, struct error *error) {
    const bool has_positions = (import->updated_fields & POSITION_FIELDS) == POSITION_FIELDS;
    struct placement *items = import->placements.items;
    for (size_t i = 0; i < import->placements.count; i++) {
        if (items[i].key < UNMERGED) continue;
        if (!has_positions) {
            import->bad_row = items[i].row;
            return error_set(
                error, "the store has no entity %" PRIu64 ", and a new one needs the columns x, y and z",
                items[i].id);
        }
        if (!merge_row(import, &items[i], (struct record_body){NULL, 0}, error)) return false;
    }
    return true;
}

/* Fills the batches, and gives every placement its chunk key. The schema is read after the chunks are
 * locked, so that it has every component that their entities have. */
static bool merge_updates(struct import *import, struct error *error) {
    const struct store_handle *handle = import->handle;
    struct array keys = {0};
    if (!lock_updated_chunks(handle, &import->placements, error)) return false;
    store_describe(handle, &import->header, NULL);
    bool is_merged =
        define_columns(import, &import->header.schema, error) &&
        (map_sorted_keys(&handle->store->import.updated_chunks, &keys) || error_no_memory(error));
    for (size_t i = 0; is_merged && i < keys.count; i++)
        is_merged = merge_chunk(import, ((const uint64_t *)keys.items)[i], error);
    array_free(&keys);
    return is_merged && add_new_entities(import, error) && check_memory(import, error);
}

/* ---- Staging one chunk */

/* The writer lock keeps the file from changing, so the file has whatever the cache lacks. */
static bool read_current_chunk(struct import *import, struct store_db *db, const struct store_header *header,
                               uint64_t key, struct error *error) {
    struct store *store = import->handle->store;
    struct stored_chunk stored;
    pthread_mutex_lock(&store->lock);
    const struct chunk *cached = cache_find(&store->cache, key);
    struct chain *chain = cached ? chain_retain(cached->chain) : NULL;
    pthread_mutex_unlock(&store->lock);
    import->bytes.count = 0;
    if (cached) {
        const bool is_copied = chain_copy_out(chain, &import->bytes);
        chain_release(chain);
        return is_copied || error_no_memory(error);
    }
    if (!db_read_chunk(db, header, key, &stored, error)) return false;
    return array_append_bytes(&import->bytes, stored.bytes, stored.size_bytes) || error_no_memory(error);
}

static void remove_updated_entities(struct import *import) {
    unsigned char *start = import->bytes.items, *kept_end = start;
    for (const unsigned char *cursor = start; cursor < start + import->bytes.count;) {
        const unsigned char *record = cursor;
        if (placements_find(&import->placements, record_id(record_from_bytes(&cursor)))) continue;
        memmove(kept_end, record, (size_t)(cursor - record));
        kept_end += cursor - record;
    }
    import->bytes.count = (size_t)(kept_end - start);
}

/* The imported entities are appended, because a claim on the chunk relies on others only appending. */
static bool stage_chunk(struct import *import, struct store_db *db, const struct store_header *header,
                        uint64_t key, struct error *error) {
    const struct chunk_grid grid = header_grid(header);
    const struct map_slot *batch = map_find(&import->batches.chains, key);
    struct array *bytes = &import->bytes;
    if (!read_current_chunk(import, db, header, key, error)) return false;
    const bool was_empty = bytes->count == 0;
    if (map_find(&import->handle->store->import.updated_chunks, key)) remove_updated_entities(import);
    if (batch && !chain_copy_out(batch->pointer, bytes)) return error_no_memory(error);
    uint64_t *added = &map_put(&import->chunk_counts, key)->value;
    import->added_chunks -= *added;
    *added = (uint64_t)was_empty - (bytes->count == 0);
    import->added_chunks += *added;
    return chunk_check_size(&grid, key, bytes->count, error) &&
           db_stage_chunk(db, key, header->commit, bytes->items, bytes->count, error);
}

/* ---- Staging in time slices */

/* An import must never fill the disk, because even deleting its rows needs space in the log. `size_bytes` is
 * how much the file will grow, and `disk_bytes` is how much disk space that takes at its peak. */
static bool check_disk_space(const struct import *import, uint64_t size_bytes, uint64_t disk_bytes,
                             struct error *error) {
    struct store *store = import->handle->store;
    pthread_mutex_lock(&store->lock);
    const uint64_t reused_bytes = store->free_bytes < size_bytes ? store->free_bytes : size_bytes;
    pthread_mutex_unlock(&store->lock);
    const uint64_t free_bytes = path_free_bytes(store->writer.path.text);
    if (disk_bytes - reused_bytes > free_bytes)
        return error_set_status(
            error, JOSTLE_E_STORAGE,
            "the disk is too full: the import needs %.1f MiB more, and %.1f are free; make room for %s",
            (double)(disk_bytes - reused_bytes) / (1 << 20), (double)free_bytes / (1 << 20),
            store->writer.path.text);
    return store_check_growth(import->handle, size_bytes, error);
}

struct slice {
    struct import *import;
    size_t first, end; /* indexes into `keys` or `placements` */
};

static bool stage_chunks(void *context, struct store_db *db, struct error *error) {
    struct slice *slice = context;
    struct import *import = slice->import;
    const uint64_t *keys = import->keys.items, start_ns = monotonic_ns();
    struct store_header header;
    uint64_t size_bytes = 0;
    store_describe(import->handle, &header, NULL);
    slice->end = slice->first;
    do {
        if (!stage_chunk(import, db, &header, keys[slice->end++], error)) return false;
        size_bytes += import->bytes.count + ROW_BYTES;
    } while (slice->end < import->keys.count && !saver_slice_is_over(start_ns, size_bytes));
    return check_disk_space(import, size_bytes, DISK_BYTES_PER_BYTE * size_bytes, error);
}

static bool stage_ids(void *context, struct store_db *db, struct error *error) {
    struct slice *slice = context;
    const struct array *placements = &slice->import->placements;
    const struct placement *items = placements->items;
    const uint64_t start_ns = monotonic_ns();
    slice->end = slice->first;
    do {
        if (!db_stage_id(db, items[slice->end].id, items[slice->end].key, error)) return false;
    } while (++slice->end < placements->count &&
             !saver_slice_is_over(start_ns, (slice->end - slice->first) * ROW_BYTES));
    const uint64_t size_bytes = (slice->end - slice->first) * STORED_ID_BYTES;
    return check_disk_space(slice->import, size_bytes, DISK_BYTES_PER_BYTE * size_bytes, error);
}

/* Chunks are reported as the first half of the progress, and ids as the second. */
static bool stage_in_slices(struct import *import, transaction_body *write, size_t count,
                            struct error *error) {
    const struct store_handle *handle = import->handle;
    const uint64_t skipped = write == stage_ids ? count : 0;
    for (struct slice slice = {.import = import}; slice.first < count; slice.first = slice.end) {
        import->has_staged = true;
        if (!saver_run_invisible_transaction(handle->store, write, &slice, error) ||
            !report_progress(&handle->progress, skipped + slice.end, 2 * count, error))
            return false;
    }
    return true;
}

/* ---- Staging: catching up with other commits */

/* Waits for any other import to finish. After that, a commit that takes one of the ids is noted. */
static bool begin_watching(struct import *import, struct error *error) {
    struct store *store = import->handle->store;
    pthread_mutex_lock(&store->lock);
    bool may_begin = saver_await_staging_empty(import->handle, error);
    while (may_begin && store->import.placements)
        may_begin =
            store_wait(import->handle, UINT64_MAX, error) && saver_await_staging_empty(import->handle, error);
    import->is_watching = may_begin && store_check_writable(store, error);
    if (import->is_watching) store->import.placements = &import->placements;
    pthread_mutex_unlock(&store->lock);
    return import->is_watching;
}

static bool watch_chunks(struct import *import, struct error *error) {
    struct store *store = import->handle->store;
    struct map watched = {0};
    struct array changed = {0};
    bool has_memory = map_put_all(&watched, &import->batches.chains) &&
                      map_put_all(&watched, &store->import.updated_chunks);
    for (size_t i = 0; i < watched.slot_count; i++) watched.slots[i].value = 0;
    has_memory = has_memory && map_sorted_keys(&watched, &import->keys) &&
                 array_reserve(&changed, watched.count, sizeof(uint64_t)) &&
                 map_reserve(&import->chunk_counts, watched.count);
    pthread_mutex_lock(&store->lock);
    if (!has_memory) map_free(&watched);
    store->import.watched_chunks = watched;
    store->import.changed = changed;
    pthread_mutex_unlock(&store->lock);
    return has_memory || error_no_memory(error);
}

/* Moves the watch's changed keys into `keys`. Both arrays have the capacity for every key, so they can be
 * swapped. Returns a placement whose id another commit has taken, or NULL. */
static const struct placement *take_changed_keys(struct import *import) {
    struct store *store = import->handle->store;
    struct import_watch *watch = &store->import;
    pthread_mutex_lock(&store->lock);
    const struct array changed = watch->changed;
    watch->changed = (struct array){.items = import->keys.items, .capacity = import->keys.capacity};
    import->keys = changed;
    for (size_t i = 0; i < changed.count; i++)
        map_find(&watch->watched_chunks, ((uint64_t *)changed.items)[i])->value = 0;
    const struct placement *collision = watch->collision;
    pthread_mutex_unlock(&store->lock);
    return collision;
}

static uint64_t estimate_size(const struct import *import) {
    uint64_t size_bytes = import->placements.count * STORED_ID_BYTES;
    size_t cursor = 0;
    for (const struct map_slot *batch; (batch = map_next(&import->batches.chains, &cursor));)
        size_bytes += chain_size(batch->pointer);
    return size_bytes;
}

/* The final sync leaves the import's commit with few other commits to save. */
static bool stage_everything(struct import *import, struct error *error) {
    const uint64_t size_bytes = estimate_size(import);
    if (!check_disk_space(import, size_bytes, size_bytes, error) || !watch_chunks(import, error) ||
        !stage_in_slices(import, stage_chunks, import->keys.count, error) ||
        !stage_in_slices(import, stage_ids, import->placements.count, error))
        return false;
    for (int round = 0; round < CATCH_UP_ROUNDS && import->keys.count > 0; round++) {
        (void)take_changed_keys(import);
        if (!stage_in_slices(import, stage_chunks, import->keys.count, error)) return false;
    }
    return store_sync(import->handle, error);
}

/* Waits while the saver drains the staging tables, unless the store was created for this import and is about
 * to be deleted because the import failed. */
static void end_watching(struct import *import) {
    struct store *store = import->handle->store;
    struct error unused;
    map_free(&import->chunk_counts);
    array_free(&import->keys);
    array_free(&import->bytes);
    if (!import->is_watching) return;
    pthread_mutex_lock(&store->lock);
    struct import_watch watch = store->import;
    store->import = (struct import_watch){.placements = NULL};
    store->has_staged_rows = import->has_staged;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_broadcast(&store->save_due);
    if (!(store->header.flags & HEADER_IS_TENTATIVE))
        (void)saver_await_staging_empty(import->handle, &unused);
    pthread_mutex_unlock(&store->lock);
    map_free(&watch.watched_chunks);
    map_free(&watch.updated_chunks);
    array_free(&watch.changed);
}

/* ---- Committing */

static bool plan_commit(void *context, struct store_header *header, struct error *error) {
    struct import *import = context;
    const uint64_t added_count = import->placements.count - import->updated_count;
    const struct placement *collision = take_changed_keys(import);
    header->flags |= HEADER_HAS_COMMITTED_IMPORT;
    import->has_staged = true;
    if (collision && !import->updated_fields) return error_id_in_use(collision, &import->bad_row, error);
    if (collision)
        return error_set_status(error, JOSTLE_E_CONFLICT,
                                "a game has spawned entity %" PRIu64 " meanwhile; import again",
                                collision->id);
    if (!define_columns(import, &header->schema, error) ||
        !header_check_capacity(header, added_count, import->handle->limits.entities, error))
        return false;
    header->entity_count += added_count;
    header_track_id(header, import->ids.highest_id);
    if (import->ids.next_id > header->next_id) header->next_id = import->ids.next_id;
    return true;
}

/* Stages the chunks that have changed since the last round. */
static bool write_commit(void *context, struct store_db *db, struct store_header *header,
                         struct error *error) {
    struct import *import = context;
    const uint64_t *keys = import->keys.items;
    for (size_t i = 0; i < import->keys.count; i++)
        if (!stage_chunk(import, db, header, keys[i], error)) return false;
    header->chunk_count += import->added_chunks;
    import->header = *header;
    return true;
}

/* Every cached chunk has just been saved, so the ones that the import changes can simply be evicted. */
static void publish_commit(void *context) {
    const struct import *import = context;
    struct store *store = import->handle->store;
    cache_evict_keys(&store->cache, &store->import.watched_chunks);
    store->cache.max_evicted_version = store->header.commit;
    notify_chunks_changed(store, &store->import.watched_chunks, store->header.commit);
    if (store->import.updated_chunks.count > 0) notify_entities_moved(store, &import->placements);
}

bool import_commit(struct import *import, uint64_t *updated_count, struct error *error) {
    const struct store_handle *handle = import->handle;
    const struct write_through_commit commit = {plan_commit, write_commit, publish_commit, import};
    placements_sort(&import->placements);
    const bool is_committed =
        placements_check_distinct(&import->placements, &import->bad_row, error) &&
        begin_watching(import, error) &&
        (import->updated_fields ? merge_updates(import, error)
                                : check_ids_unused(handle, &import->placements, &import->bad_row, error)) &&
        stage_everything(import, error) && saver_commit_write_through(handle->store, &commit, error);
    end_watching(import);
    *updated_count = import->updated_count;
    return is_committed;
}
