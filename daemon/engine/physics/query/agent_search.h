/* Searches among the agents, for one query or for a packet of queries. The kernels that build and search
 * these structures are in targets_simd.c and agent_search_simd.c.
 *
 * A search reuses the broad phase's grid (broadphase/hash_grid.h). A tier is one resolution of that grid, a
 * slot is an agent's index in grid order, and a batch is up to 512 slots of one tier. An agent's reach is its
 * radius plus the distance that it was predicted to move in the frame.
 *
 * The grid holds the positions at the start of the frame, but queries need the final ones. Each tier
 * therefore has a margin, which bounds how far its agents' capsules extend from their cells. The few agents
 * that moved farther are outliers: they widen no margin, and are found through a tree of boxes instead.
 *
 * Threads: one task builds each batch's targets, one thread finishes them, and then any number may search. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/query/query_kinds.h"

/* ---- Grid space ----
 * Agents are culled in grid space: floats, in coarse units (1 to 2 mm), from the grid's minimum corner. */

static inline float to_grid_space(const struct crowd *crowd, uint32_t axis, double coordinate) {
    return (float)(coordinate * (double)crowd->params.coarse_per_unit - (double)crowd->broad.grid.low[axis]);
}

static inline float to_grid_height(const struct crowd *crowd, double height) {
    return (float)(height * (double)crowd->params.coarse_per_unit);
}

/* Covers the grid's rounding to whole coarse units, and float error in values of up to `size`. */
#define GRID_PADDING 2.0f
#define ROUNDING_PADDING(size) (GRID_PADDING + (size)*0x1p-21f)

/* Returns the column (axis 0) or row (axis 1) of a coordinate in grid space, clamped to the grid. */
static inline uint32_t cell_at(const struct grid *grid, const struct tier *tier, uint32_t axis,
                               float coordinate) {
    const float low = coordinate > 0.0f ? coordinate : 0.0f, high = 0x1.fffffep31f;
    const uint32_t offset = (uint32_t)(low < high ? low : high);
    return tier_cell(tier, axis, offset < grid->span[axis] ? offset : grid->span[axis]);
}

struct box2 {
    float low[2], high[2];
};

#define EMPTY_BOX2 ((struct box2){{INFINITY, INFINITY}, {-INFINITY, -INFINITY}})

static inline struct box2 box2_union(struct box2 a, struct box2 b) {
    return (struct box2){{minf(a.low[0], b.low[0]), minf(a.low[1], b.low[1])},
                         {maxf(a.high[0], b.high[0]), maxf(a.high[1], b.high[1])}};
}

static inline struct box2 box2_expand(struct box2 box, float margin) {
    return (struct box2){{box.low[0] - margin, box.low[1] - margin},
                         {box.high[0] + margin, box.high[1] + margin}};
}

static inline bool box2_overlap(struct box2 a, struct box2 b) {
    return a.low[0] <= b.high[0] && a.high[0] >= b.low[0] && a.low[1] <= b.high[1] && a.high[1] >= b.low[1];
}

struct cell_box {
    uint32_t low[2], high[2];
};

static inline struct cell_box cells_of(const struct grid *grid, const struct tier *tier, struct box2 box) {
    return (struct cell_box){{cell_at(grid, tier, 0, box.low[0]), cell_at(grid, tier, 1, box.low[1])},
                             {cell_at(grid, tier, 0, box.high[0]), cell_at(grid, tier, 1, box.high[1])}};
}

/* ---- Targets ---- */

enum { TAG_TEAM = 0xffff, TAG_OUTLIER = 1 << 17 };
enum { OUTLIER_TREE_DEPTH = 32 };

struct target_batch {
    float margin;
    uint32_t first_outlier, end_outlier; /* a range of slots that contains all its outliers */
    struct box2 outlier_box;
};

