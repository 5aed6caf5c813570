/* The nearest hits of one query so far: a heap with the furthest on top, until it is sorted. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/compiler.h"

#define SOURCE_GEOMETRY 0x80000000U

struct pick {
    uint64_t id;
    float distance;
    uint32_t source; /* a slot, or SOURCE_GEOMETRY and an index among the sweep's hits on geometry */
};

struct shortlist {
    struct pick *picks;
    uint32_t count, room;
    bool reports_more; /* the game wants to know if there are more than fit */
    bool has_more;
    bool closed; /* only a hit nearer than the furthest can still matter */
    float bound; /* no hit beyond this matters; negative when none does */
};

/* An agent comes before geometry with the same id. */
INLINE bool pick_precedes(const struct pick *a, const struct pick *b) {
    if (a->distance != b->distance) return a->distance < b->distance;
    return a->id != b->id ? a->id < b->id : a->source < b->source;
}

INLINE void shortlist_restart(struct shortlist *list, float bound) {
    list->count = 0;
    list->has_more = list->closed = false;
    list->bound = bound;
}

/* Puts a pick in place of the top of a heap of so many. */
INLINE void sink_pick(struct pick *heap, uint32_t count, struct pick pick) {
    uint32_t node = 0;
    for (uint32_t child = 1; child < count; child = 2 * node + 1) {
        child += child + 1 < count && pick_precedes(&heap[child], &heap[child + 1]);
        if (!pick_precedes(&pick, &heap[child])) break;
        heap[node] = heap[child];
        node = child;
    }
    heap[node] = pick;
}

INLINE void shortlist_offer(struct shortlist *list, struct pick pick) {
    if (!(pick.distance <= list->bound)) return;
    struct pick *heap = list->picks;
    if (list->count < list->room) {
        uint32_t node = list->count++;
        for (; node > 0 && pick_precedes(&heap[(node - 1) / 2], &pick); node = (node - 1) / 2)
            heap[node] = heap[(node - 1) / 2];
        heap[node] = pick;
        if (list->count < list->room || list->reports_more) return;
    } else {
        list->has_more = true;
        if (list->room > 0 && pick_precedes(&pick, &heap[0])) sink_pick(heap, list->count, pick);
    }
    list->closed = true;
    list->bound = list->room > 0 ? heap[0].distance : -1.0f;
}

INLINE void shortlist_sort(struct shortlist *list) {
    for (uint32_t count = list->count; count > 1; count--) {
        const struct pick furthest = list->picks[0];
        sink_pick(list->picks, count - 1, list->picks[count - 1]);
        list->picks[count - 1] = furthest;
    }
}
