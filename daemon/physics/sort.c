#include "daemon/physics/sort.h"

#include <string.h>

#include "daemon/physics/compiler.h"

void sort_survey_chunk(struct crowd *crowd, uint32_t chunk) {
    const struct footprints inputs = crowd->inputs;
    struct chunk summary = {.rejected_count = 0};
    struct survey *survey = &summary.survey;
    survey_clear(survey);
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        const float reach = inputs.reach[i];
        if (RARELY(reach <= REACH_DISABLED)) {
            summary.rejected_count += reach == REACH_REJECTED;
            continue;
        }
        survey->bin_counts[reach_bin(reach)]++;
        survey->widest = reach > survey->widest ? reach : survey->widest;
        survey->low[0] = inputs.x[i] < survey->low[0] ? inputs.x[i] : survey->low[0];
        survey->low[1] = inputs.y[i] < survey->low[1] ? inputs.y[i] : survey->low[1];
        survey->high[0] = inputs.x[i] > survey->high[0] ? inputs.x[i] : survey->high[0];
        survey->high[1] = inputs.y[i] > survey->high[1] ? inputs.y[i] : survey->high[1];
    }
    crowd->chunks[chunk] = summary;
}

void sort_plan(struct crowd *crowd) {
    struct survey total;
    survey_clear(&total);
    for (uint32_t chunk = 0; chunk < crowd->partition.chunk_count; chunk++)
        survey_merge(&total, &crowd->chunks[chunk].survey);
    grid_plan(&crowd->grid, &total);
    crowd->partition.band_shift = crowd->grid.band_shift;
    crowd->partition.band_count = crowd->grid.band_count;
}

void sort_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    const struct grid *grid = &crowd->grid;
    const struct footprints inputs = crowd->inputs;
    struct entry entries[MAX_CHUNK_AGENTS];
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        if (inputs.reach[i] <= REACH_DISABLED) continue;
        const struct tier *tier = &grid->tiers[grid->tier_of_bin[reach_bin(inputs.reach[i])]];
        const uint32_t column = tier_cell(tier, 0, (uint32_t)inputs.x[i] - (uint32_t)grid->low[0]);
        const uint32_t row = tier_cell(tier, 1, (uint32_t)inputs.y[i] - (uint32_t)grid->low[1]);
        entries[count++] = (struct entry){crowd->ids[i], tier_bucket(tier, column, row), i};
    }
    partition_chunk(&crowd->partition, chunk, entries, count);
}

static void sift_down(struct entry *heap, uint32_t count, uint32_t node) {
    const struct entry sinking = heap[node];
    for (uint32_t child = 2 * node + 1; child < count; child = 2 * node + 1) {
        child += child + 1 < count && heap[child + 1].id > heap[child].id;
        if (heap[child].id <= sinking.id) break;
        heap[node] = heap[child];
        node = child;
    }
    heap[node] = sinking;
}

/* Heapsort: a pile-up can put every agent in one bucket, and qsort may allocate. */
static void rank_by_id(struct entry *members, uint32_t count) {
    for (uint32_t node = count / 2; node-- > 0;) sift_down(members, count, node);
    while (count > 1) {
        const struct entry largest = members[0];
        members[0] = members[--count];
        members[count] = largest;
        sift_down(members, count, 0);
    }
}

static void rank_buckets(const struct crowd *crowd, uint32_t first_slot, uint32_t end_slot) {
    struct entry *members = crowd->members;
    for (uint32_t slot = first_slot + 1; slot < end_slot; slot++) {
        const uint32_t bucket = members[slot].key;
        const uint32_t same_bucket = bucket == members[slot - 1].key;
        const uint32_t out_of_rank = members[slot].id < members[slot - 1].id;
        if (!(same_bucket & out_of_rank)) continue; /* one branch, since each half alone is unpredictable */
        while (slot + 1 < end_slot && members[slot + 1].key == bucket) slot++;
        rank_by_id(members + crowd->bucket_starts[bucket], slot + 1 - crowd->bucket_starts[bucket]);
    }
}

void sort_band(struct crowd *crowd, uint32_t band) {
    const struct partition *partition = &crowd->partition;
    const uint32_t first_bucket = band << partition->band_shift;
    const struct tier *tier = crowd->grid.tiers;
    uint32_t in_earlier_tiers = 0;
    for (; first_bucket >= tier->first_bucket + tier->bucket_count; tier++) in_earlier_tiers += tier->count;
    const uint32_t tier_end = tier->first_bucket + tier->bucket_count;
    const uint32_t band_end = (band + 1) << partition->band_shift;
    const uint32_t end_bucket = band_end < tier_end ? band_end : tier_end;
    const struct band_extent extent = partition_extent(partition, band);
    const uint32_t first_slot = tier->first_slot + extent.first - in_earlier_tiers;

    uint32_t *starts = crowd->bucket_starts;
    memset(starts + first_bucket, 0, (end_bucket - first_bucket) * sizeof *starts);
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const struct entry_run run = partition_run(partition, chunk, band);
        for (const struct entry *entry = run.begin; entry < run.end; entry++) starts[entry->key]++;
    }
    for (uint32_t bucket = first_bucket, end = first_slot; bucket < end_bucket; bucket++) {
        end += starts[bucket];
        starts[bucket] = end;
    }
    /* Backward, which turns each bucket's end into its start and keeps ids that came in order so. */
    struct entry *members = crowd->members;
    for (uint32_t chunk = partition->chunk_count; chunk-- > 0;) {
        const struct entry_run run = partition_run(partition, chunk, band);
        for (const struct entry *entry = run.end; entry > run.begin; entry--)
            members[--starts[entry[-1].key]] = entry[-1];
    }
    rank_buckets(crowd, first_slot, first_slot + extent.count);
}
