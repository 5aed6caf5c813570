/* A region's arrays, as the daemon sees them, and the way between those and packed records.
 *
 * Trust: the client can rewrite any byte at any time. Each is read once, and nothing written is read back. */
#pragma once
#include "daemon/store/packed.h"
#include "shm/protocol/store_rows.h"

/* Borrowed from the connection. */
struct row_memory {
    unsigned char *base;
    size_t size_bytes;
    uint32_t max_entities;
};

struct row_column {
    unsigned char *values; /* NULL: an import has no such column */
    uint8_t *present;
    size_t size_bytes;
};

struct rows {
    jostle_agent *agents;
    uint32_t max_entities, column_count;
    uint32_t largest_record_bytes;
    struct region_trailer trailer;
    struct row_column columns[JOSTLE_MAX_COMPONENTS]; /* by component index */
};

/* Whether the memory has that size. If not, the failure asks the client for it. */
bool row_memory_check(const struct row_memory *memory, uint64_t size_bytes, struct failure *failure);

/* The memory holds the components in their order, and indexes gives each one's place in the store, or is NULL
 * for the same. If the memory is too small, the failure says what it takes. */
bool rows_lay_out(struct rows *rows, const struct row_memory *memory, const jostle_component *components,
                  const uint32_t *indexes, uint32_t component_count, struct failure *failure);

void rows_unpack(const struct rows *rows, uint32_t row, struct body body, uint16_t added_flags);

/* Copies a row's agent, and checks the copy unless it is a hole. */
bool rows_read_agent(const struct rows *rows, uint32_t row, const struct tiling *tiling, jostle_agent *agent,
                     struct failure *failure);

/* Writes the row's components, with their tags, and gives their size. */
size_t rows_write_components(const struct rows *rows, uint32_t row, unsigned char *bytes);

/* Appends the agent with the row's components. The scratch has MAX_RECORD_BYTES. False without memory. */
bool rows_pack(const struct rows *rows, uint32_t row, const jostle_agent *agent, struct chain *chain,
               unsigned char *scratch);
