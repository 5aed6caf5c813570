/* Offers a query's shortlist every agent that is within its bound. Lanes sift the agents on the map, and the
 * few that pass are tested exactly. */
#include "daemon/engine/physics/hunt.h"

#include "daemon/engine/physics/kernels/names.h"
#include "daemon/engine/physics/vec.h"

enum {
    STRETCH = 32,     /* slots sifted against one bound, however many lanes there are */
    FEW_MEMBERS = 32, /* a tier so small is sifted whole */
    FEW_ROWS = 4,     /* cost less to sift than to choose among */
    BLOCK_ROWS = 16,
    PLACES = 64,
};

/* The query on the map: all that is within `radius` of a line. Only a sweep's line has a length. */
struct probe {
    uint32_t kind;
    float x, y, z;
    float ahead[2]; /* of length 1, or 0 */
    float level;    /* the share of a sweep's distance that shows on the map */
    float scale, padding;
    float bound, length, radius; /* these follow the shortlist's bound */
};

/* Some cells of one row. In a hashed tier, their buckets also hold visitors from other tiles. */
struct strip {
    const struct tier *tier;
    uint32_t row, first, last;
};

INLINE void follow_bound(const struct hunt *hunt, struct probe *probe) {
    probe->bound = hunt->list.bound * probe->scale + probe->padding;
    if (probe->kind == JOSTLE_QUERY_SWEEP)
        probe->length = probe->bound * probe->level;
    else
        probe->radius = probe->bound;
}

/* The kind is a constant wherever this is inlined, so that each gets a search of its own. */
INLINE struct probe probe_for(const struct hunt *hunt, uint32_t kind) {
    const struct question *question = &hunt->question;
    struct probe probe = {.kind = kind,
                          .x = to_map(hunt->crowd, 0, question->from[0]),
                          .y = to_map(hunt->crowd, 1, question->from[1]),
                          .z = to_map_height(hunt->crowd, question->from[2]),
                          .scale = hunt->crowd->rules.per_coarse_tick};
    probe.padding = MAP_PADDING(fabsf(probe.x) + fabsf(probe.y) + fabsf(probe.z) +
                                (hunt->list.bound + question->radius) * probe.scale);
    probe.radius = question->radius * probe.scale + probe.padding;
    if (kind != JOSTLE_QUERY_SPHERE) {
        const dvec3 direction = question->direction;
        const double level = sqrt(direction.x * direction.x + direction.y * direction.y);
        probe.level = (float)level;
        probe.ahead[0] = level > 0.0 ? (float)(direction.x / level) : 0.0f;
        probe.ahead[1] = level > 0.0 ? (float)(direction.y / level) : 0.0f;
    }
    follow_bound(hunt, &probe);
    return probe;
}

INLINE bool is_over(const struct hunt *hunt) { return hunt->steps_left < 0 || hunt->list.bound < 0.0f; }

/* Which of a block's agents the probe may touch; a sweep, as seen from above. `gap` is no more than the
 * distance of a hit on each. */
INLINE words touches(const struct hunt *hunt, const struct probe *probe, uint32_t slot, lanes *gap) {
    const struct targets *targets = hunt->targets;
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
    const lanes past_edge = aside * (float)hunt->question.cosine - along * (float)hunt->question.sine;
    return near & lanes_less_equal(past_edge, radius + probe->padding);
}

/* Which of a block's agents pass the filter, and are as loose as asked. */
INLINE words admits(const struct hunt *hunt, uint32_t slot, uint32_t loose) {
    const struct filter *filter = &hunt->question.filter;
    const words tags = words_load(&hunt->targets->tags[slot]);
    return words_have(words_load(&hunt->targets->layers[slot]), filter->mask) &
           (words_equal(tags & TAG_TEAM, words_splat(filter->team)) ^ ((uint32_t)filter->wants_team - 1)) &
           words_equal(tags & TAG_LOOSE, words_splat(loose));
}

/* Slots that have been sifted, each at the next place. Those that may be hits are marked and not listed: a
 * store whose address awaits the sifting would hold up every load behind it. */
struct sifted {
    uint32_t used;
    uint64_t passed;
    uint32_t slots[PLACES + LANE_COUNT];
    uint32_t keys[PLACES + LANE_COUNT]; /* the bits of a gap, rounded down to make room for the place */
};

