/* Orders one chunk's entries by band, and locates a band among all the chunks. */
#include "daemon/engine/physics/math/partition.h"

#include <stddef.h>

#include "daemon/engine/physics/simd/compiler.h"

void partition_chunk(const struct partition *partition, uint32_t chunk, const struct sort_entry *entries,
                     uint32_t count) {
    const uint32_t shift = partition->band_shift, band_count = partition->band_count;
    uint16_t *starts = partition->starts + (size_t)chunk * (band_count + 1);
    struct sort_entry *out = partition->entries + (size_t)chunk * partition->chunk_agents;

    uint32_t next[MAX_BANDS + 1] = {0};
    for (uint32_t i = 0; i < count; i++) next[entries[i].key >> shift]++;
    for (uint32_t band = 0, total = 0; band <= band_count; band++) {
        const uint32_t members = next[band];
        next[band] = total;
        starts[band] = (uint16_t)total;
        total += members;
    }
    for (uint32_t i = 0; i < count; i++) out[next[entries[i].key >> shift]++] = entries[i];
}

struct band_extent partition_extent(const struct partition *partition, uint32_t band) {
    struct band_extent extent = {0, 0};
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const struct entry_run run = partition_run(partition, chunk, band);
        extent.first += (uint32_t)(run.begin - partition->entries) - chunk * partition->chunk_agents;
        extent.count += (uint32_t)(run.end - run.begin);
        /* The caller reads the runs next, and they are too short for the processor to see coming. */
        PREFETCH(run.begin);
        PREFETCH(run.begin + 4);
    }
    return extent;
}
