/* The layout of a region in shared memory. First come the agents, then for each component an array of values
 * and an array of presence bytes, and last the metadata, which the library hides from the game. Every array
 * is aligned to 64 bytes. The daemon and the library each compute the layout for themselves. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

#include "jostle/records.h"
#include "jostle/store_records.h"

#define MAX_REGION_BYTES (UINT64_C(4) << 30)
#define MAX_METADATA_BYTES (UINT64_C(8) << 20)
struct column_offsets {
    uint64_t values_offset, present_offset;
};

/* The daemon may set these at any time while the region is open. */
struct region_flags {
    _Atomic uint32_t is_evicted;
    _Atomic uint32_t has_stale_ghosts; /* stored with release order, after the marks in stale_ghosts */
};

/* One of the region's own chunks, as it was read. A restarted daemon uses these to resume the region. */
struct chunk_extent {
    uint64_t key, entity_count;
};

struct region_metadata {
    struct region_flags *flags;
    _Atomic uint8_t *stale_ghosts; /* for each ghost: 1 if its entity has been removed or has moved away */
    struct chunk_extent *chunks;
};

static inline uint64_t region_align(uint64_t size_bytes) { return (size_bytes + 63) / 64 * 64; }

/* Computes the offsets of each component's arrays. Returns the size of everything before the metadata. */
static inline uint64_t region_layout(uint32_t max_entities, const jostle_component *components,
                                     uint32_t component_count, struct column_offsets *offsets) {
    uint64_t offset = (uint64_t)max_entities * sizeof(jostle_agent);
    for (uint32_t i = 0; i < component_count; i++) {
        const uint64_t present_offset =
            offset + region_align((uint64_t)max_entities * components[i].size_bytes);
        offsets[i] = (struct column_offsets){offset, present_offset};
        offset = present_offset + region_align(max_entities);
    }
    return offset;
}

static inline uint64_t region_metadata_size(uint32_t max_entities) {
    const uint64_t max_chunks =
        max_entities < JOSTLE_MAX_REGION_CHUNKS ? max_entities : JOSTLE_MAX_REGION_CHUNKS;
    return region_align(sizeof(struct region_flags)) + region_align(max_entities) +
           max_chunks * sizeof(struct chunk_extent);
}

/* Locates the parts of the metadata that begins at `start`. */
static inline struct region_metadata region_metadata_at(unsigned char *start, uint32_t max_entities) {
    unsigned char *stale_ghosts = start + region_align(sizeof(struct region_flags));
    return (struct region_metadata){.flags = (void *)start,
                                    .stale_ghosts = (void *)stale_ghosts,
                                    .chunks = (void *)(stale_ghosts + region_align(max_entities))};
}
