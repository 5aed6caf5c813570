/* The kernels of avoidance. For a block of agents, with one in each lane, they find the neighbours within
 * sight, apply the rules of steering_rules_simd.h, and store the new desired velocities. crowd.h defines the
 * terms.
 *
 * Every agent reads its neighbours' views, which hold their desired velocities from before this pass, and the
 * sums over neighbours are integers. So no result depends on the order of the work. */
#include "daemon/engine/navigation/avoidance/sidestep_probe.h"
#include "daemon/engine/navigation/avoidance/steering_rules_simd.h"
#include "daemon/engine/navigation/orders.h"
#include "daemon/engine/physics/broadphase/neighbour_search_simd.h"
#include "daemon/engine/physics/character/contact_cache.h"

/* An agent that sees more is in a pile, and does not avoid. Its search stops within one more run of slots. */
enum { MAX_SEEN = 128, SCAN_SLOTS = 64 };

enum {
    PROBE_RUN_SLOTS = 128,
    PREFETCH_SLOTS = 2 * GROUP_SLOTS,
    ROWS_IN_SIGHT = 3,
    SPARSE_CELLS_PER_SLOT = 4
};

/* A sidestep is checked as far as it would go in this time, within these multiples of the radius. */
#define PROBE_TIME_S 0.1f
#define MIN_PROBE_RADII 0.25f
#define MAX_PROBE_RADII 1.2f

/* A slower sidestep is not checked. The second speed is for an agent that ledges stop anyway, and that has no
 * wall within this frame's reach: it can still halt in time once it has one. */
#define MIN_PROBED_SPEED 0.02f
#define MIN_PROBED_SPEED_IN_THE_CLEAR 0.3f

/* ---- Views */

INLINE void load_intents(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                         lanes intents[4]) {
    const struct sort_entry *entries = crowd->slots.entries;
    uint32_t indices[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        indices[lane] = entries[min_u32(slot + lane, batch->end_slot - 1)].index;
    LOAD_ROWS4(crowd->steering.intents, indices, intents);
    rows_store4(&crowd->steering.slot_intents[slot], intents);
}

INLINE void load_view_block(const struct crowd *crowd, const struct batch *batch, uint32_t slot) {
    lanes intents[4] = {lanes_zero(), lanes_zero(), lanes_zero(), lanes_zero()}, surface[4];
    if (crowd->has.orders) load_intents(crowd, batch, slot, intents);
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    const lanes3 desired =
        select3(words_have(own.traits, TRAIT_KINEMATIC), own.velocity, load3(STATE3(crowd, slot, desired)));
    const lanes speed = length_of(true, desired);
    const words is_idle = lanes_under(speed, IDLE_SPEED * crowd->params.metre),
                is_immovable = words_have(own.traits, TRAIT_IMMOVABLE);
    load_profile_row(crowd, &crowd->profiles->surface, own.traits, surface);
    /* An agent that holds never gives way. But while it walks, it keeps clear of others that
     * are immovable. */
    const words has_flag = words_have(lanes_bits(surface[3]), JOSTLE_PROFILE_AVOIDS),
                has_order = words_have(lanes_bits(intents[3]), INTENT_PLACE);
    const words avoids = words_select(
        is_immovable, (has_flag | has_order) & ~is_idle & words_lack(own.traits, TRAIT_KINEMATIC), has_flag);
    const words is_packed = words_have(lanes_bits(intents[3]), INTENT_SETTLED) &
                            words_have(lanes_bits(intents[3]), INTENT_NEEDS_BLOCKER);
    const words team = own.traits & (uint32_t)VIEW_TEAM;
    const words flags =
        team | (lanes_bits(intents[3]) & (INTENT_PLACE | INTENT_SETTLED)) | (is_packed & VIEW_PACKED) |
        (is_immovable & VIEW_IMMOVABLE) | (avoids & VIEW_AVOIDS) |
        (words_have(team, UINT32_MAX) & lanes_equal(surface[1], lanes_one()) & VIEW_PASSES_ALLIES);
    const lanes per_speed = lanes_where(~is_idle, 1.0f / speed);
    rows_store4(&crowd->steering.views[slot],
                (lanes[4]){desired.x * per_speed, desired.y * per_speed,
                           lanes_load(START(crowd, slot, radius)), words_as_lanes(flags)});
}

void LANES_NAME(load_views)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot && crowd->has.orders; slot++)
        PREFETCH_FAR(&crowd->steering.intents[crowd->slots.entries[slot].index]);
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT)
        load_view_block(crowd, batch, slot);
}

