/* Picks a bounded, deterministic sample of neighbours for an agent in a pile-up. neighbour_search_simd.h
 * describes the method. */
#include "daemon/engine/physics/broadphase/neighbour_search_simd.h"
#include "daemon/engine/physics/kernels_simd.h"

enum {
    SAMPLE_SIZE = 96,
    SAMPLED_NEIGHBOURS = 32, /* that are kept of a sample, which only has to show the way out of the pile */
    SAMPLING_COST = 4,       /* in candidates of an ordinary search, as which the work is reported */
    KEY_BITS = 32,
    MAX_OVERLAPS = 65536,

    /* A neighbour's rank is its ring of distance, and then some bits of the pair's keys, which break ties. */
    TIE_BITS = 20,
    RINGS = 1024,
    END_RANK = RINGS << TIE_BITS,
};

/* A level is refused if more footprints overlap the agent's, touchable or not, than MAX_FOUND and so many
 * for each square metre of its reach squared. */
#define OVERLAPS_PER_M2 16.0f

/* ---- The cells around an agent ---- */

/* Buckets that follow each other, from one row of one tile. With no starts, it is the whole tier. */
struct cell_run {
    const struct tier *tier;
    const uint32_t *starts;
    struct cell_range columns;
    uint32_t row;
    bool has_foreign_slots; /* other runs of the search may share its buckets */
};

/* Returns whether to go on. */
typedef bool run_callback(void *context, const struct cell_run *run);

INLINE bool visit_tier(const struct crowd *crowd, const struct tier *tier,
                       const struct neighbour_search *search, float extra_reach, run_callback *visit,
                       void *context) {
    const uint32_t distance = (uint32_t)(search->reach + maxf(extra_reach, tier->max_reach)) + 1;
    const struct cell_range columns = cells_within(&crowd->broad.grid, tier, 0, search->x, distance);
    const struct cell_range rows = cells_within(&crowd->broad.grid, tier, 1, search->y, distance);
    const uint32_t shift = tier->tile_shift, tiles = (columns.last >> shift) - (columns.first >> shift) + 1;
    if (tier->count <= FEW_MEMBERS || (uint64_t)tiles * (rows.last - rows.first + 1) > tier->count)
        return visit(context, &(struct cell_run){.tier = tier});

    struct cell_run run = {.tier = tier,
                           .has_foreign_slots = tiles > 1 || (rows.first ^ rows.last) >> shift != 0};
    for (run.row = rows.first; run.row <= rows.last; run.row++) {
        for (uint32_t column = columns.first; column <= columns.last; column = run.columns.last + 1) {
            run.columns = (struct cell_range){column, last_in_tile(tier, column, columns.last)};
            run.starts = cell_starts(crowd, tier, column, run.row);
            if (!visit(context, &run)) return false;
        }
    }
    return true;
}

/* Returns whether it came to the end. */
INLINE bool visit_cells(const struct crowd *crowd, const struct neighbour_search *search, float extra_reach,
                        run_callback *visit, void *context) {
    for (uint32_t i = 0; i < crowd->broad.grid.tier_count; i++)
        if (!visit_tier(crowd, &crowd->broad.grid.tiers[i], search, extra_reach, visit, context))
            return false;
    return true;
}

INLINE struct slot_range slots_of(const struct cell_run *run) {
    if (!run->starts)
        return (struct slot_range){run->tier->first_slot, run->tier->first_slot + run->tier->count};
    return (struct slot_range){run->starts[0], run->starts[run->columns.last - run->columns.first + 1]};
}

/* ---- Sampling ---- */

struct sample {
    const struct crowd *crowd;
    struct sample_cache *cache;
    struct neighbour_search search; /* its finds are the sample's neighbours that the agent can touch */
    uint32_t key, shared_bits;      /* the agent's key, and a mask of the bits that the level compares */
    uint32_t overlap_count, overlap_limit;
    uint32_t differences[FOUND_WORDS]; /* each find's key, exclusive-or the agent's */
    uint32_t ranks[FOUND_WORDS];
};

INLINE uint32_t leading_bits(uint32_t prefix_bits) {
    return (uint32_t)(UINT64_C(0xffffffff00000000) >> prefix_bits);
}

