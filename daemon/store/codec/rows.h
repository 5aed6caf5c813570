/* Converts between encoded entity records and rows. Rows are the form in which a client sees entities:
 * parallel arrays in shared memory, laid out by shm/protocol/store_rows.h.
 *
 * Trust: the client can rewrite any byte of the rows at any time. So each byte is read only once, and nothing
 *        that the daemon has written there is read back. */
#pragma once
#include "daemon/store/codec/encoding.h"
#include "daemon/store/hash_map.h"
#include "shm/protocol/store_rows.h"

/* The shared memory that a client has supplied. The connection owns the mapping. */
struct row_memory {
    unsigned char *base;
    size_t size_bytes;
    uint32_t max_entities;
    uint64_t needed_bytes; /* set when a request fails because the memory is too small */
};

struct row_column {
    unsigned char *values; /* NULL if an import does not supply this component */
    uint8_t *present;
    size_t size_bytes;
};

struct rows {
    jostle_agent *agents;
    uint32_t max_entities, column_count;
    uint32_t largest_record_bytes;
    struct region_metadata metadata;
    struct row_column columns[JOSTLE_MAX_COMPONENTS]; /* by component index */
};

/* Fails, and sets needed_bytes, if the memory is smaller than `size_bytes`. The client then supplies larger
 * memory and repeats its request. */
bool row_memory_require(struct row_memory *memory, uint64_t size_bytes, struct error *error);

/* Locates the arrays in the memory, which holds one column for each of `components`, in that order.
 * `indexes` maps each column to its component's index in the store, and NULL means the identity. Fails as
 * row_memory_require does if the memory is too small. */
bool rows_lay_out(struct rows *rows, struct row_memory *memory, const jostle_component *components,
                  const uint32_t *indexes, uint32_t component_count, struct error *error);

/* Decodes a record into a row, and ORs `added_flags` into the agent's flags. */
void rows_unpack(const struct rows *rows, uint32_t row, struct record_body body, uint16_t added_flags);

/* Copies a row's agent out of shared memory. Validates the copy unless its id is 0, which marks an unused
 * row. */
bool rows_read_agent(const struct rows *rows, uint32_t row, const struct chunk_grid *grid,
                     jostle_agent *agent, struct error *error);

/* Encodes the row's components, with their tags, and returns their size. */
size_t rows_write_components(const struct rows *rows, uint32_t row, unsigned char *bytes);

/* ---- Rows on their way into the store */

/* The chunk to which an entity is being written. */
struct placement {
    uint64_t id;
    uint64_t key; /* of the chunk, or 0 if the entity is being removed */
    uint64_t row; /* that the entity came from */
};

/* These work on arrays of struct placement. */
bool placements_add(struct array *list, struct placement placement, struct error *error);
void placements_sort(struct array *placements);

/* These two need an array that is sorted. The first returns NULL if the id is absent. The second fails if
 * two rows have the same id, and gives the number of the later row in `bad_row`, which may be NULL. */
struct placement *placements_find(const struct array *placements, uint64_t id);
bool placements_check_distinct(const struct array *placements, uint64_t *bad_row, struct error *error);

/* Encoded rows, grouped by the chunk that contains each entity's position. */
struct chunk_batches {
    struct chain_arena *arena;
    struct chunk_grid grid;
    struct map chains; /* from chunk key to struct chain; owns a reference to each */
    uint64_t last_key; /* caches the last look-up, since consecutive rows are usually in one chunk */
    struct chain *last_chain;
    unsigned char scratch[MAX_RECORD_BYTES];
};

void chunk_batches_init(struct chunk_batches *batches, struct chain_arena *arena,
                        const struct chunk_grid *grid);

/* Releases every batch. */
void chunk_batches_clear(struct chunk_batches *batches);

/* Returns the batch for that chunk, and creates an empty one if need be. Returns NULL if out of memory. */
struct chain *chunk_batches_get(struct chunk_batches *batches, uint64_t key);

void chunk_batches_remove(struct chunk_batches *batches, uint64_t key);

/* Validates a row and appends it to its chunk's batch. An unused row is skipped, and its placement has the
 * id 0. */
bool chunk_batches_add_row(struct chunk_batches *batches, const struct rows *rows, uint32_t row,
                           struct placement *placement, struct error *error);
