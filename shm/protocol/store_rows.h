/* Where a region's arrays lie in its segment: the agents, then for each component its values and its presence
 * bytes, then a trailer that the game does not see. Every array is at a multiple of 64. Both sides work this
 * out for themselves. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

#include "jostle/store_records.h"

#define MAX_REGION_BYTES (UINT64_C(4) << 30)
#define MAX_TRAILER_BYTES (UINT64_C(8) << 20)

struct column_place {
    uint64_t values_offset, present_offset;
};

/* Returns the size without the trailer. The places may be NULL. */
uint64_t lay_out_rows(uint32_t max_entities, const jostle_component *components, uint32_t component_count,
                      struct column_place *places);

/* The daemon may write these at any time while the region is open. */
struct region_notices {
    _Atomic uint32_t is_evicted;
    _Atomic uint32_t has_stale_ghosts; /* its release publishes their marks */
};

/* One of the region's own chunks, as it was read. From these a new daemon takes the region over. */
struct chunk_extent {
    uint64_t key, entity_count;
};

struct region_trailer {
    struct region_notices *notices;
    _Atomic uint8_t *stale_ghosts; /* for each ghost's row: 1 if its entity has been removed or has left */
    struct chunk_extent *chunks;
};

uint64_t trailer_size(uint32_t max_entities);

/* For the trailer that starts there. */
struct region_trailer trailer_at(unsigned char *start, uint32_t max_entities);
