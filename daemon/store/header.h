/* All that a store knows beside its entities. A plain value. */
#pragma once
#include <string.h>

#include "daemon/store/schema.h"
#include "daemon/store/tiling.h"

/* The store chooses ids from here on. One that a game brings from this range moves next_id past it. */
#define FIRST_CHOSEN_ID (UINT64_C(1) << 32)
#define CHOSEN_IDS_END (UINT64_C(1) << 48)

enum {
    HEADER_HAS_IMPORT_ROWS =
        1 << 0,                   /* the rows of the import tables count, in place of those with their keys */
    HEADER_IS_TENTATIVE = 1 << 1, /* it was created for an import, which has not committed */
    HEADER_FLAGS = HEADER_HAS_IMPORT_ROWS | HEADER_IS_TENTATIVE
};

struct store_header {
    uint32_t owner, up_axis, flags;
    float chunk_size, units_per_metre;
    uint64_t commit, entity_count, chunk_count;
    uint64_t next_id;
    uint64_t highest_id; /* that it has ever held: one above this needs no look-up to be known as new */
    struct schema schema;
};

/* Leaves out the unused components, which are most of its size. */
static inline void header_copy(struct store_header *to, const struct store_header *from) {
    memcpy(to, from,
           offsetof(struct store_header, schema.components) + from->schema.count * sizeof(jostle_component));
}

/* Of the chunk size, units and up axis. */
bool header_check_shape(const struct store_header *header, struct failure *failure);

static inline struct tiling header_tiling(const struct store_header *header) {
    return tiling_of(header->chunk_size, header->units_per_metre, header->up_axis);
}

void header_note_id(struct store_header *header, uint64_t id);

/* Whether so many more entities would fit under the limit. */
bool header_check_room(const struct store_header *header, uint64_t more, uint64_t limit,
                       struct failure *failure);
