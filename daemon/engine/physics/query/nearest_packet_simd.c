/* Answers a packet of nearest-agent queries, with a query in each SIMD lane. Every lane is tested against
 * every slot of the cells that any lane reaches. A query with a near tie or a dense pile in range is left
 * unresolved, for search_agents. agent_search.h and targets.h define the terms.
 *
 * The loops over all lanes are written so that the compiler can vectorise them for doubles. */
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/query/agent_search.h"

enum { MAX_SCAN_STEPS = 2048, SMALL_TIER_SLOTS = 16, MIN_ACTIVE_LANES = (LANE_COUNT + 3) / 4 };

/* The ranges of the first and second scans, in multiples of the main tier's max_reach. */
#define NEAR_REACHES 1.3f
#define FAR_REACHES 20.0f

struct query_lanes {
    double from[3][LANE_COUNT];
    lanes x, y, z, padding, furthest; /* in grid space */
    lanes distance;
    words mask, team, excludes_team, team_bits, ignored[2];
    bool ignores_any, has_team_bits;
};

/* `queries` has one for every lane. This does what query_prepare and filter_from do. */
INLINE void load_queries(const struct query_packet *packet, const jostle_query *const *queries,
                         struct query_lanes *loaded) {
    const struct step_params *params = &packet->crowd->params;
    const struct targets *targets = packet->targets;
    jostle_filter filters[LANE_COUNT];
    float distances[LANE_COUNT], places[3][GROUP_SLOTS];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        loaded->from[0][lane] = queries[lane]->position[0];
        loaded->from[1][lane] = queries[lane]->position[params->y_axis];
        loaded->from[2][lane] = queries[lane]->position[params->z_axis];
        distances[lane] = queries[lane]->distance;
        filters[lane] = queries[lane]->filter;
    }
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        places[0][lane] = to_grid_space(targets, 0, loaded->from[0][lane]);
        places[1][lane] = to_grid_space(targets, 1, loaded->from[1][lane]);
        places[2][lane] = to_grid_height(targets, loaded->from[2][lane]);
    }
    const lanes3 place = load3(places[0]);
    loaded->x = place.x;
    loaded->y = place.y;
    loaded->z = place.z;
    loaded->distance = lanes_at_most(lanes_load(distances), MAX_QUERY_DISTANCE_M * params->metre);
    loaded->padding = ROUNDING_PADDING(lanes_abs(place.x) + lanes_abs(place.y) + lanes_abs(place.z));
    loaded->furthest =
        loaded->distance * (targets->coarse_per_unit * (1.0f + ROUNDING_PADDING(1.0f))) + loaded->padding;

    lanes filter[4];
    LOAD_ROWS4(filters, NULL, filter);
    const words mask = lanes_bits(filter[2]), team = lanes_bits(filter[3]) & 0xffffU,
                rule = lanes_bits(filter[3]) >> 16;
    loaded->ignored[0] = lanes_bits(filter[0]);
    loaded->ignored[1] = lanes_bits(filter[1]);
    loaded->ignores_any = mask_any(words_have(loaded->ignored[0] | loaded->ignored[1], UINT32_MAX));
    loaded->mask = mask | words_lack(mask, UINT32_MAX);
    const words is_by_table = words_equal(rule, words_splat(JOSTLE_TEAM_HOSTILE));
    loaded->team = words_select(words_equal(rule, words_splat(JOSTLE_TEAM_ANY)) | is_by_table |
                                    words_lack(team, UINT32_MAX),
                                words_splat(NO_TEAM), team);
    loaded->excludes_team = ~words_equal(rule, words_splat(JOSTLE_TEAM_ALLIES));
    loaded->has_team_bits = mask_any(is_by_table);
    loaded->team_bits = words_splat(UINT32_MAX);
    FOR_EACH_BIT (lane, mask_bits(is_by_table))
        set_word_in(&loaded->team_bits, lane, team_bits_of(packet->crowd, &filters[lane]));
}

/* ---- Scanning ---- */

/* A gap is a lower bound on a distance. The scan keeps the two smallest, and the slot of the smallest. */
struct packet_scan {
    const struct targets *targets;
    const struct query_lanes *queries;
    words masks; /* the layer masks, or 0 in inactive lanes */
    uint32_t steps;
    lanes gap, second_gap;
    words slot;
};

INLINE lanes gaps_to(const struct query_lanes *queries, const struct targets *targets, size_t slot) {
    const lanes x = queries->x - targets->x[slot], y = queries->y - targets->y[slot];
    const lanes z =
        lanes_max_zero(lanes_max(targets->low[slot] - queries->z, queries->z - targets->high[slot]));
    return lanes_sqrt(x * x + y * y + z * z) - targets->radius[slot];
}

