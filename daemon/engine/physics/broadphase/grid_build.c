/* Builds the hash grid: chooses its tiers, cell sizes and buckets from the statistics of the frame's agents,
 * and sorts the agents by bucket and then by id. That order is independent of the order of the game's arrays,
 * and so is every result that follows from it. crowd.h and hash_grid.h define the terms. */
#include <string.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/resting/resting.h"

/* ---- Planning ---- */

enum {
    TIER_BINS = 12,    /* histogram bins per tier, which span a ratio of at most TIER_RATIO */
    SMALL_TABLE = 256, /* buckets that a tier gets in addition to BUCKETS_PER_AGENT */
    MIN_BAND_SHIFT = 10,
    BAND_AGENTS = 1024,
    FULL_BANDS = MAX_BANDS - 2 * MAX_TIERS,
};

void grid_stats_clear(struct grid_stats *stats) {
    *stats = (struct grid_stats){.low = {INT32_MAX, INT32_MAX}, .high = {INT32_MIN, INT32_MIN}};
}

void grid_stats_merge(struct grid_stats *restrict total, const struct grid_stats *restrict part) {
    grid_stats_include(total, part->low, part->high, part->max_reach);
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) total->bin_counts[bin] += part->bin_counts[bin];
}

static uint32_t count_in(const uint32_t bins[REACH_BINS]) {
    uint32_t count = 0;
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) count += bins[bin];
    return count;
}

uint32_t grid_stats_count(const struct grid_stats *stats) { return count_in(stats->bin_counts); }

static uint32_t median_bin(const uint32_t bins[REACH_BINS]) {
    const uint32_t count = count_in(bins);
    uint32_t bin = 0;
    for (uint32_t below = bins[0]; 2 * below < count;) below += bins[++bin];
    return bin;
}

float median_reach(const uint32_t bins[REACH_BINS]) { return reach_bin_top(median_bin(bins)); }

/* The tiers that the grid would have if the frame skipped no agent. */
struct size_classes {
    uint32_t count, agent_count;
    uint32_t agent_counts[MAX_TIERS];
    uint8_t of_bin[REACH_BINS];
};

/* Centres one class on the median reach, so that a crowd of similar agents is not split between two tiers. */
static struct size_classes classify(const uint32_t bins[REACH_BINS]) {
    struct size_classes classes = {.agent_count = count_in(bins)};
    const uint32_t offset = TIER_BINS + TIER_BINS / 2 - median_bin(bins) % TIER_BINS;
    uint32_t last_range = UINT32_MAX;
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) {
        if (bins[bin] == 0) continue;
        classes.count += (bin + offset) / TIER_BINS != last_range;
        last_range = (bin + offset) / TIER_BINS;
        classes.agent_counts[classes.count - 1] += bins[bin];
        classes.of_bin[bin] = (uint8_t)(classes.count - 1);
    }
    return classes;
}

static uint32_t neighbour_limit(const struct size_classes *classes, uint32_t index) {
    if (index == 0) return BASE_NEIGHBOURS;
    const uint32_t spare = spare_neighbours(classes->agent_count) / (classes->count - 1);
    return min_u32(BASE_NEIGHBOURS + spare / round_up(classes->agent_counts[index], GROUP_SLOTS),
                   MAX_NEIGHBOURS);
}

static void assign_tiers(struct grid *grid, const struct grid_stats *stats,
                         const struct size_classes *classes) {
    uint32_t last_class = UINT32_MAX;
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) {
        if (stats->bin_counts[bin] == 0) continue;
        grid->tier_count += classes->of_bin[bin] != last_class;
        last_class = classes->of_bin[bin];

        struct tier *tier = &grid->tiers[grid->tier_count - 1];
        tier->count += stats->bin_counts[bin];
        tier->max_reach = minf(reach_bin_top(bin), stats->max_reach);
        tier->neighbour_limit = neighbour_limit(classes, last_class);
        grid->tier_of_bin[bin] = (uint8_t)(grid->tier_count - 1);
    }
}

static uint32_t per_cell(uint32_t cell_length) { return (uint32_t)(UINT64_C(0xffffffff) / cell_length); }

static bool fit_one_tile(struct tier *tier, const struct grid *grid, uint32_t cell_width, uint32_t buckets) {
    tier->per_cell[0] = per_cell(cell_width);
    const uint64_t columns = (uint64_t)tier_cell(tier, 0, grid->span[0]) + 1;
    const uint64_t rows = (uint64_t)tier_cell(tier, 1, grid->span[1]) + 1;
    if (columns * rows >= buckets) return false;
    tier->tile_shift = 31;
    tier->tile_columns = (uint32_t)columns;
    tier->bucket_count = (uint32_t)(columns * rows) + 1;
    return true;
}