/* ---- Finding the neighbours in sight */

struct seen {
    uint32_t counts[LANE_COUNT];
    uint32_t slots[LANE_COUNT][MAX_SEEN + SCAN_SLOTS + 2 * GROUP_SLOTS];
};

INLINE void scan_seen(const struct footprints *footprints, struct neighbour_search *search, uint32_t first,
                      uint32_t end) {
    if (RARELY(search->count > MAX_SEEN)) return;
    for (; RARELY(end - first > SCAN_SLOTS); first += SCAN_SLOTS) {
        scan_slots(footprints, search, first, first + SCAN_SLOTS);
        if (search->count > MAX_SEEN) return;
    }
    scan_slots(footprints, search, first, end);
}

NEVER_INLINE static void scan_across_tiles(const struct crowd *crowd, const struct tier *tier,
                                           struct neighbour_search *search, struct cell_range columns,
                                           struct cell_range rows) {
    for (uint32_t row = rows.first; row <= rows.last; row++)
        for (uint32_t column = columns.first; column <= columns.last;) {
            const struct cell_range run = {column, last_in_tile(tier, column, columns.last)};
            const uint32_t *starts = cell_starts(crowd, tier, column, row),
                           end = starts[run.last - run.first + 1];
            for (uint32_t first = starts[0]; first < end && search->count <= MAX_SEEN; first += SCAN_SLOTS) {
                const uint32_t before = search->count;
                scan_slots(&crowd->broad.footprints, search, first, min_u32(first + SCAN_SLOTS, end));
                drop_foreign_slots(crowd, tier, search, before, run, row);
            }
            column = run.last + 1;
        }
}

/* Unlike cells_within, this allows a centre that is outside the grid. */
INLINE struct cell_range cells_in_sight(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                        int32_t centre, int64_t distance) {
    const int64_t offset = (int64_t)centre - grid->low[axis], low = offset - distance,
                  high = offset + distance, span = grid->span[axis];
    return (struct cell_range){tier_cell(tier, axis,
                                         (uint32_t)(low < 0      ? 0
                                                    : low < span ? low
                                                                 : span)),
                               tier_cell(tier, axis,
                                         (uint32_t)(high < 0      ? 0
                                                    : high < span ? high
                                                                  : span))};
}

