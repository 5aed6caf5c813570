/* Decides in which frames resting agents are tracked, and keeps their cache from one frame to the next. */
#include "daemon/engine/physics/resting/resting.h"

#include "daemon/engine/physics/resting/rest_bounds.h"

/* Tracking starts once this fraction of the agents stand still. If it then skips under half that fraction for
 * several frames, as when the game shuffles its array, it pauses. */
enum { STILL_SHARE = 8, MAX_POOR_FRAMES = 6, PAUSE_FRAMES = 60 };

enum { MANY_LOOKING_SHARE = 4, FEW_LOOKING_SHARE = 16 };

enum { SWAP_FRAMES = 6 };

enum { CELLS_PER_AGENT = 8, MIN_TILE_BITS = 8, MAX_TILE_BITS = 32 - REST_FLAG_BITS - MAP_BIT_SHIFT };

/* Removed agents are forgotten one by one, on one thread. With more than this, the cache starts again. */
enum { MAX_REMOVED = 4096 };

/* The usual reach, as a multiple of the median. */
#define USUAL_REACHES 1.1f

/* ---- Memory ---- */

static struct map_shape shape_for(uint32_t agent_count, float cell_width) {
    uint32_t bits = MIN_TILE_BITS;
    while (bits < MAX_TILE_BITS && 1U << (bits + MAP_BIT_SHIFT) < CELLS_PER_AGENT * agent_count) bits++;
    return (struct map_shape){(uint32_t)(0x1p32f / cell_width), {bits - bits / 2, bits / 2}};
}

void resting_allocate(struct rest_cache *cache, struct bump_allocator *allocator, uint32_t agent_count,
                      size_t chunk_count) {
    const size_t count = (size_t)agent_count + GROUP_SLOTS;
    const struct map_shape largest = shape_for(agent_count, REACH_PADDING);
    BUMP_ARRAY(allocator, cache->profiles, MAX_PROFILES);
    BUMP_ARRAY(allocator, cache->chunks, chunk_count);
    BUMP_ARRAY(allocator, cache->changed, map_tile_count(&largest));
    BUMP_ARRAY(allocator, cache->changed_before, map_tile_count(&largest));
    BUMP_ARRAY(allocator, cache->needed, map_tile_count(&largest));
    BUMP_ARRAY(allocator, cache->blasted, map_tile_count(&largest));
    BUMP_ARRAY(allocator, cache->marked_tiles, map_tile_count(&largest));
    BUMP_ARRAY(allocator, cache->ids, count);
    BUMP_ARRAY(allocator, cache->x, count);
    BUMP_ARRAY(allocator, cache->y, count);
    BUMP_ARRAY(allocator, cache->reach, count);
    BUMP_ARRAY(allocator, cache->keys, count);
    BUMP_ARRAY(allocator, cache->hashes, count);
    BUMP_ARRAY(allocator, cache->unwritten, count);
    BUMP_ARRAY(allocator, cache->awake_indices, count);
    BUMP_ARRAY(allocator, cache->results, count);
}

/* ---- Beginning a frame ---- */

static bool is_worth_tracking(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    if (cache->pause_frames > 0) cache->pause_frames--;
    return !crowd->setup.skips_nothing && cache->pause_frames == 0 && cache->still_count > 0 &&
           cache->still_count >= crowd->frame.counts.agents / STILL_SHARE;
}

static struct rest_conditions conditions_of(const struct crowd *crowd) {
    return (struct rest_conditions){float_bits(crowd->frame.dt), crowd->input.partition.chunk_agents,
                                    crowd->profile_count,        crowd->frame.result_copies,
                                    crowd->has.orders,           crowd->has.geometry};
}

/* Narrow cells wake fewer agents, unless the crowd is so wide that the maps wrap around. */
static struct map_shape best_shape(const struct crowd *crowd) {
    const struct rest_cache *cache = &crowd->rest;
    const struct map_shape narrow = shape_for(crowd->frame.counts.agents, cache->usual_reach);
    bool fits = !cache->marks_sight;
    for (uint32_t axis = 0; axis < 2; axis++)
        fits &= (float)cache->widest_span[axis] <
                cache->usual_reach * (float)(1U << (narrow.tile_bits[axis] + MAP_TILE_SHIFT));
    return fits ? narrow : shape_for(crowd->frame.counts.agents, 2.0f * cache->usual_reach);
}

static bool has_good_shape(const struct crowd *crowd) {
    const struct map_shape best = best_shape(crowd), *shape = &crowd->rest.shape;
    return best.per_cell >= shape->per_cell && map_tile_count(&best) <= 2 * map_tile_count(shape);
}

/* Any other change can alter which path the solver takes for an agent that is far from it. */
static bool levels_are_only_patched(const struct level_set *levels, struct level_cursor cursor) {
    if (!level_changes_are_known(levels, cursor)) return false;
    for (const struct level_change *change; (change = next_level_change(levels, &cursor));)
        if (change->kind != LEVEL_PATCHED) return false;
    return true;
}