/* Cells are two reaches tall, so an agent searches three rows of its own tier. They are as narrow as the
 * table allows, since narrower cells give fewer candidates. If no single tile fits, hashed tiles are used.
 * The last bucket stays empty, so that its start marks the end of the one before. */
static void shape_cells(struct tier *tier, const struct grid *grid) {
    const uint32_t buckets = BUCKETS_PER_AGENT * tier->count + SMALL_TABLE;
    const uint32_t cell_height = 2 * ((uint32_t)tier->max_reach + 2);
    tier->per_cell[1] = per_cell(cell_height);
    for (uint32_t width = cell_height / 2; width <= 4 * cell_height; width *= 2)
        if (fit_one_tile(tier, grid, width, buckets)) return;

    tier->per_cell[0] = per_cell(cell_height);
    tier->tile_shift = 3;
    while (tier->tile_shift < 6 && 16U << (2 * tier->tile_shift) < buckets) tier->tile_shift++;
    tier->tile_columns = 1U << tier->tile_shift;
    tier->tile_offset_range = buckets - tier->tile_columns * tier->tile_columns;
    tier->bucket_count = buckets;
}

/* Each tier starts a new band, so that a band's slots are contiguous. */
static void place_bands(struct grid *grid, uint32_t agent_count) {
    uint32_t buckets = 0;
    for (uint32_t i = 0; i < grid->tier_count; i++) buckets += grid->tiers[i].bucket_count;
    const uint32_t wanted = min_u32(agent_count / BAND_AGENTS + 1, FULL_BANDS);
    grid->band_shift = MIN_BAND_SHIFT;
    while (buckets >> grid->band_shift > wanted) grid->band_shift++;

    for (uint32_t i = 0; i < grid->tier_count; i++) {
        grid->tiers[i].first_bucket = grid->band_count << grid->band_shift;
        grid->band_count += ((grid->tiers[i].bucket_count - 1) >> grid->band_shift) + 1;
    }
}

void grid_plan(struct grid *grid, const struct grid_stats *stats, const uint32_t all_bins[REACH_BINS]) {
    *grid = (struct grid){.low = {stats->low[0], stats->low[1]}};
    const uint32_t agent_count = count_in(stats->bin_counts);
    if (agent_count == 0) return;

    for (uint32_t axis = 0; axis < 2; axis++)
        grid->span[axis] = (uint32_t)stats->high[axis] - (uint32_t)stats->low[axis];
    const struct size_classes classes = classify(all_bins);
    assign_tiers(grid, stats, &classes);
    for (uint32_t i = 0; i < grid->tier_count; i++) {
        struct tier *tier = &grid->tiers[i];
        shape_cells(tier, grid);
        tier->first_slot = grid->slot_count;
        grid->slot_count += round_up(tier->count, TASK_SLOTS);
    }
    place_bands(grid, agent_count);
}

uint32_t grid_max_buckets(uint32_t agent_count) {
    const uint32_t used = BUCKETS_PER_AGENT * agent_count + MAX_TIERS * SMALL_TABLE;
    const uint32_t bands = min_u32(agent_count / BAND_AGENTS + 1, FULL_BANDS);
    const uint32_t widest_band = 2 * (used / bands) + (1U << MIN_BAND_SHIFT);
    return used + MAX_TIERS * widest_band;
}

/* ---- Sorting ----
 *
 * A parallel counting sort by bucket, followed by a heapsort within each bucket. A task can yield at any
 * step, because one bucket may hold every agent. */

void sort_plan(struct crowd *crowd) {
    struct grid_stats total;
    grid_stats_clear(&total);
    for (uint32_t chunk = 0; chunk < crowd->input.partition.chunk_count; chunk++)
        grid_stats_merge(&total, &crowd->input.chunks[chunk].stats);
    memcpy(crowd->broad.reach_bins, total.bin_counts, sizeof total.bin_counts);
    if (crowd->has.resting) resting_count_skipped(crowd, crowd->broad.reach_bins);
    grid_plan(&crowd->broad.grid, &total, crowd->broad.reach_bins);
    crowd->input.partition.band_shift = crowd->broad.grid.band_shift;
    crowd->input.partition.band_count = crowd->broad.grid.band_count;
    bands_begin(crowd);
}

