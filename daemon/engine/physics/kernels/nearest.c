/* Finds the nearest agent for each query of a party. Every lane is tested against each slot of the cells that
 * any of them reaches. Near ties, dense heaps and loose agents are left to hunt.c. */
#include "daemon/engine/physics/hunt.h"
#include "daemon/engine/physics/kernels/block.h"
#include "daemon/engine/physics/party.h"

enum { ROUND_STEPS = 2048, FEW_MEMBERS = 16, WORTH_LANES = (LANE_COUNT + 3) / 4 };

/* How far its two rounds look, in reaches of the usual agent. */
#define NEAR_REACHES 1.05f
#define FAR_REACHES 16.0f

/* A bound and a gap are both padded for the grid, which comparing them does not need. In a jam, all who touch
 * an agent are within millimetres of a tie. */
#define TIE_DISCOUNT (1.95f * GRID_PADDING)

/* The queries on the map, one array for each field. */
struct seekers {
    alignas(64) float x[PARTY_QUERIES], y[PARTY_QUERIES], z[PARTY_QUERIES];
    float padding[PARTY_QUERIES], furthest[PARTY_QUERIES];
    uint32_t mask[PARTY_QUERIES], team[PARTY_QUERIES], shuns_team[PARTY_QUERIES];
    uint32_t ignored[2][PARTY_QUERIES];
    bool ignores_any;
};

/* Gaps are no more than distances. */
struct leaders {
    lanes gap, second_gap;
    words slot;
};

struct round {
    const struct party *party;
    const struct seekers *seekers;
    uint32_t first; /* query, of the block */
    words masks;    /* of layers; 0 in the lanes that take no part */
    uint32_t steps;
    struct leaders leaders;
};

INLINE float bound_for(const struct party *party, const struct seekers *seekers, uint32_t i, float distance) {
    return distance * party->crowd->rules.per_coarse_tick + seekers->padding[i];
}

INLINE void place_seeker(const struct party *party, struct seekers *seekers, uint32_t i) {
    const struct crowd *crowd = party->crowd;
    const struct question *question = &party->questions[i];
    const float x = seekers->x[i] = to_map(crowd, 0, question->from[0]);
    const float y = seekers->y[i] = to_map(crowd, 1, question->from[1]);
    const float z = seekers->z[i] = to_map_height(crowd, question->from[2]);
    seekers->padding[i] =
        MAP_PADDING(fabsf(x) + fabsf(y) + fabsf(z) + question->distance * crowd->rules.per_coarse_tick);
    seekers->furthest[i] = bound_for(party, seekers, i, question->distance);
    seekers->mask[i] = question->filter.mask;
    seekers->team[i] = question->filter.team;
    seekers->shuns_team[i] = (uint32_t)question->filter.wants_team - 1;
    seekers->ignored[0][i] = (uint32_t)question->filter.ignore_id;
    seekers->ignored[1][i] = (uint32_t)(question->filter.ignore_id >> 32);
    seekers->ignores_any |= question->filter.ignore_id != 0;
}

INLINE words admit(const struct round *round, const struct targets *targets, size_t slot) {
    const struct seekers *seekers = round->seekers;
    const words teammate =
        words_equal(words_load(&seekers->team[round->first]), words_splat(targets->tags[slot] & TAG_TEAM));
    return words_have(round->masks, targets->layers[slot]) &
           (teammate ^ words_load(&seekers->shuns_team[round->first]));
}

INLINE words heed(const struct round *round, uint64_t id) {
    const words low = words_load(&round->seekers->ignored[0][round->first]) ^ (uint32_t)id;
    const words high = words_load(&round->seekers->ignored[1][round->first]) ^ (uint32_t)(id >> 32);
    return words_have(low | high, UINT32_MAX);
}

INLINE lanes gaps_to(const struct round *round, const struct targets *targets, size_t slot) {
    const struct seekers *seekers = round->seekers;
    const lanes x = lanes_load(&seekers->x[round->first]) - targets->x[slot];
    const lanes y = lanes_load(&seekers->y[round->first]) - targets->y[slot];
    const lanes height = lanes_load(&seekers->z[round->first]);
    const lanes z = lanes_positive(lanes_max(targets->low[slot] - height, height - targets->high[slot]));
    return lanes_sqrt(x * x + y * y + z * z) - targets->radius[slot];
}

/* For parties further along the row. */
INLINE void prefetch_bodies(const struct crowd *crowd, uint32_t slot) {
    if (slot >= crowd->grid.slot_count) return;
    prefetch_lines(crowd->starts[slot / GROUP_SLOTS].feet, offsetof(struct start_group, mass));
    prefetch_lines(crowd->groups[slot / GROUP_SLOTS].moved, sizeof crowd->groups->moved);
    prefetch_lines(&crowd->slots.natures[slot], GROUP_SLOTS * sizeof(struct nature));
    prefetch_lines(&crowd->members[slot], GROUP_SLOTS * sizeof *crowd->members);
}

/* False once the round has cost too much. Slots count whether or not they are skipped. */
INLINE bool scan_slots(struct round *round, size_t slot, size_t end) {
    round->steps += RUN_STEPS + (uint32_t)(end - slot);
    if (round->steps > ROUND_STEPS) return false;
    const struct targets *targets = round->party->targets;
    prefetch_bodies(round->party->crowd, (uint32_t)end + 2 * GROUP_SLOTS);
    struct leaders *leaders = &round->leaders;
    while (slot < end) {
        words admitted = admit(round, targets, slot);
        if (!mask_any(admitted)) {
            slot += targets->alike[slot];
            continue;
        }
        if (round->seekers->ignores_any) admitted &= heed(round, round->party->crowd->members[slot].id);
        const lanes gap = lanes_select(admitted, gaps_to(round, targets, slot), lanes_splat(INFINITY));
        leaders->slot =
            words_select(lanes_less(gap, leaders->gap), words_splat((uint32_t)slot), leaders->slot);
        leaders->second_gap = lanes_min(leaders->second_gap, lanes_max(leaders->gap, gap));
        leaders->gap = lanes_min(leaders->gap, gap);
        slot++;
    }
    return true;
}

