/* Finds the resting agents that a frame cannot skip. Whatever differs from rest marks the map `changed`. A
 * resting agent there is woken: it loses its cached result. An agent that will be solved marks the map
 * `needed` as far as it may meet others. A resting agent there joins the frame as a neighbour, but keeps its
 * cached result unless PASS_REVIEW marks its place as changed. */
#include "daemon/engine/physics/resting/rest_bounds.h"
#include "daemon/engine/physics/resting/resting.h"

/* After this many retries with wider margins, every agent wakes. */
enum { MAX_RETRIES = 1 };

/* An agent's contacts with geometry are found within this many of its reaches, plus this distance. */
#define GEOMETRY_REACHES 4.0f
#define GEOMETRY_MARGIN_M 0.5f

/* An agent that may travel more than this fraction of its reach can knock a neighbour out of that one's own.
 */
#define FAST_TRAVEL_SHARE 0.3f

/* ---- Marking ---- */

static bool mark_box(struct rest_cache *cache, map_tile *map, struct map_box box, int64_t *tiles_left) {
    *tiles_left -= (int64_t)map_box_tiles(box);
    if (*tiles_left < 0) {
        raise_flag(&cache->wakes_all);
        raise_flag(&cache->has_new_marks);
        return false;
    }
    if (!map_mark(&cache->shape, map, box)) return true;
    raise_flag(&cache->has_new_marks);
    FOR_EACH_TILE (x, y, box) raise_flag(&cache->marked_tiles[map_tile_index(&cache->shape, x, y)]);
    return true;
}

INLINE bool mark_around(struct rest_cache *cache, map_tile *map, uint32_t index, float radius,
                        int64_t *tiles_left) {
    const struct map_box box = map_box_around(&cache->shape, cache->x[index], cache->y[index], radius);
    return map_has_small_box(&cache->shape, map, box) || mark_box(cache, map, box, tiles_left);
}

/* How far the neighbours of a pushed agent can be from it. They are woken by its mark, whose cells are up to
 * two usual reaches wide, and they need their own neighbours. */
static float neighbours_margin(const struct rest_cache *cache, bool they_look) {
    return 4.0f * cache->usual_reach + (they_look ? cache->usual_sight : cache->usual_reach);
}

void resting_mark_blast(struct crowd *crowd, const double centre[3], float radius) {
    struct rest_cache *cache = &crowd->rest;
    const struct map_box box =
        map_box_around(&cache->shape, to_coarse(to_fixed(&crowd->params, centre[0])),
                       to_coarse(to_fixed(&crowd->params, centre[1])),
                       radius * crowd->params.coarse_per_unit * 1.001f + cache->usual_reach);
    cache->has_unmarked_blasts = !mark_box(cache, cache->blasted, box, &cache->blast_tiles_left);
}

static void mark_bounds(struct crowd *crowd, const struct bounds *bounds, uint32_t count,
                        float extra_margin) {
    struct rest_cache *cache = &crowd->rest;
    const float margin = extra_margin + GEOMETRY_REACHES * cache->largest_reach +
                         GEOMETRY_MARGIN_M * crowd->params.metre * crowd->params.coarse_per_unit;
    int64_t tiles_left = MAX_TASK_TILES;
    for (uint32_t i = 0; i < count; i++)
        (void)mark_box(cache, cache->changed,
                       map_box_of(&cache->shape, bounds[i].low, bounds[i].high, margin), &tiles_left);
}

static void mark_patches(struct crowd *crowd) {
    for (const struct level_change *change;
         (change = next_level_change(crowd->frame.levels, &crowd->rest.levels));)
        mark_bounds(crowd, &change->bounds, 1, (float)change->margin);
}

/* A moving obstacle always counts as changed, because the agents near it search farther than the margins
 * allow for. The obstacles' order can decide a tie between two, so a new order changes them all. An overfull
 * bucket changes how the agents in all its cells find their contacts, wherever those cells are. */
void resting_mark_geometry(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    const struct static_geometry *geometry = &crowd->geometry;
    const bool has_overfull_bucket =
        max_u32(geometry->obstacle_parts[STILL_OBSTACLES].largest_bucket,
                geometry->obstacle_parts[MOVING_OBSTACLES].largest_bucket) > MAX_SCANNED_ENTRIES;
    mark_patches(crowd);
    mark_bounds(crowd, geometry->changed_bounds, geometry->changed_count, 0.0f);
    const bool has_new_order =
        memcmp(&cache->obstacle_layout, &geometry->layout, sizeof geometry->layout) != 0;
    const uint32_t count = has_new_order ? geometry->obstacle_count : geometry->moving_count;
    if (count > 0)
        mark_bounds(crowd, geometry->obstacle_parts->part_bounds + (geometry->obstacle_count - count), count,
                    0.0f);
    if (geometry->changed_count > 0 && (has_overfull_bucket || cache->had_overfull_bucket))
        raise_flag(&cache->wakes_all);
    cache->obstacle_layout = geometry->layout;
    cache->had_overfull_bucket = has_overfull_bucket;
}

