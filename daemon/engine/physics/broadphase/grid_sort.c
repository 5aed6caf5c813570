/* A parallel counting sort by bucket, followed by a heapsort within each bucket. A task can yield at any
 * step, because one bucket may hold every agent. */
#include "daemon/engine/physics/broadphase/grid_sort.h"

#include <string.h>

#include "daemon/engine/physics/math/heap.h"
#include "daemon/engine/physics/simd/compiler.h"

void sort_plan(struct crowd *crowd) {
    struct grid_stats total;
    grid_stats_clear(&total);
    for (uint32_t chunk = 0; chunk < crowd->input.partition.chunk_count; chunk++)
        grid_stats_merge(&total, &crowd->input.chunks[chunk].stats);
    grid_plan(&crowd->broad.grid, &total);
    crowd->input.partition.band_shift = crowd->broad.grid.band_shift;
    crowd->input.partition.band_count = crowd->broad.grid.band_count;
    bands_begin(crowd);
}

INLINE uint32_t list_entries(const struct crowd *crowd, uint32_t chunk, bool has_one_tier,
                             struct sort_entry *restrict entries) {
    const struct grid *grid = &crowd->broad.grid;
    const struct footprints inputs = crowd->input.footprints;
    const struct tier only_tier = grid->tiers[0];
    uint32_t count = 0;
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        if (RARELY(inputs.reach[i] <= REACH_DISABLED)) continue;
        const struct tier *tier =
            has_one_tier ? &only_tier : &grid->tiers[grid->tier_of_bin[reach_bin(inputs.reach[i])]];
        const uint32_t column = tier_cell(tier, 0, (uint32_t)inputs.x[i] - (uint32_t)grid->low[0]);
        const uint32_t row = tier_cell(tier, 1, (uint32_t)inputs.y[i] - (uint32_t)grid->low[1]);
        PREFETCH_TO_WRITE(&crowd->input.partition.entries[i]); /* the partition scatters into these */
        entries[count++] = (struct sort_entry){crowd->input.ids[i], tier_bucket(tier, column, row), i};
    }
    return count;
}

void sort_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    struct sort_entry entries[MAX_CHUNK_AGENTS];
    const uint32_t count = crowd->broad.grid.tier_count == 1 ? list_entries(crowd, chunk, true, entries)
                                                             : list_entries(crowd, chunk, false, entries);
    partition_chunk(&crowd->input.partition, chunk, entries, count);
}

/* Ids with one sample key differ in their high halves, so this has no ties. */
INLINE uint64_t sampling_order(const struct sort_entry *entry) {
    return (uint64_t)sample_key(entry->id) << 32 | entry->id >> 32;
}

INLINE bool has_lower_id(const struct sort_entry *a, const struct sort_entry *b) { return a->id < b->id; }

INLINE bool has_lower_sample_key(const struct sort_entry *a, const struct sort_entry *b) {
    return sampling_order(a) < sampling_order(b);
}

INLINE void sift_down(struct sort_entry *heap, uint32_t count, uint32_t node, bool crowded) {
    const struct sort_entry sinking = heap[node];
    if (crowded)
        HEAP_SIFT_DOWN(heap, count, node, sinking, has_lower_sample_key);
    else
        HEAP_SIFT_DOWN(heap, count, node, sinking, has_lower_id);
}

/* Heapsort, since qsort may allocate and cannot pause. Returns whether the bucket is done. */
INLINE bool sort_bucket(struct sort_entry *members, struct heapsort_progress *heap, bool crowded,
                        int32_t *work_left) {
    struct sort_entry *nodes = members + heap->first_slot;
    const int32_t sift_work = 2 * (32 - __builtin_clz(heap->count | 1));
    for (; heap->count > 1 && *work_left > 0; *work_left -= sift_work) {
        if (heap->unsifted > 0) {
            sift_down(nodes, heap->count, --heap->unsifted, crowded);
            continue;
        }
        const struct sort_entry largest = nodes[0];
        nodes[0] = nodes[--heap->count];
        nodes[heap->count] = largest;
        sift_down(nodes, heap->count, 0, crowded);
    }
    return heap->count <= 1;
}

/* One task's share of sorting a band. Each step below returns whether it has come to its end. */
struct slice {
    struct crowd *crowd;
    uint32_t band, first_bucket, end_bucket, first_slot, end_slot;
    struct band_progress progress;
    int32_t work_left;
};

static bool count_members(struct slice *slice) {
    const struct partition *partition = &slice->crowd->input.partition;
    uint32_t *starts = slice->crowd->broad.bucket_starts, *chunk = &slice->progress.chunk;
    if (*chunk == 0)
        memset(starts + slice->first_bucket, 0, (slice->end_bucket - slice->first_bucket) * sizeof *starts);
    while (*chunk < partition->chunk_count) {
        if (slice->work_left <= 0) return false;
        const struct entry_run run = partition_run(partition, (*chunk)++, slice->band);
        for (const struct sort_entry *entry = run.begin; entry < run.end; entry++) starts[entry->key]++;
        slice->work_left -= (int32_t)(run.end - run.begin);
    }
    uint32_t end = slice->first_slot;
    const uint32_t *last = starts + slice->end_bucket;
#pragma GCC unroll 4
    for (uint32_t *bucket = starts + slice->first_bucket; bucket < last; bucket++) {
        end += *bucket;
        *bucket = end;
    }
    return true;
}

