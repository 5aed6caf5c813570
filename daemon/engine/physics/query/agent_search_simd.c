/* The SIMD kernels that find the agents that queries hit. agent_search.h defines the terms.
 *
 * search_agents answers one query of any kind, with an agent in each lane. It culls the agents conservatively
 * in grid space, and gives the survivors the exact test. find_nearest has a query in each lane. */
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/query/agent_search.h"

enum {
    CULL_SLOTS = 32,       /* slots culled between updates of the bound, at every SIMD width */
    SMALL_TIER_SLOTS = 32, /* a tier this small is scanned without looking up cells */
    FEW_ROWS = 4,          /* so few rows are cheaper to cull than to filter first */
    RECT_ROWS = 16,
    BUFFER_SLOTS = 64,
};

/* The query in grid space: the points within `radius` of a segment. The length is 0 except for a sweep. */
struct query_volume {
    uint32_t kind;
    float x, y, z;
    float direction_xy[2]; /* the horizontal direction: a unit vector, or zero */
    float planar;          /* a sweep's horizontal length per unit of distance */
    float scale, padding;
    float bound, length, radius; /* these shrink with the hit list's bound */
};

/* A range of cells in one row. In a hashed tier, their buckets may also hold foreign slots: agents of other
 * tiles (squares of cells) that hash to the same buckets. */
struct strip {
    const struct tier *tier;
    uint32_t row, first, last;
};

INLINE void update_bound(const struct agent_search *search, struct query_volume *volume) {
    volume->bound = search->list.bound * volume->scale + volume->padding;
    if (volume->kind == JOSTLE_QUERY_SWEEP)
        volume->length = volume->bound * volume->planar;
    else
        volume->radius = volume->bound;
}

/* `kind` is a constant wherever this is inlined, so that the search is specialised for each kind. */
INLINE struct query_volume volume_for(const struct agent_search *search, uint32_t kind) {
    const struct prepared_query *query = &search->query;
    struct query_volume volume = {.kind = kind,
                                  .x = to_grid_space(search->crowd, 0, query->from[0]),
                                  .y = to_grid_space(search->crowd, 1, query->from[1]),
                                  .z = to_grid_height(search->crowd, query->from[2]),
                                  .scale = search->crowd->params.coarse_per_unit};
    volume.padding = ROUNDING_PADDING(fabsf(volume.x) + fabsf(volume.y) + fabsf(volume.z) +
                                      (search->list.bound + query->radius) * volume.scale);
    volume.radius = query->radius * volume.scale + volume.padding;
    if (kind != JOSTLE_QUERY_SPHERE) {
        const dvec3 direction = query->direction;
        const double planar = sqrt(direction.x * direction.x + direction.y * direction.y);
        volume.planar = (float)planar;
        volume.direction_xy[0] = planar > 0.0 ? (float)(direction.x / planar) : 0.0f;
        volume.direction_xy[1] = planar > 0.0 ? (float)(direction.y / planar) : 0.0f;
    }
    update_bound(search, &volume);
    return volume;
}

INLINE bool is_finished(const struct agent_search *search) {
    return search->steps_left < 0 || search->list.bound < 0.0f;
}

/* Conservatively tests LANE_COUNT agents, in 2D for a sweep. `gap` gets lower bounds on the distances. */
INLINE words may_hit(const struct agent_search *search, const struct query_volume *volume, uint32_t slot,
                     lanes *gap) {
    const struct targets *targets = search->targets;
    const lanes x = lanes_load(&targets->x[slot]) - volume->x, y = lanes_load(&targets->y[slot]) - volume->y;
    const lanes radius = lanes_load(&targets->radius[slot]);
    const lanes along = x * volume->direction_xy[0] + y * volume->direction_xy[1];
    if (volume->kind == JOSTLE_QUERY_SWEEP) {
        const lanes nearest = lanes_at_most(lanes_max_zero(along), volume->length);
        const lanes dx = x - nearest * volume->direction_xy[0], dy = y - nearest * volume->direction_xy[1];
        const lanes reach = radius + volume->radius;
        *gap = along - reach;
        return lanes_less_equal(dx * dx + dy * dy, reach * reach);
    }
    const lanes z = lanes_max_zero(
        lanes_max(lanes_load(&targets->low[slot]) - volume->z, volume->z - lanes_load(&targets->high[slot])));
    *gap = lanes_sqrt(x * x + y * y + z * z) - radius;
    const words near = lanes_less_equal(*gap, lanes_splat(volume->bound));
    if (volume->kind != JOSTLE_QUERY_SECTOR) return near;
    const lanes lateral = lanes_abs(x * volume->direction_xy[1] - y * volume->direction_xy[0]);
    const lanes past_edge = lateral * (float)search->query.cosine - along * (float)search->query.sine;
    return near & lanes_less_equal(past_edge, radius + volume->padding);
}