/* The length is from 1 to the number of places left. */
INLINE void sift(const struct hunt *hunt, const struct probe *probe, uint32_t first, uint32_t length,
                 uint32_t loose, struct sifted *sifted) {
    const uint32_t used = sifted->used;
    uint64_t passed = 0;
    uint32_t done = 0;
    do {
        const uint32_t slot = first + done, place = used + done;
        lanes gap;
        const words wanted = touches(hunt, probe, slot, &gap) & admits(hunt, slot, loose);
        words_store(&sifted->slots[place], words_counting() + slot);
        words_store(&sifted->keys[place],
                    (lanes_bits(lanes_positive(gap)) & ~(uint32_t)(PLACES - 1)) | (words_counting() + place));
        passed |= (uint64_t)mask_bits(wanted) << done;
        done += LANE_COUNT;
    } while (done < length);
    sifted->passed |= (passed & UINT64_MAX >> (PLACES - length)) << used;
    sifted->used = used + length;
}

static bool is_visitor(const struct crowd *crowd, const struct strip *strip, uint32_t slot) {
    const uint32_t x = (uint32_t)crowd->footprints.x[slot] - (uint32_t)crowd->grid.low[0];
    const uint32_t y = (uint32_t)crowd->footprints.y[slot] - (uint32_t)crowd->grid.low[1];
    const uint32_t column = tier_cell(strip->tier, 0, x);
    return column < strip->first || column > strip->last || tier_cell(strip->tier, 1, y) != strip->row;
}

INLINE void test_slot(struct hunt *hunt, struct probe *probe, uint32_t slot, const struct strip *strip) {
    const uint64_t id = hunt->crowd->members[slot].id;
    hunt->steps_left -= EXACT_STEPS;
    if (id == hunt->question.filter.ignore_id || (strip && is_visitor(hunt->crowd, strip, slot))) return;
    const struct upright body = final_body(hunt->crowd, slot);
    const float distance = question_distance(&hunt->question, probe->kind, &body);
    shortlist_offer(&hunt->list, (struct pick){id, distance, slot});
    follow_bound(hunt, probe);
}

INLINE bool is_beyond(const struct probe *probe, uint32_t key) {
    return (key & ~(uint32_t)(PLACES - 1)) > float_bits(most(probe->bound, 0.0f));
}

/* Empties the sifted. The nearest goes first, since it often spares testing the others. */
INLINE void test_sifted(struct hunt *hunt, struct probe *probe, struct sifted *sifted,
                        const struct strip *strip) {
    const uint64_t passed = sifted->passed;
    sifted->used = 0;
    sifted->passed = 0;
    if (passed == 0) return;
    uint32_t nearest = UINT32_MAX, second = UINT32_MAX;
    for (uint64_t left = passed; left; left &= left - 1) {
        const uint32_t key = sifted->keys[lowest_bit(left)], other = key > nearest ? key : nearest;
        nearest = key < nearest ? key : nearest;
        second = other < second ? other : second;
    }
    test_slot(hunt, probe, sifted->slots[nearest % PLACES], strip);
    if (is_beyond(probe, second)) return;
    for (uint64_t left = passed ^ UINT64_C(1) << nearest % PLACES; left; left &= left - 1)
        if (!is_beyond(probe, sifted->keys[lowest_bit(left)]))
            test_slot(hunt, probe, sifted->slots[lowest_bit(left)], strip);
}

/* Takes only the loose slots of a run, or only the others. There is a strip where there may be visitors. */
INLINE void scan_run(struct hunt *hunt, struct probe *probe, uint32_t first, uint32_t end, uint32_t loose,
                     const struct strip *strip) {
    struct sifted sifted;
    sifted.used = 0;
    sifted.passed = 0;
    hunt->steps_left -= RUN_STEPS;
    while (first < end && !is_over(hunt)) {
        const uint32_t length = end - first < STRETCH ? end - first : STRETCH;
        if (targets_are_unwanted(hunt->targets, &hunt->question.filter, first, length)) {
            hunt->steps_left -= RUN_STEPS;
            first += hunt->targets->alike[first];
            continue;
        }
        hunt->steps_left -= length;
        sift(hunt, probe, first, length, loose, &sifted);
        test_sifted(hunt, probe, &sifted, strip);
        first += length;
    }
}

INLINE struct map_box box_of(const struct probe *probe, float margin) {
    const float reach = probe->radius + margin;
    if (probe->kind != JOSTLE_QUERY_SWEEP)
        return (struct map_box){{probe->x - reach, probe->y - reach}, {probe->x + reach, probe->y + reach}};
    const float x = probe->x + probe->ahead[0] * probe->length,
                y = probe->y + probe->ahead[1] * probe->length;
    return (struct map_box){{least(probe->x, x) - reach, least(probe->y, y) - reach},
                            {most(probe->x, x) + reach, most(probe->y, y) + reach}};
}