/* Backward, which turns each bucket's end into its start and keeps ids that came in order so. */
static bool place_members(struct slice *slice) {
    uint32_t *starts = slice->crowd->broad.bucket_starts, *chunk = &slice->progress.chunk;
    struct sort_entry *members = slice->crowd->slots.entries;
    while (*chunk > 0) {
        if (slice->work_left <= 0) return false;
        const struct entry_run run = partition_run(&slice->crowd->input.partition, --*chunk, slice->band);
        for (const struct sort_entry *entry = run.end; entry > run.begin; entry--)
            members[--starts[entry[-1].key]] = entry[-1];
        slice->work_left -= (int32_t)(run.end - run.begin);
    }
    slice->progress.slot = slice->first_slot + 1;
    return true;
}

static uint32_t next_out_of_order(const struct sort_entry *members, size_t slot, uint32_t end_slot) {
#pragma GCC unroll 4
    for (; slot < end_slot; slot++) {
        const uint32_t same_bucket = members[slot].key == members[slot - 1].key;
        const uint32_t out_of_order = members[slot].id < members[slot - 1].id;
        if (same_bucket & out_of_order) break; /* one branch, since each half alone is unpredictable */
    }
    return (uint32_t)slot;
}

/* Finds a slot in the next bucket that may be crowded, and misses none that is. */
static uint32_t next_maybe_crowded(const struct sort_entry *members, uint32_t slot, uint32_t end_slot) {
    enum { STRIDE = CROWDED_BUCKET / 2 };
    for (; slot + STRIDE < end_slot; slot += STRIDE)
        if (members[slot].key == members[slot + STRIDE].key) return slot;
    return end_slot;
}

/* Moves on past the bucket of the present slot, and sets it up for sorting if it is of the wanted kind. */
static void take_bucket(struct slice *slice, bool crowded) {
    const uint32_t *starts = slice->crowd->broad.bucket_starts;
    struct band_progress *progress = &slice->progress;
    const uint32_t bucket = slice->crowd->slots.entries[progress->slot].key;
    progress->slot = bucket + 1 < slice->end_bucket ? starts[bucket + 1] : slice->end_slot;
    const uint32_t count = progress->slot - starts[bucket];
    if ((count >= CROWDED_BUCKET) == crowded)
        progress->heap = (struct heapsort_progress){starts[bucket], count, count / 2};
}

static bool sort_buckets(struct slice *slice) {
    struct sort_entry *members = slice->crowd->slots.entries;
    struct band_progress *progress = &slice->progress;
    while (sort_bucket(members, &progress->heap, false, &slice->work_left) && slice->work_left > 0) {
        if (progress->slot >= slice->end_slot) {
            progress->slot = slice->first_slot;
            return true;
        }
        const uint32_t from = progress->slot, max = from + (uint32_t)slice->work_left;
        const uint32_t end = min_u32(max, slice->end_slot);
        progress->slot = next_out_of_order(members, from, end);
        slice->work_left -= (int32_t)(progress->slot - from);
        if (progress->slot < end) take_bucket(slice, false);
    }
    return false;
}

static bool sort_crowded_buckets(struct slice *slice) {
    struct sort_entry *members = slice->crowd->slots.entries;
    struct band_progress *progress = &slice->progress;
    while (sort_bucket(members, &progress->heap, true, &slice->work_left) && slice->work_left > 0) {
        progress->slot = next_maybe_crowded(members, progress->slot, slice->end_slot);
        if (progress->slot == slice->end_slot) return true;
        take_bucket(slice, true);
    }
    return false;
}

static struct slice resume_band(struct crowd *crowd, uint32_t band) {
    const struct partition *partition = &crowd->input.partition;
    const uint32_t first_bucket = band << partition->band_shift;
    const struct tier *tier = crowd->broad.grid.tiers;
    uint32_t in_earlier_tiers = 0;
    for (; first_bucket >= tier->first_bucket + tier->bucket_count; tier++) in_earlier_tiers += tier->count;
    const uint32_t tier_end = tier->first_bucket + tier->bucket_count;
    const uint32_t band_end = (band + 1) << partition->band_shift;
    const struct band_extent extent = partition_extent(partition, band);
    const uint32_t first_slot = tier->first_slot + extent.first - in_earlier_tiers;
    return (struct slice){.crowd = crowd,
                          .band = band,
                          .first_bucket = first_bucket,
                          .end_bucket = min_u32(band_end, tier_end),
                          .first_slot = first_slot,
                          .end_slot = first_slot + extent.count,
                          .progress = crowd->input.bands[band],
                          .work_left = BAND_SLICE_WORK};
}

void sort_band(struct crowd *crowd, uint32_t band) {
    if (crowd->input.bands[band].step == BAND_DONE) return;
    struct slice slice = resume_band(crowd, band);
    enum band_step *step = &slice.progress.step;
    if (*step == BAND_READING && count_members(&slice)) *step = BAND_PLACING;
    if (*step == BAND_PLACING && place_members(&slice)) *step = BAND_SORTING;
    if (*step == BAND_SORTING && sort_buckets(&slice)) *step = BAND_SORTING_CROWDED;
    if (*step == BAND_SORTING_CROWDED && sort_crowded_buckets(&slice)) *step = BAND_DONE;
    band_pause(crowd, band, &slice.progress);
}