/* As may_touch, for the slots from the first on. Lanes that are not live may be past the last slot. */
INLINE words touchable_lanes(const struct crowd *crowd, uint32_t slot, uint32_t first, words live) {
    lanes extent[2], pair_filter[4], spine_traits[2];
    LOAD_ROWS2(&crowd->broad.extents[first], NULL, extent);
    LOAD_ROWS4(&crowd->broad.pair_filters[first], NULL, pair_filter);
    const words excluded =
        words_less(words_splat((uint32_t)crowd->broad.extents[slot].top), lanes_bits(extent[0])) |
        words_less(lanes_bits(extent[1]), words_splat((uint32_t)crowd->broad.extents[slot].bottom)) |
        words_lack(lanes_bits(pair_filter[2]), crowd->broad.pair_filters[slot].mask) |
        words_lack(lanes_bits(pair_filter[3]), crowd->broad.pair_filters[slot].layer);
    const uint32_t traits = crowd->slots.spine_traits[slot].traits;
    if (!pass_through_as_allies(crowd, traits, traits)) return ~excluded;

    LOAD_ROWS2(&crowd->slots.spine_traits[first], NULL, spine_traits);
    const words others = lanes_bits(spine_traits[1]) & live;
    return ~excluded & ~(words_lack((others ^ traits) >> TRAIT_TEAM_SHIFT, UINT32_MAX) &
                         lanes_equal(load_surface(crowd, others).ally_softness, lanes_one()));
}

/* By how near their sides are, so that a large neighbour is not missed for its distant centre. */
INLINE words rank_lanes(const struct sample *sample, uint32_t first, lanes squared, words differences) {
    const float reach = sample->search.reach;
    lanes radius_mass[2];
    LOAD_ROWS2(&sample->crowd->slots.radius_mass[first], NULL, radius_mass);
    const lanes side = lanes_sqrt(squared) - radius_mass[0] * sample->crowd->params.per_coarse;
    const lanes ring = lanes_positive((side + 0.5f * reach) * (0.5f * (float)RINGS / reach));
    return lanes_truncate(lanes_at_most(ring, (float)(RINGS - 1))) << TIE_BITS |
           SAMPLE_KEY(differences, 0U) >> (KEY_BITS - TIE_BITS);
}

INLINE uint32_t without_foreign_slots(const struct crowd *crowd, const struct cell_run *run, uint32_t first,
                                      uint32_t chosen) {
    for (uint32_t left = chosen; left; left &= left - 1)
        if (!is_in_cells(crowd, run->tier, first + lowest_bit(left), run->columns, run->row))
            chosen &= ~(1U << lowest_bit(left));
    return chosen;
}

INLINE void add_neighbours(struct sample *sample, uint32_t first, uint32_t chosen, words differences,
                           words ranks) {
    uint32_t held[2][LANE_COUNT], count = sample->search.count;
    words_store(held[0], differences);
    words_store(held[1], ranks);
    (void)append_indices(&sample->search.found[count], first, chosen);
    /* Every lane is written, since a loop over the chosen ones would be mispredicted. */
#pragma GCC unroll 16
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        sample->differences[count] = held[0][lane];
        sample->ranks[count] = held[1][lane];
        count += chosen >> lane & 1U;
    }
    sample->search.count = count;
}

/* False once the level is refused. */
static bool sample_slots(struct sample *restrict sample, const struct cell_run *run,
                         struct slot_range range) {
    const struct crowd *crowd = sample->crowd;
    const struct footprints footprints = crowd->broad.footprints;
    const struct neighbour_search own = sample->search;
    for (uint32_t first = range.first; first < range.end; first += LANE_COUNT) {
        const lanes dx = words_to_lanes(words_load(&footprints.x[first]) - (uint32_t)own.x);
        const lanes dy = words_to_lanes(words_load(&footprints.y[first]) - (uint32_t)own.y);
        const lanes apart = lanes_load(&footprints.reach[first]) + own.reach, squared = dx * dx + dy * dy;
        const words slots = words_counting() + first;
        const words near = lanes_less(squared, apart * apart) & words_less(slots, words_splat(range.end)) &
                           ~words_equal(slots, words_splat(own.slot));
        if (!mask_any(near)) continue;

        lanes member[4];
        LOAD_ROWS4(&crowd->slots.entries[first], NULL, member);
        const words differences = SAMPLE_KEY(lanes_bits(member[0]), lanes_bits(member[1])) ^ sample->key;
        uint32_t chosen = mask_bits(near & words_lack(differences, sample->shared_bits));
        if (run->has_foreign_slots) chosen = without_foreign_slots(crowd, run, first, chosen);
        sample->overlap_count += count_bits(chosen);
        chosen &= mask_bits(touchable_lanes(crowd, own.slot, first, near));
        add_neighbours(sample, first, chosen, differences, rank_lanes(sample, first, squared, differences));
        if (sample->overlap_count > sample->overlap_limit || sample->search.count > MAX_FOUND) return false;
    }
    sample->search.candidate_count += range.end - range.first;
    return true;
}