/* Returns false once the scan is over budget. Skipped slots count too, so the cost ignores the filters. */
INLINE bool scan_slots(struct packet_scan *scan, size_t slot, size_t end) {
    scan->steps += RUN_STEPS + (uint32_t)(end - slot);
    if (scan->steps > MAX_SCAN_STEPS) return false;
    const struct targets *targets = scan->targets;
    const struct query_lanes *queries = scan->queries;
    while (slot < end) {
        words accepted =
            words_have(scan->masks, targets->layers[slot]) &
            (words_equal(queries->team, words_splat(targets->teams[slot])) ^ queries->excludes_team);
        if (queries->has_team_bits)
            accepted &= words_have(queries->team_bits, 1U << targets->teams[slot] % 32);
        if (!mask_any(accepted)) {
            slot += targets->run_lengths[slot];
            continue;
        }
        const uint64_t id = targets->entries[slot].id;
        PREFETCH(target_in(targets, (uint32_t)slot));
        if (queries->ignores_any)
            accepted &= words_have((queries->ignored[0] ^ (uint32_t)id) |
                                       (queries->ignored[1] ^ (uint32_t)(id >> 32)),
                                   UINT32_MAX);
        const lanes gap = lanes_select(accepted, gaps_to(queries, targets, slot), lanes_splat(INFINITY));
        scan->slot = words_select(lanes_less(gap, scan->gap), words_splat((uint32_t)slot), scan->slot);
        scan->second_gap = lanes_min(scan->second_gap, lanes_max(scan->gap, gap));
        scan->gap = lanes_min(scan->gap, gap);
        slot++;
    }
    return true;
}

/* Foreign slots need no check: a slot that is visited twice ties with itself, so it resolves nothing. */
INLINE bool scan_tier(struct packet_scan *scan, const struct tier *tier, struct box2 box) {
    if (tier->count <= SMALL_TIER_SLOTS)
        return scan_slots(scan, tier->first_slot, tier->first_slot + tier->count);
    const struct cell_box cells = cells_of(&scan->targets->grid, tier, box2_expand(box, tier->max_reach));
    for (uint32_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint32_t column = cells.low[0], last; column <= cells.high[0]; column = last + 1) {
            last = last_in_tile(tier, column, cells.high[0]);
            const uint32_t *starts = target_starts(scan->targets, tier, column, row);
            if (!scan_slots(scan, starts[0], starts[last - column + 1])) return false;
        }
    }
    return true;
}

INLINE float least_of(words chosen, lanes values) {
    return lanes_reduce_min(lanes_select(chosen, values + 0.0f, lanes_splat(INFINITY)));
}

INLINE struct box2 box_around(const struct query_lanes *queries, words pending, lanes bounds) {
    return (struct box2){
        {least_of(pending, queries->x - bounds), least_of(pending, queries->y - bounds)},
        {-least_of(pending, -(queries->x + bounds)), -least_of(pending, -(queries->y + bounds))}};
}

/* ---- The exact test, which gives the same bits as query_distance and query_contact ---- */

struct exact_hits {
    const struct target *targets[LANE_COUNT];
    double point[3][LANE_COUNT];
    float normal[3][LANE_COUNT], distance[LANE_COUNT];
};

INLINE void test_best(const struct packet_scan *scan, struct exact_hits *restrict hits) {
    double feet[3][LANE_COUNT], radius[LANE_COUNT], spine[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const struct capsule *body =
            &(hits->targets[lane] = target_in(scan->targets, word_in(&scan->slot, lane)))->body;
        feet[0][lane] = body->feet[0];
        feet[1][lane] = body->feet[1];
        feet[2][lane] = body->feet[2];
        radius[lane] = body->radius;
        spine[lane] = body->spine;
    }
    const double(*from)[LANE_COUNT] = scan->queries->from;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const double x = from[0][lane] - feet[0][lane], y = from[1][lane] - feet[1][lane],
                     z = from[2][lane] - feet[2][lane] - radius[lane];
        const double height = dclamp(z, 0.0, spine[lane]), length = dvec_length((dvec3){x, y, z - height});
        const double inverse = 1.0 / length;
        const bool is_off_spine = length > MIN_OUTWARD_RADII * radius[lane];
        const dvec3 normal = {is_off_spine ? x * inverse : 1.0, is_off_spine ? y * inverse : 0.0,
                              is_off_spine ? (z - height) * inverse : 0.0};
        hits->distance[lane] = (float)dmax(length - radius[lane], 0.0);
        hits->point[0][lane] = feet[0][lane] + normal.x * radius[lane];
        hits->point[1][lane] = feet[1][lane] + normal.y * radius[lane];
        hits->point[2][lane] = feet[2][lane] + radius[lane] + height + normal.z * radius[lane];
        hits->normal[0][lane] = (float)normal.x;
        hits->normal[1][lane] = (float)normal.y;
        hits->normal[2][lane] = (float)normal.z;
    }
}

