/* Finds the nearest agent for each query of a packet, with a query in each lane. Every lane is tested
 * against each slot of the cells that any of them reaches. Near ties, dense piles and outliers are left to
 * agent_search_simd.c. */
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/query/agent_search.h"

enum { ROUND_STEPS = 2048, FEW_MEMBERS = 16, MIN_ACTIVE_LANES = (LANE_COUNT + 3) / 4 };

/* How far its two rounds look, in reaches of the usual agent. */
#define NEAR_REACHES 1.05f
#define FAR_REACHES 16.0f

/* A bound and a gap are both padded for the grid, which comparing them does not need. In a jam, all who touch
 * an agent are within millimetres of a tie. */
#define TIE_DISCOUNT (1.95f * GRID_PADDING)

/* The queries in grid space, one array for each field. */
struct packet_lanes {
    alignas(64) float x[PACKET_QUERIES], y[PACKET_QUERIES], z[PACKET_QUERIES];
    float padding[PACKET_QUERIES], furthest[PACKET_QUERIES];
    uint32_t mask[PACKET_QUERIES], team[PACKET_QUERIES], excludes_team[PACKET_QUERIES];
    uint32_t ignored[2][PACKET_QUERIES];
    bool ignores_any;
};

/* Gaps are no more than distances. */
struct nearest_two {
    lanes gap, second_gap;
    words slot;
};

struct round {
    const struct query_packet *packet;
    const struct packet_lanes *queries;
    uint32_t first; /* query, of the block */
    words masks;    /* of layers; 0 in the lanes that take no part */
    uint32_t steps;
    struct nearest_two best;
};

INLINE float bound_for(const struct query_packet *packet, const struct packet_lanes *queries, uint32_t i,
                       float distance) {
    return distance * packet->crowd->params.per_coarse + queries->padding[i];
}

INLINE void load_query_lane(const struct query_packet *packet, struct packet_lanes *queries, uint32_t i) {
    const struct crowd *crowd = packet->crowd;
    const struct prepared_query *query = &packet->queries[i];
    const float x = queries->x[i] = to_grid_space(crowd, 0, query->from[0]);
    const float y = queries->y[i] = to_grid_space(crowd, 1, query->from[1]);
    const float z = queries->z[i] = to_grid_height(crowd, query->from[2]);
    queries->padding[i] =
        ROUNDING_PADDING(fabsf(x) + fabsf(y) + fabsf(z) + query->distance * crowd->params.per_coarse);
    queries->furthest[i] = bound_for(packet, queries, i, query->distance);
    queries->mask[i] = query->filter.mask;
    queries->team[i] = query->filter.team;
    queries->excludes_team[i] = (uint32_t)query->filter.wants_team - 1;
    queries->ignored[0][i] = (uint32_t)query->filter.ignore_id;
    queries->ignored[1][i] = (uint32_t)(query->filter.ignore_id >> 32);
    queries->ignores_any |= query->filter.ignore_id != 0;
}

INLINE words passes_filter(const struct round *round, const struct targets *targets, size_t slot) {
    const struct packet_lanes *queries = round->queries;
    const words teammate =
        words_equal(words_load(&queries->team[round->first]), words_splat(targets->tags[slot] & TAG_TEAM));
    return words_have(round->masks, targets->layers[slot]) &
           (teammate ^ words_load(&queries->excludes_team[round->first]));
}

INLINE words is_not_ignored(const struct round *round, uint64_t id) {
    const words low = words_load(&round->queries->ignored[0][round->first]) ^ (uint32_t)id;
    const words high = words_load(&round->queries->ignored[1][round->first]) ^ (uint32_t)(id >> 32);
    return words_have(low | high, UINT32_MAX);
}

