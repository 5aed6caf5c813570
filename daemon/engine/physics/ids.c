#include "daemon/engine/physics/ids.h"

#include <string.h>

#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/ghosts.h"

enum { KEY_BITS = 31, BAND_IDS = 2048, MOST_ID_BANDS = 256 };

void ids_plan(struct crowd *crowd) {
    struct partition *partition = &crowd->partition;
    partition->band_count = 1;
    partition->band_shift = KEY_BITS;
    while (partition->band_count < MOST_ID_BANDS &&
           partition->band_count * BAND_IDS < crowd->frame.agent_count) {
        partition->band_count *= 2;
        partition->band_shift--;
    }
    bands_begin(crowd);
}

void ids_survey_chunk(struct crowd *crowd, uint32_t index) {
    struct chunk *chunk = &crowd->chunks[index];
    uint32_t i = chunk_first(crowd, index);
    const uint32_t end = chunk_end(crowd, index);
    while (i < end && crowd->inputs.reach[i] == REACH_DISABLED) i++;
    chunk->first_id = i < end ? crowd->ids[i] : 0;
    uint64_t last_id = 0;
    for (; i < end; i++) {
        if (crowd->inputs.reach[i] == REACH_DISABLED) continue;
        if (crowd->ids[i] <= last_id) break;
        last_id = crowd->ids[i];
    }
    chunk->last_id = last_id;
    chunk->ids_rise = i == end;
}

bool ids_rise(const struct crowd *crowd) {
    uint64_t last_id = 0;
    for (const struct chunk *chunk = crowd->chunks; chunk < crowd->chunks + crowd->partition.chunk_count;
         chunk++) {
        if (!chunk->ids_rise) return false;
        if (chunk->last_id == 0) continue;
        if (chunk->first_id <= last_id) return false;
        last_id = chunk->last_id;
    }
    return true;
}

void ids_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    struct entry entries[MAX_CHUNK_AGENTS];
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        const uint64_t id = crowd->ids[i];
        PREFETCH_TO_WRITE(&crowd->partition.entries[i]); /* the partition scatters into these */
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

/* The cell that has this entry's id, or the empty one where it belongs. */
static uint32_t *find_cell(struct id_table table, const struct partition *partition,
                           const struct entry *entry) {
    const uint32_t within_band = entry->key << (32 - partition->band_shift);
    uint32_t cell = (uint32_t)((uint64_t)within_band * table.size >> 32);
    while (table.cells[cell] && partition->entries[table.cells[cell] - 1].id != entry->id)
        cell = cell + 1 < table.size ? cell + 1 : 0;
    return table.cells + cell;
}

/* Goes by content alone, so that neither the order of the records nor that of the profiles matters. */
static bool outranks_ghost(const struct crowd *crowd, uint32_t index, uint32_t ghost) {
    if (!is_ghost(&crowd->staged[index]) || crowd->inputs.reach[ghost] == REACH_REJECTED) return true;
    if (crowd->inputs.reach[index] == REACH_REJECTED) return false;
    struct {
        jostle_agent agent;
        struct profile_rules rules;
    } both[2];
    memset(both, 0, sizeof both);
    for (uint32_t i = 0; i < 2; i++) {
        both[i].agent = crowd->staged[i == 0 ? index : ghost].agent;
        both[i].rules = crowd->profiles[both[i].agent.profile];
        both[i].agent.profile = 0;
    }
    return memcmp((const char *)&both[0], (const char *)&both[1], sizeof *both) < 0;
}

/* Settles between two records with one id. Returns whether the later now stands for the id. */
static bool settle(struct crowd *crowd, uint32_t earlier, uint32_t later) {
    float *reach = crowd->inputs.reach;
    atomic_store_explicit(&crowd->has_repeated_ids, true, memory_order_relaxed);
    const bool later_wins = is_ghost(&crowd->staged[earlier]) && outranks_ghost(crowd, later, earlier);
    const uint32_t loser = later_wins ? earlier : later;
    if (!is_ghost(&crowd->staged[loser]))
        reach[earlier] = reach[later] = REACH_REJECTED;
    else if (reach[loser] != REACH_REJECTED)
        reach[loser] = REACH_DISABLED;
    return later_wins;
}

void ids_check_band(struct crowd *crowd, uint32_t band) {
    struct band_progress progress = crowd->bands[band];
    if (progress.step == BAND_DONE) return;
    const struct partition *partition = &crowd->partition;
    const struct band_extent extent = partition_extent(partition, band);

    /* The pair lists are idle until the gather. */
    const struct id_table table = {crowd->busy_pairs + (size_t)extent.first * CELLS_PER_ID,
                                   extent.count * CELLS_PER_ID};
    if (progress.chunk == 0) memset(table.cells, 0, table.size * sizeof *table.cells);

    for (uint32_t work = 0; progress.chunk < partition->chunk_count && work < BAND_SLICE_WORK;) {
        const struct entry_run run = partition_run(partition, progress.chunk++, band);
        work += (uint32_t)(run.end - run.begin);
        for (const struct entry *entry = run.begin; entry < run.end; entry++) {
            uint32_t *cell = find_cell(table, partition, entry);
            if (*cell == 0 || settle(crowd, partition->entries[*cell - 1].index, entry->index))
                *cell = (uint32_t)(entry - partition->entries) + 1;
        }
    }
    if (progress.chunk == partition->chunk_count) progress.step = BAND_DONE;
    band_pause(crowd, band, &progress);
}