/* Marks the footprint of an agent that was not resting, and the resting agents that it sees or may throw
 * others at. */
INLINE void mark_active(struct crowd *crowd, uint32_t index, int64_t *tiles_left) {
    struct rest_cache *cache = &crowd->rest;
    const float reach = cache->reach[index];
    if (reach <= REACH_DISABLED ||
        !mark_around(cache, cache->changed, index, reach + cache->usual_sight, tiles_left))
        return;
    const float travel = reach - crowd->input.staged[index].agent.radius * crowd->params.coarse_per_unit;
    const float thrown = travel > FAST_TRAVEL_SHARE * reach ? reach + 2.0f * travel + cache->usual_reach +
                                                                  neighbours_margin(cache, cache->marks_sight)
                                                            : 0.0f;
    const float needed =
        maxf(thrown, may_look(crowd, index) ? sight_of_agent(crowd, index) : 0.0f) + cache->usual_reach;
    if (needed > reach + cache->usual_sight)
        (void)mark_around(cache, cache->needed, index, needed, tiles_left);
}

void resting_mark_changed(struct crowd *crowd, uint32_t chunk) {
    const struct index_list *awake = resting_awake(crowd, chunk);
    int64_t tiles_left = MAX_TASK_TILES;
    for (uint32_t i = 0; i < awake->count; i++) mark_active(crowd, awake->indices[i], &tiles_left);
}

/* Agents see only the start of a frame, so what happens in it need not be marked as far as they see. */
bool resting_mark_slot(struct crowd *crowd, uint32_t slot, int64_t *tiles_left) {
    struct rest_cache *cache = &crowd->rest;
    return mark_around(cache, cache->changed, crowd->slots.entries[slot].index,
                       crowd->broad.footprints.reach[slot] + cache->usual_reach, tiles_left);
}

/* ---- Leaving the cache ---- */

static struct rest_chunk *chunk_of(const struct crowd *crowd, uint32_t index) {
    return &crowd->rest.chunks[index >> __builtin_ctz(crowd->input.partition.chunk_agents)];
}

static void stop_skipping(struct rest_cache *cache, struct rest_chunk *chunk, uint32_t index) {
    if (cache->keys[index] & REST_SKIPPED) chunk->skipped_bins[reach_bin(cache->reach[index])]--;
    cache->keys[index] &= ~(uint32_t)REST_SKIPPED;
}

void resting_forget(struct crowd *crowd, uint32_t index, bool has_changed) {
    struct rest_cache *cache = &crowd->rest;
    struct rest_chunk *chunk = chunk_of(crowd, index);
    stop_skipping(cache, chunk, index);
    if (cache->keys[index] & REST_CACHED) {
        chunk->cached_hash -= cache->hashes[index];
        chunk->looking_count -= (cache->keys[index] & REST_LOOKS) != 0;
    }
    cache->keys[index] &= has_changed ? 0U : ~(uint32_t)REST_CACHED;
    cache->unwritten[index] = 0;
    /* The frame's own arrays have no element for an agent that the game has removed. */
    if (index < crowd->frame.counts.agents) crowd->input.changes[index] = CHANGE_FLAGS;
    int64_t tiles_left = MAX_TASK_TILES; /* MAX_RESTING_REACHES keeps this mark small */
    if (has_changed)
        (void)mark_around(cache, cache->changed, index, cache->reach[index] + cache->usual_sight,
                          &tiles_left);
}

void resting_drop_changed(struct crowd *crowd, uint32_t chunk) {
    const struct index_list *awake = resting_awake(crowd, chunk);
    for (const uint32_t *i = awake->indices; i < awake->indices + awake->count; i++) {
        if (crowd->rest.keys[*i] != 0) resting_forget(crowd, *i, true);
        crowd->input.changes[*i] = CHANGE_FLAGS;
    }
}

/* ---- PASS_WAKE ---- */

static void add_to_frame(struct rest_cache *cache, struct rest_chunk *chunk, uint32_t index) {
    if (cache->keys[index] & REST_SKIPPED) chunk->awake.indices[chunk->awake.count++] = index;
    stop_skipping(cache, chunk, index);
}