/* `awake` is NULL unless the frame skips resting agents. */
INLINE uint32_t list_entries(const struct crowd *crowd, uint32_t chunk, bool has_one_tier,
                             const struct index_list *awake, struct sort_entry *restrict entries) {
    const struct grid *grid = &crowd->broad.grid;
    const struct footprints inputs = crowd->input.footprints;
    const struct tier only_tier = grid->tiers[0];
    const uint32_t first = chunk_first(crowd, chunk),
                   listed = awake ? awake->count : chunk_end(crowd, chunk) - first;
    uint32_t count = 0;
    for (uint32_t n = 0; n < listed; n++) {
        const uint32_t i = awake ? awake->indices[n] : first + n;
        if (RARELY(inputs.reach[i] <= REACH_DISABLED)) continue;
        const struct tier *tier = has_one_tier ? &only_tier : tier_for(grid, inputs.reach[i]);
        PREFETCH_TO_WRITE(&crowd->input.partition.entries[first + n]); /* partition_chunk writes here */
        entries[count++] =
            (struct sort_entry){crowd->input.ids[i], grid_bucket_at(grid, tier, inputs.x[i], inputs.y[i]), i};
    }
    return count;
}

void sort_partition_chunk(struct crowd *crowd, uint32_t chunk) {
    struct sort_entry entries[MAX_CHUNK_AGENTS];
    const uint32_t count =
        crowd->has.resting ? list_entries(crowd, chunk, false, resting_awake(crowd, chunk), entries)
        : crowd->broad.grid.tier_count == 1 ? list_entries(crowd, chunk, true, NULL, entries)
                                            : list_entries(crowd, chunk, false, NULL, entries);
    partition_chunk(&crowd->input.partition, chunk, entries, count);
}

/* Two ids with equal sample keys must differ in their high halves, so this order has no ties. */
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