/* The agents as queries see them, by slot: at their final positions, with their uncompressed radii. */
struct targets {
    float *x, *y, *low, *high; /* each capsule's axis in grid space: (x, y), from z = low to z = high */
    float *radius;             /* padded to cover the rounding of the axis */
    uint32_t *tags, *layers;
    uint16_t *run_lengths; /* from each slot, at least this many consecutive slots have one team and layer */
    struct target_batch *batches;

    float margins[MAX_TIERS];
    uint32_t main_tier;        /* the tier with the most agents */
    uint32_t outlier_count;    /* the number of batches that have outliers */
    uint32_t *outlier_batches; /* element i is the batch of leaf outlier_count + i */
    struct box2 *outlier_tree; /* the root is node 1, and the children of node n are 2n and 2n + 1 */
};

/* Repeats the writeback's arithmetic exactly, since results in the game's memory must not be read back. */
INLINE struct capsule final_capsule(const struct crowd *crowd, uint32_t slot) {
    struct capsule body = {.radius = *START(crowd, slot, radius),
                           .spine = crowd->slots.spine_traits[slot].spine};
    for (uint32_t axis = 0; axis < 3; axis++)
        body.feet[axis] = *START(crowd, slot, feet[axis]) + (double)(*STATE(crowd, slot, moved[axis]) + 0.0f);
    const float fallen = *STATE(crowd, slot, moved[2]);
    if (RARELY(fallen != 0.0f && fallen == *STATE(crowd, slot, floor)))
        body.feet[2] =
            floor_height_of(&crowd->params, &crowd->input.staged[crowd->slots.entries[slot].index]);
    return body;
}

static inline bool continues_run(const struct targets *targets, uint32_t slot) {
    return (((targets->tags[slot] ^ targets->tags[slot - 1]) & TAG_TEAM) |
            (targets->layers[slot] ^ targets->layers[slot - 1])) == 0;
}

/* Whether the filter rejects all `count` slots from `slot` on, as far as the run lengths can show. */
static inline bool filter_rejects_run(const struct targets *targets, const struct filter *filter,
                                      uint32_t slot, uint32_t count) {
    const bool accepted = filter_accepts(filter, targets->layers[slot], targets->tags[slot] & TAG_TEAM);
    const bool is_one_run = targets->run_lengths[slot] >= count;
    return !accepted & is_one_run;
}

/* ---- The hit list ----
 * The nearest hits of one query so far: a bounded max-heap by distance, until hit_list_sort. */

#define SOURCE_GEOMETRY 0x80000000U

struct hit_candidate {
    uint64_t id;
    float distance;
    uint32_t source; /* a slot, or SOURCE_GEOMETRY | an index into the sweep's hits on geometry */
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

/* Work is counted in steps, each about the cost of culling one slot. Every instruction set counts the same
 * steps, so a search that exceeds its budget is truncated at the same point on all of them. */
enum { RUN_STEPS = 16, EXACT_STEPS = 32, QUERY_STEPS = 1 << 19, STEPS_PER_HIT = 512 };

struct agent_search {
    const struct crowd *crowd;
    const struct targets *targets;
    struct prepared_query query;
    struct hit_list list;
    int64_t steps_left; /* negative once the search has been truncated */
};

/* ---- A packet of queries ----
 * Queries that start close together and each want only the nearest agent, searched with one in each SIMD
 * lane.
 *
 * The kernel resolves a query only with the exact answer, and only if it would also resolve it in an
 * exhaustive packet of one. So answers depend neither on the packing nor on the SIMD width. */

enum { PACKET_QUERIES = GROUP_SLOTS };

struct query_packet {
    const struct crowd *crowd;
    const struct targets *targets;
    uint32_t count;
    bool exhaustive; /* run the long-range scan even if too few queries remain to make it worthwhile */
    struct prepared_query queries[PACKET_QUERIES];

    uint32_t resolved;                               /* a bit for each query that was answered */
    struct hit_candidate candidates[PACKET_QUERIES]; /* the distance is infinite if no agent is in range */
    struct capsule bodies[PACKET_QUERIES];           /* of the candidates */
    uint32_t steps;                                  /* the work done */
};