/* Narrows a strip to where a sweep crosses its row. */
INLINE void trim_strip(const struct grid *grid, const struct probe *probe, float margin,
                       struct strip *strip) {
    if (fabsf(probe->ahead[1]) < 1e-12f) return;
    const double height = 0x1p32 / strip->tier->per_cell[1], reach = probe->radius + margin;
    const double low = strip->row * height - reach - probe->y, high = low + height + 2.0 * reach;
    const float a = probe->ahead[0] * clamp((float)(low / probe->ahead[1]), 0.0f, probe->length);
    const float b = probe->ahead[0] * clamp((float)(high / probe->ahead[1]), 0.0f, probe->length);
    strip->first = map_cell(grid, strip->tier, 0, probe->x + least(a, b) - (float)reach);
    strip->last = map_cell(grid, strip->tier, 0, probe->x + most(a, b) + (float)reach);
}

INLINE void scan_strip(struct hunt *hunt, struct probe *probe, struct strip strip) {
    const struct tier *tier = strip.tier;
    const uint32_t last = strip.last;
    do {
        strip.last = last_in_tile(tier, strip.first, last);
        const uint32_t *starts = &hunt->crowd->bucket_starts[tier_bucket(tier, strip.first, strip.row)];
        scan_run(hunt, probe, starts[0], starts[strip.last - strip.first + 1], 0,
                 tier->tile_places ? &strip : NULL);
        strip.first = strip.last + 1;
    } while (strip.last < last && !is_over(hunt));
}