/* Returns the lanes that pass the filter and whose outlier tag equals `outlier` (0 or TAG_OUTLIER). */
INLINE words passes_filter(const struct agent_search *search, uint32_t slot, uint32_t outlier) {
    const struct filter *filter = &search->query.filter;
    const words tags = words_load(&search->targets->tags[slot]);
    return words_have(words_load(&search->targets->layers[slot]), filter->mask) &
           (words_equal(tags & TAG_TEAM, words_splat(filter->team)) ^ ((uint32_t)filter->wants_team - 1)) &
           words_equal(tags & TAG_OUTLIER, words_splat(outlier));
}

/* The slots that were tested, with a bit in `passed` for each survivor. Survivors are not compacted, because
 * a store whose address depends on the test would stall every later load. */
struct cull_buffer {
    uint32_t used;
    uint64_t passed;
    uint32_t slots[BUFFER_SLOTS + LANE_COUNT];
    uint32_t keys[BUFFER_SLOTS + LANE_COUNT]; /* a gap's float bits; the low 6 hold the index */
};

/* Tests `length` slots and appends them to the buffer. They must fit, and there must be at least one. */
INLINE void cull(const struct agent_search *search, const struct query_volume *volume, uint32_t first,
                 uint32_t length, uint32_t outlier, struct cull_buffer *buffer) {
    const uint32_t used = buffer->used;
    uint64_t passed = 0;
    uint32_t done = 0;
    do {
        const uint32_t slot = first + done, index = used + done;
        lanes gap;
        const words wanted = may_hit(search, volume, slot, &gap) & passes_filter(search, slot, outlier);
        words_store(&buffer->slots[index], words_counting() + slot);
        words_store(&buffer->keys[index], (lanes_bits(lanes_max_zero(gap)) & ~(uint32_t)(BUFFER_SLOTS - 1)) |
                                              (words_counting() + index));
        passed |= (uint64_t)mask_bits(wanted) << done;
        done += LANE_COUNT;
    } while (done < length);
    buffer->passed |= (passed & UINT64_MAX >> (BUFFER_SLOTS - length)) << used;
    buffer->used = used + length;
}

static bool is_foreign_slot(const struct crowd *crowd, const struct strip *strip, uint32_t slot) {
    const uint32_t x = (uint32_t)crowd->broad.footprints.x[slot] - (uint32_t)crowd->broad.grid.low[0];
    const uint32_t y = (uint32_t)crowd->broad.footprints.y[slot] - (uint32_t)crowd->broad.grid.low[1];
    const uint32_t column = tier_cell(strip->tier, 0, x);
    return column < strip->first || column > strip->last || tier_cell(strip->tier, 1, y) != strip->row;
}

INLINE void test_slot(struct agent_search *search, struct query_volume *volume, uint32_t slot,
                      const struct strip *strip) {
    const uint64_t id = search->crowd->slots.entries[slot].id;
    search->steps_left -= EXACT_STEPS;
    if (id == search->query.filter.ignore_id || (strip && is_foreign_slot(search->crowd, strip, slot)))
        return;
    const struct capsule body = final_capsule(search->crowd, slot);
    const float distance = query_distance(&search->query, volume->kind, &body);
    hit_list_add(&search->list, (struct hit_candidate){id, distance, slot});
    update_bound(search, volume);
}

INLINE bool is_beyond(const struct query_volume *volume, uint32_t key) {
    return (key & ~(uint32_t)(BUFFER_SLOTS - 1)) > float_bits(maxf(volume->bound, 0.0f));
}

