/* Builds the BVH top-down with the binned surface area heuristic (SAH), and searches it with a box. */
#include "daemon/engine/physics/geometry/bvh.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"

/* ---- Building ---- */

enum {
    BINS = 16,
    /* From this depth on, ranges are split in half, which bounds the depth and build time for any input. */
    HEURISTIC_DEPTH = BVH_MAX_DEPTH - BVH_COUNT_SHIFT / 2,
};

/* A typical search box's width, in coarse units. The SAH adds it to each box, since even a point gets hit. */
#define SEARCH_WIDTH 1024.0

struct range {
    struct bounds bounds;
    uint32_t first, count;
};

struct bin {
    struct bounds bounds;
    uint32_t count;
};

/* Maps box centres to bins: bin = (centre - min) * scale. Centres are doubled so that they are integers. */
struct binning {
    int64_t min[3];
    double scale[3];
};

/* A candidate split: the bins before `bin` on `axis` form one child, and the rest form the other. */
struct split {
    double cost;
    int axis, bin;
};

static const struct bounds empty_bounds = {{INT32_MAX, INT32_MAX, INT32_MAX},
                                           {INT32_MIN, INT32_MIN, INT32_MIN}};

static struct range range_of(const struct part_proxy *proxies, uint32_t first, uint32_t count) {
    struct range range = {empty_bounds, first, count};
    for (uint32_t i = first; i < first + count; i++) bounds_include(&range.bounds, &proxies[i].bounds);
    return range;
}

static double sah_cost(const struct bounds *bounds, uint32_t count) {
    double size[3];
    for (int i = 0; i < 3; i++) size[i] = (double)bounds->high[i] - (double)bounds->low[i] + SEARCH_WIDTH;
    return (size[0] * size[1] + size[1] * size[2] + size[2] * size[0]) * (double)count;
}

static int64_t centre_of(const struct part_proxy *proxy, int axis) {
    return (int64_t)proxy->bounds.low[axis] + proxy->bounds.high[axis];
}

static struct binning binning_of(const struct part_proxy *proxies, uint32_t count) {
    struct binning binning = {.min = {INT64_MAX, INT64_MAX, INT64_MAX}};
    int64_t max[3] = {INT64_MIN, INT64_MIN, INT64_MIN};
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            const int64_t centre = centre_of(&proxies[i], axis);
            binning.min[axis] = centre < binning.min[axis] ? centre : binning.min[axis];
            max[axis] = centre > max[axis] ? centre : max[axis];
        }
    }
    for (int axis = 0; axis < 3; axis++)
        binning.scale[axis] = BINS / ((double)max[axis] - (double)binning.min[axis] + 1.0);
    return binning;
}

static int bin_of(const struct binning *binning, const struct part_proxy *proxy, int axis) {
    return (int)((double)(centre_of(proxy, axis) - binning->min[axis]) * binning->scale[axis]);
}

static void improve_split(struct split *best, const struct bin bins[BINS], int axis) {
    double cost_from[BINS];
    struct bin after = {empty_bounds, 0}, before = {empty_bounds, 0};
    for (int i = BINS - 1; i > 0; i--) {
        if (bins[i].count == 0) continue;
        bounds_include(&after.bounds, &bins[i].bounds);
        after.count += bins[i].count;
        cost_from[i] = sah_cost(&after.bounds, after.count);
    }
    for (int i = 0; i < BINS; i++) {
        if (bins[i].count == 0) continue;
        if (before.count > 0) {
            const double cost = sah_cost(&before.bounds, before.count) + cost_from[i];
            if (cost < best->cost) *best = (struct split){cost, axis, i};
        }
        bounds_include(&before.bounds, &bins[i].bounds);
        before.count += bins[i].count;
    }
}

/* Returns the split with the lowest cost. Its `bin` is 0 if all the centres coincide. */
static struct split best_split(const struct part_proxy *proxies, uint32_t count,
                               const struct binning *binning) {
    struct bin bins[3][BINS];
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < BINS; i++) bins[axis][i] = (struct bin){empty_bounds, 0};
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            struct bin *bin = &bins[axis][bin_of(binning, &proxies[i], axis)];
            bounds_include(&bin->bounds, &proxies[i].bounds);
            bin->count++;
        }
    }
    struct split best = {.cost = (double)INFINITY};
    for (int axis = 0; axis < 3; axis++) improve_split(&best, bins[axis], axis);
    return best;
}

