/* Finds the agents that one query hits. Agents are culled in grid space, one in each lane, and the few
 * that remain get the exact test and are added to the hit list. */
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/query/agent_search.h"

enum {
    CULL_SLOTS = 32,  /* slots culled against one bound, however many lanes there are */
    FEW_MEMBERS = 32, /* a tier so small is culled whole */
    FEW_ROWS = 4,     /* cost less to cull than to choose among */
    BLOCK_ROWS = 16,
    BUFFER_SLOTS = 64,
};

/* The query in grid space: all that is within `radius` of a line. Only a sweep's line has a length. */
struct probe {
    uint32_t kind;
    float x, y, z;
    float ahead[2]; /* of length 1, or 0 */
    float planar;   /* the share of a sweep's distance that shows in grid space */
    float scale, padding;
    float bound, length, radius; /* these follow the hit list's bound */
};

/* Some cells of one row. In a hashed tier, their buckets also hold foreign slots from other tiles. */
struct strip {
    const struct tier *tier;
    uint32_t row, first, last;
};

INLINE void update_bound(const struct agent_search *search, struct probe *probe) {
    probe->bound = search->list.bound * probe->scale + probe->padding;
    if (probe->kind == JOSTLE_QUERY_SWEEP)
        probe->length = probe->bound * probe->planar;
    else
        probe->radius = probe->bound;
}

/* The kind is a constant wherever this is inlined, so that each gets a search of its own. */
INLINE struct probe probe_for(const struct agent_search *search, uint32_t kind) {
    const struct prepared_query *query = &search->query;
    struct probe probe = {.kind = kind,
                          .x = to_grid_space(search->crowd, 0, query->from[0]),
                          .y = to_grid_space(search->crowd, 1, query->from[1]),
                          .z = to_grid_height(search->crowd, query->from[2]),
                          .scale = search->crowd->params.per_coarse};
    probe.padding = ROUNDING_PADDING(fabsf(probe.x) + fabsf(probe.y) + fabsf(probe.z) +
                                     (search->list.bound + query->radius) * probe.scale);
    probe.radius = query->radius * probe.scale + probe.padding;
    if (kind != JOSTLE_QUERY_SPHERE) {
        const dvec3 direction = query->direction;
        const double planar = sqrt(direction.x * direction.x + direction.y * direction.y);
        probe.planar = (float)planar;
        probe.ahead[0] = planar > 0.0 ? (float)(direction.x / planar) : 0.0f;
        probe.ahead[1] = planar > 0.0 ? (float)(direction.y / planar) : 0.0f;
    }
    update_bound(search, &probe);
    return probe;
}

INLINE bool is_finished(const struct agent_search *search) {
    return search->steps_left < 0 || search->list.bound < 0.0f;
}

/* Which of a block's agents the probe may touch; a sweep, as seen from above. `gap` is no more than the
 * distance of a hit on each. */
INLINE words may_hit(const struct agent_search *search, const struct probe *probe, uint32_t slot,
                     lanes *gap) {
    const struct targets *targets = search->targets;
    const lanes x = lanes_load(&targets->x[slot]) - probe->x, y = lanes_load(&targets->y[slot]) - probe->y;
    const lanes radius = lanes_load(&targets->radius[slot]);
    const lanes along = x * probe->ahead[0] + y * probe->ahead[1];
    if (probe->kind == JOSTLE_QUERY_SWEEP) {
        const lanes nearest = lanes_at_most(lanes_positive(along), probe->length);
        const lanes dx = x - nearest * probe->ahead[0], dy = y - nearest * probe->ahead[1];
        const lanes reach = radius + probe->radius;
        *gap = along - reach;
        return lanes_less_equal(dx * dx + dy * dy, reach * reach);
    }
    const lanes z = lanes_positive(
        lanes_max(lanes_load(&targets->low[slot]) - probe->z, probe->z - lanes_load(&targets->high[slot])));
    *gap = lanes_sqrt(x * x + y * y + z * z) - radius;
    const words near = lanes_less_equal(*gap, lanes_splat(probe->bound));
    if (probe->kind != JOSTLE_QUERY_SECTOR) return near;
    const lanes aside = lanes_abs(x * probe->ahead[1] - y * probe->ahead[0]);
    const lanes past_edge = aside * (float)search->query.cosine - along * (float)search->query.sine;
    return near & lanes_less_equal(past_edge, radius + probe->padding);
}

/* Which of a block's agents pass the filter, and are as loose as asked. */
INLINE words passes_filter(const struct agent_search *search, uint32_t slot, uint32_t outlier) {
    const struct filter *filter = &search->query.filter;
    const words tags = words_load(&search->targets->tags[slot]);
    return words_have(words_load(&search->targets->layers[slot]), filter->mask) &
           (words_equal(tags & TAG_TEAM, words_splat(filter->team)) ^ ((uint32_t)filter->wants_team - 1)) &
           words_equal(tags & TAG_OUTLIER, words_splat(outlier));
}

