/* The SIMD kernel that finds the agents that one query of any kind hits, with a target in each lane. It culls
 * the targets conservatively in grid space, and gives the survivors the exact test. agent_search.h and
 * targets.h define the terms. */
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
                                  .x = to_grid_space(search->targets, 0, query->from[0]),
                                  .y = to_grid_space(search->targets, 1, query->from[1]),
                                  .z = to_grid_height(search->targets, query->from[2]),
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
    if (volume->kind == JOSTLE_QUERY_SPHERE) return near;
    const lanes lateral = lanes_abs(x * volume->direction_xy[1] - y * volume->direction_xy[0]);
    if (volume->kind == JOSTLE_QUERY_BOX) {
        const float half_length = (float)search->query.half.x * volume->scale,
                    half_width = (float)search->query.half.y * volume->scale;
        return near & lanes_less_equal(lanes_max(lanes_abs(along) - half_length, lateral - half_width),
                                       radius + volume->padding);
    }
    const lanes past_edge = lateral * (float)search->query.cosine - along * (float)search->query.sine;
    return near & lanes_less_equal(past_edge, radius + volume->padding);
}

INLINE words passes_filter(const struct agent_search *search, uint32_t slot) {
    const struct filter *filter = &search->query.filter;
    const words teams = words_load(&search->targets->teams[slot]);
    return words_have(words_load(&search->targets->layers[slot]), filter->mask) &
           (RARELY(filter->hostilities)
                ? words_have(bit_at(teams & 31U), search->team_bits)
                : words_equal(teams, words_splat(filter->team)) ^ ((uint32_t)filter->wants_team - 1));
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
                 uint32_t length, struct cull_buffer *buffer) {
    const uint32_t used = buffer->used;
    uint64_t passed = 0;
    uint32_t done = 0;
    do {
        const uint32_t slot = first + done, index = used + done;
        lanes gap;
        const words wanted = may_hit(search, volume, slot, &gap) & passes_filter(search, slot);
        words_store(&buffer->slots[index], words_counting() + slot);
        words_store(&buffer->keys[index], (lanes_bits(lanes_max_zero(gap)) & ~(uint32_t)(BUFFER_SLOTS - 1)) |
                                              (words_counting() + index));
        passed |= (uint64_t)mask_bits(wanted) << done;
        done += LANE_COUNT;
    } while (done < length);
    buffer->passed |= (passed & UINT64_MAX >> (BUFFER_SLOTS - length)) << used;
    buffer->used = used + length;
}

static bool is_foreign_slot(const struct targets *targets, const struct strip *strip, uint32_t slot) {
    const struct target *target = target_in(targets, slot);
    const uint32_t column = tier_cell(strip->tier, 0, (uint32_t)target->x - (uint32_t)targets->grid.low[0]);
    return column < strip->first || column > strip->last ||
           tier_cell(strip->tier, 1, (uint32_t)target->y - (uint32_t)targets->grid.low[1]) != strip->row;
}

/* Makes the tests that culling leaves out. */
NEVER_INLINE static bool is_wanted(struct agent_search *search, uint32_t slot) {
    const struct targets *targets = search->targets;
    return filter_accepts(&search->query.filter, targets->layers[slot], targets->teams[slot]) &&
           (!search->viewpoint ||
            search_sees(search, capsule_head(&target_in(targets, slot)->body), SIGHT_SKIPS_NO_ID));
}

INLINE void test_slot(struct agent_search *search, struct query_volume *volume, uint32_t slot,
                      const struct strip *strip) {
    const uint64_t id = search->targets->entries[slot].id;
    search->steps_left -= EXACT_STEPS;
    if (id == search->query.filter.ignore_id || (strip && is_foreign_slot(search->targets, strip, slot)))
        return;
    const float distance =
        query_distance(&search->query, volume->kind, &target_in(search->targets, slot)->body);
    if (RARELY(search->viewpoint || search->query.filter.hostilities) &&
        !(distance <= search->list.bound && is_wanted(search, slot)))
        return;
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

/* Searches the slots in [first, end). `strip` is NULL if none can be foreign. */
INLINE void scan_run(struct agent_search *search, struct query_volume *volume, uint32_t first, uint32_t end,
                     const struct strip *strip) {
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
        cull(search, volume, first, length, &buffer);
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
        const uint32_t *starts = target_starts(search->targets, tier, strip.first, strip.row);
        scan_run(search, volume, starts[0], starts[strip.last - strip.first + 1],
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
    const uint32_t corner = rect->starts[0], team = targets->teams[corner], layer = targets->layers[corner];
    if (filter_accepts(&search->query.filter, layer, team)) return false;
    for (const uint32_t *start = rect->starts; count > 0; count--, start += rect->stride) {
        const uint32_t first = start[0];
        if (first + targets->run_lengths[first] < start[rect->columns] || targets->teams[first] != team ||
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
    const struct cell_box cells = cells_of(&search->targets->grid, tier, box_of(volume, margin));
    rect->starts = target_starts(search->targets, tier, cells.low[0], original->low[1]);
    rect->columns = cells.high[0] - cells.low[0] + 1;
    return (2U << (cells.high[1] - original->low[1])) - (1U << (cells.low[1] - original->low[1]));
}

/* The common case. It culls several rows before it runs the exact tests, and so has few branches. */
INLINE void scan_rect(struct agent_search *search, struct query_volume *volume, const struct tier *tier,
                      float margin, const struct cell_box *cells) {
    struct cell_rect rect = {target_starts(search->targets, tier, cells->low[0], cells->low[1]),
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
            scan_run(search, volume, first, end, NULL);
            continue;
        }
        search->steps_left -= end - first;
        cull(search, volume, first, end - first, &buffer);
    }
    test_survivors(search, volume, &buffer, NULL);
}

/* Visits rows outward from the query's start, so that near hits narrow the rest of the search. */
INLINE void scan_outward(struct agent_search *search, struct query_volume *volume, const struct tier *tier,
                         float margin, struct cell_box cells) {
    const struct grid *grid = &search->targets->grid;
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
    const struct grid *grid = &search->targets->grid;
    const struct tier *tier = &grid->tiers[index];
    const float margin = tier->max_reach;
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
    scan_run(search, volume, tier->first_slot, tier->first_slot + tier->count, NULL);
}

INLINE void search_for_kind(struct agent_search *search, uint32_t kind) {
    struct query_volume volume = volume_for(search, kind);
    const uint32_t main_tier = search->targets->main_tier;
    /* The main tier goes first, since it is the likeliest to narrow the bound. */
    for (uint32_t i = 0; i < search->targets->grid.tier_count; i++)
        scan_tier(search, &volume, i == 0 ? main_tier : i - (i <= main_tier));
}

void LANES_NAME(search_agents)(struct agent_search *search) {
    if (search->query.kind == JOSTLE_QUERY_SWEEP)
        search_for_kind(search, JOSTLE_QUERY_SWEEP);
    else if (search->query.kind == JOSTLE_QUERY_SECTOR)
        search_for_kind(search, JOSTLE_QUERY_SECTOR);
    else if (search->query.kind == JOSTLE_QUERY_BOX)
        search_for_kind(search, JOSTLE_QUERY_BOX);
    else
        search_for_kind(search, JOSTLE_QUERY_SPHERE);
}
