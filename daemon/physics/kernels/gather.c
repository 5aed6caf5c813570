/* Lists, for each slot, the neighbours that it may touch before either outgrows its reach. */
#include <math.h>

#include "daemon/physics/kernels/block.h"
#include "daemon/physics/kernels/search.h"

/* What a block's searches found. */
struct finds {
    uint32_t counts[LANE_COUNT];
    uint32_t slots[LANE_COUNT][FOUND_WORDS];
};

/* Keeps the `limit` neighbours whose sides are nearest, judged in rings, and within a ring by the order
 * found. */
static void keep_nearest(const struct crowd *crowd, uint32_t slot, uint32_t *found, uint32_t count,
                         uint32_t limit) {
    enum { RINGS = 64 };
    const struct footprints *footprints = &crowd->footprints;
    const float per_ring = (float)RINGS / (2.0f * footprints->reach[slot]);
    uint8_t rings[MOST_FOUND];
    uint32_t places[RINGS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const float dx = (float)(footprints->x[found[i]] - footprints->x[slot]);
        const float dy = (float)(footprints->y[found[i]] - footprints->y[slot]);
        const float side =
            sqrtf(dx * dx + dy * dy) - crowd->slots[found[i]].radius * crowd->rules.per_coarse_tick;
        const float ring = (side + 0.5f * footprints->reach[slot]) * per_ring;
        rings[i] = (uint8_t)(ring < 0.0f ? 0.0f : ring < (float)RINGS ? ring : (float)(RINGS - 1));
        places[rings[i]]++;
    }
    for (uint32_t ring = 0; ring < RINGS; ring++) {
        if (places[ring] > limit) places[ring] = limit;
        limit -= places[ring];
    }
    for (uint32_t i = 0, kept = 0; i < count; i++) {
        if (places[rings[i]] == 0) continue;
        places[rings[i]]--;
        found[kept++] = found[i];
    }
}

INLINE uint32_t longest(const struct finds *finds) {
    uint32_t most = 0;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        most = finds->counts[lane] > most ? finds->counts[lane] : most;
    return most;
}

/* Writes the finds as rows, and up to three rows more. Returns whether every pair is plain. */
INLINE bool write_rows(const struct crowd *crowd, uint32_t slot, const struct finds *finds,
                       uint32_t row_count, uint32_t *rows) {
    const words counts = words_load(finds->counts), nobody = words_splat(crowd->nobody);
    for (uint32_t row = 0; row < row_count; row += 4) {
        lanes columns[4];
        rows_load4(rows_at(&finds->slots[0][row], NULL, sizeof finds->slots[0]), columns);
        for (uint32_t i = 0; i < 4; i++)
            words_store(
                &rows[(size_t)(row + i) * LANE_COUNT],
                words_select(words_less(words_splat(row + i), counts), lanes_bits(columns[i]), nobody));
    }
    lanes own[4], other[4];
    rows_load4(rows_at(&crowd->stances[slot], NULL, sizeof(struct stance)), own);
    words special = words_splat(0);
    for (uint32_t row = 0; row < row_count; row++) {
        const uint32_t *list = &rows[(size_t)row * LANE_COUNT];
        rows_load4(rows_at(crowd->stances, list, sizeof(struct stance)), other);
        special |= words_less(lanes_bits(other[1]), lanes_bits(own[0])) |
                   words_less(lanes_bits(own[1]), lanes_bits(other[0])) |
                   words_lack(lanes_bits(own[2]) & lanes_bits(other[3]), UINT32_MAX) |
                   words_lack(lanes_bits(own[3]) & lanes_bits(other[2]), UINT32_MAX);
    }
    return !mask_any(special);
}