/* Gives the survivors the exact test and empties the buffer. The nearest goes first, to tighten the bound. */
INLINE void test_survivors(struct agent_search *search, struct query_volume *volume,
                           struct cull_buffer *buffer, const struct strip *strip) {
    const uint64_t passed = buffer->passed;
    buffer->used = 0;
    buffer->passed = 0;
    if (passed == 0) return;
    uint32_t nearest = UINT32_MAX, second = UINT32_MAX;
    for (uint64_t left = passed; left; left &= left - 1) {
        const uint32_t key = buffer->keys[lowest_bit(left)], other = key > nearest ? key : nearest;
        nearest = min_u32(key, nearest);
        second = min_u32(other, second);
    }
    test_slot(search, volume, buffer->slots[nearest % BUFFER_SLOTS], strip);
    if (is_beyond(volume, second)) return;
    for (uint64_t left = passed ^ UINT64_C(1) << nearest % BUFFER_SLOTS; left; left &= left - 1)
        if (!is_beyond(volume, buffer->keys[lowest_bit(left)]))
            test_slot(search, volume, buffer->slots[lowest_bit(left)], strip);
}

/* Searches either the outliers or the other slots in [first, end). `strip` is NULL if none can be foreign. */
INLINE void scan_run(struct agent_search *search, struct query_volume *volume, uint32_t first, uint32_t end,
                     uint32_t outlier, const struct strip *strip) {
    struct cull_buffer buffer;
    buffer.used = 0;
    buffer.passed = 0;
    search->steps_left -= RUN_STEPS;
    while (first < end && !is_finished(search)) {
        const uint32_t length = min_u32(end - first, CULL_SLOTS);
        if (filter_rejects_run(search->targets, &search->query.filter, first, length)) {
            search->steps_left -= RUN_STEPS;
            first += search->targets->run_lengths[first];
            continue;
        }
        search->steps_left -= length;
        cull(search, volume, first, length, outlier, &buffer);
        test_survivors(search, volume, &buffer, strip);
        first += length;
    }
}

INLINE struct box2 box_of(const struct query_volume *volume, float margin) {
    const float reach = volume->radius + margin;
    if (volume->kind != JOSTLE_QUERY_SWEEP)
        return (struct box2){{volume->x - reach, volume->y - reach}, {volume->x + reach, volume->y + reach}};
    const float x = volume->x + volume->direction_xy[0] * volume->length,
                y = volume->y + volume->direction_xy[1] * volume->length;
    return (struct box2){{minf(volume->x, x) - reach, minf(volume->y, y) - reach},
                         {maxf(volume->x, x) + reach, maxf(volume->y, y) + reach}};
}

/* Narrows a strip to the columns in which a sweep crosses its row. */
INLINE void trim_strip(const struct grid *grid, const struct query_volume *volume, float margin,
                       struct strip *strip) {
    if (fabsf(volume->direction_xy[1]) < 1e-12f) return;
    const double height = 0x1p32 / strip->tier->per_cell[1], reach = volume->radius + margin;
    const double low = strip->row * height - reach - volume->y, high = low + height + 2.0 * reach;
    const float a =
        volume->direction_xy[0] * clamp((float)(low / volume->direction_xy[1]), 0.0f, volume->length);
    const float b =
        volume->direction_xy[0] * clamp((float)(high / volume->direction_xy[1]), 0.0f, volume->length);
    strip->first = cell_at(grid, strip->tier, 0, volume->x + minf(a, b) - (float)reach);
    strip->last = cell_at(grid, strip->tier, 0, volume->x + maxf(a, b) + (float)reach);
}

INLINE void scan_strip(struct agent_search *search, struct query_volume *volume, struct strip strip) {
    const struct tier *tier = strip.tier;
    const uint32_t last = strip.last;
    do {
        strip.last = last_in_tile(tier, strip.first, last);
        const uint32_t *starts = cell_starts(search->crowd, tier, strip.first, strip.row);
        scan_run(search, volume, starts[0], starts[strip.last - strip.first + 1], 0,
                 tier->tile_offset_range ? &strip : NULL);
        strip.first = strip.last + 1;
    } while (strip.last < last && !is_finished(search));
}

/* Whether looking up the cells would cost more than culling every agent in the tier. */
INLINE bool prefers_full_scan(const struct cell_box *cells, const struct query_volume *volume,
                              const struct tier *tier) {
    const uint64_t rows = cells->high[1] - cells->low[1] + 1;
    const uint64_t tiles = (cells->high[0] >> tier->tile_shift) - (cells->low[0] >> tier->tile_shift) + 1;
    const uint64_t thickness = (uint64_t)(volume->radius * (float)tier->per_cell[1] * 0x1p-31f) + 1;
    const uint64_t runs = rows * tiles < rows + thickness * tiles ? rows * tiles : rows + thickness * tiles;
    return runs * RUN_STEPS > tier->count;
}