/* Partitions the proxies by the best split. Returns the size of the first half, from 1 to count - 1. */
static uint32_t split_range(struct part_proxy *proxies, uint32_t count) {
    const struct binning binning = binning_of(proxies, count);
    const struct split split = best_split(proxies, count, &binning);
    if (split.bin == 0) return count / 2;

    uint32_t front = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (bin_of(&binning, &proxies[i], split.axis) >= split.bin) continue;
        const struct part_proxy proxy = proxies[i];
        proxies[i] = proxies[front];
        proxies[front++] = proxy;
    }
    return front;
}

/* Returns the range to split next, or NULL if every range is small enough to be a leaf. */
static struct range *costliest_range(struct range *ranges, uint32_t count, bool by_heuristic) {
    struct range *choice = NULL;
    double highest = 0.0;
    for (struct range *range = ranges; range < ranges + count; range++) {
        const double cost = by_heuristic ? sah_cost(&range->bounds, range->count) : (double)range->count;
        if (range->count <= BVH_LEAF_PARTS || cost <= highest) continue;
        choice = range;
        highest = cost;
    }
    return choice;
}

static uint32_t split_for_node(struct part_proxy *proxies, struct range ranges[BVH_WIDTH], uint32_t depth) {
    const bool by_heuristic = depth < HEURISTIC_DEPTH;
    uint32_t count = 1;
    while (count < BVH_WIDTH) {
        struct range *range = costliest_range(ranges, count, by_heuristic);
        if (!range) break;
        const uint32_t front =
            by_heuristic ? split_range(proxies + range->first, range->count) : range->count / 2;
        ranges[count++] = range_of(proxies, range->first + front, range->count - front);
        *range = range_of(proxies, range->first, front);
    }
    return count;
}

static uint32_t layers_in(const struct part_proxy *proxies, const struct range *range) {
    uint32_t layers = 0;
    for (uint32_t i = range->first; i < range->first + range->count; i++) layers |= proxies[i].layer;
    return layers;
}

static uint32_t add_node(struct bvh *bvh, const struct range *all, uint32_t depth) {
    const uint32_t index = bvh->node_count++;
    struct range ranges[BVH_WIDTH] = {*all};
    const uint32_t count = split_for_node(bvh->proxies, ranges, depth);

    struct bvh_node *node = &bvh->nodes[index];
    memset(node, 0, sizeof *node);
    for (uint32_t i = 0; i < count; i++) {
        const struct range *range = &ranges[i];
        for (int axis = 0; axis < 3; axis++) {
            node->low[axis][i] = range->bounds.low[axis];
            node->high[axis][i] = range->bounds.high[axis];
        }
        node->layers[i] = layers_in(bvh->proxies, range);
        node->children[i] = range->count > BVH_LEAF_PARTS ? add_node(bvh, range, depth + 1)
                                                          : range->count << BVH_COUNT_SHIFT | range->first;
    }
    return index;
}

struct bvh *bvh_build(struct part_proxy *proxies, uint32_t count) {
    /* Every node has four children or directly holds over four proxies, which bounds the node count. */
    struct bvh *oversized = aligned_alloc(alignof(struct bvh), bvh_bytes(count / 3 + 1));
    if (!oversized) return NULL;
    *oversized = (struct bvh){.proxies = proxies, .proxy_count = count};
    const struct range all = range_of(proxies, 0, count);
    add_node(oversized, &all, 0);

    struct bvh *bvh = aligned_alloc(alignof(struct bvh), bvh_bytes(oversized->node_count));
    if (bvh) memcpy(bvh, oversized, bvh_bytes(oversized->node_count));
    free(oversized);
    return bvh;
}