/* Visitors from other tiles do no harm: one that is met twice ties with itself. */
INLINE bool scan_tier(struct round *round, uint32_t index, struct map_box box) {
    const struct crowd *crowd = round->party->crowd;
    const struct tier *tier = &crowd->grid.tiers[index];
    if (tier->count <= FEW_MEMBERS)
        return scan_slots(round, tier->first_slot, tier->first_slot + tier->count);
    const struct cell_box cells =
        cells_of(&crowd->grid, tier, box_grown(box, round->party->targets->margins[index]));
    for (uint32_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint32_t column = cells.low[0], last; column <= cells.high[0]; column = last + 1) {
            last = last_in_tile(tier, column, cells.high[0]);
            const uint32_t *starts = &crowd->bucket_starts[tier_bucket(tier, column, row)];
            if (!scan_slots(round, starts[0], starts[last - column + 1])) return false;
        }
    }
    return true;
}

INLINE struct map_box box_of(const struct round *round, uint32_t open, const float *bounds) {
    struct map_box box = NO_MAP_BOX;
    for (; open; open &= open - 1) {
        const uint32_t lane = lowest_bit(open);
        const float x = round->seekers->x[round->first + lane], y = round->seekers->y[round->first + lane];
        box = box_around(box, box_grown((struct map_box){{x, y}, {x, y}}, bounds[lane]));
    }
    return box;
}

/* Tests the leaders exactly. A short loop for each step lets the processor overlap the lanes. */
INLINE void pick_leaders(struct party *party, const struct round *round, uint32_t open, uint32_t found) {
    uint32_t slots[LANE_COUNT];
    words_store(slots, round->leaders.slot);
    struct pick *picks = &party->picks[round->first];
    struct upright *bodies = &party->bodies[round->first];
    for (uint32_t left = open & ~found; left; left &= left - 1) picks[lowest_bit(left)].distance = INFINITY;
    for (uint32_t left = found; left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        bodies[lane] = final_body(party->crowd, slots[lane]);
        picks[lane].id = party->crowd->members[slots[lane]].id;
        picks[lane].source = slots[lane];
    }
    for (uint32_t left = found; left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        const struct question *question = &party->questions[round->first + lane];
        const float distance = question_distance(question, JOSTLE_QUERY_NEAREST, &bodies[lane]);
        picks[lane].distance = distance <= question->distance ? distance : INFINITY;
    }
}

/* Returns the lanes for which nobody else, seen or not, can be as near as the leader. */
INLINE uint32_t judge(struct party *party, const struct round *round, uint32_t open, const float *bounds) {
    pick_leaders(party, round, open, open & ~less_bits(lanes_load(bounds), round->leaders.gap));
    float second_gaps[LANE_COUNT];
    lanes_store(second_gaps, round->leaders.second_gap);
    uint32_t settled = 0;
    for (; open; open &= open - 1) {
        const uint32_t lane = lowest_bit(open), i = round->first + lane;
        const float distance = least(party->picks[i].distance, party->questions[i].distance);
        const float bound = bound_for(party, round->seekers, i, distance);
        settled |= (uint32_t)((bound <= bounds[lane]) & (bound - TIE_DISCOUNT < second_gaps[lane])) << lane;
    }
    return settled;
}

/* Returns which of the open lanes it settled. */
static uint32_t run_round(struct party *party, const struct seekers *seekers, uint32_t first, uint32_t open,
                          float reaches) {
    const struct grid *grid = &party->crowd->grid;
    struct round round = {.party = party,
                          .seekers = seekers,
                          .first = first,
                          .masks =
                              words_have(bit_at(words_counting()), open) & words_load(&seekers->mask[first]),
                          .leaders = {lanes_splat(INFINITY), lanes_splat(INFINITY), words_splat(0)}};
    float bounds[LANE_COUNT];
    lanes_store(bounds, lanes_at_most(lanes_load(&seekers->furthest[first]),
                                      reaches * grid->tiers[party->targets->main_tier].widest));
    const struct map_box box = box_of(&round, open, bounds);
    bool whole = party->targets->loose_count == 0 || !targets_may_be_loose(party->targets, box);
    for (uint32_t tier = 0; whole && tier < grid->tier_count; tier++) whole = scan_tier(&round, tier, box);
    party->steps += round.steps < ROUND_STEPS ? round.steps : ROUND_STEPS;
    return whole ? judge(party, &round, open, bounds) : 0;
}

void LANES_NAME(find_nearest)(struct party *party) {
    struct seekers seekers;
    if (party->count < PARTY_QUERIES) memset(&seekers, 0, sizeof seekers);
    seekers.ignores_any = false;
    for (uint32_t i = 0; i < party->count; i++) place_seeker(party, &seekers, i);
    party->settled = party->steps = 0;
    for (uint32_t first = 0; first < party->count; first += LANE_COUNT) {
        const uint32_t all = ((1U << party->count) - 1) >> first & ALL_LANES;
        uint32_t settled = run_round(party, &seekers, first, all, NEAR_REACHES);
        if (count_bits(all ^ settled) >= (party->in_earnest ? 1 : WORTH_LANES))
            settled |= run_round(party, &seekers, first, all ^ settled, FAR_REACHES);
        party->settled |= settled << first;
    }
}