/* A push travels by one contact in a substep or an iteration. Before the solve this allows for that, so that
 * a retry is rare. */
static float push_margin(const struct crowd *crowd, uint32_t key) {
    const struct rest_cache *cache = &crowd->rest;
    if (cache->has_solved || !(key & REST_NEIGHBOURED)) return 0.0f;
    const uint32_t steps = crowd->params.substeps * (crowd->has.avbd ? 2 : 1);
    return 2.0f * cache->usual_reach * (key & REST_TOUCHING ? (float)steps : 1.0f) +
           neighbours_margin(cache, key & REST_LOOKS);
}

static void wake(struct crowd *crowd, struct rest_chunk *chunk, uint32_t index, int64_t *tiles_left) {
    struct rest_cache *cache = &crowd->rest;
    const uint32_t key = cache->keys[index];
    add_to_frame(cache, chunk, index);
    resting_forget(crowd, index, key & REST_NEW_INTENT);
    if (key & REST_NEW_INTENT) {
        mark_active(crowd, index, tiles_left);
    } else if (key & (REST_NEIGHBOURED | REST_LOOKS)) {
        const float own = key & REST_LOOKS ? sight_of_agent(crowd, index) : cache->reach[index];
        (void)mark_around(cache, cache->needed, index, own + cache->usual_reach + push_margin(crowd, key),
                          tiles_left);
    }
}

static void test_unusual(struct crowd *crowd, struct rest_chunk *chunk, uint32_t index, int64_t *tiles_left) {
    struct rest_cache *cache = &crowd->rest;
    const uint32_t key = cache->keys[index];
    const struct map_shape *shape = &cache->shape;
    const struct map_box body = map_box_around(shape, cache->x[index], cache->y[index], cache->reach[index]),
                         seen = key & REST_LOOKS ? map_box_around(shape, cache->x[index], cache->y[index],
                                                                  sight_of_agent(crowd, index))
                                                 : body;
    if ((key & REST_NEW_INTENT) || map_has_any(shape, cache->changed, seen) ||
        map_has_any(shape, cache->changed_before, seen))
        wake(crowd, chunk, index, tiles_left);
    else if (map_has_any(shape, cache->needed, body))
        add_to_frame(cache, chunk, index);
}

/* Lists the agents in marked tiles, and those that one bit cannot settle. Most agents are neither. */
static uint32_t list_candidates(const struct crowd *crowd, uint32_t chunk, uint32_t *restrict candidates) {
    const uint32_t *keys = crowd->rest.keys;
    const atomic_bool *marked_tiles = crowd->rest.marked_tiles;
    uint32_t count = 0;
#pragma GCC unroll 4
    for (uint32_t i = chunk_first(crowd, chunk), end = chunk_end(crowd, chunk); i < end; i++) {
        candidates[count] = i;
        count += (atomic_load_explicit(&marked_tiles[keys[i] >> (REST_FLAG_BITS + MAP_BIT_SHIFT)],
                                       memory_order_relaxed) |
                  (keys[i] & (REST_LARGE | REST_NEW_INTENT))) != 0;
    }
    return count;
}

/* Keeps the cached agents among them that the marks may concern. Branching on each would often mispredict. */
static uint32_t keep_marked(const struct rest_cache *cache, uint32_t *restrict indices, uint32_t count) {
    const uint32_t *keys = cache->keys;
    const map_tile *changed = cache->changed, *changed_before = cache->changed_before,
                   *needed = cache->needed;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        /* cppcheck-suppress uninitvar ; list_candidates wrote the first `count` */
        const uint32_t index = indices[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign): likewise */
        const uint32_t key = keys[index], bit = key >> REST_FLAG_BITS;
        const uint32_t concerns =
            (map_has_bit(changed, bit) | map_has_bit(changed_before, bit)) * REST_CACHED |
            map_has_bit(needed, bit) * REST_SKIPPED | REST_LARGE | REST_NEW_INTENT;
        indices[kept] = index;
        kept += ((concerns & key) != 0) & key & REST_CACHED;
    }
    return kept;
}

static void test_chunk(struct crowd *crowd, uint32_t index) {
    struct rest_cache *cache = &crowd->rest;
    struct rest_chunk *chunk = &cache->chunks[index];
    uint32_t indices[MAX_CHUNK_AGENTS];
    const uint32_t count = keep_marked(cache, indices, list_candidates(crowd, index, indices));
    int64_t tiles_left = MAX_TASK_TILES;
    for (const uint32_t *i = indices; i < indices + count; i++) {
        const uint32_t key = cache->keys[*i], bit = key >> REST_FLAG_BITS;
        if (key & (REST_LARGE | REST_NEW_INTENT))
            test_unusual(crowd, chunk, *i, &tiles_left);
        else if (map_has_bit(cache->changed, bit) || map_has_bit(cache->changed_before, bit))
            wake(crowd, chunk, *i, &tiles_left);
        else
            add_to_frame(cache, chunk, *i);
    }
}