/* A rectangle of cells within one tile, with at most RECT_ROWS rows. */
struct cell_rect {
    const uint32_t *starts; /* points to the first cell's element of bucket_starts */
    uint32_t columns, stride;
};

INLINE const uint32_t *row_start(const struct cell_rect *rect, uint32_t row) {
    return rect->starts + (size_t)row * rect->stride;
}

/* Whether all the rows hold a single team and layer that the filter rejects. This is a shortcut. */
INLINE bool filter_rejects_rect(const struct agent_search *search, const struct cell_rect *rect,
                                uint32_t count) {
    const struct targets *targets = search->targets;
    const uint32_t corner = rect->starts[0], tag = targets->tags[corner], layer = targets->layers[corner];
    if (filter_accepts(&search->query.filter, layer, tag & TAG_TEAM)) return false;
    for (const uint32_t *start = rect->starts; count > 0; count--, start += rect->stride) {
        const uint32_t first = start[0];
        if (first + targets->run_lengths[first] < start[rect->columns] || targets->tags[first] != tag ||
            targets->layers[first] != layer)
            return false;
    }
    return true;
}

/* Returns a bit for each row that may hold an agent that passes the filter. */
INLINE uint64_t wanted_rows(const struct agent_search *search, const struct cell_rect *rect, uint32_t count) {
    if (count <= FEW_ROWS) return (1U << count) - 1;
    if (filter_rejects_rect(search, rect, count)) return 0;
    uint64_t wanted = 0;
    for (uint32_t row = count; row-- > 0;) {
        const uint32_t *start = row_start(rect, row), length = start[rect->columns] - start[0];
        const bool unwanted = filter_rejects_run(search->targets, &search->query.filter, start[0], length);
        wanted = 2 * wanted + ((length > 0) & !unwanted);
    }
    return wanted;
}

/* Narrows the columns to the query's current bound. Returns a bit for each row that is still in range. */
INLINE uint64_t narrow_rect(const struct agent_search *search, const struct query_volume *volume,
                            const struct tier *tier, float margin, const struct cell_box *original,
                            struct cell_rect *rect) {
    const struct cell_box cells = cells_of(&search->crowd->broad.grid, tier, box_of(volume, margin));
    rect->starts = cell_starts(search->crowd, tier, cells.low[0], original->low[1]);
    rect->columns = cells.high[0] - cells.low[0] + 1;
    return (2U << (cells.high[1] - original->low[1])) - (1U << (cells.low[1] - original->low[1]));
}

/* The common case. It culls several rows before it runs the exact tests, and so has few branches. */
INLINE void scan_rect(struct agent_search *search, struct query_volume *volume, const struct tier *tier,
                      float margin, const struct cell_box *cells) {
    struct cell_rect rect = {cell_starts(search->crowd, tier, cells->low[0], cells->low[1]),
                             cells->high[0] - cells->low[0] + 1, tier->tile_columns};
    const uint32_t row_count = cells->high[1] - cells->low[1] + 1;
    search->steps_left -= RUN_STEPS * row_count;
    const uint64_t rows = wanted_rows(search, &rect, row_count);
    if (rows == 0) return;

    /* Start near the middle row, where the nearest hits probably are, to tighten the bound early. */
    const uint64_t deferred = rows & ((1U << row_count / 2) - 1) / 2;
    struct cull_buffer buffer;
    buffer.used = 0;
    buffer.passed = 0;
    for (uint64_t left = (rows ^ deferred) | deferred << RECT_ROWS; left;) {
        const uint32_t *start = row_start(&rect, lowest_bit(left) % RECT_ROWS);
        const uint32_t first = start[0], end = start[rect.columns];
        if (buffer.used > 0 && buffer.used + end - first > BUFFER_SLOTS) {
            test_survivors(search, volume, &buffer, NULL);
            if (is_finished(search)) return;
            const uint64_t within = narrow_rect(search, volume, tier, margin, cells, &rect);
            left &= within | within << RECT_ROWS;
            continue;
        }
        left &= left - 1;
        if (RARELY(first == end || end - first > BUFFER_SLOTS)) {
            scan_run(search, volume, first, end, 0, NULL);
            continue;
        }
        search->steps_left -= end - first;
        cull(search, volume, first, end - first, 0, &buffer);
    }
    test_survivors(search, volume, &buffer, NULL);
}