INLINE void find_neighbours(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                            struct finds *finds) {
    const uint32_t room = batch->neighbour_limit < MOST_FOUND / 10 ? 10 * batch->neighbour_limit : MOST_FOUND;
    const uint32_t live = batch->end_slot - slot < LANE_COUNT ? batch->end_slot - slot : LANE_COUNT;
    uint32_t candidate_count = 0;
    memset(finds->counts, 0, sizeof finds->counts);
    for (uint32_t lane = 0; lane < live; lane++) {
        struct search search = search_from(crowd, slot + lane, finds->slots[lane], room);
        search_grid(crowd, &search,
                    (float)atomic_load_explicit(&crowd->lookouts[slot + lane], memory_order_relaxed));
        if (RARELY(search.cut_short)) *OWN(crowd, slot + lane, status) |= JOSTLE_RESULT_OVERCROWDED;
        finds->counts[lane] = search.count;
        candidate_count += search.candidate_count;
    }
    batch->candidate_count += candidate_count;
}

static void sift_neighbours(const struct crowd *crowd, uint32_t slot, uint32_t limit, struct finds *finds) {
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        finds->counts[lane] = keep_touchable(crowd, slot + lane, finds->slots[lane], finds->counts[lane]);
        if (finds->counts[lane] <= limit) continue;
        keep_nearest(crowd, slot + lane, finds->slots[lane], finds->counts[lane], limit);
        finds->counts[lane] = limit;
        *OWN(crowd, slot + lane, status) |= JOSTLE_RESULT_OVERCROWDED;
    }
}

/* Writes a block's header and rows, and returns their end. Plain pairs need no sifting, so it tries without.
 */
INLINE uint32_t *list_block(const struct crowd *crowd, uint32_t slot, uint32_t limit, struct finds *finds,
                            uint32_t *header) {
    uint32_t row_count = longest(finds);
    bool plain = row_count <= limit && write_rows(crowd, slot, finds, row_count, header + 1);
    if (!plain) {
        sift_neighbours(crowd, slot, limit, finds);
        row_count = longest(finds);
        plain = write_rows(crowd, slot, finds, row_count, header + 1);
    }
    *header = row_count | (plain ? PAIRS_PLAIN : 0U);
    return header + 1 + (size_t)row_count * LANE_COUNT;
}

void LANES_NAME(gather_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!atomic_load(&batch->stale) && !atomic_load(&crowd->all_stale)) return;
    atomic_store_explicit(&batch->stale, false, memory_order_relaxed);

    struct finds finds;
    uint32_t *next = batch->pairs;
    batch->spill_slot = UINT32_MAX;
    batch->listed_count = 0;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        find_neighbours(crowd, batch, slot, &finds);
        const uint32_t most_words = 1 + (longest(&finds) + ROW_SLACK) * LANE_COUNT;
        if (slot < batch->spill_slot && (size_t)(next - batch->pairs) + most_words > BUSY_PAIR_WORDS) {
            batch->spill_slot = slot;
            next = batch->spilled_pairs;
        }
        next = list_block(crowd, slot, batch->neighbour_limit, &finds, next);
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) batch->listed_count += finds.counts[lane];
    }
}

/* Every stray announces itself at every regather: of two strays, only the wider is sure to find the other. */
static void announce_stray(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    uint32_t found[FOUND_WORDS];
    struct search search = search_from(crowd, slot, found, MOST_FOUND);
    search_grid(crowd, &search, search.reach);
    batch->candidate_count += search.candidate_count;
    if (search.cut_short) {
        /* Some neighbour may still take it for plain. */
        *OWN(crowd, slot, status) |= JOSTLE_RESULT_OVERCROWDED;
        atomic_store_explicit(&crowd->all_stale, true, memory_order_relaxed);
    }
    found[search.count++] = slot;
    const uint32_t reach = (uint32_t)search.reach + 1;
    for (uint32_t i = 0; i < search.count; i++) {
        _Atomic uint32_t *lookout = &crowd->lookouts[found[i]];
        uint32_t seen = atomic_load_explicit(lookout, memory_order_relaxed);
        while (seen < reach && !atomic_compare_exchange_weak(lookout, &seen, reach)) {
        }
        atomic_store_explicit(&crowd->batches[found[i] / TASK_SLOTS].stale, true, memory_order_relaxed);
    }
}

void LANES_NAME(announce_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!batch->has_strays) return;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++)
        if (*OWN(crowd, slot, status) & STATUS_STRAYED) announce_stray(crowd, batch, slot);
}
