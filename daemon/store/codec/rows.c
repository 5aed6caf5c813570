/* Decodes records into rows, and encodes rows into one batch of records for each chunk. */
#include "daemon/store/codec/rows.h"

#include <inttypes.h>

/* ---- Rows */

bool row_memory_require(struct row_memory *memory, uint64_t size_bytes, struct error *error) {
    if (size_bytes <= memory->size_bytes) return true;
    memory->needed_bytes = size_bytes;
    return error_set_status(error, JOSTLE_E_CAPACITY, "the rows need %" PRIu64 " bytes of shared memory",
                            size_bytes);
}

bool rows_lay_out(struct rows *rows, struct row_memory *memory, const jostle_component *components,
                  const uint32_t *indexes, uint32_t component_count, struct error *error) {
    struct column_offsets offsets[JOSTLE_MAX_COMPONENTS];
    const uint64_t size_bytes = region_layout(memory->max_entities, components, component_count, offsets);
    if (size_bytes > MAX_REGION_BYTES)
        return error_set_status(error, JOSTLE_E_CAPACITY,
                                "%u rows of these components take %" PRIu64
                                " MiB, and a region may take %" PRIu64 "; lower max_entities",
                                memory->max_entities, size_bytes >> 20, MAX_REGION_BYTES >> 20);
    if (!row_memory_require(memory, size_bytes + region_metadata_size(memory->max_entities), error))
        return false;
    *rows = (struct rows){.agents = (void *)memory->base,
                          .max_entities = memory->max_entities,
                          .largest_record_bytes = BARE_RECORD_BYTES,
                          .metadata = region_metadata_at(memory->base + size_bytes, memory->max_entities)};
    for (uint32_t i = 0; i < component_count; i++) {
        const uint32_t index = indexes ? indexes[i] : i;
        rows->columns[index] = (struct row_column){.values = memory->base + offsets[i].values_offset,
                                                   .present = memory->base + offsets[i].present_offset,
                                                   .size_bytes = components[i].size_bytes};
        rows->largest_record_bytes += 1 + components[i].size_bytes;
        if (index >= rows->column_count) rows->column_count = index + 1;
    }
    return true;
}

/* Most components are small, and a call to memcpy would cost more than the copy. Sizes from 4 to 32 bytes
 * are copied as two fixed-size pieces, which may overlap. */
static inline void copy_value(unsigned char *to, const unsigned char *from, size_t size_bytes) {
#pragma GCC unroll 3
    for (size_t part = 16; part >= 4; part /= 2) {
        if (size_bytes < part || size_bytes > 2 * part) continue;
        memcpy(to, from, part);
        memcpy(to + size_bytes - part, from + size_bytes - part, part);
        return;
    }
    memcpy(to, from, size_bytes);
}

void rows_unpack(const struct rows *rows, uint32_t row, struct record_body body, uint16_t added_flags) {
    size_t at = record_read_agent(body, added_flags, &rows->agents[row]);
    for (uint32_t index = 0; index < rows->column_count; index++) {
        const struct row_column column = rows->columns[index];
        unsigned char *value = column.values + row * column.size_bytes;
        const bool is_present = at < body.size_bytes && body.bytes[at] == index + 1;
        column.present[row] = is_present;
        if (is_present) {
            copy_value(value, body.bytes + at + 1, column.size_bytes);
            at += 1 + column.size_bytes;
        } else {
            memset(value, 0, column.size_bytes);
        }
    }
}

bool rows_read_agent(const struct rows *rows, uint32_t row, const struct chunk_grid *grid,
                     jostle_agent *agent, struct error *error) {
    *agent = rows->agents[row];
    /* Keeps the compiler from reloading a validated value from the client's memory. */
    atomic_signal_fence(memory_order_seq_cst);
    if (agent->id == 0) return true;
    if (!grid_contains(grid, agent->position))
        return error_set(
            error, "entity %" PRIu64 " is at (%g, %g, %g); each coordinate must be from %g to %g", agent->id,
            agent->position[0], agent->position[1], agent->position[2], -grid->limit, grid->limit);
    if (agent->flags & JOSTLE_AGENT_GHOST)
        return error_set(error,
                         "entity %" PRIu64 " has JOSTLE_AGENT_GHOST, which only the apron's rows may have",
                         agent->id);
    return true;
}

static inline size_t write_components(const struct rows *rows, uint32_t row, unsigned char *bytes) {
    size_t at = 0;
    for (uint32_t index = 0; index < rows->column_count; index++) {
        const struct row_column column = rows->columns[index];
        if (!column.values || !((const volatile uint8_t *)column.present)[row]) continue;
        bytes[at] = (unsigned char)(index + 1);
        copy_value(bytes + at + 1, column.values + row * column.size_bytes, column.size_bytes);
        at += 1 + column.size_bytes;
    }
    return at;
}