/* Visits rows outward from the query's start, so that near hits narrow the rest of the search. */
INLINE void scan_outward(struct agent_search *search, struct query_volume *volume, const struct tier *tier,
                         float margin, struct cell_box cells) {
    const struct grid *grid = &search->crowd->broad.grid;
    const uint32_t middle = cell_at(grid, tier, 1, volume->y);
    for (uint32_t below = middle, above = middle; !is_finished(search);) {
        const bool can_go_up = above <= cells.high[1], can_go_down = below > cells.low[1];
        if (!can_go_up && !can_go_down) return;
        const bool goes_up = can_go_up && (!can_go_down || above - middle <= middle - below);
        struct strip strip = {tier, goes_up ? above++ : --below, cells.low[0], cells.high[0]};
        if (volume->kind == JOSTLE_QUERY_SWEEP) trim_strip(grid, volume, margin, &strip);
        const float bound = volume->bound;
        scan_strip(search, volume, strip);
        if (volume->bound != bound) cells = cells_of(grid, tier, box_of(volume, margin));
    }
}

INLINE void scan_tier(struct agent_search *search, struct query_volume *volume, uint32_t index) {
    const struct grid *grid = &search->crowd->broad.grid;
    const struct tier *tier = &grid->tiers[index];
    const float margin = search->targets->margins[index];
    if (is_finished(search)) return;
    if (tier->count > SMALL_TIER_SLOTS) {
        const struct cell_box cells = cells_of(grid, tier, box_of(volume, margin));
        const uint32_t crossed =
            ((cells.low[0] ^ cells.high[0]) | (cells.low[1] ^ cells.high[1])) >> tier->tile_shift;
        if (volume->kind != JOSTLE_QUERY_SWEEP && !crossed && cells.high[1] - cells.low[1] < RECT_ROWS) {
            scan_rect(search, volume, tier, margin, &cells);
            return;
        }
        if (!prefers_full_scan(&cells, volume, tier)) {
            scan_outward(search, volume, tier, margin, cells);
            return;
        }
    }
    scan_run(search, volume, tier->first_slot, tier->first_slot + tier->count, 0, NULL);
}

INLINE void scan_outliers(struct agent_search *search, struct query_volume *volume) {
    const struct targets *targets = search->targets;
    uint32_t stack[OUTLIER_TREE_DEPTH];
    stack[0] = 1;
    for (uint32_t count = 1; count > 0 && !is_finished(search);) {
        const uint32_t node = stack[--count];
        search->steps_left -= RUN_STEPS;
        if (!box2_overlap(box_of(volume, 0.0f), targets->outlier_tree[node])) continue;
        if (node < targets->outlier_count) {
            stack[count++] = 2 * node;
            stack[count++] = 2 * node + 1;
            continue;
        }
        const struct target_batch *batch =
            &targets->batches[targets->outlier_batches[node - targets->outlier_count]];
        scan_run(search, volume, batch->first_outlier, batch->end_outlier, TAG_OUTLIER, NULL);
    }
}

INLINE void search_for_kind(struct agent_search *search, uint32_t kind) {
    struct query_volume volume = volume_for(search, kind);
    const uint32_t main_tier = search->targets->main_tier;
    /* The main tier goes first, since it is the likeliest to narrow the bound. */
    for (uint32_t i = 0; i < search->crowd->broad.grid.tier_count; i++)
        scan_tier(search, &volume, i == 0 ? main_tier : i - (i <= main_tier));
    if (search->targets->outlier_count > 0) scan_outliers(search, &volume);
}

void LANES_NAME(search_agents)(struct agent_search *search) {
    if (search->query.kind == JOSTLE_QUERY_SWEEP)
        search_for_kind(search, JOSTLE_QUERY_SWEEP);
    else if (search->query.kind == JOSTLE_QUERY_SECTOR)
        search_for_kind(search, JOSTLE_QUERY_SECTOR);
    else
        search_for_kind(search, JOSTLE_QUERY_SPHERE);
}

