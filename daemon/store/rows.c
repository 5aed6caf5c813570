#include "daemon/store/rows.h"

#include <inttypes.h>

#include "daemon/store/packed_agent.h"

bool row_memory_check(const struct row_memory *memory, uint64_t size_bytes, struct failure *failure) {
    if (size_bytes <= memory->size_bytes) return true;
    failed(failure, JOSTLE_E_CAPACITY, "the rows need %" PRIu64 " bytes of shared memory", size_bytes);
    failure->needed_bytes = size_bytes;
    return false;
}

bool rows_lay_out(struct rows *rows, const struct row_memory *memory, const jostle_component *components,
                  const uint32_t *indexes, uint32_t component_count, struct failure *failure) {
    struct column_place places[JOSTLE_MAX_COMPONENTS];
    const uint64_t size_bytes = lay_out_rows(memory->max_entities, components, component_count, places);
    if (size_bytes > MAX_REGION_BYTES)
        return failed(failure, JOSTLE_E_CAPACITY,
                      "%u rows of these components take %" PRIu64 " MiB, and a region may take %" PRIu64
                      "; lower max_entities",
                      memory->max_entities, size_bytes >> 20, MAX_REGION_BYTES >> 20);
    if (!row_memory_check(memory, size_bytes + trailer_size(memory->max_entities), failure)) return false;
    *rows = (struct rows){.agents = (void *)memory->base,
                          .max_entities = memory->max_entities,
                          .largest_record_bytes = BARE_RECORD_BYTES,
                          .trailer = trailer_at(memory->base + size_bytes, memory->max_entities)};
    for (uint32_t i = 0; i < component_count; i++) {
        const uint32_t index = indexes ? indexes[i] : i;
        rows->columns[index] = (struct row_column){.values = memory->base + places[i].values_offset,
                                                   .present = memory->base + places[i].present_offset,
                                                   .size_bytes = components[i].size_bytes};
        rows->largest_record_bytes += 1 + components[i].size_bytes;
        if (index >= rows->column_count) rows->column_count = index + 1;
    }
    return true;
}

/* Most components are small, and a call would cost more than the copy. The two parts may overlap. */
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

void rows_unpack(const struct rows *rows, uint32_t row, struct body body, uint16_t added_flags) {
    size_t at = body_read_agent(body, added_flags, &rows->agents[row]);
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

bool rows_read_agent(const struct rows *rows, uint32_t row, const struct tiling *tiling, jostle_agent *agent,
                     struct failure *failure) {
    *agent = rows->agents[row];
    /* Or the compiler might go back to the client's memory for a value that has been checked. */
    atomic_signal_fence(memory_order_seq_cst);
    if (agent->id == 0) return true;
    if (!tiling_holds(tiling, agent->position))
        return failed(failure, JOSTLE_E_INVALID,
                      "entity %" PRIu64 " is at (%g, %g, %g); each coordinate must be from %g to %g",
                      agent->id, agent->position[0], agent->position[1], agent->position[2], -tiling->limit,
                      tiling->limit) ||
               blame_row(failure, row);
    if (agent->flags & JOSTLE_AGENT_GHOST)
        return failed(failure, JOSTLE_E_INVALID,
                      "entity %" PRIu64 " has JOSTLE_AGENT_GHOST, which only the apron's rows may have",
                      agent->id) ||
               blame_row(failure, row);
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
    size_t at = body_write_agent(body, agent);
    at += write_components(rows, row, body + at);
    put_u16(record, (uint16_t)at);
    return (uint32_t)(LENGTH_BYTES + at);
}

bool rows_pack(const struct rows *rows, uint32_t row, const jostle_agent *agent, struct chain *chain,
               unsigned char *scratch) {
    chain->entity_count++;
    if (chain->spare_bytes < rows->largest_record_bytes)
        return chain_append(chain, scratch, write_record(rows, row, agent, scratch));
    chain_extend(chain, write_record(rows, row, agent, chain_end(chain)));
    return true;
}
