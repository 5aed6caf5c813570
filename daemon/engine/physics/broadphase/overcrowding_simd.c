/* Picks a bounded, deterministic sample of neighbours for an agent in a pile-up. neighbour_search_simd.h
 * describes the method and its key prefixes, and crowd.h and hash_grid.h define the other terms. */
#include "daemon/engine/physics/broadphase/neighbour_search_simd.h"

enum {
    SAMPLE_SIZE = 96,
    SAMPLED_NEIGHBOURS = 32, /* how many of a sample are kept: enough to push the agent out of the pile */
    SAMPLING_COST = 4,       /* a sampled candidate counts as this many in the work statistics */
    KEY_BITS = 32,
    MAX_OVERLAPS = 65536,

    /* A neighbour's rank is its distance, quantised into rings, followed by hash bits that break ties. */
    TIE_BITS = 20,
    RINGS = 1024,
    END_RANK = RINGS << TIE_BITS,
};

/* A sample is abandoned if it has over MAX_FOUND + OVERLAPS_PER_M2 * reach^2 overlaps, touchable or not. */
#define OVERLAPS_PER_M2 16.0f

/* ---- The cells around an agent ---- */

/* Consecutive buckets from one row of one tile, or the whole tier if `starts` is NULL. */
struct cell_run {
    const struct tier *tier;
    const uint32_t *starts;
    struct cell_range columns;
    uint32_t row;
    bool has_foreign_slots; /* other runs of the search may share its buckets */
};

/* Returns false to stop the traversal. */
typedef bool run_callback(void *context, const struct cell_run *run);

INLINE bool visit_tier(const struct crowd *crowd, const struct tier *tier,
                       const struct neighbour_search *search, float extra_reach, run_callback *visit,
                       void *context) {
    const uint32_t distance = (uint32_t)(search->reach + maxf(extra_reach, tier->max_reach)) + 1;
    const struct cell_range columns = cells_within(&crowd->broad.grid, tier, 0, search->x, distance);
    const struct cell_range rows = cells_within(&crowd->broad.grid, tier, 1, search->y, distance);
    const uint32_t shift = tier->tile_shift, tiles = (columns.last >> shift) - (columns.first >> shift) + 1;
    if (tier->count <= SMALL_TIER || (uint64_t)tiles * (rows.last - rows.first + 1) > tier->count)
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

/* Visits the runs of cells that a search covers. Returns false if the callback stopped the traversal. */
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
    struct neighbour_search search; /* its `found` lists the sampled neighbours that the agent may touch */
    uint32_t key, prefix_mask;      /* the agent's sample key, and the mask of the prefix */
    uint32_t overlap_count, overlap_limit;
    uint32_t differences[FOUND_WORDS]; /* each neighbour's key XOR the agent's */
    uint32_t ranks[FOUND_WORDS];
};

INLINE uint32_t leading_bits(uint32_t prefix_bits) {
    return (uint32_t)(UINT64_C(0xffffffff00000000) >> prefix_bits);
}

/* may_touch for LANE_COUNT slots from `first`. Lanes outside `live` may be past the last slot. */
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

/* Ranks by distance to the neighbour's surface, since a large neighbour's centre is always far away. */
INLINE words rank_lanes(const struct sample *sample, uint32_t first, lanes squared, words differences) {
    const float reach = sample->search.reach;
    lanes radius_mass[2];
    LOAD_ROWS2(&sample->crowd->slots.radius_mass[first], NULL, radius_mass);
    const lanes distance = lanes_sqrt(squared) - radius_mass[0] * sample->crowd->params.coarse_per_unit;
    const lanes ring = lanes_max_zero((distance + 0.5f * reach) * (0.5f * (float)RINGS / reach));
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
    uint32_t values[2][LANE_COUNT], count = sample->search.count;
    words_store(values[0], differences);
    words_store(values[1], ranks);
    (void)append_indices(&sample->search.found[count], first, chosen);
    /* Every lane is written, since a branch on the chosen lanes would often be mispredicted. */
#pragma GCC unroll 16
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        sample->differences[count] = values[0][lane];
        sample->ranks[count] = values[1][lane];
        count += chosen >> lane & 1U;
    }
    sample->search.count = count;
}