INLINE void scan_tier(const struct crowd *crowd, const struct tier *tier, struct neighbour_search *search) {
    const struct footprints footprints = crowd->broad.footprints;
    const int64_t distance = (int64_t)(search->reach + tier->max_reach) + 1;
    const struct cell_range columns = cells_in_sight(&crowd->broad.grid, tier, 0, search->x, distance),
                            rows = cells_in_sight(&crowd->broad.grid, tier, 1, search->y, distance);
    if (RARELY(rows.last - rows.first >= tier->count)) {
        scan_seen(&footprints, search, tier->first_slot, tier->first_slot + tier->count);
    } else if (RARELY(((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift)) {
        struct neighbour_search copy = *search; /* lets the usual search stay in registers */
        scan_across_tiles(crowd, tier, &copy, columns, rows);
        *search = copy;
    } else {
        const uint32_t *starts = cell_starts(crowd, tier, columns.first, rows.first);
        const size_t pitch = tier->tile_columns, width = columns.last - columns.first + 1;
        for (uint32_t row = rows.first; row <= rows.last; row++, starts += pitch)
            scan_seen(&footprints, search, starts[0], starts[width]);
    }
}

/* Returns the most neighbours that any lane has. */
INLINE uint32_t find_seen(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                          const struct avoiders *own, words chosen, struct seen *seen) {
    const float coarse = crowd->params.coarse_per_unit;
    const words x = words_load(&crowd->broad.footprints.x[slot]) + lanes_truncate(own->ahead.x * coarse),
                y = words_load(&crowd->broad.footprints.y[slot]) + lanes_truncate(own->ahead.y * coarse);
    const lanes range = own->range * coarse;
    uint32_t longest = 0;
    words_store(seen->counts, words_splat(0));
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        struct neighbour_search search = {slot + lane, (int32_t)word_in(&x, lane), (int32_t)word_in(&y, lane),
                                          float_in(&range, lane), .found = seen->slots[lane]};
        for (uint32_t i = 0; i < crowd->broad.grid.tier_count; i++)
            scan_tier(crowd, &crowd->broad.grid.tiers[i], &search);
        seen->counts[lane] = search.count <= MAX_SEEN ? search.count : 0;
        longest = max_u32(longest, seen->counts[lane]);
        batch->candidate_count += search.candidate_count;
    }
    return longest;
}

/* ---- A block */

INLINE struct avoiders load_avoiders(const struct crowd *crowd, uint32_t slot) {
    lanes view[4], intent[4] = {lanes_zero(), lanes_zero(), lanes_zero(), lanes_zero()};
    LOAD_ROWS4(&crowd->steering.views[slot], NULL, view);
    if (crowd->has.orders) LOAD_ROWS4(&crowd->steering.slot_intents[slot], NULL, intent);
    const struct bodies body = load_block(&crowd->slots, slot, 0);
    struct avoiders own = {
        .x = body.x,
        .y = body.y,
        .velocity = {body.velocity.x, body.velocity.y},
        .desired = {lanes_load(STATE(crowd, slot, desired[0])), lanes_load(STATE(crowd, slot, desired[1]))},
        .heading = {view[0], view[1]},
        .radius = view[2],
        .flags = lanes_bits(view[3]),
        .to_waypoint = {intent[0], intent[1]},
        .to_end = intent[2],
        .needs_blocker = words_have(lanes_bits(intent[3]), INTENT_NEEDS_BLOCKER),
        .shoulders = words_have(lanes_bits(intent[3]), INTENT_SHOULDERS),
        .is_confined = words_have(lanes_bits(intent[3]), INTENT_CONFINED)};
    prepare_avoiders(&crowd->params, &own);
    return own;
}

/* Returns the lanes whose neighbours are at their own height, and in layers that they collide with. */
INLINE words can_collide(const struct crowd *crowd, uint32_t slot, const uint32_t *row) {
    lanes own[4], other[4];
    LOAD_ROWS2(&crowd->broad.extents[slot], NULL, own);
    LOAD_ROWS2(crowd->broad.extents, row, other);
    const words is_level = words_less(lanes_bits(other[0]), lanes_bits(own[1])) &
                           words_less(lanes_bits(own[0]), lanes_bits(other[1]));
    if (crowd->broad.filters.layer & crowd->broad.filters.mask) return is_level;
    LOAD_ROWS4(&crowd->broad.pair_filters[slot], NULL, own);
    LOAD_ROWS4(crowd->broad.pair_filters, row, other);
    return is_level & words_have_any(lanes_bits(own[2]), lanes_bits(other[3])) &
           words_have_any(lanes_bits(own[3]), lanes_bits(other[2]));
}

INLINE struct neighbours load_neighbours(const struct crowd *crowd, uint32_t slot, const struct avoiders *own,
                                         words is_listed, words slots) {
    uint32_t row[LANE_COUNT];
    store_indices(row, words_select(is_listed, slots, words_splat(slot)));
    lanes planar[4], view[4];
    LOAD_ROWS4(crowd->slots.planar[0], row, planar);
    LOAD_ROWS4(crowd->steering.views, row, view);
    struct neighbours others = {
        .offset = {words_int_to_float(lanes_bits(planar[0]) - own->x) * crowd->params.fixed_unit,
                   words_int_to_float(lanes_bits(planar[1]) - own->y) * crowd->params.fixed_unit},
        .velocity = {planar[2], planar[3]},
        .heading = {view[0], view[1]},
        .radius = view[2],
        .flags = lanes_bits(view[3])};
    others.is_solid = is_listed & can_collide(crowd, slot, row) &
                      ~(are_allies(own, &others) & words_have(own->flags & others.flags, VIEW_PASSES_ALLIES));
    return others;
}

INLINE struct steering_sums sum_over_neighbours(const struct crowd *crowd, uint32_t slot,
                                                const struct avoiders *own, const struct seen *seen,
                                                uint32_t row_count) {
    struct steering_sums sums = {.blockage = words_splat(BLOCKAGE_NONE)};
    const words counts = words_load(seen->counts);
    lanes rows[4];
    for (uint32_t row = 0; row < row_count; row++) {
        if (row % 4 == 0) rows_load4(rows_at(&seen->slots[0][row], NULL, sizeof seen->slots[0]), rows);
        const struct neighbours others = load_neighbours(
            crowd, slot, own, words_less(words_splat(row), counts), lanes_bits(rows[row % 4]));
        add_neighbours(&crowd->params, own, &others, &sums);
    }
    return sums;
}

/* The sideways parts of some new desired velocities, which the geometry may not allow. */
struct sidesteps {
    uint32_t count;
    struct sidestep {
        uint32_t slot;
        vec3 velocity, probe;
    } list[PROBE_RUN_SLOTS];
};

INLINE void list_sidesteps(const struct crowd *crowd, uint32_t slot, const struct avoiders *own,
                           lanes2 desired, words chosen, struct sidesteps *sidesteps) {
    const lanes2 sideways = add_scaled2(desired, own->heading, -dot2(desired, own->heading));
    const lanes speed = length2(sideways),
                length = lanes_min(speed * PROBE_TIME_S + own->radius * MIN_PROBE_RADII,
                                   own->radius * MAX_PROBE_RADII),
                time = length / speed;
    const words is_in_the_clear =
        words_have(words_load(START(crowd, slot, flags_and_carry)), START_LEDGE_BOUND) &
        ~has_status(crowd, slot, STATUS_NEAR_GEOMETRY | STATUS_AT_WALL);
    const lanes min_speed = lanes_select(is_in_the_clear, lanes_splat(MIN_PROBED_SPEED_IN_THE_CLEAR),
                                         lanes_splat(MIN_PROBED_SPEED)) *
                            crowd->params.metre;
    FOR_EACH_BIT (lane, mask_bits(chosen & lanes_less(min_speed, speed))) {
        const vec3 velocity = {float_in(&sideways.x, lane), float_in(&sideways.y, lane), 0.0f};
        sidesteps->list[sidesteps->count++] =
            (struct sidestep){slot + lane, velocity, vec_scale(velocity, float_in(&time, lane))};
        prefetch_probe(crowd, slot + lane);
    }
}

/* The neighbours that no earlier block has seen are a few rows of cells farther on. */
INLINE void prefetch_blocks(const struct crowd *crowd, const struct batch *batch, uint32_t slot) {
    const uint32_t own = slot + PREFETCH_SLOTS, other = own + ROWS_IN_SIGHT * batch->slots_per_grid_row;
    prefetch_lines(&crowd->slots.planar[0][other], sizeof(struct planar_state[LANE_COUNT]));
    prefetch_lines(&crowd->steering.views[other], LANE_COUNT * sizeof *crowd->steering.views);
    prefetch_lines(&crowd->broad.extents[other], sizeof(struct height_extent[LANE_COUNT]));
    const size_t bucket = crowd->slots.entries[slot].key +
                          (size_t)(ROWS_IN_SIGHT - 1) * crowd->broad.grid.tiers[batch->tier].tile_columns;
    prefetch_along_rows(&crowd->broad.bucket_starts[bucket], sizeof(uint32_t[SPARSE_CELLS_PER_SLOT]), 0);
    prefetch_lines(&crowd->broad.footprints.x[other], sizeof(words));
    prefetch_lines(&crowd->broad.footprints.y[other], sizeof(words));
    prefetch_lines(&crowd->broad.footprints.reach[other], sizeof(lanes));
    prefetch_lines(STATE(crowd, own, desired[0]), sizeof(lanes));
    prefetch_lines(STATE(crowd, own, desired[1]), sizeof(lanes));
    prefetch_lines(STATE(crowd, own, status), sizeof(words));
    if (crowd->has.orders)
        prefetch_lines(&crowd->steering.slot_intents[own], sizeof(struct intent[LANE_COUNT]));
    if (crowd->has.geometry)
        prefetch_share(slot, &crowd->slots.starts[own / GROUP_SLOTS], sizeof(struct start_group));
}

INLINE void avoid_block(struct crowd *crowd, struct batch *batch, uint32_t slot,
                        struct sidesteps *sidesteps) {
    prefetch_blocks(crowd, batch, slot);
    const struct avoiders own = load_avoiders(crowd, slot);
    const words is_live = words_less(words_counting() + slot, words_splat(batch->end_slot));
    const words avoids = is_live & words_have(own.flags, VIEW_AVOIDS),
                looks = (avoids | (is_live & own.needs_blocker)) &
                        ~has_status(crowd, slot, JOSTLE_RESULT_OVERCROWDED);
    struct seen seen;
    const uint32_t row_count =
        crowd->has.pairs && mask_any(looks) ? find_seen(crowd, batch, slot, &own, looks, &seen) : 0;
    const struct steering_sums sums = row_count > 0
                                          ? sum_over_neighbours(crowd, slot, &own, &seen, row_count)
                                          : (struct steering_sums){.blockage = words_splat(BLOCKAGE_NONE)};
    FOR_EACH_BIT (lane, mask_bits(is_live & own.needs_blocker))
        order_set_blocked(crowd, crowd->slots.entries[slot + lane].index,
                          word_in(&looks, lane) ? word_in(&sums.blockage, lane) : BLOCKAGE_IN_FRONT);
    const words bends = avoids & words_have(sums.bend[0] | sums.bend[1] | sums.barrier, UINT32_MAX) &
                        ~lanes_under(lanes_load(STATE(crowd, slot, steering)), 0.0f);
    if (!mask_any(bends)) return;
    const lanes2 desired = bend_velocity(&crowd->params, &own, &sums);
    lanes_store(STATE(crowd, slot, desired[0]), lanes_select(bends, desired.x, own.desired.x));
    lanes_store(STATE(crowd, slot, desired[1]), lanes_select(bends, desired.y, own.desired.y));
    if (crowd->has.geometry) list_sidesteps(crowd, slot, &own, desired, bends, sidesteps);
}

void LANES_NAME(avoid_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    struct character character;
    character_for_frame(&character, crowd, &LANES_NAME(collider_kernels));
    uint32_t slot = batch_resume(batch, RESUME_AVOID);
    while (slot < batch->end_slot && character_work(&character) < YIELD_WORK) {
        struct sidesteps sidesteps;
        sidesteps.count = 0;
        for (const uint32_t end = min_u32(slot + PROBE_RUN_SLOTS, batch->end_slot); slot < end;
             slot += LANE_COUNT)
            avoid_block(crowd, batch, slot, &sidesteps);
        for (const struct sidestep *step = sidesteps.list; step < sidesteps.list + sidesteps.count; step++) {
            const float blocked = 1.0f - clear_fraction(crowd, step->slot, step->probe, &character);
            *STATE(crowd, step->slot, desired[0]) -= step->velocity.x * blocked;
            *STATE(crowd, step->slot, desired[1]) -= step->velocity.y * blocked;
        }
    }
    batch_pause(crowd, batch, slot);
    batch->part_count += character_work(&character);
}
