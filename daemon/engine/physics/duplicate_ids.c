/* Finds duplicate ids by partitioning them into bands (ranges of their hash), and then checking each band
 * with its own hash table. */
#include "daemon/engine/physics/duplicate_ids.h"

#include <string.h>

#include "daemon/engine/physics/resting/resting.h"
#include "daemon/engine/physics/simd/compiler.h"

enum { KEY_BITS = 31, BAND_IDS = 2048, MAX_ID_BANDS = 256 };

void ids_plan(struct crowd *crowd) {
    struct partition *partition = &crowd->input.partition;
    partition->band_count = 1;
    partition->band_shift = KEY_BITS;
    while (partition->band_count < MAX_ID_BANDS &&
           partition->band_count * BAND_IDS < crowd->frame.counts.agents) {
        partition->band_count *= 2;
        partition->band_shift--;
    }
    bands_begin(crowd);
}

void ids_scan_chunk(struct crowd *crowd, uint32_t index) {
    struct chunk *chunk = &crowd->input.chunks[index];
    uint32_t i = chunk_first(crowd, index);
    const uint32_t end = chunk_end(crowd, index);
    while (i < end && crowd->input.footprints.reach[i] == REACH_DISABLED) i++;
    chunk->first_id = i < end ? crowd->input.ids[i] : 0;
    uint64_t last_id = 0;
    for (; i < end; i++) {
        if (crowd->input.footprints.reach[i] == REACH_DISABLED) continue;
        if (crowd->input.ids[i] <= last_id) break;
        last_id = crowd->input.ids[i];
    }
    chunk->last_id = last_id;
    chunk->ids_ascend = i == end;
}

bool ids_ascend(const struct crowd *crowd) {
    uint64_t last_id = 0;
    for (const struct chunk *chunk = crowd->input.chunks;
         chunk < crowd->input.chunks + crowd->input.partition.chunk_count; chunk++) {
        if (!chunk->ids_ascend) return false;
        if (chunk->last_id == 0) continue;
        if (chunk->first_id <= last_id) return false;
        last_id = chunk->last_id;
    }
    return true;
}

void ids_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    struct sort_entry entries[MAX_CHUNK_AGENTS];
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        const uint64_t id = crowd->input.ids[i];
        PREFETCH_TO_WRITE(&crowd->input.partition.entries[i]); /* partition_chunk writes here */
        entries[count] =
            (struct sort_entry){id, (uint32_t)(mix64(id ^ crowd->setup.hash_seed) >> (64 - KEY_BITS)), i};
        count += crowd->input.footprints.reach[i] != REACH_DISABLED;
    }
    partition_chunk(&crowd->input.partition, chunk, entries, count);
}

/* A hash table with linear probing. A cell holds 1 + an index into the partition's entries, or 0 if empty. */
struct id_table {
    uint32_t *cells;
    uint32_t size;
};

/* Returns the cell that holds this entry's id, or else the empty cell where it belongs. */
static uint32_t *find_cell(struct id_table table, const struct partition *partition,
                           const struct sort_entry *entry) {
    const uint32_t within_band = entry->key << (32 - partition->band_shift);
    uint32_t cell = (uint32_t)((uint64_t)within_band * table.size >> 32);
    while (table.cells[cell] && partition->entries[table.cells[cell] - 1].id != entry->id)
        cell = cell + 1 < table.size ? cell + 1 : 0;
    return table.cells + cell;
}

/* True if record `index` should replace a ghost with the same id. Two valid ghosts are compared by content,
 * so that the order of the records and of the profiles cannot matter. */
static bool overrides_ghost(const struct crowd *crowd, uint32_t index, uint32_t ghost) {
    if (!is_ghost(&crowd->input.staged[index]) || crowd->input.footprints.reach[ghost] == REACH_REJECTED)
        return true;
    if (crowd->input.footprints.reach[index] == REACH_REJECTED) return false;
    struct {
        jostle_agent agent;
        struct profile_params params;
    } both[2];
    memset(both, 0, sizeof both);
    for (uint32_t i = 0; i < 2; i++) {
        both[i].agent = crowd->input.staged[i == 0 ? index : ghost].agent;
        both[i].params = crowd->profiles[both[i].agent.profile];
        both[i].agent.profile = 0;
    }
    return memcmp((const char *)&both[0], (const char *)&both[1], sizeof *both) < 0;
}

/* Rejects or disables records that share an id. Returns true if `later` replaces `earlier` in the table. */
static bool resolve_duplicate(struct crowd *crowd, uint32_t earlier, uint32_t later) {
    float *reach = crowd->input.footprints.reach;
    raise_flag(&crowd->flags.has_repeated_ids);
    const bool later_wins = is_ghost(&crowd->input.staged[earlier]) && overrides_ghost(crowd, later, earlier);
    const uint32_t loser = later_wins ? earlier : later;
    if (!is_ghost(&crowd->input.staged[loser])) {
        reach[earlier] = reach[later] = REACH_REJECTED;
        if (resting_is_cached(crowd, earlier) || resting_is_cached(crowd, later))
            raise_flag(&crowd->rest.wakes_all);
    } else if (reach[loser] != REACH_REJECTED) {
        reach[loser] = REACH_DISABLED;
    }
    return later_wins;
}

void ids_check_band(struct crowd *crowd, uint32_t band) {
    struct band_progress progress = crowd->input.bands[band];
    if (progress.step == BAND_DONE) return;
    const struct partition *partition = &crowd->input.partition;
    const struct band_extent extent = partition_extent(partition, band);

    const struct id_table table = {crowd->input.id_table + (size_t)extent.first * CELLS_PER_ID,
                                   extent.count * CELLS_PER_ID};
    if (progress.chunk == 0) memset(table.cells, 0, table.size * sizeof *table.cells);

    for (uint32_t work = 0; progress.chunk < partition->chunk_count && work < BAND_YIELD_WORK;) {
        const struct entry_run run = partition_run(partition, progress.chunk++, band);
        work += (uint32_t)(run.end - run.begin);
        for (const struct sort_entry *entry = run.begin; entry < run.end; entry++) {
            uint32_t *cell = find_cell(table, partition, entry);
            if (*cell == 0 || resolve_duplicate(crowd, partition->entries[*cell - 1].index, entry->index))
                *cell = (uint32_t)(entry - partition->entries) + 1;
        }
    }
    if (progress.chunk == partition->chunk_count)
        progress.step = BAND_DONE;
    else
        raise_flag(&crowd->flags.unfinished);
    crowd->input.bands[band] = progress;
}