size_t rows_write_components(const struct rows *rows, uint32_t row, unsigned char *bytes) {
    return write_components(rows, row, bytes);
}

static uint32_t write_record(const struct rows *rows, uint32_t row, const jostle_agent *agent,
                             unsigned char *record) {
    unsigned char *body = record + LENGTH_BYTES;
    size_t at = record_write_agent(body, agent);
    at += write_components(rows, row, body + at);
    put_u16(record, (uint16_t)at);
    return (uint32_t)(LENGTH_BYTES + at);
}

/* Encodes straight into the chain's last block if any record would fit there. Returns false if out of
 * memory. */
static bool append_row(const struct rows *rows, uint32_t row, const jostle_agent *agent, struct chain *chain,
                       unsigned char *scratch) {
    chain->entity_count++;
    if (chain->spare_bytes < rows->largest_record_bytes)
        return chain_append(chain, scratch, write_record(rows, row, agent, scratch));
    chain_extend(chain, write_record(rows, row, agent, chain_end(chain)));
    return true;
}

/* ---- Placements */

bool placements_add(struct array *list, struct placement placement, struct error *error) {
    return append_or_error(list, &placement, sizeof placement, error);
}

static int compare_placements(const void *left, const void *right) {
    const struct placement *a = left, *b = right;
    return a->id != b->id ? ORDER_OF(a->id, b->id) : ORDER_OF(a->row, b->row);
}

void placements_sort(struct array *placements) {
    array_sort(placements, sizeof(struct placement), compare_placements);
}

static int compare_id(const void *id, const void *placement) {
    return ORDER_OF(*(const uint64_t *)id, ((const struct placement *)placement)->id);
}

struct placement *placements_find(const struct array *placements, uint64_t id) {
    if (placements->count == 0) return NULL;
    return bsearch(&id, placements->items, placements->count, sizeof(struct placement), compare_id);
}

bool placements_check_distinct(const struct array *placements, uint64_t *bad_row, struct error *error) {
    const struct placement *items = placements->items, *first_repeat = NULL;
    for (size_t i = 1; i < placements->count; i++)
        if (items[i].id == items[i - 1].id && (!first_repeat || items[i].row < first_repeat->row))
            first_repeat = &items[i];
    if (!first_repeat) return true;
    if (bad_row) *bad_row = first_repeat->row;
    return error_set(error, "id %" PRIu64 " is in use by an earlier row", first_repeat->id);
}

/* ---- Batches */

void chunk_batches_init(struct chunk_batches *batches, struct chain_arena *arena,
                        const struct chunk_grid *grid) {
    batches->arena = arena;
    batches->grid = *grid;
    batches->chains = (struct map){0};
    batches->last_key = 0;
}

void chunk_batches_clear(struct chunk_batches *batches) {
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(&batches->chains, &cursor));)
        chain_release(slot->pointer);
    map_free(&batches->chains);
    batches->last_key = 0;
}

struct chain *chunk_batches_get(struct chunk_batches *batches, uint64_t key) {
    if (key == batches->last_key) return batches->last_chain;
    const struct map_slot *slot = map_find(&batches->chains, key);
    struct chain *chain = slot ? slot->pointer : NULL;
    if (!chain) {
        if (!map_reserve(&batches->chains, 1) || !(chain = chain_create(batches->arena))) return NULL;
        map_put(&batches->chains, key)->pointer = chain;
    }
    batches->last_key = key;
    batches->last_chain = chain;
    return chain;
}

void chunk_batches_remove(struct chunk_batches *batches, uint64_t key) {
    struct map_slot *slot = map_find(&batches->chains, key);
    chain_release(slot->pointer);
    map_remove(&batches->chains, slot);
    batches->last_key = 0;
}

bool chunk_batches_add_row(struct chunk_batches *batches, const struct rows *rows, uint32_t row,
                           struct placement *placement, struct error *error) {
    jostle_agent agent;
    if (!rows_read_agent(rows, row, &batches->grid, &agent, error)) return false;
    *placement = (struct placement){.id = agent.id, .row = row};
    if (agent.id == 0) return true;
    placement->key = key_at(&batches->grid, agent.position);
    struct chain *chain = chunk_batches_get(batches, placement->key);
    return (chain && append_row(rows, row, &agent, chain, batches->scratch)) || error_no_memory(error);
}