/* ---- A packet of nearest-agent queries ----
 * Every lane is tested against every slot of the cells that any lane reaches. A query with a near tie, a
 * dense pile or an outlier in range is left unresolved, for search_agents. */

enum { MAX_SCAN_STEPS = 2048, PACKET_SMALL_TIER_SLOTS = 16, MIN_ACTIVE_LANES = (LANE_COUNT + 3) / 4 };

/* The ranges of the first and second scans, in multiples of the main tier's max_reach. */
#define NEAR_REACHES 1.05f
#define FAR_REACHES 16.0f

/* Bounds and gaps each include GRID_PADDING, which is not needed to compare the two. Subtracting it matters
 * in a jam, where all of an agent's neighbours are within millimetres of a tie. */
#define TIE_DISCOUNT (1.95f * GRID_PADDING)

/* The queries in grid space, as a structure of arrays. */
struct packet_lanes {
    alignas(64) float x[PACKET_QUERIES], y[PACKET_QUERIES], z[PACKET_QUERIES];
    float padding[PACKET_QUERIES], furthest[PACKET_QUERIES];
    uint32_t mask[PACKET_QUERIES], team[PACKET_QUERIES], excludes_team[PACKET_QUERIES];
    uint32_t ignored[2][PACKET_QUERIES];
    bool ignores_any;
};

/* The two smallest gaps so far, and the slot of the smallest. A gap is a lower bound on a distance. */
struct nearest_two {
    lanes gap, second_gap;
    words slot;
};

struct packet_scan {
    const struct query_packet *packet;
    const struct packet_lanes *queries;
    uint32_t first; /* the query in lane 0 */
    words masks;    /* the layer masks, or 0 in inactive lanes */
    uint32_t steps;
    struct nearest_two best;
};

INLINE float bound_for(const struct query_packet *packet, const struct packet_lanes *queries, uint32_t i,
                       float distance) {
    return distance * packet->crowd->params.coarse_per_unit + queries->padding[i];
}

INLINE void load_query_lane(const struct query_packet *packet, struct packet_lanes *queries, uint32_t i) {
    const struct crowd *crowd = packet->crowd;
    const struct prepared_query *query = &packet->queries[i];
    const float x = queries->x[i] = to_grid_space(crowd, 0, query->from[0]);
    const float y = queries->y[i] = to_grid_space(crowd, 1, query->from[1]);
    const float z = queries->z[i] = to_grid_height(crowd, query->from[2]);
    queries->padding[i] =
        ROUNDING_PADDING(fabsf(x) + fabsf(y) + fabsf(z) + query->distance * crowd->params.coarse_per_unit);
    queries->furthest[i] = bound_for(packet, queries, i, query->distance);
    queries->mask[i] = query->filter.mask;
    queries->team[i] = query->filter.team;
    queries->excludes_team[i] = (uint32_t)query->filter.wants_team - 1;
    queries->ignored[0][i] = (uint32_t)query->filter.ignore_id;
    queries->ignored[1][i] = (uint32_t)(query->filter.ignore_id >> 32);
    queries->ignores_any |= query->filter.ignore_id != 0;
}

INLINE words packet_passes_filter(const struct packet_scan *scan, const struct targets *targets,
                                  size_t slot) {
    const struct packet_lanes *queries = scan->queries;
    const words teammate =
        words_equal(words_load(&queries->team[scan->first]), words_splat(targets->tags[slot] & TAG_TEAM));
    return words_have(scan->masks, targets->layers[slot]) &
           (teammate ^ words_load(&queries->excludes_team[scan->first]));
}

INLINE words is_not_ignored(const struct packet_scan *scan, uint64_t id) {
    const words low = words_load(&scan->queries->ignored[0][scan->first]) ^ (uint32_t)id;
    const words high = words_load(&scan->queries->ignored[1][scan->first]) ^ (uint32_t)(id >> 32);
    return words_have(low | high, UINT32_MAX);
}

INLINE lanes gaps_to(const struct packet_scan *scan, const struct targets *targets, size_t slot) {
    const struct packet_lanes *queries = scan->queries;
    const lanes x = lanes_load(&queries->x[scan->first]) - targets->x[slot];
    const lanes y = lanes_load(&queries->y[scan->first]) - targets->y[slot];
    const lanes height = lanes_load(&queries->z[scan->first]);
    const lanes z = lanes_max_zero(lanes_max(targets->low[slot] - height, height - targets->high[slot]));
    return lanes_sqrt(x * x + y * y + z * z) - targets->radius[slot];
}