/* The cache is not kept after this, so the histogram need not follow the reaches of rejected duplicates. */
static void wake_all(struct crowd *crowd, uint32_t index) {
    struct rest_cache *cache = &crowd->rest;
    struct rest_chunk *chunk = &cache->chunks[index];
    for (uint32_t i = chunk_first(crowd, index), end = chunk_end(crowd, index); i < end; i++) {
        if (cache->keys[i] & REST_SKIPPED) chunk->awake.indices[chunk->awake.count++] = i;
        cache->keys[i] = cache->unwritten[i] = 0;
        crowd->input.changes[i] = CHANGE_FLAGS;
    }
    chunk->cached_hash = chunk->looking_count = 0;
    memset(chunk->skipped_bins, 0, sizeof chunk->skipped_bins);
}

/* Adds the agents that have joined the frame since the last call to the chunk's statistics. */
static void measure_awake(struct crowd *crowd, uint32_t index) {
    const struct rest_cache *cache = &crowd->rest;
    struct rest_chunk *own = &cache->chunks[index];
    struct chunk *chunk = &crowd->input.chunks[index];
    if (own->measured_count == UINT32_MAX) {
        own->measured_count = chunk->rejected_count = 0;
        grid_stats_clear(&chunk->stats);
    }
    for (const uint32_t *i = own->awake.indices + own->measured_count;
         i < own->awake.indices + own->awake.count; i++) {
        chunk->rejected_count += cache->reach[*i] == REACH_REJECTED;
        if (cache->reach[*i] <= REACH_DISABLED) continue;
        const int32_t centre[2] = {cache->x[*i], cache->y[*i]};
        grid_stats_include(&chunk->stats, centre, centre, cache->reach[*i]);
        chunk->stats.bin_counts[reach_bin(cache->reach[*i])]++;
    }
    own->measured_count = own->awake.count;
}

void resting_wake_chunk(struct crowd *crowd, uint32_t chunk) {
    if (crowd->rest.is_waking_all)
        wake_all(crowd, chunk);
    else
        test_chunk(crowd, chunk);
    measure_awake(crowd, chunk);
}

static uint32_t count_awake(const struct crowd *crowd) {
    uint32_t count = 0;
    for (uint32_t chunk = 0; chunk < crowd->input.partition.chunk_count; chunk++)
        count += resting_awake(crowd, chunk)->count;
    return count;
}

/* A stage follows each that made new marks. Only an agent that is woken marks, so there are at most three. */
uint32_t resting_plan_wake(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    if (!crowd->has.resting || cache->is_waking_all) return 0;
    cache->is_waking_all = atomic_load(&cache->wakes_all);
    if (!atomic_exchange(&cache->has_new_marks, false) && !cache->is_waking_all) return 0;

    return crowd->input.partition.chunk_count;
}

/* Marks as needed every tile that is beside a marked one. `blasted` is no longer used, and holds a copy. */
static void widen_needed(struct rest_cache *cache) {
    const struct map_shape *shape = &cache->shape;
    for (size_t i = 0; i < map_tile_count(shape); i++) {
        atomic_init(&cache->blasted[i], cache->changed[i] | cache->changed_before[i] | cache->needed[i]);
        atomic_init(&cache->marked_tiles[i], true);
    }
    for (uint32_t y = 0; y < 1U << shape->tile_bits[1]; y++)
        for (uint32_t x = 0; x < 1U << shape->tile_bits[0]; x++)
            for (uint32_t near = 0; near < 9 && cache->blasted[map_tile_index(shape, x, y)] != 0; near++)
                atomic_init(&cache->needed[map_tile_index(shape, x + near % 3 - 1, y + near / 3 - 1)],
                            UINT64_MAX);
}

bool resting_needs_retry(struct crowd *crowd) {
    struct rest_cache *cache = &crowd->rest;
    const uint32_t solved_count = cache->awake_count;
    cache->awake_count = count_awake(crowd);
    if (!cache->has_solved || cache->awake_count == solved_count) return false;
    cache->has_solved = false;
    if (cache->retry_count++ == MAX_RETRIES) atomic_store(&cache->wakes_all, true);
    if (!atomic_load(&cache->wakes_all)) widen_needed(cache);
    atomic_store(&cache->has_new_marks, true);
    return true;
}
