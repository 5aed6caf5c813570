#include "shm/protocol/store_rows.h"

#include "jostle/records.h"

enum { ARRAY_ALIGNMENT = 64 };

static uint64_t padded(uint64_t size_bytes) {
    return (size_bytes + ARRAY_ALIGNMENT - 1) / ARRAY_ALIGNMENT * ARRAY_ALIGNMENT;
}

uint64_t lay_out_rows(uint32_t max_entities, const jostle_component *components, uint32_t component_count,
                      struct column_place *places) {
    uint64_t offset = (uint64_t)max_entities * sizeof(jostle_agent);
    for (uint32_t i = 0; i < component_count; i++) {
        const uint64_t present_offset = offset + padded((uint64_t)max_entities * components[i].size_bytes);
        if (places) places[i] = (struct column_place){offset, present_offset};
        offset = present_offset + padded(max_entities);
    }
    return offset;
}

uint64_t trailer_size(uint32_t max_entities) {
    const uint64_t max_chunks =
        max_entities < JOSTLE_MAX_REGION_CHUNKS ? max_entities : JOSTLE_MAX_REGION_CHUNKS;
    return padded(sizeof(struct region_notices)) + padded(max_entities) +
           max_chunks * sizeof(struct chunk_extent);
}

struct region_trailer trailer_at(unsigned char *start, uint32_t max_entities) {
    unsigned char *stale_ghosts = start + padded(sizeof(struct region_notices));
    return (struct region_trailer){.notices = (void *)start,
                                   .stale_ghosts = (void *)stale_ghosts,
                                   .chunks = (void *)(stale_ghosts + padded(max_entities))};
}
