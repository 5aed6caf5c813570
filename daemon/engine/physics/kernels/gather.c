/* Lists, for each slot, the neighbours that it may touch before either outgrows its reach. */
#include "daemon/engine/physics/kernels/gather_prefetch.h"
#include "daemon/engine/physics/kernels/listing.h"
#include "daemon/engine/physics/kernels/overcrowding.h"
#include "daemon/engine/physics/kernels/pairs.h"
#include "daemon/engine/physics/kernels/windows.h"

/* What a block's searches found. */
struct finds {
    uint32_t counts[LANE_COUNT];
    uint32_t slots[LANE_COUNT][FOUND_WORDS];
};

/* Writes the finds as rows, and up to three rows more. */
INLINE void write_rows(const struct crowd *crowd, const struct finds *finds, uint32_t row_count,
                       uint32_t *rows) {
    const words counts = words_load(finds->counts), nobody = words_splat(crowd->nobody);
    for (uint32_t row = 0; row < row_count; row += 4) {
        lanes columns[4];
        rows_load4(rows_at(&finds->slots[0][row], NULL, sizeof finds->slots[0]), columns);
        for (uint32_t i = 0; i < 4; i++)
            words_store(
                &rows[(size_t)(row + i) * LANE_COUNT],
                words_select(words_less(words_splat(row + i), counts), lanes_bits(columns[i]), nobody));
    }
}

/* A block's neighbours, as rows and as a count for each lane. */
struct draft {
    uint32_t row_count;
    words counts;
    uint32_t rows[WINDOW_CANDIDATES + 1 + ROW_SLACK][LANE_COUNT];
};

INLINE void draft_rows(const struct crowd *crowd, struct windows *windows, struct draft *draft) {
    words counts = words_splat(0);
    uint32_t row = 0;
    for (;; row++) {
        words neighbours;
        const words found = take_neighbours(windows, crowd->nobody, &neighbours);
        if (!mask_any(found)) break;
        /* cppcheck-suppress uninitvar ; this writes them */
        words_store(draft->rows[row], neighbours);
        counts -= found;
    }
    draft->row_count = row;
    draft->counts = counts;
}

static float lookout_of(const struct crowd *crowd, const struct batch *batch, uint32_t slot) {
    const uint32_t own = atomic_load_explicit(&crowd->lookouts[slot], memory_order_relaxed),
                   shared = atomic_load_explicit(&batch->lookout, memory_order_relaxed);
    return (float)(own > shared ? own : shared);
}

/* Each lane's finds are its part of the draft, unless it is one of those that search alone. Returns a bit for
 * each lane whose search was cut short. */
static uint32_t complete_finds(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                               const struct draft *draft, uint32_t alone, struct finds *finds) {
    words_store(finds->counts, draft->counts);
    for (uint32_t row = 0; row < draft->row_count; row++)
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) finds->slots[lane][row] = draft->rows[row][lane];

    const uint32_t room = batch->neighbour_limit < MOST_FOUND / 10 ? 10 * batch->neighbour_limit : MOST_FOUND;
    if (is_outnumbered(crowd, batch)) prefetch_searches(crowd, batch, slot, alone);
    uint32_t cut_short = 0;
    for (; alone; alone &= alone - 1) {
        const uint32_t lane = lowest_bit(alone);
        struct search search = search_from(crowd, slot + lane, finds->slots[lane], room);
        search_grid(crowd, &search, lookout_of(crowd, batch, slot + lane));
        cut_short |= (uint32_t)search.cut_short << lane;
        finds->counts[lane] = search.count;
        batch->candidate_count += search.candidate_count;
    }
    return cut_short;
}

static void limit_neighbours(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                             uint32_t cut_short, struct sample_cache *cache, struct finds *finds) {
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        uint32_t *found = finds->slots[lane], *count = &finds->counts[lane];
        if (!(cut_short >> lane & 1U) && *count <= batch->neighbour_limit) {
            if (*count <= LEAST_NEIGHBOURS) continue;
            *count = keep_touchable(crowd, slot + lane, found, *count);
            if (has_room_for(crowd, batch, slot + lane, found, *count)) continue;
        }
        *count = LANES_NAME(choose_neighbours)(crowd, batch, slot + lane,
                                               lookout_of(crowd, batch, slot + lane), cache, found);
    }
}

/* Makes room for a block's header and so many rows. Returns where the header goes. */
INLINE uint32_t *make_room(struct batch *batch, uint32_t slot, uint32_t row_count, uint32_t *next) {
    const uint32_t most_words = HEADER_WORDS + (row_count + ROW_SLACK) * LANE_COUNT;
    if (slot >= batch->spill_slot || (size_t)(next - batch->pairs) + most_words <= BUSY_PAIR_WORDS)
        return next;
    batch->spill_slot = slot;
    return batch->spilled_pairs;
}