/* Prefetches what the exact test will read for the packets further along the row. */
INLINE void prefetch_bodies(const struct crowd *crowd, uint32_t slot) {
    if (slot >= crowd->broad.grid.slot_count) return;
    prefetch_lines(crowd->slots.starts[slot / GROUP_SLOTS].feet, offsetof(struct start_group, mass));
    prefetch_lines(crowd->slots.groups[slot / GROUP_SLOTS].moved, sizeof crowd->slots.groups->moved);
    prefetch_lines(&crowd->slots.spine_traits[slot], GROUP_SLOTS * sizeof(struct spine_traits));
    prefetch_lines(&crowd->slots.entries[slot], GROUP_SLOTS * sizeof *crowd->slots.entries);
}

/* Returns false once the scan is over budget. Skipped slots count too, so the cost ignores the filters. */
INLINE bool packet_scan_slots(struct packet_scan *scan, size_t slot, size_t end) {
    scan->steps += RUN_STEPS + (uint32_t)(end - slot);
    if (scan->steps > MAX_SCAN_STEPS) return false;
    const struct targets *targets = scan->packet->targets;
    prefetch_bodies(scan->packet->crowd, (uint32_t)end + 2 * GROUP_SLOTS);
    struct nearest_two *best = &scan->best;
    while (slot < end) {
        words accepted = packet_passes_filter(scan, targets, slot);
        if (!mask_any(accepted)) {
            slot += targets->run_lengths[slot];
            continue;
        }
        if (scan->queries->ignores_any)
            accepted &= is_not_ignored(scan, scan->packet->crowd->slots.entries[slot].id);
        const lanes gap = lanes_select(accepted, gaps_to(scan, targets, slot), lanes_splat(INFINITY));
        best->slot = words_select(lanes_less(gap, best->gap), words_splat((uint32_t)slot), best->slot);
        best->second_gap = lanes_min(best->second_gap, lanes_max(best->gap, gap));
        best->gap = lanes_min(best->gap, gap);
        slot++;
    }
    return true;
}

/* Foreign slots need no check: a slot that is visited twice ties with itself, so it resolves nothing. */
INLINE bool packet_scan_tier(struct packet_scan *scan, uint32_t index, struct box2 box) {
    const struct crowd *crowd = scan->packet->crowd;
    const struct tier *tier = &crowd->broad.grid.tiers[index];
    if (tier->count <= PACKET_SMALL_TIER_SLOTS)
        return packet_scan_slots(scan, tier->first_slot, tier->first_slot + tier->count);
    const struct cell_box cells =
        cells_of(&crowd->broad.grid, tier, box2_expand(box, scan->packet->targets->margins[index]));
    for (uint32_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint32_t column = cells.low[0], last; column <= cells.high[0]; column = last + 1) {
            last = last_in_tile(tier, column, cells.high[0]);
            const uint32_t *starts = cell_starts(crowd, tier, column, row);
            if (!packet_scan_slots(scan, starts[0], starts[last - column + 1])) return false;
        }
    }
    return true;
}

/* Whether any outlier may be in the box. The tree must not be empty. */
NEVER_INLINE static bool may_have_outliers(const struct targets *targets, struct box2 box) {
    uint32_t stack[OUTLIER_TREE_DEPTH];
    stack[0] = 1;
    /* A false positive is safe, so a long traversal gives up and returns true. */
    for (uint32_t count = 1, visits = 0; count > 0; visits++) {
        const uint32_t node = stack[--count];
        if (!box2_overlap(box, targets->outlier_tree[node])) continue;
        if (node >= targets->outlier_count || visits > 4 * OUTLIER_TREE_DEPTH) return true;
        stack[count++] = 2 * node;
        stack[count++] = 2 * node + 1;
    }
    return false;
}

INLINE struct box2 packet_box(const struct packet_scan *scan, uint32_t pending, const float *bounds) {
    struct box2 box = EMPTY_BOX2;
    FOR_EACH_BIT (lane, pending) {
        const float x = scan->queries->x[scan->first + lane], y = scan->queries->y[scan->first + lane];
        box = box2_union(box, box2_expand((struct box2){{x, y}, {x, y}}, bounds[lane]));
    }
    return box;
}