static uint32_t first_with_key(const struct sort_entry *members, struct slot_range range, uint64_t key) {
    while (range.first < range.end) {
        const uint32_t middle = range.first + (range.end - range.first) / 2;
        if (sample_key(members[middle].id) < key)
            range.first = middle + 1;
        else
            range.end = middle;
    }
    return range.first;
}

/* The part of a bucket that holds all of its members that are in the sample. */
static struct slot_range sampled_part(const struct sample *sample, const uint32_t *start) {
    const struct slot_range whole = {start[0], start[1]};
    if (whole.end - whole.first < CROWDED_BUCKET) return whole;
    const uint32_t bucket = (uint32_t)(start - sample->crowd->broad.bucket_starts);
    const uint32_t low = sample->key & sample->shared_bits, high = sample->key | ~sample->shared_bits;
    struct cached_range *range = &sample->cache->ranges[(sample_key(bucket) >> 16) * CACHED_RANGES >> 16];
    if (range->bucket != bucket || range->low_key != low || range->high_key != high)
        *range =
            (struct cached_range){bucket, low, high, first_with_key(sample->crowd->slots.entries, whole, low),
                                  first_with_key(sample->crowd->slots.entries, whole, (uint64_t)high + 1)};
    return (struct slot_range){range->first, range->end};
}

static bool sample_run(void *context, const struct cell_run *run) {
    struct sample *sample = context;
    const struct slot_range all = slots_of(run);
    sample->search.candidate_count++;
    if (!run->starts || sample->shared_bits == 0 || all.end - all.first < CROWDED_BUCKET)
        return sample_slots(sample, run, all);
    for (uint32_t i = 0; i <= run->columns.last - run->columns.first; i++)
        if (!sample_slots(sample, run, sampled_part(sample, &run->starts[i]))) return false;
    return true;
}

/* False if the level is refused. So then is every coarser one. */
static bool take_sample(struct sample *sample, uint32_t prefix_bits, float extra_reach) {
    sample->shared_bits = leading_bits(prefix_bits);
    sample->search.count = sample->overlap_count = 0;
    if (visit_cells(sample->crowd, &sample->search, extra_reach, sample_run, sample)) return true;
    sample->search.candidate_count += sample->overlap_count;
    return false;
}

/* ---- Choosing ---- */

/* The arrays of a sample are padded to whole vectors with values that count in neither of these. */
static uint32_t count_with_prefix(const struct sample *sample, uint32_t prefix_bits) {
    words count = words_splat(0);
    for (uint32_t i = 0; i < sample->search.count; i += LANE_COUNT)
        count -= words_lack(words_load(&sample->differences[i]), leading_bits(prefix_bits));
    return words_sum(count);
}

static uint32_t count_under_rank(const struct sample *sample, uint32_t rank) {
    words count = words_splat(0);
    for (uint32_t i = 0; i < sample->search.count; i += LANE_COUNT)
        count -= words_less(words_load(&sample->ranks[i]), words_splat(rank));
    return words_sum(count);
}

/* Narrows the sample to the finest level that is large enough, and returns that level. */
static uint32_t refine(struct sample *sample, uint32_t prefix_bits) {
    words_store(&sample->differences[sample->search.count], words_splat(UINT32_MAX));
    words_store(&sample->ranks[sample->search.count], words_splat(END_RANK));
    while (prefix_bits < KEY_BITS && count_with_prefix(sample, prefix_bits + 1) >= SAMPLE_SIZE) prefix_bits++;
    for (uint32_t i = 0; i < sample->search.count; i += LANE_COUNT)
        words_store(&sample->ranks[i],
                    words_select(words_lack(words_load(&sample->differences[i]), leading_bits(prefix_bits)),
                                 words_load(&sample->ranks[i]), words_splat(END_RANK)));
    return prefix_bits;
}

/* Keeps the finds under the greatest rank that leaves few enough, so a tie is kept or dropped whole. The
 * search for that rank interpolates and bisects by turns. */
static uint32_t keep_nearest(const struct sample *sample, uint32_t limit) {
    uint32_t rank = 0, count = 0, high = END_RANK, high_count = count_under_rank(sample, END_RANK);
    if (high_count <= limit) {
        rank = high;
        count = high_count;
    }
    for (uint32_t turn = 0; count < limit && high - rank > 1; turn++) {
        const uint64_t width = high - rank;
        const uint64_t step = turn % 3 == 2 ? width / 2 : width * (limit - count) / (high_count - count);
        const uint32_t middle = rank + (step > 0 ? (uint32_t)step : 1),
                       under = count_under_rank(sample, middle);
        if (under > limit) {
            high = middle;
            high_count = under;
        } else {
            rank = middle;
            count = under;
        }
    }
    uint32_t *found = sample->search.found;
    for (uint32_t i = 0, kept = 0; kept < count; i++) {
        found[kept] = found[i];
        kept += sample->ranks[i] < rank;
    }
    return count;
}