INLINE void write_hit(const struct crowd *crowd, const struct exact_hits *hits, uint32_t lane,
                      jostle_hit *hit) {
    const uint32_t y_axis = crowd->params.y_axis, z_axis = crowd->params.z_axis;
    hit->id = hits->targets[lane]->id;
    hit->point[0] = hits->point[0][lane];
    hit->point[1] = hits->point[y_axis][lane];
    hit->point[2] = hits->point[z_axis][lane];
    hit->normal[0] = hits->normal[0][lane];
    hit->normal[1] = hits->normal[y_axis][lane];
    hit->normal[2] = hits->normal[z_axis][lane];
    hit->distance = hits->distance[lane];
    hit->kind = JOSTLE_KIND_AGENT;
    hit->index = hit_index(crowd, hits->targets[lane]);
}

/* Answers the lanes whose whole range has been scanned, when no lane has found anything, and returns them. */
INLINE words resolve_empty(const struct query_packet *packet, const struct query_lanes *queries,
                           uint32_t first, words pending, lanes bounds) {
    const words resolved = pending & lanes_less_equal(queries->furthest, bounds);
    FOR_EACH_BIT (lane, mask_bits(resolved)) {
        const struct query_job *job = &packet->jobs[first + lane];
        job->output->answer = (jostle_answer){.first_hit = job->first_hit};
    }
    return resolved;
}

/* Answers the lanes in which no other agent, scanned or not, can be as near as the best one, and returns
 * them. */
INLINE words resolve(struct query_packet *packet, const struct packet_scan *scan, uint32_t first,
                     words pending, lanes bounds) {
    const struct query_lanes *queries = scan->queries;
    if (!mask_any(lanes_under(scan->gap, INFINITY)))
        return resolve_empty(packet, queries, first, pending, bounds);
    struct exact_hits hits;
    test_best(scan, &hits);
    const words is_hit =
        lanes_under(scan->gap, INFINITY) & lanes_less_equal(lanes_load(hits.distance), queries->distance);
    const lanes bound = lanes_select(is_hit, lanes_load(hits.distance), queries->distance) *
                            (scan->targets->coarse_per_unit * (1.0f + ROUNDING_PADDING(1.0f))) +
                        queries->padding;
    const words resolved = pending & lanes_less_equal(bound, bounds) & lanes_less(bound, scan->second_gap);
    FOR_EACH_BIT (lane, mask_bits(resolved)) {
        const struct query_job *job = &packet->jobs[first + lane];
        job->output->answer = (jostle_answer){job->first_hit, word_in(&is_hit, lane) & 1U, 0, 0};
        write_hit(packet->crowd, &hits, lane, &job->output->single_hit);
        packet->slots[first + lane] = word_in(&scan->slot, lane);
    }
    return resolved;
}

/* Searches for the pending lanes out to `reaches` times max_reach, and returns those that it resolved. */
static uint32_t scan_packet(struct query_packet *packet, const struct query_lanes *queries, uint32_t first,
                            uint32_t pending_bits, float reaches) {
    const struct grid *grid = &packet->targets->grid;
    const words pending = words_have(bit_at(words_counting()), pending_bits);
    struct packet_scan scan = {
        packet->targets,       queries,       pending & queries->mask, 0, lanes_splat(INFINITY),
        lanes_splat(INFINITY), words_splat(0)};
    const lanes bounds =
        lanes_at_most(queries->furthest, reaches * grid->tiers[packet->targets->main_tier].max_reach);
    const struct box2 box = box_around(queries, pending, bounds + queries->padding);
    bool complete = true;
    for (uint32_t tier = 0; complete && tier < grid->tier_count; tier++)
        complete = scan_tier(&scan, &grid->tiers[tier], box);
    packet->steps += min_u32(scan.steps, MAX_SCAN_STEPS);
    return complete ? mask_bits(resolve(packet, &scan, first, pending, bounds)) : 0;
}

void LANES_NAME(find_nearest)(struct query_packet *packet) {
    packet->resolved = packet->steps = 0;
    for (uint32_t first = 0; first < packet->count; first += LANE_COUNT) {
        const jostle_query *raw[LANE_COUNT];
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            raw[lane] = packet->jobs[min_u32(first + lane, packet->count - 1)].query;
        struct query_lanes queries;
        load_queries(packet, raw, &queries);
        const uint32_t all = first_lanes(packet->count - first);
        const struct filter filter = filter_from(&raw[0]->filter, &packet->crowd->hostilities);
        const bool skips_near =
            !packet->exhaustive && starts_among_rejected(packet->targets, &packet->jobs[first], &filter);
        uint32_t resolved = skips_near ? 0 : scan_packet(packet, &queries, first, all, NEAR_REACHES);
        if (count_bits(all ^ resolved) >= (packet->exhaustive ? 1 : MIN_ACTIVE_LANES))
            resolved |= scan_packet(packet, &queries, first, all ^ resolved, FAR_REACHES);
        packet->resolved |= resolved << first;
    }
}