INLINE lanes gaps_to(const struct round *round, const struct targets *targets, size_t slot) {
    const struct packet_lanes *queries = round->queries;
    const lanes x = lanes_load(&queries->x[round->first]) - targets->x[slot];
    const lanes y = lanes_load(&queries->y[round->first]) - targets->y[slot];
    const lanes height = lanes_load(&queries->z[round->first]);
    const lanes z = lanes_positive(lanes_max(targets->low[slot] - height, height - targets->high[slot]));
    return lanes_sqrt(x * x + y * y + z * z) - targets->radius[slot];
}

/* For packets further along the row. */
INLINE void prefetch_bodies(const struct crowd *crowd, uint32_t slot) {
    if (slot >= crowd->broad.grid.slot_count) return;
    prefetch_lines(crowd->slots.starts[slot / GROUP_SLOTS].feet, offsetof(struct start_group, mass));
    prefetch_lines(crowd->slots.groups[slot / GROUP_SLOTS].moved, sizeof crowd->slots.groups->moved);
    prefetch_lines(&crowd->slots.spine_traits[slot], GROUP_SLOTS * sizeof(struct spine_traits));
    prefetch_lines(&crowd->slots.entries[slot], GROUP_SLOTS * sizeof *crowd->slots.entries);
}

/* False once the round has cost too much. Slots count whether or not they are skipped. */
INLINE bool scan_slots(struct round *round, size_t slot, size_t end) {
    round->steps += RUN_STEPS + (uint32_t)(end - slot);
    if (round->steps > ROUND_STEPS) return false;
    const struct targets *targets = round->packet->targets;
    prefetch_bodies(round->packet->crowd, (uint32_t)end + 2 * GROUP_SLOTS);
    struct nearest_two *best = &round->best;
    while (slot < end) {
        words accepted = passes_filter(round, targets, slot);
        if (!mask_any(accepted)) {
            slot += targets->run_lengths[slot];
            continue;
        }
        if (round->queries->ignores_any)
            accepted &= is_not_ignored(round, round->packet->crowd->slots.entries[slot].id);
        const lanes gap = lanes_select(accepted, gaps_to(round, targets, slot), lanes_splat(INFINITY));
        best->slot = words_select(lanes_less(gap, best->gap), words_splat((uint32_t)slot), best->slot);
        best->second_gap = lanes_min(best->second_gap, lanes_max(best->gap, gap));
        best->gap = lanes_min(best->gap, gap);
        slot++;
    }
    return true;
}

/* Foreign slots from other tiles do no harm: one that is met twice ties with itself. */
INLINE bool scan_tier(struct round *round, uint32_t index, struct box2 box) {
    const struct crowd *crowd = round->packet->crowd;
    const struct tier *tier = &crowd->broad.grid.tiers[index];
    if (tier->count <= FEW_MEMBERS)
        return scan_slots(round, tier->first_slot, tier->first_slot + tier->count);
    const struct cell_box cells =
        cells_of(&crowd->broad.grid, tier, box2_expand(box, round->packet->targets->margins[index]));
    for (uint32_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint32_t column = cells.low[0], last; column <= cells.high[0]; column = last + 1) {
            last = last_in_tile(tier, column, cells.high[0]);
            const uint32_t *starts = cell_starts(crowd, tier, column, row);
            if (!scan_slots(round, starts[0], starts[last - column + 1])) return false;
        }
    }
    return true;
}

INLINE struct box2 box_of(const struct round *round, uint32_t pending, const float *bounds) {
    struct box2 box = EMPTY_BOX2;
    FOR_EACH_BIT (lane, pending) {
        const float x = round->queries->x[round->first + lane], y = round->queries->y[round->first + lane];
        box = box2_union(box, box2_expand((struct box2){{x, y}, {x, y}}, bounds[lane]));
    }
    return box;
}

