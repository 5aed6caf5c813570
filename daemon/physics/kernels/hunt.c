/* Offers a query's shortlist every agent that is within its bound. Rows of cells are taken outward from the
 * query, so that near hits narrow the rest of the search. Lanes sift circles on the map, and the few that
 * pass are tested exactly. */
#include "daemon/physics/hunt.h"

#include "daemon/physics/kernels/names.h"
#include "daemon/physics/vec.h"

enum {
    STRETCH = 32,     /* slots sifted against one bound, however many lanes there are */
    FEW_MEMBERS = 32, /* a tier so small is sifted whole */
    TREE_DEPTH = 32,
};

/* The query on the map: all that is within `radius` of a line. Only a sweep's line has a length. */
struct probe {
    uint32_t kind;
    float x, y;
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
                          .scale = hunt->crowd->rules.per_coarse_tick};
    probe.padding =
        map_padding(fabsf(probe.x) + fabsf(probe.y) + (hunt->list.bound + question->radius) * probe.scale);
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

/* Which of a block's circles the probe touches. `gap` is no more than the distance of a hit on each. */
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
    *gap = lanes_sqrt(x * x + y * y) - radius;
    const words near = lanes_less_equal(*gap, lanes_splat(probe->bound));
    if (probe->kind != JOSTLE_QUERY_SECTOR) return near;
    const lanes aside = lanes_abs(x * probe->ahead[1] - y * probe->ahead[0]);
    const lanes past_edge = aside * (float)hunt->question.cosine - along * (float)hunt->question.sine;
    return near & lanes_less_equal(past_edge, radius + probe->padding);
}

/* The slots of a stretch that may be hits. */
struct sifted {
    uint32_t first, count;
    uint32_t places[STRETCH + LANE_COUNT]; /* from the first */
    float gaps[STRETCH];                   /* by place */
};

INLINE void sift(const struct hunt *hunt, const struct probe *probe, uint32_t end, uint32_t loose,
                 struct sifted *sifted) {
    const struct filter *filter = &hunt->question.filter;
    const uint32_t unwanted = filter->wants_team ? 0 : UINT32_MAX;
    uint32_t count = 0;
    for (uint32_t place = 0, slot = sifted->first; slot < end; place += LANE_COUNT, slot += LANE_COUNT) {
        const words tags = words_load(&hunt->targets->tags[slot]);
        lanes gap;
        const words passed = touches(hunt, probe, slot, &gap) &
                             words_have(words_load(&hunt->targets->layers[slot]), filter->mask) &
                             (words_equal(tags & TAG_TEAM, words_splat(filter->team)) ^ unwanted) &
                             words_equal(tags & TAG_LOOSE, words_splat(loose)) &
                             words_less(words_counting() + slot, words_splat(end));
        lanes_store(&sifted->gaps[place], gap);
        count += append_indices(&sifted->places[count], place, mask_bits(passed));
    }
    sifted->count = count;
}

/* Brings the candidate with the least gap to the front of those from `next` on. */
INLINE void favour_nearest(struct sifted *sifted, uint32_t next) {
    uint32_t best = next;
    float least_gap = sifted->gaps[sifted->places[next]];
    for (uint32_t i = next + 1; i < sifted->count; i++) {
        const float gap = sifted->gaps[sifted->places[i]];
        best += (i - best) * (gap < least_gap);
        least_gap = least(gap, least_gap);
    }
    const uint32_t place = sifted->places[best];
    sifted->places[best] = sifted->places[next];
    sifted->places[next] = place;
}

static bool is_visitor(const struct crowd *crowd, const struct strip *strip, uint32_t slot) {
    const uint32_t x = (uint32_t)crowd->footprints.x[slot] - (uint32_t)crowd->grid.low[0];
    const uint32_t y = (uint32_t)crowd->footprints.y[slot] - (uint32_t)crowd->grid.low[1];
    const uint32_t column = tier_cell(strip->tier, 0, x);
    return column < strip->first || column > strip->last || tier_cell(strip->tier, 1, y) != strip->row;
}

