/* A static bounding volume hierarchy over parts, with four children per node.
 *
 * Threads: any number may search a built tree. */
#pragma once
#include <stdalign.h>
#include <stddef.h>

#include "daemon/engine/physics/geometry/parts.h"

enum {
    BVH_WIDTH = 4,
    BVH_LEAF_PARTS = 4,
    BVH_MAX_DEPTH = 40,
    BVH_STACK = (BVH_WIDTH - 1) * BVH_MAX_DEPTH + BVH_WIDTH,
    /* A child is either a node's index, or a leaf: proxy count << BVH_COUNT_SHIFT | first proxy. */
    BVH_COUNT_SHIFT = 28,
    BVH_INDEX_MASK = (1 << BVH_COUNT_SHIFT) - 1,
};

/* The children's boxes are a structure of arrays, so that the compiler can test all four at once. */
struct bvh_node {
    alignas(64) int32_t low[3][BVH_WIDTH];
    int32_t high[3][BVH_WIDTH];
    uint32_t layers[BVH_WIDTH]; /* the union of the layers in each subtree; 0 for an absent child */
    uint32_t children[BVH_WIDTH];
};

struct bvh {
    struct part_proxy *proxies; /* those of each leaf are consecutive */
    uint32_t proxy_count, node_count;
    struct bvh_node nodes[]; /* nodes[0] is the root */
};

/* Reorders the proxies, which must outlive the tree. Returns NULL if out of memory. Use free() on it. */
struct bvh *bvh_build(struct part_proxy *proxies, uint32_t count);

/* Updates the nodes' boxes after the proxies' have changed. */
void bvh_refit(struct bvh *bvh);

static inline size_t bvh_bytes(uint32_t node_count) {
    return sizeof(struct bvh) + node_count * sizeof(struct bvh_node);
}

/* Adds the matching proxies to the search. Returns false if the search ran out of steps or capacity. */
bool bvh_find(const struct bvh *bvh, struct proxy_search *search);