/* For a block that the windows do not settle. Returns where its header goes. */
INLINE uint32_t *list_by_lane(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                              const struct draft *draft, uint32_t alone, struct sample_cache *cache,
                              uint32_t *next, struct listing *listing) {
    struct finds finds;
    const uint32_t unsearched = cache->was_overcrowded ? alone : 0;
    const uint32_t cut_short = complete_finds(crowd, batch, slot, draft, alone & ~unsearched, &finds);
    limit_neighbours(crowd, batch, slot, cut_short | unsearched, cache, &finds);
    listing->row_count = longest(finds.counts);
    next = make_room(batch, slot, listing->row_count, next);
    listing->rows = next + HEADER_WORDS;
    memcpy(listing->counts, finds.counts, sizeof listing->counts);
    write_rows(crowd, &finds, listing->row_count, listing->rows);
    return next;
}

INLINE uint32_t *gather_block(const struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t *next,
                              struct sample_cache *cache, words *listed) {
    struct windows windows;
    struct draft draft;
    struct listing listing;
    listing.slot = slot;
    const uint32_t alone = scan_windows(crowd, batch, slot, &windows);
    batch->candidate_count += windows.candidate_count;
    draft_rows(crowd, &windows, &draft);
    if (alone == 0 && draft.row_count <= LEAST_NEIGHBOURS) {
        next = make_room(batch, slot, draft.row_count, next);
        listing.rows = next + HEADER_WORDS;
        listing.row_count = draft.row_count;
        words_store(listing.counts, draft.counts);
        for (uint32_t row = 0; row < draft.row_count; row++)
            words_store(&listing.rows[(size_t)row * LANE_COUNT], words_load(draft.rows[row]));
    } else {
        next = list_by_lane(crowd, batch, slot, &draft, alone, cache, next, &listing);
    }
    if (is_outnumbered(crowd, batch)) prefetch_listed(crowd, &listing);
    const uint32_t full_count = sort_out_pairs(crowd, &listing);
    *next = header_of(listing.row_count, full_count);
    *listed += words_load(listing.counts);
    return listing.rows + (size_t)listing.row_count * LANE_COUNT;
}

INLINE uint32_t *list_no_pairs(uint32_t *next) {
    *next = header_of(0, 0);
    return next + HEADER_WORDS;
}

static uint32_t slots_to_next_row(const struct crowd *crowd, const struct batch *batch) {
    const struct tier *tier = &crowd->grid.tiers[batch->tier];
    const uint32_t bucket = crowd->members[batch->first_slot].key + tier->tile_columns;
    return bucket < tier->first_bucket + tier->bucket_count ? crowd->bucket_starts[bucket] - batch->first_slot
                                                            : 0;
}

void LANES_NAME(gather_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!atomic_load(&batch->stale)) return;
    atomic_store_explicit(&batch->stale, false, memory_order_relaxed);

    uint32_t *next = batch->pairs;
    words listed = words_splat(0);
    struct sample_cache cache;
    cache.was_overcrowded = cache.in_use = false;
    batch->spill_slot = UINT32_MAX;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT)
        next =
            crowd->has_pairs ? gather_block(crowd, batch, slot, next, &cache, &listed) : list_no_pairs(next);
    batch->listed_count = words_sum(listed);
    batch->pairs_end = batch->spill_slot == UINT32_MAX ? next : batch->pairs + BUSY_PAIR_WORDS;
    batch->row_slots = slots_to_next_row(crowd, batch);
}

/* Every stray announces itself at every regather: of two strays, only the wider is sure to find the other. */
static void announce_stray(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    uint32_t found[FOUND_WORDS];
    struct search search = search_from(crowd, slot, found, MOST_FOUND);
    search_grid(crowd, &search, search.reach);
    batch->candidate_count += search.candidate_count;
    if (search.cut_short) {
        LANES_NAME(announce_to_batches)(crowd, batch, slot);
        return;
    }
    found[search.count++] = slot;
    const uint32_t reach = (uint32_t)search.reach + 1;
    for (uint32_t i = 0; i < search.count; i++) {
        widen_lookout(&crowd->lookouts[found[i]], reach);
        atomic_store_explicit(&crowd->batches[found[i] / TASK_SLOTS].stale, true, memory_order_relaxed);
    }
}

void LANES_NAME(announce_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!batch->has_strays) return;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++)
        if (*OWN(crowd, slot, status) & STATUS_STRAYED) announce_stray(crowd, batch, slot);
}