static struct bounds bounds_of_child(const struct bvh *bvh, uint32_t child) {
    if (child > BVH_INDEX_MASK)
        return range_of(bvh->proxies, child & BVH_INDEX_MASK, child >> BVH_COUNT_SHIFT).bounds;
    const struct bvh_node *node = &bvh->nodes[child];
    struct bounds all = {{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}};
    for (int i = 0; i < BVH_WIDTH && node->layers[i] != 0; i++)
        bounds_include(&all, &(struct bounds){{node->low[0][i], node->low[1][i], node->low[2][i]},
                                              {node->high[0][i], node->high[1][i], node->high[2][i]}});
    return all;
}

/* A node comes before its children. */
void bvh_refit(struct bvh *bvh) {
    for (uint32_t index = bvh->node_count; index-- > 0;) {
        struct bvh_node *node = &bvh->nodes[index];
        for (int i = 0; i < BVH_WIDTH && node->layers[i] != 0; i++) {
            const struct bounds bounds = bounds_of_child(bvh, node->children[i]);
            for (int axis = 0; axis < 3; axis++) {
                node->low[axis][i] = bounds.low[axis];
                node->high[axis][i] = bounds.high[axis];
            }
        }
    }
}

/* ---- Searching ---- */

/* Sets each element of the result to 1 if that child matches the box and the mask, and otherwise to 0. */
static void test_children(const struct bvh_node *node, const struct bounds *box, uint32_t mask,
                          uint32_t overlaps[BVH_WIDTH]) {
    for (int i = 0; i < BVH_WIDTH; i++)
        overlaps[i] = (uint32_t)((node->low[0][i] <= box->high[0]) & (box->low[0] <= node->high[0][i]) &
                                 (node->low[1][i] <= box->high[1]) & (box->low[1] <= node->high[1][i]) &
                                 (node->low[2][i] <= box->high[2]) & (box->low[2] <= node->high[2][i]) &
                                 ((node->layers[i] & mask) != 0));
}

static bool find_in_leaf(const struct bvh *bvh, uint32_t leaf, struct proxy_search *search) {
    const struct part_proxy *proxies = bvh->proxies + (leaf & BVH_INDEX_MASK);
    for (uint32_t i = 0; i < leaf >> BVH_COUNT_SHIFT; i++)
        if (!proxy_search_add(search, &proxies[i])) return false;
    return true;
}

static void prefetch_child(const struct bvh *bvh, uint32_t child) {
    const char *first = child > BVH_INDEX_MASK ? (const char *)bvh->proxies : (const char *)bvh->nodes;
    first += (child & BVH_INDEX_MASK) * (child > BVH_INDEX_MASK ? sizeof *bvh->proxies : sizeof *bvh->nodes);
    PREFETCH(first);
    PREFETCH(first + 64);
}

/* Traverses breadth first, so that each child is prefetched long before it is read. When the queue is nearly
 * full it switches to depth first, which needs at most BVH_STACK more entries. */
bool bvh_find(const struct bvh *bvh, struct proxy_search *search) {
    enum { QUEUE_CAPACITY = 256, BREADTH_FIRST_LIMIT = QUEUE_CAPACITY - BVH_STACK };
    const struct bounds box = search->box;
    const uint32_t mask = search->mask;
    uint32_t queue[QUEUE_CAPACITY], head = 0, tail = 1;
    queue[0] = 0;
    while (head != tail) {
        const uint32_t child = queue[(tail - head < BREADTH_FIRST_LIMIT ? head++ : --tail) % QUEUE_CAPACITY];
        if (!proxy_search_spend(search, 1)) return false;
        if (child > BVH_INDEX_MASK) {
            if (!find_in_leaf(bvh, child, search)) return false;
            continue;
        }
        const struct bvh_node *node = &bvh->nodes[child];
        uint32_t overlaps[BVH_WIDTH];
        test_children(node, &box, mask, overlaps);
#pragma GCC unroll 4
        for (int i = 0; i < BVH_WIDTH; i++) {
            queue[tail % QUEUE_CAPACITY] = node->children[i];
            tail += overlaps[i];
            prefetch_child(bvh, overlaps[i] ? node->children[i] : 0);
        }
    }
    return true;
}
