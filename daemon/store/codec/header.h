/* A store's header, which is everything that describes the store apart from its entities, and its schema,
 * which is the list of its components. Both are plain values. codec/encoding.h converts them to bytes. */
#pragma once
#include <string.h>

#include "daemon/store/codec/chunk_grid.h"
#include "shm/base/error.h"
#include "shm/protocol/store_protocol.h"

/* ---- The schema. Component names that are passed in may come from a client, and need not be terminated. */

struct schema {
    uint32_t count;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
};

/* Validates a component and appends it. Unlike schema_define, this accepts a name that differs from another
 * only in case, because files of format 1 may contain such names. */
bool schema_append(struct schema *schema, const jostle_component *component, struct error *error);

/* Finds the component, or validates and appends it if it is new. An existing component that has no type
 * adopts the given type. */
bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct error *error);

/* Computes the schema that results from dropping, renaming or resizing a component. `index` receives the
 * component's index in the old schema. */
bool schema_alter(const struct schema *schema, const struct store_alter *request, struct schema *altered,
                  uint32_t *index, struct error *error);

bool schema_equals(const struct schema *a, const struct schema *b);

/* ---- The header */

/* The store assigns ids from this range. If a game supplies an id in the range, next_id moves past it. */
#define FIRST_AUTO_ID (UINT64_C(1) << 32)
#define AUTO_IDS_END (UINT64_C(1) << 48)

enum {
    /* An import has committed, and the rows of the import tables override those of the main tables. */
    HEADER_HAS_IMPORT_ROWS = 1 << 0,
    /* The store was created for an import that has not committed, and is deleted if that import fails. */
    HEADER_IS_TENTATIVE = 1 << 1,
    HEADER_FLAGS = HEADER_HAS_IMPORT_ROWS | HEADER_IS_TENTATIVE
};

struct store_header {
    uint32_t owner, up_axis, flags;
    float chunk_size, units_per_metre;
    uint64_t commit, entity_count, chunk_count;
    uint64_t next_id;
    uint64_t highest_id; /* ever stored; a higher id is known to be new without a look-up */
    struct schema schema;
};

/* Skips the unused component slots, which make up most of the struct. */
static inline void header_copy(struct store_header *to, const struct store_header *from) {
    memcpy(to, from,
           offsetof(struct store_header, schema.components) + from->schema.count * sizeof(jostle_component));
}

static inline struct chunk_grid header_grid(const struct store_header *header) {
    return grid_make(header->chunk_size, header->units_per_metre, header->up_axis);
}

/* Validates the chunk size, the units and the up axis. */
bool header_check_grid(const struct store_header *header, struct error *error);

/* Updates highest_id and next_id for an id that is being stored. */
void header_track_id(struct store_header *header, uint64_t id);

/* Fails if `more` further entities would exceed the limit. */
bool header_check_capacity(const struct store_header *header, uint64_t more, uint64_t limit,
                           struct error *error);