INLINE void test_sifted(struct hunt *hunt, struct probe *probe, struct sifted *sifted,
                        const struct strip *strip) {
    for (uint32_t i = 0; i < sifted->count; i++) {
        /* The hit that closes the list sets the bound, and a near one spares testing the others. */
        if (hunt->list.count + 1 == hunt->list.room) favour_nearest(sifted, i);
        if (sifted->gaps[sifted->places[i]] > probe->bound) continue;
        const uint32_t slot = sifted->first + sifted->places[i];
        const struct target *target = &hunt->targets->exact[slot];
        hunt->steps_left -= EXACT_STEPS;
        if (target->id == hunt->question.filter.ignore_id || (strip && is_visitor(hunt->crowd, strip, slot)))
            continue;
        shortlist_offer(&hunt->list,
                        (struct pick){target->id, question_distance(&hunt->question, &target->body), slot});
        follow_bound(hunt, probe);
    }
}

/* Takes only the loose slots of a run, or only the others. There is a strip where there may be visitors. */
INLINE void scan_run(struct hunt *hunt, struct probe *probe, uint32_t first, uint32_t end, uint32_t loose,
                     const struct strip *strip) {
    const struct targets *targets = hunt->targets;
    hunt->steps_left -= RUN_STEPS;
    while (first < end && !is_over(hunt)) {
        /* An army that is all of one side is passed over without a look. */
        const uint32_t alike = targets->alike[first];
        const bool unwanted =
            !filter_admits(&hunt->question.filter, targets->layers[first], targets->tags[first] & TAG_TEAM);
        const uint32_t length = end - first < STRETCH ? end - first : STRETCH;
        if (unwanted & (alike >= length)) {
            hunt->steps_left -= RUN_STEPS;
            first += alike;
            continue;
        }
        struct sifted sifted;
        sifted.first = first;
        first += length;
        hunt->steps_left -= length;
        sift(hunt, probe, first, loose, &sifted);
        test_sifted(hunt, probe, &sifted, strip);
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

struct cell_box {
    uint32_t low[2], high[2];
};

INLINE struct cell_box cells_of(const struct grid *grid, const struct tier *tier, struct map_box box) {
    return (struct cell_box){{map_cell(grid, tier, 0, box.low[0]), map_cell(grid, tier, 1, box.low[1])},
                             {map_cell(grid, tier, 0, box.high[0]), map_cell(grid, tier, 1, box.high[1])}};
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
    const uint32_t last = strip.last, within = (1U << tier->tile_shift) - 1;
    do {
        strip.last = (strip.first | within) < last ? strip.first | within : last;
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
    return (probe->kind == JOSTLE_QUERY_SWEEP ? rows + tiles : rows * tiles) * RUN_STEPS > tier->count;
}

INLINE void scan_tier(struct hunt *hunt, struct probe *probe, uint32_t index) {
    const struct grid *grid = &hunt->crowd->grid;
    const struct tier *tier = &grid->tiers[index];
    const float margin = hunt->targets->margins[index];
    struct cell_box cells = cells_of(grid, tier, box_of(probe, margin));
    if (tier->count <= FEW_MEMBERS || outnumber(&cells, probe, tier)) {
        scan_run(hunt, probe, tier->first_slot, tier->first_slot + tier->count, 0, NULL);
        return;
    }
    /* Rows [below, above) are done. */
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

INLINE void scan_loose(struct hunt *hunt, struct probe *probe) {
    const struct targets *targets = hunt->targets;
    uint32_t waiting[TREE_DEPTH];
    waiting[0] = 1;
    for (uint32_t count = 1; count > 0 && !is_over(hunt);) {
        const uint32_t node = waiting[--count];
        const struct map_box own = box_of(probe, 0.0f), box = targets->loose_tree[node];
        hunt->steps_left -= RUN_STEPS;
        if (own.low[0] > box.high[0] || own.high[0] < box.low[0] || own.low[1] > box.high[1] ||
            own.high[1] < box.low[1])
            continue;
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
