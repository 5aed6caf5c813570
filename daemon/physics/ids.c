#include "daemon/physics/ids.h"

#include <string.h>

enum { KEY_BITS = 31, BAND_IDS = 2048, MOST_ID_BANDS = 256, CELLS_PER_ID = 4 };

void ids_plan(struct crowd *crowd) {
    struct partition *partition = &crowd->partition;
    partition->band_count = 1;
    partition->band_shift = KEY_BITS;
    while (partition->band_count < MOST_ID_BANDS &&
           partition->band_count * BAND_IDS < crowd->frame.agent_count) {
        partition->band_count *= 2;
        partition->band_shift--;
    }
}

void ids_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    struct entry entries[MAX_CHUNK_AGENTS];
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        const uint64_t id = crowd->ids[i];
        entries[count] =
            (struct entry){id, (uint32_t)(mix64(id ^ crowd->setup.secret) >> (64 - KEY_BITS)), i};
        count += crowd->inputs.reach[i] != REACH_DISABLED;
    }
    partition_chunk(&crowd->partition, chunk, entries, count);
}

/* Open addressing. A cell holds one more than an entry's place in the partition, or 0. */
struct id_table {
    uint32_t *cells;
    uint32_t size;
};

/* Returns the entry that already has this one's id, or NULL. */
static const struct entry *insert(struct id_table table, const struct partition *partition,
                                  const struct entry *entry) {
    const uint32_t within_band = entry->key << (32 - partition->band_shift);
    uint32_t cell = (uint32_t)((uint64_t)within_band * table.size >> 32);
    for (; table.cells[cell]; cell = cell + 1 < table.size ? cell + 1 : 0) {
        const struct entry *earlier = &partition->entries[table.cells[cell] - 1];
        if (earlier->id == entry->id) return earlier;
    }
    table.cells[cell] = (uint32_t)(entry - partition->entries) + 1;
    return NULL;
}

void ids_check_band(struct crowd *crowd, uint32_t band) {
    const struct partition *partition = &crowd->partition;
    const struct band_extent extent = partition_extent(partition, band);

    /* The pair lists are idle until the gather, and hold more words an agent than the table needs. */
    const struct id_table table = {crowd->busy_pairs + (size_t)extent.first * CELLS_PER_ID,
                                   extent.count * CELLS_PER_ID};
    memset(table.cells, 0, table.size * sizeof *table.cells);

    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const struct entry_run run = partition_run(partition, chunk, band);
        for (const struct entry *entry = run.begin; entry < run.end; entry++) {
            const struct entry *earlier = insert(table, partition, entry);
            if (!earlier) continue;
            crowd->inputs.reach[earlier->index] = crowd->inputs.reach[entry->index] = REACH_REJECTED;
            atomic_store_explicit(&crowd->has_repeated_ids, true, memory_order_relaxed);
        }
    }
}