/* Gives each lane's best slot the exact test. Separate short loops let the CPU overlap the lanes' work. */
INLINE void test_best(struct query_packet *packet, const struct packet_scan *scan, uint32_t pending,
                      uint32_t found) {
    uint32_t slots[LANE_COUNT];
    words_store(slots, scan->best.slot);
    struct hit_candidate *candidates = &packet->candidates[scan->first];
    struct capsule *bodies = &packet->bodies[scan->first];
    for (uint32_t left = pending & ~found; left; left &= left - 1)
        candidates[lowest_bit(left)].distance = INFINITY;
    FOR_EACH_BIT (lane, found) {
        bodies[lane] = final_capsule(packet->crowd, slots[lane]);
        candidates[lane].id = packet->crowd->slots.entries[slots[lane]].id;
        candidates[lane].source = slots[lane];
    }
    FOR_EACH_BIT (lane, found) {
        const struct prepared_query *query = &packet->queries[scan->first + lane];
        const float distance = query_distance(query, JOSTLE_QUERY_NEAREST, &bodies[lane]);
        candidates[lane].distance = distance <= query->distance ? distance : INFINITY;
    }
}

/* Returns the lanes in which no other agent, scanned or not, can be as near as the best one. */
INLINE uint32_t resolved_lanes(struct query_packet *packet, const struct packet_scan *scan, uint32_t pending,
                               const float *bounds) {
    test_best(packet, scan, pending, pending & ~less_bits(lanes_load(bounds), scan->best.gap));
    float second_gaps[LANE_COUNT];
    lanes_store(second_gaps, scan->best.second_gap);
    uint32_t resolved = 0;
    FOR_EACH_BIT (lane, pending) {
        const uint32_t i = scan->first + lane;
        const float distance = minf(packet->candidates[i].distance, packet->queries[i].distance);
        const float bound = bound_for(packet, scan->queries, i, distance);
        resolved |= (uint32_t)((bound <= bounds[lane]) & (bound - TIE_DISCOUNT < second_gaps[lane])) << lane;
    }
    return resolved;
}

/* Searches for the pending lanes out to `reaches` times max_reach, and returns those that it resolved. */
static uint32_t scan_packet(struct query_packet *packet, const struct packet_lanes *queries, uint32_t first,
                            uint32_t pending, float reaches) {
    const struct grid *grid = &packet->crowd->broad.grid;
    struct packet_scan scan = {.packet = packet,
                               .queries = queries,
                               .first = first,
                               .masks = words_have(bit_at(words_counting()), pending) &
                                        words_load(&queries->mask[first]),
                               .best = {lanes_splat(INFINITY), lanes_splat(INFINITY), words_splat(0)}};
    float bounds[LANE_COUNT];
    lanes_store(bounds, lanes_at_most(lanes_load(&queries->furthest[first]),
                                      reaches * grid->tiers[packet->targets->main_tier].max_reach));
    const struct box2 box = packet_box(&scan, pending, bounds);
    bool complete = packet->targets->outlier_count == 0 || !may_have_outliers(packet->targets, box);
    for (uint32_t tier = 0; complete && tier < grid->tier_count; tier++)
        complete = packet_scan_tier(&scan, tier, box);
    packet->steps += min_u32(scan.steps, MAX_SCAN_STEPS);
    return complete ? resolved_lanes(packet, &scan, pending, bounds) : 0;
}

void LANES_NAME(find_nearest)(struct query_packet *packet) {
    struct packet_lanes queries;
    if (packet->count < PACKET_QUERIES) memset(&queries, 0, sizeof queries);
    queries.ignores_any = false;
    for (uint32_t i = 0; i < packet->count; i++) load_query_lane(packet, &queries, i);
    packet->resolved = packet->steps = 0;
    for (uint32_t first = 0; first < packet->count; first += LANE_COUNT) {
        const uint32_t all = ((1U << packet->count) - 1) >> first & ALL_LANES;
        uint32_t resolved = scan_packet(packet, &queries, first, all, NEAR_REACHES);
        if (count_bits(all ^ resolved) >= (packet->exhaustive ? 1 : MIN_ACTIVE_LANES))
            resolved |= scan_packet(packet, &queries, first, all ^ resolved, FAR_REACHES);
        packet->resolved |= resolved << first;
    }
}