/* Where the search for the right level starts. An agent overlaps some five times as many as share its cell.
 */
static uint32_t guess_prefix_bits(const struct crowd *crowd, uint32_t slot, struct sample_cache *cache) {
    const uint32_t bucket = crowd->slots.entries[slot].key;
    if (!cache->in_use) {
        cache->in_use = true;
        cache->bucket = UINT32_MAX;
        for (uint32_t i = 0; i < CACHED_RANGES; i++)
            cache->ranges[i] = (struct cached_range){.bucket = UINT32_MAX};
    }
    if (cache->bucket == bucket) return cache->prefix_bits;
    cache->bucket = bucket;
    const uint32_t overlaps =
        5 * (crowd->broad.bucket_starts[bucket + 1] - crowd->broad.bucket_starts[bucket]);
    uint32_t prefix_bits = 0;
    while (overlaps >> prefix_bits >= 2 * SAMPLE_SIZE) prefix_bits++;
    return prefix_bits;
}

static uint32_t overlap_limit(const struct step_params *params, float reach) {
    const float reach_m = reach / (params->per_coarse * params->metre);
    const float limit = (float)MAX_FOUND + OVERLAPS_PER_M2 * reach_m * reach_m;
    return limit < (float)MAX_OVERLAPS ? (uint32_t)limit : MAX_OVERLAPS;
}

uint32_t LANES_NAME(choose_neighbours)(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                                       float extra_reach, struct sample_cache *cache, uint32_t *found) {
    struct sample sample; /* its arrays are too large to clear */
    sample.crowd = crowd;
    sample.cache = cache;
    sample.search = search_from(crowd, slot, found, MAX_FOUND);
    sample.key = sample_key(crowd->slots.entries[slot].id);
    sample.overlap_limit = overlap_limit(&crowd->params, sample.search.reach);

    uint32_t prefix_bits = guess_prefix_bits(crowd, slot, cache), min_prefix_bits = 0;
    bool has_capacity = false;
    while (prefix_bits <= KEY_BITS) {
        if (!take_sample(&sample, prefix_bits, extra_reach)) {
            min_prefix_bits = ++prefix_bits;
            continue;
        }
        has_capacity = has_capacity_for(crowd, batch, slot, found, sample.search.count);
        if (prefix_bits == min_prefix_bits || (!has_capacity && sample.search.count >= SAMPLE_SIZE)) break;
        prefix_bits--;
    }
    batch->candidate_count += SAMPLING_COST * (uint64_t)sample.search.candidate_count;
    cache->prefix_bits = 0;
    cache->was_overcrowded = prefix_bits > 0 || !has_capacity;
    if (!cache->was_overcrowded) return sample.search.count;

    *STATE(crowd, slot, status) |= JOSTLE_RESULT_OVERCROWDED;
    if (prefix_bits > KEY_BITS) return 0; /* thousands of ids around it have its own key */
    prefix_bits = refine(&sample, prefix_bits);
    /* A level that is too fine must be sampled again, so the next agent starts coarser if this one only just
     * did. */
    cache->prefix_bits = prefix_bits - (prefix_bits > 0 && count_with_prefix(&sample, prefix_bits) <
                                                               SAMPLE_SIZE + SAMPLE_SIZE / 8);
    return keep_nearest(&sample, prefix_bits == 0 ? BASE_NEIGHBOURS : SAMPLED_NEIGHBOURS);
}

/* ---- Overflowed agents ---- */

struct invalidation {
    struct crowd *crowd;
    uint32_t reach, work;
};

static bool invalidate_run(void *context, const struct cell_run *run) {
    struct invalidation *invalidation = context;
    const struct slot_range range = slots_of(run);
    for (uint32_t slot = range.first; slot < range.end; slot = round_up(slot + 1, TASK_SLOTS)) {
        struct batch *batch = &invalidation->crowd->batches[slot / TASK_SLOTS];
        widen_extra_reach(&batch->extra_reach, invalidation->reach);
        if (!atomic_load_explicit(&batch->stale, memory_order_relaxed))
            atomic_store_explicit(&batch->stale, true, memory_order_relaxed);
        invalidation->work++;
    }
    invalidation->work++;
    return true;
}

void LANES_NAME(invalidate_nearby_batches)(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    const struct neighbour_search search = search_from(crowd, slot, NULL, 0);
    struct invalidation invalidation = {crowd, (uint32_t)search.reach + 1, 0};
    (void)visit_cells(crowd, &search, search.reach, invalidate_run, &invalidation);
    batch->candidate_count += invalidation.work;
}