/* Adds the matching slots of a range to the sample. Returns false if the sample has grown too large. */
static bool sample_slots(struct sample *restrict sample, const struct cell_run *run,
                         struct slot_range range) {
    const struct crowd *crowd = sample->crowd;
    const struct footprints footprints = crowd->broad.footprints;
    const struct neighbour_search own = sample->search;
    for (uint32_t first = range.first; first < range.end; first += LANE_COUNT) {
        const lanes dx = words_int_to_float(words_load(&footprints.x[first]) - (uint32_t)own.x);
        const lanes dy = words_int_to_float(words_load(&footprints.y[first]) - (uint32_t)own.y);
        const lanes reach_sum = lanes_load(&footprints.reach[first]) + own.reach, squared = dx * dx + dy * dy;
        const words slots = words_counting() + first;
        const words near = lanes_less(squared, reach_sum * reach_sum) &
                           words_less(slots, words_splat(range.end)) &
                           ~words_equal(slots, words_splat(own.slot));
        if (!mask_any(near)) continue;

        lanes entry[4];
        LOAD_ROWS4(&crowd->slots.entries[first], NULL, entry);
        const words differences = SAMPLE_KEY(lanes_bits(entry[0]), lanes_bits(entry[1])) ^ sample->key;
        uint32_t chosen = mask_bits(near & words_lack(differences, sample->prefix_mask));
        if (run->has_foreign_slots) chosen = without_foreign_slots(crowd, run, first, chosen);
        sample->overlap_count += count_bits(chosen);
        chosen &= mask_bits(touchable_lanes(crowd, own.slot, first, near));
        add_neighbours(sample, first, chosen, differences, rank_lanes(sample, first, squared, differences));
        if (sample->overlap_count > sample->overlap_limit || sample->search.count > MAX_FOUND) return false;
    }
    sample->search.candidate_count += range.end - range.first;
    return true;
}

static uint32_t first_with_key(const struct sort_entry *entries, struct slot_range range, uint64_t key) {
    while (range.first < range.end) {
        const uint32_t middle = range.first + (range.end - range.first) / 2;
        if (sample_key(entries[middle].id) < key)
            range.first = middle + 1;
        else
            range.end = middle;
    }
    return range.first;
}

/* Returns the part of a bucket whose keys have the prefix, or all of a bucket that is not sorted by key. */
static struct slot_range sampled_part(const struct sample *sample, const uint32_t *start) {
    const struct slot_range whole = {start[0], start[1]};
    if (whole.end - whole.first < CROWDED_BUCKET) return whole;
    const uint32_t bucket = (uint32_t)(start - sample->crowd->broad.bucket_starts);
    const uint32_t low = sample->key & sample->prefix_mask, high = sample->key | ~sample->prefix_mask;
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
    if (!run->starts || sample->prefix_mask == 0 || all.end - all.first < CROWDED_BUCKET)
        return sample_slots(sample, run, all);
    for (uint32_t i = 0; i <= run->columns.last - run->columns.first; i++)
        if (!sample_slots(sample, run, sampled_part(sample, &run->starts[i]))) return false;
    return true;
}

/* Returns false if the sample is too large, in which case that of any shorter prefix is too. */
static bool take_sample(struct sample *sample, uint32_t prefix_bits, float extra_reach) {
    sample->prefix_mask = leading_bits(prefix_bits);
    sample->search.count = sample->overlap_count = 0;
    if (visit_cells(sample->crowd, &sample->search, extra_reach, sample_run, sample)) return true;
    sample->search.candidate_count += sample->overlap_count;
    return false;
}

/* ---- Choosing ---- */

/* These two counts rely on refine, which pads the arrays to whole vectors with values that never match. */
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

/* Lengthens the prefix while SAMPLE_SIZE neighbours remain, and unranks the others. Returns its length. */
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

/* Keeps up to `limit` of the lowest-ranked neighbours; those of equal rank are kept or dropped together. The
 * cut-off is found by interpolation search, with a bisection at every third step. Returns the count. */
static uint32_t keep_nearest(const struct sample *sample, uint32_t limit) {
    uint32_t rank = 0, count = 0, high = END_RANK, high_count = count_under_rank(sample, END_RANK);
    if (high_count <= limit) {
        rank = high;
        count = high_count;
    }
    for (uint32_t iteration = 0; count < limit && high - rank > 1; iteration++) {
        const uint64_t width = high - rank;
        const uint64_t step = iteration % 3 == 2 ? width / 2 : width * (limit - count) / (high_count - count);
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

/* Returns the first prefix length to try, assuming that an agent overlaps five cells' worth of agents. */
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
    const float reach_m = reach / (params->coarse_per_unit * params->metre);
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

    /* Lengthen the prefix while the sample is too large, and shorten it while the sample is too small. */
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
    if (prefix_bits > KEY_BITS) return 0; /* thousands of nearby ids have exactly the agent's key */
    prefix_bits = refine(&sample, prefix_bits);
    /* Too long a prefix costs a second sampling, so after a near miss the next agent starts shorter. */
    cache->prefix_bits = prefix_bits - (prefix_bits > 0 && count_with_prefix(&sample, prefix_bits) <
                                                               SAMPLE_SIZE + SAMPLE_SIZE / 8);
    return keep_nearest(&sample, prefix_bits == 0 ? BASE_NEIGHBOURS : SAMPLED_NEIGHBOURS);
}

/* ---- Agents that overflow their margins in a pile-up ---- */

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
