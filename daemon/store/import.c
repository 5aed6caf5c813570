#include "daemon/store/import.h"

#include <inttypes.h>

#include "daemon/store/budget.h"
#include "daemon/store/ids.h"
#include "daemon/store/saver.h"
#include "daemon/store/staging.h"
#include "daemon/store/update.h"

enum {
    ROWS_BETWEEN_LOOKS = 16384,
    CHUNK_OVERHEAD_BYTES = 160 /* in the tables of keys that staging keeps */
};

/* Of all imports in this process. */
static _Atomic uint64_t gathered_bytes;

struct import {
    const struct store_handle *handle;
    struct store_header header;              /* the store's, as the commit would leave it */
    struct schema columns;                   /* as the client gave them */
    uint32_t indexes[JOSTLE_MAX_COMPONENTS]; /* of the columns' components in the store */
    struct store_header ids;                 /* only its highest and its next id, as the rows raise them */
    struct rows rows;
    struct chain_arena arena;
    struct array placements;
    uint64_t counted_bytes, charged_bytes; /* toward store.import_mib, and to the budget beside the arena */
    struct update update;
    struct staging staging;
    struct piles piles;
};

/* ---- Gathering */

static bool plan_columns(struct import *import, struct failure *failure) {
    const struct schema *columns = &import->columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        if (!schema_define(&import->header.schema, &columns->components[i], &import->indexes[i], failure))
            return false;
        if (import->update.has_column[import->indexes[i]])
            return failed(failure, JOSTLE_E_INVALID, "component \"%s\" comes twice",
                          columns->components[i].name);
        import->update.has_column[import->indexes[i]] = true;
    }
    return rows_lay_out(&import->rows, &import->handle->memory, columns->components, import->indexes,
                        columns->count, failure);
}

struct import *import_begin(const struct store_handle *handle, const jostle_component *components,
                            uint32_t component_count, uint32_t updated_fields, struct failure *failure) {
    struct import *import = calloc(1, sizeof *import);
    if (!import) {
        failed_for_memory(failure);
        return NULL;
    }
    struct store_figures unused;
    store_describe(handle, &import->header, &unused);
    const struct tiling tiling = header_tiling(&import->header);
    import->handle = handle;
    import->columns.count = component_count;
    memcpy(import->columns.components, components, component_count * sizeof *components);
    import->update.fields = updated_fields;
    import->staging =
        (struct staging){handle, &import->piles.chains, &import->placements, .has_begun = false};
    chain_arena_init(&import->arena);
    piles_init(&import->piles, &import->arena, &tiling);
    if (plan_columns(import, failure)) return import;
    import_end(import);
    return NULL;
}

/* The list of placements is sorted with a second of its size. */
static bool check_memory(struct import *import, struct failure *failure) {
    const uint64_t lists_bytes = 2 * import->placements.count * sizeof(struct placement) +
                                 import->piles.chains.count * CHUNK_OVERHEAD_BYTES +
                                 import->update.rows.count;
    const uint64_t size_bytes = chain_arena_size(&import->arena) + lists_bytes;
    const uint64_t added_bytes = size_bytes - import->counted_bytes,
                   limit_bytes = import->handle->limits.import_bytes;
    if (!budget_take(lists_bytes - import->charged_bytes)) return failed_for_memory(failure);
    import->charged_bytes = lists_bytes;
    import->counted_bytes = size_bytes;
    return atomic_fetch_add(&gathered_bytes, added_bytes) + added_bytes <= limit_bytes ||
           failed(failure, JOSTLE_E_CAPACITY,
                  "imports may take %" PRIu64 " MiB of memory; split the file, or raise store.import_mib",
                  limit_bytes >> 20);
}

static bool add_row(struct import *import, uint32_t row, struct failure *failure) {
    struct placement placement;
    const uint64_t number = import->placements.count;
    const bool is_added =
        import->update.fields
            ? update_add_row(&import->update, &import->rows, row, &import->piles.tiling, &placement, failure)
            : piles_add_row(&import->piles, &import->rows, row, &placement, failure);
    if (!is_added) return failure->row != NO_ROW && blame_row(failure, number);
    if (placement.id == 0)
        return failed(failure, JOSTLE_E_INVALID, "an id must not be 0") || blame_row(failure, number);
    placement.row = number;
    header_note_id(&import->ids, placement.id);
    return add_placement(&import->placements, placement, failure);
}