/* Continues a bucket's heapsort until the work budget runs out. Returns true if the bucket is sorted. */
INLINE bool sort_bucket(struct sort_entry *entries, struct heapsort_progress *heap, bool crowded,
                        int32_t *work_left) {
    struct sort_entry *nodes = entries + heap->first_slot;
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

/* One task's work on a band. Each step below returns true when it is complete, or false to yield. */
struct band_task {
    struct grid_sort sort;
    uint32_t band, first_bucket, end_bucket, first_slot, end_slot;
    struct band_progress progress;
    int32_t work_left;
};

static bool count_entries(struct band_task *task) {
    const struct partition *partition = task->sort.partition;
    uint32_t *starts = task->sort.bucket_starts, *chunk = &task->progress.chunk;
    if (*chunk == 0)
        memset(starts + task->first_bucket, 0, (task->end_bucket - task->first_bucket) * sizeof *starts);
    while (*chunk < partition->chunk_count) {
        if (task->work_left <= 0) return false;
        const struct entry_run run = partition_run(partition, (*chunk)++, task->band);
        for (const struct sort_entry *entry = run.begin; entry < run.end; entry++) starts[entry->key]++;
        task->work_left -= (int32_t)(run.end - run.begin);
    }
    uint32_t end = task->first_slot;
    const uint32_t *last = starts + task->end_bucket;
#pragma GCC unroll 4
    for (uint32_t *bucket = starts + task->first_bucket; bucket < last; bucket++) {
        end += *bucket;
        *bucket = end;
    }
    return true;
}

/* Scatters in reverse, which turns each bucket's end offset into its start and keeps the sort stable. */
static bool scatter_entries(struct band_task *task) {
    uint32_t *starts = task->sort.bucket_starts, *chunk = &task->progress.chunk;
    struct sort_entry *entries = task->sort.entries;
    while (*chunk > 0) {
        if (task->work_left <= 0) return false;
        const struct entry_run run = partition_run(task->sort.partition, --*chunk, task->band);
        for (const struct sort_entry *entry = run.end; entry > run.begin; entry--)
            entries[--starts[entry[-1].key]] = entry[-1];
        task->work_left -= (int32_t)(run.end - run.begin);
    }
    task->progress.slot = task->first_slot + 1;
    return true;
}

static uint32_t next_out_of_order(const struct sort_entry *entries, size_t slot, uint32_t end_slot) {
#pragma GCC unroll 4
    for (; slot < end_slot; slot++) {
        const uint32_t same_bucket = entries[slot].key == entries[slot - 1].key;
        const uint32_t out_of_order = entries[slot].id < entries[slot - 1].id;
        if (same_bucket & out_of_order) break; /* one branch, since each test alone is unpredictable */
    }
    return (uint32_t)slot;
}

/* Returns a slot of the next bucket that may be crowded. There are false positives but no false negatives. */
static uint32_t next_maybe_crowded(const struct sort_entry *entries, uint32_t slot, uint32_t end_slot) {
    enum { STRIDE = CROWDED_BUCKET / 2 };
    for (; slot + STRIDE < end_slot; slot += STRIDE)
        if (entries[slot].key == entries[slot + STRIDE].key) return slot;
    return end_slot;
}

/* Advances past the present slot's bucket, and starts sorting it if its size matches `crowded`. */
static void select_bucket(struct band_task *task, bool crowded) {
    const uint32_t *starts = task->sort.bucket_starts;
    struct band_progress *progress = &task->progress;
    const uint32_t bucket = task->sort.entries[progress->slot].key;
    progress->slot = bucket + 1 < task->end_bucket ? starts[bucket + 1] : task->end_slot;
    const uint32_t count = progress->slot - starts[bucket];
    if ((count >= CROWDED_BUCKET) == crowded)
        progress->heap = (struct heapsort_progress){starts[bucket], count, count / 2};
}

static bool sort_buckets(struct band_task *task) {
    struct sort_entry *entries = task->sort.entries;
    struct band_progress *progress = &task->progress;
    while (sort_bucket(entries, &progress->heap, false, &task->work_left) && task->work_left > 0) {
        if (progress->slot >= task->end_slot) {
            progress->slot = task->first_slot;
            return true;
        }
        const uint32_t from = progress->slot, max = from + (uint32_t)task->work_left;
        const uint32_t end = min_u32(max, task->end_slot);
        progress->slot = next_out_of_order(entries, from, end);
        task->work_left -= (int32_t)(progress->slot - from);
        if (progress->slot < end) select_bucket(task, false);
    }
    return false;
}

static bool sort_crowded_buckets(struct band_task *task) {
    struct sort_entry *entries = task->sort.entries;
    struct band_progress *progress = &task->progress;
    while (sort_bucket(entries, &progress->heap, true, &task->work_left) && task->work_left > 0) {
        progress->slot = next_maybe_crowded(entries, progress->slot, task->end_slot);
        if (progress->slot == task->end_slot) return true;
        select_bucket(task, true);
    }
    return false;
}

static struct band_task resume_band(const struct grid_sort *sort, uint32_t band) {
    const struct partition *partition = sort->partition;
    const uint32_t first_bucket = band << partition->band_shift;
    const struct tier *tier = sort->grid->tiers;
    uint32_t in_earlier_tiers = 0;
    for (; first_bucket >= tier->first_bucket + tier->bucket_count; tier++) in_earlier_tiers += tier->count;
    const uint32_t tier_end = tier->first_bucket + tier->bucket_count;
    const uint32_t band_end = (band + 1) << partition->band_shift;
    const struct band_extent extent = partition_extent(partition, band);
    const uint32_t first_slot = tier->first_slot + extent.first - in_earlier_tiers;
    return (struct band_task){.sort = *sort,
                              .band = band,
                              .first_bucket = first_bucket,
                              .end_bucket = min_u32(band_end, tier_end),
                              .first_slot = first_slot,
                              .end_slot = first_slot + extent.count,
                              .progress = sort->bands[band],
                              .work_left = BAND_YIELD_WORK};
}

bool grid_sort_band(const struct grid_sort *sort, uint32_t band) {
    if (sort->bands[band].step == BAND_DONE) return true;
    struct band_task task = resume_band(sort, band);
    enum band_step *step = &task.progress.step;
    if (*step == BAND_READING && count_entries(&task)) *step = BAND_PLACING;
    if (*step == BAND_PLACING && scatter_entries(&task)) *step = BAND_SORTING;
    if (*step == BAND_SORTING && sort_buckets(&task)) *step = BAND_SORTING_CROWDED;
    if (*step == BAND_SORTING_CROWDED && sort_crowded_buckets(&task)) *step = BAND_DONE;
    sort->bands[band] = task.progress;
    return *step == BAND_DONE;
}

void sort_band(struct crowd *crowd, uint32_t band) {
    const struct grid_sort sort = {&crowd->broad.grid, &crowd->input.partition, crowd->input.bands,
                                   crowd->broad.bucket_starts, crowd->slots.entries};
    if (!grid_sort_band(&sort, band)) raise_flag(&crowd->flags.unfinished);
}