static bool is_up_to_date(const struct crowd *crowd) {
    const struct rest_cache *cache = &crowd->rest;
    const struct rest_conditions conditions = conditions_of(crowd);
    return cache->is_valid && levels_are_only_patched(crowd->frame.levels, cache->levels) &&
           memcmp(&conditions, &cache->conditions, sizeof conditions) == 0 &&
           memcmp((const char *)crowd->profiles, (const char *)cache->profiles,
                  crowd->profile_count * sizeof *cache->profiles) == 0 &&
           (crowd->frame.result_copies == 0 || crowd->frame.sequence == cache->sequence + 1) &&
           cache->agent_count <= crowd->frame.counts.agents + MAX_REMOVED && has_good_shape(crowd);
}

/* The sizes come from the last frame's crowd. They affect only how many agents wake without need. */
static void start_again(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    cache->conditions = conditions_of(crowd);
    cache->levels = level_cursor_at(crowd->frame.levels);
    memcpy(cache->profiles, crowd->profiles, crowd->profile_count * sizeof *cache->profiles);
    cache->agent_count = 0;
    cache->had_immovable = false;
    cache->usual_reach = USUAL_REACHES * median_reach(crowd->broad.reach_bins);
    cache->usual_sight = cache->marks_sight ? sight_of(crowd, cache->usual_reach) : cache->usual_reach;
    cache->shape = best_shape(crowd);
    map_clear(&cache->shape, cache->changed);
    cache->frames_to_swap = 0;
}

/* A mark stays for a few frames longer than it must. Most marks then find their bits set, and write nothing
 * that other threads would have to fetch again. */
static void age_maps(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    if (crowd->frame.counts.blasts > 0) map_clear(&cache->shape, cache->blasted);
    if (cache->frames_to_swap-- > 0) return;
    cache->frames_to_swap = SWAP_FRAMES - 1;
    map_tile *last = cache->changed;
    cache->changed = cache->changed_before;
    cache->changed_before = last;
    map_clear(&cache->shape, cache->changed);
    map_clear(&cache->shape, cache->needed);
    for (size_t i = 0, count = map_tile_count(&cache->shape); i < count; i++)
        atomic_init(&cache->marked_tiles[i], atomic_load_explicit(&last[i], memory_order_relaxed) != 0);
}

static void resize(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    const uint32_t count = crowd->frame.counts.agents, before = cache->agent_count,
                   chunk_agents = crowd->input.partition.chunk_agents;
    for (uint32_t i = count; i < before; i++)
        if (cache->keys[i] & REST_CACHED) resting_forget(crowd, i, true);
    for (uint32_t chunk = (before + chunk_agents - 1) / chunk_agents;
         chunk < crowd->input.partition.chunk_count; chunk++)
        cache->chunks[chunk] =
            (struct rest_chunk){.awake.indices = cache->awake_indices + chunk_first(crowd, chunk)};
    if (count > before) {
        memset(cache->keys + before, 0, (count - before) * sizeof *cache->keys);
        memset(cache->unwritten + before, 0, count - before);
        memset(cache->ids + before, 0, (count - before) * sizeof *cache->ids);
        memset(cache->reach + before, 0, (count - before) * sizeof *cache->reach);
    }
    atomic_init(&cache->has_new_ids, count != before || cache->had_repeated_ids);
    cache->agent_count = count;
}

static float largest_reach(const uint32_t bins[REACH_BINS]) {
    uint32_t bin = REACH_BINS - 1;
    while (bin > 0 && bins[bin] == 0) bin--;
    return reach_bin_top(bin);
}

void resting_begin_frame(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    crowd->has.resting = is_worth_tracking(crowd);
    const bool keeps_cache = crowd->has.resting && is_up_to_date(crowd);
    cache->is_valid = cache->has_solved = cache->has_unmarked_blasts = cache->is_waking_all = false;
    cache->blast_tiles_left = MAX_TASK_TILES;
    cache->still_count = cache->retry_count = cache->skipped_count = 0;
    if (!crowd->has.resting) return;

    if (!keeps_cache) start_again(crowd);
    cache->sequence = crowd->frame.sequence;
    cache->largest_reach =
        minf(largest_reach(crowd->broad.reach_bins), MAX_RESTING_REACHES * cache->usual_reach);
    crowd->input.ids = cache->ids;
    crowd->input.footprints = (struct footprints){cache->x, cache->y, cache->reach};
    atomic_init(&cache->has_new_marks, true);
    atomic_init(&cache->wakes_all, false);
    atomic_init(&crowd->flags.has_immovable, cache->had_immovable);
    age_maps(crowd);
    resize(crowd);
}

/* ---- Ending a frame ---- */

