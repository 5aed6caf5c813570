/* The state of a search among the agents, for one query or for a packet of them. The SIMD kernels in
 * agent_search_simd.c and nearest_agent_simd.c carry the searches out. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/heap.h"
#include "daemon/engine/physics/query/query_kinds.h"
#include "daemon/engine/physics/query/targets.h"
#include "daemon/engine/physics/simd/compiler.h"

/* ---- The hit list ----
 *
 * The nearest hits of one query so far: a heap with the furthest on top, until it is sorted. */

#define SOURCE_GEOMETRY 0x80000000U

struct hit_candidate {
    uint64_t id;
    float distance;
    uint32_t source; /* a slot, or SOURCE_GEOMETRY and an index among the sweep's hits on geometry */
};

struct hit_list {
    struct hit_candidate *candidates;
    uint32_t count, capacity;
    bool reports_overflow; /* the game wants to know if there are more than fit */
    bool has_more;
    bool closed; /* only a hit nearer than the furthest can still matter */
    float bound; /* no hit beyond this matters; negative when none does */
};

/* An agent comes before geometry with the same id. */
INLINE bool candidate_precedes(const struct hit_candidate *a, const struct hit_candidate *b) {
    if (a->distance != b->distance) return a->distance < b->distance;
    return a->id != b->id ? a->id < b->id : a->source < b->source;
}

INLINE void hit_list_restart(struct hit_list *list, float bound) {
    list->count = 0;
    list->has_more = list->closed = false;
    list->bound = bound;
}

/* Puts a candidate in place of the top of a heap of so many. */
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

/* A search's work is counted in steps, of about one slot culled, and alike on every instruction set. */
enum { RUN_STEPS = 16, EXACT_STEPS = 32, QUERY_STEPS = 1 << 19, STEPS_PER_HIT = 512 };

struct agent_search {
    const struct crowd *crowd;
    const struct targets *targets;
    struct prepared_query query;
    struct hit_list list;
    int64_t steps_left; /* negative once it has been cut short */
};

/* ---- A packet of queries ----
 *
 * Queries that start near each other and each want only the nearest agent. A kernel gives each a lane.
 *
 * It settles a query only with the exact answer, and never one that it would not also settle alone and
 * exhaustively. So it cannot matter which queries share a packet, nor how many lanes there are. */

enum { PACKET_QUERIES = GROUP_SLOTS };

struct query_packet {
    const struct crowd *crowd;
    const struct targets *targets;
    uint32_t count;
    bool exhaustive; /* it goes on even for too few queries to be worth the lanes */
    struct prepared_query queries[PACKET_QUERIES];

    uint32_t resolved;                               /* a bit for each query */
    struct hit_candidate candidates[PACKET_QUERIES]; /* of those; infinitely far if nobody is in range */
    struct capsule bodies[PACKET_QUERIES];           /* of the candidates */
    uint32_t steps;                                  /* work done, in steps */
};
