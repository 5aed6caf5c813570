/* Searches among the targets (targets.h), for one query or for a packet of queries. The kernels are in
 * agent_search_simd.c and nearest_packet_simd.c. */
#pragma once
#include "daemon/engine/physics/query/shape_cast.h"
#include "daemon/engine/physics/query/targets.h"

struct box2 {
    float low[2], high[2];
};

static inline struct box2 box2_expand(struct box2 box, float margin) {
    return (struct box2){{box.low[0] - margin, box.low[1] - margin},
                         {box.high[0] + margin, box.high[1] + margin}};
}

struct cell_box {
    uint32_t low[2], high[2];
};

static inline struct cell_box cells_of(const struct grid *grid, const struct tier *tier, struct box2 box) {
    return (struct cell_box){{cell_at(grid, tier, 0, box.low[0]), cell_at(grid, tier, 1, box.low[1])},
                             {cell_at(grid, tier, 0, box.high[0]), cell_at(grid, tier, 1, box.high[1])}};
}

/* A hit's index counts from the first agent of the member that asks. */
static inline uint32_t hit_index(const struct crowd *crowd, const struct target *target) {
    const uint32_t own_index = target->index - crowd->queries.request.first_agent;
    return own_index < crowd->queries.request.agent_count ? own_index : UINT32_MAX;
}

/* ---- The hit list ----
 * The nearest hits of one query so far: a bounded max-heap by distance, until hit_list_sort. */

#define SOURCE_GEOMETRY 0x80000000U

struct hit_candidate {
    uint64_t id;
    float distance;
    uint32_t source; /* a slot, or SOURCE_GEOMETRY | an index into the query's hits on geometry */
};

struct hit_list {
    struct hit_candidate *candidates;
    uint32_t count, capacity;
    bool reports_overflow; /* the search must find out whether there are more hits than fit */
    bool has_more;
    bool closed; /* the list is full, and only a hit nearer than its furthest can change the result */
    float bound; /* hits beyond this distance cannot change the result; negative if no hit can */
};

/* Orders by distance and then id. An agent comes before geometry with the same id. */
INLINE bool candidate_precedes(const struct hit_candidate *a, const struct hit_candidate *b) {
    if (a->distance != b->distance) return a->distance < b->distance;
    return a->id != b->id ? a->id < b->id : a->source < b->source;
}

INLINE void hit_list_restart(struct hit_list *list, float bound) {
    list->count = 0;
    list->has_more = list->closed = false;
    list->bound = bound;
}

/* Replaces the root of a heap of `count` candidates, and restores the heap order. */
INLINE void replace_furthest(struct hit_candidate *heap, uint32_t count, struct hit_candidate candidate) {
    HEAP_SIFT_DOWN(heap, count, 0, candidate, candidate_precedes);
}

INLINE void hit_list_add(struct hit_list *list, struct hit_candidate candidate) {
    if (!(candidate.distance <= list->bound)) return;
    struct hit_candidate *heap = list->candidates;
    if (list->count < list->capacity) {
        uint32_t node = list->count++;
        for (; node > 0 && candidate_precedes(&heap[(node - 1) / 2], &candidate); node = (node - 1) / 2)
            heap[node] = heap[(node - 1) / 2];
        heap[node] = candidate;
        if (list->count < list->capacity || list->reports_overflow) return;
    } else {
        list->has_more = true;
        if (list->capacity > 0 && candidate_precedes(&candidate, &heap[0]))
            replace_furthest(heap, list->count, candidate);
    }
    list->closed = true;
    list->bound = list->capacity > 0 ? heap[0].distance : -1.0f;
}

INLINE void hit_list_sort(struct hit_list *list) {
    for (uint32_t count = list->count; count > 1; count--) {
        const struct hit_candidate furthest = list->candidates[0];
        replace_furthest(list->candidates, count - 1, list->candidates[count - 1]);
        list->candidates[count - 1] = furthest;
    }
}

/* ---- One query ---- */

/* A query's result until it is delivered. A query with several hits writes them to the game directly. */
struct query_output {
    jostle_answer answer;
    jostle_hit single_hit;
};

struct query_job {
    const jostle_query *query;    /* valid, or all zero if it was rejected */
    struct query_output *output;  /* may share memory with `query` */
    uint32_t bucket;              /* the query's sort key */
    uint32_t first_hit, capacity; /* the range of the hit array that is reserved for this query */
    float eye_height;             /* how far above its position its lines of sight start */
};

/* Whether the query starts among agents that its filter rejects, as a search for enemies does within an army.
 * A short search would then be wasted. */
static inline bool starts_among_rejected(const struct targets *targets, const struct query_job *job,
                                         const struct filter *filter) {
    enum { REJECTED_RUN_SLOTS = 8 };
    const uint32_t slot =
        targets->bucket_starts[targets->grid.tiers[targets->main_tier].first_bucket + job->bucket];
    return filter_rejects_run(targets, filter, slot, REJECTED_RUN_SLOTS);
}

/* Work is counted in steps, each about the cost of culling one slot. Every instruction set counts the same
 * steps, so a search that exceeds its budget is truncated at the same point on all of them. */
enum { RUN_STEPS = 16, EXACT_STEPS = 32, QUERY_STEPS = 1 << 19, STEPS_PER_HIT = 512 };

/* Steps of shape_cast.h cost more. A query's lines of sight have a budget of their own, in those steps. */
enum { STEPS_PER_CAST_STEP = 32, QUERY_SIGHT_STEPS = 1 << 18 };

/* The lines of sight of one query. */
struct viewpoint {
    dvec3 eye;
    struct sight sight;
};

struct agent_search {
    const struct crowd *crowd;
    const struct targets *targets;
    struct prepared_query query;
    struct hit_list list;
    int64_t steps_left;          /* negative once the search has been truncated */
    uint32_t team_bits;          /* the filter accepts only teams that have their bit here, modulo 32 */
    struct viewpoint *viewpoint; /* NULL unless it wants only what is in sight */
};

/* Truncates the search once its lines have used up their budget. */
static inline bool search_sees(struct agent_search *search, dvec3 point, uint64_t skipped_id) {
    struct sight *sight = &search->viewpoint->sight;
    if (sight->steps <= QUERY_SIGHT_STEPS)
        return line_is_clear(sight, search->viewpoint->eye, point, skipped_id);
    if (search->steps_left >= 0) search->steps_left = -1;
    return false;
}

static inline uint32_t team_bits_of(const struct crowd *crowd, const jostle_filter *filter) {
    return filter->team_rule == JOSTLE_TEAM_HOSTILE
               ? hostile_bits(&crowd->hostilities, filter->team, ALL_TEAM_GROUPS)
               : UINT32_MAX;
}

/* ---- A packet of queries ----
 * Queries that start close together and each want only the nearest agent, searched with one in each SIMD
 * lane.
 *
 * The kernel resolves a query only with the exact answer, and only if it would also resolve it in an
 * exhaustive packet of one. So answers depend neither on the packing nor on the SIMD width. It ignores sight,
 * and tests hostility only by team_bits, so the caller must confirm the hits of such queries. */

enum { PACKET_QUERIES = GROUP_SLOTS };

struct query_packet {
    const struct crowd *crowd;
    const struct targets *targets;
    uint32_t count;
    bool exhaustive; /* run the long-range scan even if too few queries remain to make it worthwhile */
    const struct query_job *jobs;

    uint32_t resolved;              /* a bit for each query whose output it has written */
    uint32_t steps;                 /* the work done */
    uint32_t slots[PACKET_QUERIES]; /* of the resolved queries' hits */
};