/* The game's arrays of results are used in turn, so a cached result is written once to each of them. */
static void write_cached_results(const struct crowd *crowd, uint32_t chunk) {
    const struct rest_cache *cache = &crowd->rest;
    const uint32_t end = chunk_end(crowd, chunk);
    if (crowd->frame.result_copies == 0) {
        for (uint32_t i = chunk_first(crowd, chunk); i < end; i++)
            if (cache->keys[i] & REST_CACHED) crowd->frame.results[i] = cache->results[i];
        return;
    }
    for (uint32_t first = chunk_first(crowd, chunk); first < end; first += sizeof(uint64_t)) {
        uint64_t any;
        memcpy(&any, &cache->unwritten[first], sizeof any);
        for (uint32_t i = first; any != 0 && i < min_u32(first + sizeof any, end); i++) {
            if (cache->unwritten[i] == 0) continue;
            cache->unwritten[i]--;
            crowd->frame.results[i] = cache->results[i];
        }
    }
}

/* PASS_WRITE has stored its result and its hash. */
static void remember(struct crowd *crowd, struct rest_chunk *chunk, uint32_t index) {
    struct rest_cache *cache = &crowd->rest;
    const bool looks = may_look(crowd, index),
               is_large = cache->reach[index] > cache->usual_reach ||
                          (looks && sight_of_agent(crowd, index) > cache->usual_sight);
    cache->keys[index] = map_bit(&cache->shape, cache->x[index], cache->y[index]) << REST_FLAG_BITS |
                         REST_CACHED | REST_UNCHANGED |
                         (crowd->input.changes[index] & (OUTCOME_NEIGHBOURED | OUTCOME_TOUCHING)) |
                         (looks ? REST_LOOKS : 0U) | (is_large ? REST_LARGE : 0U);
    cache->unwritten[index] = (uint8_t)(max_u32(crowd->frame.result_copies, 1) - 1);
    chunk->cached_hash += cache->hashes[index];
    chunk->looking_count += looks;
}

void resting_finish_chunk(struct crowd *crowd, uint32_t index) {
    struct rest_cache *cache = &crowd->rest;
    struct rest_chunk *chunk = &cache->chunks[index];
    chunk->reused_hash = chunk->cached_hash;
    write_cached_results(crowd, index);
    if (atomic_load(&cache->wakes_all)) return;
    for (const uint32_t *i = chunk->awake.indices; i < chunk->awake.indices + chunk->awake.count; i++) {
        if (cache->keys[*i] & REST_CACHED) continue;
        if ((crowd->input.changes[*i] & OUTCOME_QUIET) &&
            cache->reach[*i] <= MAX_RESTING_REACHES * cache->usual_reach)
            remember(crowd, chunk, *i);
        else if (cache->keys[*i] & REST_UNCHANGED)
            resting_forget(crowd, *i, true); /* it may be gone in the next frame, and has left no mark yet */
    }
}

/* Marking as far as agents see wakes many that do not look, so it pays only if enough do. */
static bool should_mark_sight(const struct crowd *crowd) {
    const struct rest_cache *cache = &crowd->rest;
    uint32_t looking_count = 0;
    for (uint32_t i = 0; i < crowd->input.partition.chunk_count; i++)
        looking_count += cache->chunks[i].looking_count;
    return looking_count > cache->still_count / (cache->marks_sight ? FEW_LOOKING_SHARE : MANY_LOOKING_SHARE);
}

void resting_end_frame(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    const uint32_t count = crowd->frame.counts.agents;
    for (uint32_t i = 0; i < crowd->batch_count; i++) cache->still_count += crowd->batches[i].still_count;
    for (uint32_t axis = 0; axis < 2; axis++)
        cache->widest_span[axis] =
            max_u32(crowd->has.resting ? cache->widest_span[axis] : 0, crowd->broad.grid.span[axis]);
    if (!crowd->has.resting) return;
    cache->skipped_count = count - cache->awake_count;
    cache->still_count += cache->skipped_count;
    cache->is_valid = !atomic_load(&cache->wakes_all);
    if (cache->is_valid && should_mark_sight(crowd) != cache->marks_sight) {
        cache->marks_sight = !cache->marks_sight;
        cache->is_valid = false;
    }
    if (cache->retry_count > 0 || cache->skipped_count < cache->still_count / 2)
        cache->frames_to_swap = 0; /* the marks are costing more than they save */
    cache->had_immovable = atomic_load(&crowd->flags.has_immovable);
    cache->had_ascending_ids = crowd->has.ascending_ids;
    cache->had_repeated_ids = atomic_load(&crowd->flags.has_repeated_ids);

    const uint32_t resolved = cache->retry_count * cache->awake_count;
    cache->poor_frames =
        cache->skipped_count > count / (2 * STILL_SHARE) + resolved ? 0 : cache->poor_frames + 1;
    if (cache->poor_frames < MAX_POOR_FRAMES) return;
    cache->poor_frames = 0;
    cache->pause_frames = PAUSE_FRAMES;
}