/* Slots that have been culled, each at the next place. Those that may be hits are marked and not listed: a
 * store whose address awaits the culling would hold up every load behind it. */
struct cull_buffer {
    uint32_t used;
    uint64_t passed;
    uint32_t slots[BUFFER_SLOTS + LANE_COUNT];
    uint32_t keys[BUFFER_SLOTS + LANE_COUNT]; /* the bits of a gap, rounded down to make room for the place */
};

/* The length is from 1 to the number of places left. */
INLINE void cull(const struct agent_search *search, const struct probe *probe, uint32_t first,
                 uint32_t length, uint32_t outlier, struct cull_buffer *buffer) {
    const uint32_t used = buffer->used;
    uint64_t passed = 0;
    uint32_t done = 0;
    do {
        const uint32_t slot = first + done, place = used + done;
        lanes gap;
        const words wanted = may_hit(search, probe, slot, &gap) & passes_filter(search, slot, outlier);
        words_store(&buffer->slots[place], words_counting() + slot);
        words_store(&buffer->keys[place], (lanes_bits(lanes_positive(gap)) & ~(uint32_t)(BUFFER_SLOTS - 1)) |
                                              (words_counting() + place));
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

INLINE void test_slot(struct agent_search *search, struct probe *probe, uint32_t slot,
                      const struct strip *strip) {
    const uint64_t id = search->crowd->slots.entries[slot].id;
    search->steps_left -= EXACT_STEPS;
    if (id == search->query.filter.ignore_id || (strip && is_foreign_slot(search->crowd, strip, slot)))
        return;
    const struct capsule body = final_capsule(search->crowd, slot);
    const float distance = query_distance(&search->query, probe->kind, &body);
    hit_list_add(&search->list, (struct hit_candidate){id, distance, slot});
    update_bound(search, probe);
}

INLINE bool is_beyond(const struct probe *probe, uint32_t key) {
    return (key & ~(uint32_t)(BUFFER_SLOTS - 1)) > float_bits(maxf(probe->bound, 0.0f));
}

/* Empties the culled. The nearest goes first, since it often spares testing the others. */
INLINE void test_survivors(struct agent_search *search, struct probe *probe, struct cull_buffer *buffer,
                           const struct strip *strip) {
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
    test_slot(search, probe, buffer->slots[nearest % BUFFER_SLOTS], strip);
    if (is_beyond(probe, second)) return;
    for (uint64_t left = passed ^ UINT64_C(1) << nearest % BUFFER_SLOTS; left; left &= left - 1)
        if (!is_beyond(probe, buffer->keys[lowest_bit(left)]))
            test_slot(search, probe, buffer->slots[lowest_bit(left)], strip);
}

/* Takes only the loose slots of a run, or only the others. There is a strip where there may be foreign
 * slots. */
INLINE void scan_run(struct agent_search *search, struct probe *probe, uint32_t first, uint32_t end,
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
        cull(search, probe, first, length, outlier, &buffer);
        test_survivors(search, probe, &buffer, strip);
        first += length;
    }
}

INLINE struct box2 box_of(const struct probe *probe, float margin) {
    const float reach = probe->radius + margin;
    if (probe->kind != JOSTLE_QUERY_SWEEP)
        return (struct box2){{probe->x - reach, probe->y - reach}, {probe->x + reach, probe->y + reach}};
    const float x = probe->x + probe->ahead[0] * probe->length,
                y = probe->y + probe->ahead[1] * probe->length;
    return (struct box2){{minf(probe->x, x) - reach, minf(probe->y, y) - reach},
                         {maxf(probe->x, x) + reach, maxf(probe->y, y) + reach}};
}

/* Narrows a strip to where a sweep crosses its row. */
INLINE void trim_strip(const struct grid *grid, const struct probe *probe, float margin,
                       struct strip *strip) {
    if (fabsf(probe->ahead[1]) < 1e-12f) return;
    const double height = 0x1p32 / strip->tier->per_cell[1], reach = probe->radius + margin;
    const double low = strip->row * height - reach - probe->y, high = low + height + 2.0 * reach;
    const float a = probe->ahead[0] * clamp((float)(low / probe->ahead[1]), 0.0f, probe->length);
    const float b = probe->ahead[0] * clamp((float)(high / probe->ahead[1]), 0.0f, probe->length);
    strip->first = cell_at(grid, strip->tier, 0, probe->x + minf(a, b) - (float)reach);
    strip->last = cell_at(grid, strip->tier, 0, probe->x + maxf(a, b) + (float)reach);
}

INLINE void scan_strip(struct agent_search *search, struct probe *probe, struct strip strip) {
    const struct tier *tier = strip.tier;
    const uint32_t last = strip.last;
    do {
        strip.last = last_in_tile(tier, strip.first, last);
        const uint32_t *starts = cell_starts(search->crowd, tier, strip.first, strip.row);
        scan_run(search, probe, starts[0], starts[strip.last - strip.first + 1], 0,
                 tier->tile_offset_range ? &strip : NULL);
        strip.first = strip.last + 1;
    } while (strip.last < last && !is_finished(search));
}

/* Whether the cells would cost more to look up than all of the tier's members to cull. */
INLINE bool prefers_full_scan(const struct cell_box *cells, const struct probe *probe,
                              const struct tier *tier) {
    const uint64_t rows = cells->high[1] - cells->low[1] + 1;
    const uint64_t tiles = (cells->high[0] >> tier->tile_shift) - (cells->low[0] >> tier->tile_shift) + 1;
    const uint64_t thickness = (uint64_t)(probe->radius * (float)tier->per_cell[1] * 0x1p-31f) + 1;
    const uint64_t runs = rows * tiles < rows + thickness * tiles ? rows * tiles : rows + thickness * tiles;
    return runs * RUN_STEPS > tier->count;
}

/* A few short rows of cells in one tile. */
struct block {
    const uint32_t *starts; /* of its first cell */
    uint32_t columns, stride;
};

INLINE const uint32_t *row_start(const struct block *block, uint32_t row) {
    return block->starts + (size_t)row * block->stride;
}

/* Whether all of a block is one army that the filter refuses: cheaper than filtering each row. */
INLINE bool filter_rejects_block(const struct agent_search *search, const struct block *block,
                                 uint32_t count) {
    const struct targets *targets = search->targets;
    const uint32_t corner = block->starts[0], tag = targets->tags[corner], layer = targets->layers[corner];
    if (filter_accepts(&search->query.filter, layer, tag & TAG_TEAM)) return false;
    for (const uint32_t *start = block->starts; count > 0; count--, start += block->stride) {
        const uint32_t first = start[0];
        if (first + targets->run_lengths[first] < start[block->columns] || targets->tags[first] != tag ||
            targets->layers[first] != layer)
            return false;
    }
    return true;
}

/* A bit for each row that is worth culling. */
INLINE uint64_t wanted_rows(const struct agent_search *search, const struct block *block, uint32_t count) {
    if (count <= FEW_ROWS) return (1U << count) - 1;
    if (filter_rejects_block(search, block, count)) return 0;
    uint64_t wanted = 0;
    for (uint32_t row = count; row-- > 0;) {
        const uint32_t *start = row_start(block, row), length = start[block->columns] - start[0];
        const bool unwanted = filter_rejects_run(search->targets, &search->query.filter, start[0], length);
        wanted = 2 * wanted + ((length > 0) & !unwanted);
    }
    return wanted;
}

/* Narrows a block to the probe's present bound. Returns a bit for each row that is still within it. */
INLINE uint64_t narrow_block(const struct agent_search *search, const struct probe *probe,
                             const struct tier *tier, float margin, const struct cell_box *whole,
                             struct block *block) {
    const struct cell_box cells = cells_of(&search->crowd->broad.grid, tier, box_of(probe, margin));
    block->starts = cell_starts(search->crowd, tier, cells.low[0], whole->low[1]);
    block->columns = cells.high[0] - cells.low[0] + 1;
    return (2U << (cells.high[1] - whole->low[1])) - (1U << (cells.low[1] - whole->low[1]));
}

/* The usual search. It leaves exact tests until it has culled several rows, and so hardly branches. */
INLINE void scan_block(struct agent_search *search, struct probe *probe, const struct tier *tier,
                       float margin, const struct cell_box *cells) {
    struct block block = {cell_starts(search->crowd, tier, cells->low[0], cells->low[1]),
                          cells->high[0] - cells->low[0] + 1, tier->tile_columns};
    const uint32_t row_count = cells->high[1] - cells->low[1] + 1;
    search->steps_left -= RUN_STEPS * row_count;
    const uint64_t rows = wanted_rows(search, &block, row_count);
    if (rows == 0) return;

    /* The rows before the middle are put off, so that an early bound is a good one. */
    const uint64_t deferred = rows & ((1U << row_count / 2) - 1) / 2;
    struct cull_buffer buffer;
    buffer.used = 0;
    buffer.passed = 0;
    for (uint64_t left = (rows ^ deferred) | deferred << BLOCK_ROWS; left;) {
        const uint32_t *start = row_start(&block, lowest_bit(left) % BLOCK_ROWS);
        const uint32_t first = start[0], end = start[block.columns];
        if (buffer.used > 0 && buffer.used + end - first > BUFFER_SLOTS) {
            test_survivors(search, probe, &buffer, NULL);
            if (is_finished(search)) return;
            const uint64_t within = narrow_block(search, probe, tier, margin, cells, &block);
            left &= within | within << BLOCK_ROWS;
            continue;
        }
        left &= left - 1;
        if (RARELY(first == end || end - first > BUFFER_SLOTS)) {
            scan_run(search, probe, first, end, 0, NULL);
            continue;
        }
        search->steps_left -= end - first;
        cull(search, probe, first, end - first, 0, &buffer);
    }
    test_survivors(search, probe, &buffer, NULL);
}

/* Takes rows outward from the query's, so that near hits narrow the rest of the search. */
INLINE void scan_outward(struct agent_search *search, struct probe *probe, const struct tier *tier,
                         float margin, struct cell_box cells) {
    const struct grid *grid = &search->crowd->broad.grid;
    const uint32_t middle = cell_at(grid, tier, 1, probe->y);
    for (uint32_t below = middle, above = middle; !is_finished(search);) {
        const bool can_rise = above <= cells.high[1], can_fall = below > cells.low[1];
        if (!can_rise && !can_fall) return;
        const bool rises = can_rise && (!can_fall || above - middle <= middle - below);
        struct strip strip = {tier, rises ? above++ : --below, cells.low[0], cells.high[0]};
        if (probe->kind == JOSTLE_QUERY_SWEEP) trim_strip(grid, probe, margin, &strip);
        const float bound = probe->bound;
        scan_strip(search, probe, strip);
        if (probe->bound != bound) cells = cells_of(grid, tier, box_of(probe, margin));
    }
}

INLINE void scan_tier(struct agent_search *search, struct probe *probe, uint32_t index) {
    const struct grid *grid = &search->crowd->broad.grid;
    const struct tier *tier = &grid->tiers[index];
    const float margin = search->targets->margins[index];
    if (is_finished(search)) return;
    if (tier->count > FEW_MEMBERS) {
        const struct cell_box cells = cells_of(grid, tier, box_of(probe, margin));
        const uint32_t crossed =
            ((cells.low[0] ^ cells.high[0]) | (cells.low[1] ^ cells.high[1])) >> tier->tile_shift;
        if (probe->kind != JOSTLE_QUERY_SWEEP && !crossed && cells.high[1] - cells.low[1] < BLOCK_ROWS) {
            scan_block(search, probe, tier, margin, &cells);
            return;
        }
        if (!prefers_full_scan(&cells, probe, tier)) {
            scan_outward(search, probe, tier, margin, cells);
            return;
        }
    }
    scan_run(search, probe, tier->first_slot, tier->first_slot + tier->count, 0, NULL);
}

INLINE void scan_outliers(struct agent_search *search, struct probe *probe) {
    const struct targets *targets = search->targets;
    uint32_t waiting[OUTLIER_TREE_DEPTH];
    waiting[0] = 1;
    for (uint32_t count = 1; count > 0 && !is_finished(search);) {
        const uint32_t node = waiting[--count];
        search->steps_left -= RUN_STEPS;
        if (!box2_overlap(box_of(probe, 0.0f), targets->outlier_tree[node])) continue;
        if (node < targets->outlier_count) {
            waiting[count++] = 2 * node;
            waiting[count++] = 2 * node + 1;
            continue;
        }
        const struct target_batch *batch =
            &targets->batches[targets->outlier_batches[node - targets->outlier_count]];
        scan_run(search, probe, batch->first_outlier, batch->end_outlier, TAG_OUTLIER, NULL);
    }
}

INLINE void search_for_kind(struct agent_search *search, uint32_t kind) {
    struct probe probe = probe_for(search, kind);
    const uint32_t main_tier = search->targets->main_tier;
    /* The main tier goes first, since it is the likeliest to narrow the bound. */
    for (uint32_t i = 0; i < search->crowd->broad.grid.tier_count; i++)
        scan_tier(search, &probe, i == 0 ? main_tier : i - (i <= main_tier));
    if (search->targets->outlier_count > 0) scan_outliers(search, &probe);
}

void LANES_NAME(search_agents)(struct agent_search *search) {
    if (search->query.kind == JOSTLE_QUERY_SWEEP)
        search_for_kind(search, JOSTLE_QUERY_SWEEP);
    else if (search->query.kind == JOSTLE_QUERY_SECTOR)
        search_for_kind(search, JOSTLE_QUERY_SECTOR);
    else
        search_for_kind(search, JOSTLE_QUERY_SPHERE);
}