bool import_rows(struct import *import, uint32_t row_count, struct failure *failure) {
    if (row_count > import->rows.max_entities)
        return failed(failure, JOSTLE_E_INVALID, "a batch cannot have %u rows", row_count);
    for (uint32_t row = 0; row < row_count; row++)
        if (!add_row(import, row, failure) ||
            ((row + 1) % ROWS_BETWEEN_LOOKS == 0 && !check_memory(import, failure)))
            return false;
    return check_memory(import, failure) &&
           (import->update.fields || header_check_room(&import->header, import->placements.count,
                                                       import->handle->limits.entities, failure));
}

const struct store_header *import_header(const struct import *import) { return &import->header; }

void import_end(struct import *import) {
    if (!import) return;
    atomic_fetch_sub(&gathered_bytes, import->counted_bytes);
    budget_give(import->charged_bytes);
    map_free(&import->piles.chains);
    chain_arena_destroy(&import->arena);
    array_free(&import->placements);
    array_free(&import->update.rows);
    free(import);
}

/* ---- Committing */

/* The packed rows hold the indexes that the new components were going to get. */
static bool define_columns(const struct import *import, struct schema *schema, struct failure *failure) {
    for (uint32_t i = 0, index = 0; i < import->columns.count; i++) {
        if (!schema_define(schema, &import->columns.components[i], &index, failure)) return false;
        if (index != import->indexes[i])
            return failed(failure, JOSTLE_E_CONFLICT,
                          "the store has got other components meanwhile; import again");
    }
    return true;
}

/* The schema is read after the sources are locked, so it has every component that their entities have. */
static bool merge_updates(struct import *import, struct failure *failure) {
    struct store_figures unused;
    if (!update_lock_sources(import->handle, &import->placements, failure)) return false;
    store_describe(import->handle, &import->header, &unused);
    return define_columns(import, &import->header.schema, failure) &&
           update_merge(&import->update, import->handle, &import->header.schema, &import->placements,
                        &import->piles, failure) &&
           check_memory(import, failure);
}

static bool plan_commit(void *context, struct store_header *header, struct failure *failure) {
    struct import *import = context;
    const uint64_t added_count = import->placements.count - import->update.updated_count;
    const struct placement *collision = staging_plan(&import->staging, header);
    if (collision && !import->update.fields) return failed_for_used_id(collision, failure);
    if (collision)
        return failed(failure, JOSTLE_E_CONFLICT,
                      "a game has spawned entity %" PRIu64 " meanwhile; import again", collision->id);
    if (!define_columns(import, &header->schema, failure) ||
        !header_check_room(header, added_count, import->handle->limits.entities, failure))
        return false;
    header->entity_count += added_count;
    header_note_id(header, import->ids.highest_id);
    if (import->ids.next_id > header->next_id) header->next_id = import->ids.next_id;
    return true;
}

static bool write_commit(void *context, struct store_file *file, struct store_header *header,
                         struct failure *failure) {
    struct import *import = context;
    const bool is_written = staging_catch_up(&import->staging, file, header, failure);
    import->header = *header;
    return is_written;
}

static void publish_commit(void *context) { staging_publish(&((struct import *)context)->staging); }

bool import_commit(struct import *import, uint64_t *updated_count, struct failure *failure) {
    const struct store_handle *handle = import->handle;
    const struct direct_commit commit = {plan_commit, write_commit, publish_commit, import};
    const bool is_committed =
        check_distinct(&import->placements, failure) && staging_begin(&import->staging, failure) &&
        (import->update.fields ? merge_updates(import, failure)
                               : check_unused(handle, &import->placements, failure)) &&
        staging_write(&import->staging, failure) && saver_commit(handle->store, &commit, failure);
    staging_end(&import->staging);
    *updated_count = import->update.updated_count;
    return is_committed;
}