/* Tests the leaders exactly. A short loop for each step lets the processor overlap the lanes. */
INLINE void test_best(struct query_packet *packet, const struct round *round, uint32_t pending,
                      uint32_t found) {
    uint32_t slots[LANE_COUNT];
    words_store(slots, round->best.slot);
    struct hit_candidate *candidates = &packet->candidates[round->first];
    struct capsule *bodies = &packet->bodies[round->first];
    for (uint32_t left = pending & ~found; left; left &= left - 1)
        candidates[lowest_bit(left)].distance = INFINITY;
    FOR_EACH_BIT (lane, found) {
        bodies[lane] = final_capsule(packet->crowd, slots[lane]);
        candidates[lane].id = packet->crowd->slots.entries[slots[lane]].id;
        candidates[lane].source = slots[lane];
    }
    FOR_EACH_BIT (lane, found) {
        const struct prepared_query *query = &packet->queries[round->first + lane];
        const float distance = query_distance(query, JOSTLE_QUERY_NEAREST, &bodies[lane]);
        candidates[lane].distance = distance <= query->distance ? distance : INFINITY;
    }
}

/* Returns the lanes for which nobody else, seen or not, can be as near as the leader. */
INLINE uint32_t resolved_lanes(struct query_packet *packet, const struct round *round, uint32_t pending,
                               const float *bounds) {
    test_best(packet, round, pending, pending & ~less_bits(lanes_load(bounds), round->best.gap));
    float second_gaps[LANE_COUNT];
    lanes_store(second_gaps, round->best.second_gap);
    uint32_t resolved = 0;
    FOR_EACH_BIT (lane, pending) {
        const uint32_t i = round->first + lane;
        const float distance = minf(packet->candidates[i].distance, packet->queries[i].distance);
        const float bound = bound_for(packet, round->queries, i, distance);
        resolved |= (uint32_t)((bound <= bounds[lane]) & (bound - TIE_DISCOUNT < second_gaps[lane])) << lane;
    }
    return resolved;
}

/* Returns which of the open lanes it settled. */
static uint32_t run_round(struct query_packet *packet, const struct packet_lanes *queries, uint32_t first,
                          uint32_t pending, float reaches) {
    const struct grid *grid = &packet->crowd->broad.grid;
    struct round round = {.packet = packet,
                          .queries = queries,
                          .first = first,
                          .masks = words_have(bit_at(words_counting()), pending) &
                                   words_load(&queries->mask[first]),
                          .best = {lanes_splat(INFINITY), lanes_splat(INFINITY), words_splat(0)}};
    float bounds[LANE_COUNT];
    lanes_store(bounds, lanes_at_most(lanes_load(&queries->furthest[first]),
                                      reaches * grid->tiers[packet->targets->main_tier].max_reach));
    const struct box2 box = box_of(&round, pending, bounds);
    bool whole = packet->targets->outlier_count == 0 || !may_have_outliers(packet->targets, box);
    for (uint32_t tier = 0; whole && tier < grid->tier_count; tier++) whole = scan_tier(&round, tier, box);
    packet->steps += min_u32(round.steps, ROUND_STEPS);
    return whole ? resolved_lanes(packet, &round, pending, bounds) : 0;
}

void LANES_NAME(find_nearest)(struct query_packet *packet) {
    struct packet_lanes queries;
    if (packet->count < PACKET_QUERIES) memset(&queries, 0, sizeof queries);
    queries.ignores_any = false;
    for (uint32_t i = 0; i < packet->count; i++) load_query_lane(packet, &queries, i);
    packet->resolved = packet->steps = 0;
    for (uint32_t first = 0; first < packet->count; first += LANE_COUNT) {
        const uint32_t all = ((1U << packet->count) - 1) >> first & ALL_LANES;
        uint32_t resolved = run_round(packet, &queries, first, all, NEAR_REACHES);
        if (count_bits(all ^ resolved) >= (packet->exhaustive ? 1 : MIN_ACTIVE_LANES))
            resolved |= run_round(packet, &queries, first, all ^ resolved, FAR_REACHES);
        packet->resolved |= resolved << first;
    }
}
