/* A static bounding volume hierarchy over a level's parts, with four children per node.
 *
 * Threads: a built tree never changes, so any number of threads may search it. */
#pragma once
#include <stdalign.h>
#include <stddef.h>

#include "daemon/engine/physics/geometry/parts.h"

enum {
    BVH_WIDTH = 4,
    BVH_LEAF_PARTS = 4,
    BVH_MAX_DEPTH = 40,
    BVH_STACK = (BVH_WIDTH - 1) * BVH_MAX_DEPTH + BVH_WIDTH,
    /* A child is the index of a node, or for a leaf its count of parts, shifted, plus the first of them. */
    BVH_COUNT_SHIFT = 28,
    BVH_INDEX_MASK = (1 << BVH_COUNT_SHIFT) - 1,
};

/* One column for each child, so that the compiler can test all four at once. */
struct bvh_node {
    alignas(64) int32_t low[3][BVH_WIDTH];
    int32_t high[3][BVH_WIDTH];
    uint32_t layers[BVH_WIDTH]; /* of all that is under it; 0 for no child */
    uint32_t children[BVH_WIDTH];
};

struct bvh {
    struct part_proxy *proxies; /* leaf by leaf */
    uint32_t proxy_count, node_count;
    struct bvh_node nodes[]; /* the root first */
};

/* Reorders the parts, which must outlive it. Release it with free(). NULL if there is no memory. */
struct bvh *bvh_build(struct part_proxy *proxies, uint32_t count);

static inline size_t bvh_bytes(uint32_t node_count) {
    return sizeof(struct bvh) + node_count * sizeof(struct bvh_node);
}

/* False if the search was given up. */
bool bvh_find(const struct bvh *bvh, struct proxy_search *search);
