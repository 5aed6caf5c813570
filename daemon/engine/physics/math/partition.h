/* The first half of a parallel counting sort. A band is a range of keys that share their high bits. Each
 * chunk of the input orders its own entries by band, and then one task for each band collects that band's
 * entries from every chunk. Neither half needs a lock. */
#pragma once
#include <stdint.h>

enum { MAX_CHUNK_AGENTS = 4096, MAX_BANDS = 288 };

struct sort_entry {
    uint64_t id;
    uint32_t key;
    uint32_t index; /* in the game's arrays */
};

struct partition {
    uint32_t chunk_agents, chunk_count;
    uint32_t band_shift, band_count;
    struct sort_entry *entries;
    uint16_t *starts; /* for each chunk, band_count + 1 offsets into its entries */
};

struct entry_run {
    const struct sort_entry *begin, *end;
};

/* Where a band's entries would stand, were all in one array. */
struct band_extent {
    uint32_t first, count;
};

void partition_chunk(const struct partition *partition, uint32_t chunk, const struct sort_entry *entries,
                     uint32_t count);

struct band_extent partition_extent(const struct partition *partition, uint32_t band);

static inline struct entry_run partition_run(const struct partition *partition, uint32_t chunk,
                                             uint32_t band) {
    const uint16_t *starts = partition->starts + (uint64_t)chunk * (partition->band_count + 1);
    const struct sort_entry *entries = partition->entries + (uint64_t)chunk * partition->chunk_agents;
    return (struct entry_run){entries + starts[band], entries + starts[band + 1]};
}