/* Whether the cells would cost more to look up than all of the tier's members to sift. */
INLINE bool outnumber(const struct cell_box *cells, const struct probe *probe, const struct tier *tier) {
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
INLINE bool is_unwanted_army(const struct hunt *hunt, const struct block *block, uint32_t count) {
    const struct targets *targets = hunt->targets;
    const uint32_t corner = block->starts[0], tag = targets->tags[corner], layer = targets->layers[corner];
    if (filter_admits(&hunt->question.filter, layer, tag & TAG_TEAM)) return false;
    for (const uint32_t *start = block->starts; count > 0; count--, start += block->stride) {
        const uint32_t first = start[0];
        if (first + targets->alike[first] < start[block->columns] || targets->tags[first] != tag ||
            targets->layers[first] != layer)
            return false;
    }
    return true;
}

/* A bit for each row that is worth sifting. */
INLINE uint64_t wanted_rows(const struct hunt *hunt, const struct block *block, uint32_t count) {
    if (count <= FEW_ROWS) return (1U << count) - 1;
    if (is_unwanted_army(hunt, block, count)) return 0;
    uint64_t wanted = 0;
    for (uint32_t row = count; row-- > 0;) {
        const uint32_t *start = row_start(block, row), length = start[block->columns] - start[0];
        const bool unwanted = targets_are_unwanted(hunt->targets, &hunt->question.filter, start[0], length);
        wanted = 2 * wanted + ((length > 0) & !unwanted);
    }
    return wanted;
}

/* Narrows a block to the probe's present bound. Returns a bit for each row that is still within it. */
INLINE uint64_t narrow_block(const struct hunt *hunt, const struct probe *probe, const struct tier *tier,
                             float margin, const struct cell_box *whole, struct block *block) {
    const struct cell_box cells = cells_of(&hunt->crowd->grid, tier, box_of(probe, margin));
    block->starts = &hunt->crowd->bucket_starts[tier_bucket(tier, cells.low[0], whole->low[1])];
    block->columns = cells.high[0] - cells.low[0] + 1;
    return (2U << (cells.high[1] - whole->low[1])) - (1U << (cells.low[1] - whole->low[1]));
}

/* The usual search. It leaves exact tests until it has sifted several rows, and so hardly branches. */
INLINE void scan_block(struct hunt *hunt, struct probe *probe, const struct tier *tier, float margin,
                       const struct cell_box *cells) {
    struct block block = {&hunt->crowd->bucket_starts[tier_bucket(tier, cells->low[0], cells->low[1])],
                          cells->high[0] - cells->low[0] + 1, tier->tile_columns};
    const uint32_t row_count = cells->high[1] - cells->low[1] + 1;
    hunt->steps_left -= RUN_STEPS * row_count;
    const uint64_t rows = wanted_rows(hunt, &block, row_count);
    if (rows == 0) return;

    /* The rows before the middle are put off, so that an early bound is a good one. */
    const uint64_t put_off = rows & ((1U << row_count / 2) - 1) / 2;
    struct sifted sifted;
    sifted.used = 0;
    sifted.passed = 0;
    for (uint64_t left = (rows ^ put_off) | put_off << BLOCK_ROWS; left;) {
        const uint32_t *start = row_start(&block, lowest_bit(left) % BLOCK_ROWS);
        const uint32_t first = start[0], end = start[block.columns];
        if (sifted.used > 0 && sifted.used + end - first > PLACES) {
            test_sifted(hunt, probe, &sifted, NULL);
            if (is_over(hunt)) return;
            const uint64_t within = narrow_block(hunt, probe, tier, margin, cells, &block);
            left &= within | within << BLOCK_ROWS;
            continue;
        }
        left &= left - 1;
        if (RARELY(first == end || end - first > PLACES)) {
            scan_run(hunt, probe, first, end, 0, NULL);
            continue;
        }
        hunt->steps_left -= end - first;
        sift(hunt, probe, first, end - first, 0, &sifted);
    }
    test_sifted(hunt, probe, &sifted, NULL);
}

/* Takes rows outward from the query's, so that near hits narrow the rest of the search. */
INLINE void scan_outward(struct hunt *hunt, struct probe *probe, const struct tier *tier, float margin,
                         struct cell_box cells) {
    const struct grid *grid = &hunt->crowd->grid;
    const uint32_t middle = map_cell(grid, tier, 1, probe->y);
    for (uint32_t below = middle, above = middle; !is_over(hunt);) {
        const bool can_rise = above <= cells.high[1], can_fall = below > cells.low[1];
        if (!can_rise && !can_fall) return;
        const bool rises = can_rise && (!can_fall || above - middle <= middle - below);
        struct strip strip = {tier, rises ? above++ : --below, cells.low[0], cells.high[0]};
        if (probe->kind == JOSTLE_QUERY_SWEEP) trim_strip(grid, probe, margin, &strip);
        const float bound = probe->bound;
        scan_strip(hunt, probe, strip);
        if (probe->bound != bound) cells = cells_of(grid, tier, box_of(probe, margin));
    }
}

INLINE void scan_tier(struct hunt *hunt, struct probe *probe, uint32_t index) {
    const struct grid *grid = &hunt->crowd->grid;
    const struct tier *tier = &grid->tiers[index];
    const float margin = hunt->targets->margins[index];
    if (is_over(hunt)) return;
    if (tier->count > FEW_MEMBERS) {
        const struct cell_box cells = cells_of(grid, tier, box_of(probe, margin));
        const uint32_t crossed =
            ((cells.low[0] ^ cells.high[0]) | (cells.low[1] ^ cells.high[1])) >> tier->tile_shift;
        if (probe->kind != JOSTLE_QUERY_SWEEP && !crossed && cells.high[1] - cells.low[1] < BLOCK_ROWS) {
            scan_block(hunt, probe, tier, margin, &cells);
            return;
        }
        if (!outnumber(&cells, probe, tier)) {
            scan_outward(hunt, probe, tier, margin, cells);
            return;
        }
    }
    scan_run(hunt, probe, tier->first_slot, tier->first_slot + tier->count, 0, NULL);
}

INLINE void scan_loose(struct hunt *hunt, struct probe *probe) {
    const struct targets *targets = hunt->targets;
    uint32_t waiting[LOOSE_TREE_DEPTH];
    waiting[0] = 1;
    for (uint32_t count = 1; count > 0 && !is_over(hunt);) {
        const uint32_t node = waiting[--count];
        hunt->steps_left -= RUN_STEPS;
        if (!boxes_meet(box_of(probe, 0.0f), targets->loose_tree[node])) continue;
        if (node < targets->loose_count) {
            waiting[count++] = 2 * node;
            waiting[count++] = 2 * node + 1;
            continue;
        }
        const struct target_batch *batch =
            &targets->batches[targets->loose_batches[node - targets->loose_count]];
        scan_run(hunt, probe, batch->first_loose, batch->end_loose, TAG_LOOSE, NULL);
    }
}

INLINE void hunt_as(struct hunt *hunt, uint32_t kind) {
    struct probe probe = probe_for(hunt, kind);
    const uint32_t main_tier = hunt->targets->main_tier;
    /* The main tier goes first, since it is the likeliest to narrow the bound. */
    for (uint32_t i = 0; i < hunt->crowd->grid.tier_count; i++)
        scan_tier(hunt, &probe, i == 0 ? main_tier : i - (i <= main_tier));
    if (hunt->targets->loose_count > 0) scan_loose(hunt, &probe);
}

void LANES_NAME(hunt_agents)(struct hunt *hunt) {
    if (hunt->question.kind == JOSTLE_QUERY_SWEEP)
        hunt_as(hunt, JOSTLE_QUERY_SWEEP);
    else if (hunt->question.kind == JOSTLE_QUERY_SECTOR)
        hunt_as(hunt, JOSTLE_QUERY_SECTOR);
    else
        hunt_as(hunt, JOSTLE_QUERY_SPHERE);
}
