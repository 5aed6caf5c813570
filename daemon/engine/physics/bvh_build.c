/* Builds from the top, by the surface area heuristic over binned centres. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/bvh.h"

enum {
    BINS = 16,
    /* Below this depth ranges are simply halved, which bounds the depth, and so the time, for any input. */
    HEURISTIC_DEPTH = BVH_MAX_DEPTH - BVH_COUNT_SHIFT / 2,
};

/* A search is about this wide, in coarse ticks, so that even a point is met as often as a box of this size.
 */
#define SEARCH_WIDTH 1024.0

struct range {
    struct bounds bounds;
    uint32_t first, count;
};

struct bin {
    struct bounds bounds;
    uint32_t count;
};

/* Sorts centres into bins along each axis. Centres are doubled, to keep them whole. */
struct binning {
    int64_t least[3];
    double scale[3];
};

/* The bins before `bin` go to one side. */
struct cut {
    double cost;
    int axis, bin;
};

static const struct bounds no_bounds = {{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}};

static struct range range_of(const struct found_piece *pieces, uint32_t first, uint32_t count) {
    struct range range = {no_bounds, first, count};
    for (uint32_t i = first; i < first + count; i++) bounds_include(&range.bounds, &pieces[i].bounds);
    return range;
}

static double cost_of(const struct bounds *bounds, uint32_t count) {
    double size[3];
    for (int i = 0; i < 3; i++) size[i] = (double)bounds->high[i] - (double)bounds->low[i] + SEARCH_WIDTH;
    return (size[0] * size[1] + size[1] * size[2] + size[2] * size[0]) * (double)count;
}

static int64_t centre_of(const struct found_piece *piece, int axis) {
    return (int64_t)piece->bounds.low[axis] + piece->bounds.high[axis];
}

static struct binning binning_of(const struct found_piece *pieces, uint32_t count) {
    struct binning binning = {.least = {INT64_MAX, INT64_MAX, INT64_MAX}};
    int64_t greatest[3] = {INT64_MIN, INT64_MIN, INT64_MIN};
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            const int64_t centre = centre_of(&pieces[i], axis);
            binning.least[axis] = centre < binning.least[axis] ? centre : binning.least[axis];
            greatest[axis] = centre > greatest[axis] ? centre : greatest[axis];
        }
    }
    for (int axis = 0; axis < 3; axis++)
        binning.scale[axis] = BINS / ((double)greatest[axis] - (double)binning.least[axis] + 1.0);
    return binning;
}

static int bin_of(const struct binning *binning, const struct found_piece *piece, int axis) {
    return (int)((double)(centre_of(piece, axis) - binning->least[axis]) * binning->scale[axis]);
}

static void improve_cut(struct cut *best, const struct bin bins[BINS], int axis) {
    double cost_from[BINS];
    struct bin after = {no_bounds, 0}, before = {no_bounds, 0};
    for (int i = BINS - 1; i > 0; i--) {
        if (bins[i].count == 0) continue;
        bounds_include(&after.bounds, &bins[i].bounds);
        after.count += bins[i].count;
        cost_from[i] = cost_of(&after.bounds, after.count);
    }
    for (int i = 0; i < BINS; i++) {
        if (bins[i].count == 0) continue;
        if (before.count > 0) {
            const double cost = cost_of(&before.bounds, before.count) + cost_from[i];
            if (cost < best->cost) *best = (struct cut){cost, axis, i};
        }
        bounds_include(&before.bounds, &bins[i].bounds);
        before.count += bins[i].count;
    }
}

/* Its bin is 0 if all the centres are one. */
static struct cut best_cut(const struct found_piece *pieces, uint32_t count, const struct binning *binning) {
    struct bin bins[3][BINS];
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < BINS; i++) bins[axis][i] = (struct bin){no_bounds, 0};
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            struct bin *bin = &bins[axis][bin_of(binning, &pieces[i], axis)];
            bounds_include(&bin->bounds, &pieces[i].bounds);
            bin->count++;
        }
    }
    struct cut best = {.cost = (double)INFINITY};
    for (int axis = 0; axis < 3; axis++) improve_cut(&best, bins[axis], axis);
    return best;
}

/* Returns how many it has moved to the front: at least one, and not all. */
static uint32_t divide(struct found_piece *pieces, uint32_t count) {
    const struct binning binning = binning_of(pieces, count);
    const struct cut cut = best_cut(pieces, count, &binning);
    if (cut.bin == 0) return count / 2;

    uint32_t front = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (bin_of(&binning, &pieces[i], cut.axis) >= cut.bin) continue;
        const struct found_piece piece = pieces[i];
        pieces[i] = pieces[front];
        pieces[front++] = piece;
    }
    return front;
}

/* The one that gains most from being divided, or NULL if all are leaves. */
static struct range *costliest(struct range *ranges, uint32_t count, bool by_heuristic) {
    struct range *choice = NULL;
    double highest = 0.0;
    for (struct range *range = ranges; range < ranges + count; range++) {
        const double cost = by_heuristic ? cost_of(&range->bounds, range->count) : (double)range->count;
        if (range->count <= BVH_LEAF_PIECES || cost <= highest) continue;
        choice = range;
        highest = cost;
    }
    return choice;
}

static uint32_t divide_for_node(struct found_piece *pieces, struct range ranges[BVH_WIDTH], uint32_t depth) {
    const bool by_heuristic = depth < HEURISTIC_DEPTH;
    uint32_t count = 1;
    while (count < BVH_WIDTH) {
        struct range *range = costliest(ranges, count, by_heuristic);
        if (!range) break;
        const uint32_t front = by_heuristic ? divide(pieces + range->first, range->count) : range->count / 2;
        ranges[count++] = range_of(pieces, range->first + front, range->count - front);
        *range = range_of(pieces, range->first, front);
    }
    return count;
}

static uint32_t layers_in(const struct found_piece *pieces, const struct range *range) {
    uint32_t layers = 0;
    for (uint32_t i = range->first; i < range->first + range->count; i++) layers |= pieces[i].layer;
    return layers;
}

static uint32_t add_node(struct bvh *bvh, const struct range *whole, uint32_t depth) {
    const uint32_t index = bvh->node_count++;
    struct range ranges[BVH_WIDTH] = {*whole};
    const uint32_t count = divide_for_node(bvh->pieces, ranges, depth);

    struct bvh_node *node = &bvh->nodes[index];
    memset(node, 0, sizeof *node);
    for (uint32_t i = 0; i < count; i++) {
        const struct range *range = &ranges[i];
        for (int axis = 0; axis < 3; axis++) {
            node->low[axis][i] = range->bounds.low[axis];
            node->high[axis][i] = range->bounds.high[axis];
        }
        node->layers[i] = layers_in(bvh->pieces, range);
        node->children[i] = range->count > BVH_LEAF_PIECES ? add_node(bvh, range, depth + 1)
                                                           : range->count << BVH_COUNT_SHIFT | range->first;
    }
    return index;
}

struct bvh *bvh_build(struct found_piece *pieces, uint32_t count) {
    /* A node has four children, or more than four pieces of its own. */
    struct bvh *roomy = aligned_alloc(alignof(struct bvh), bvh_bytes(count / 3 + 1));
    if (!roomy) return NULL;
    *roomy = (struct bvh){.pieces = pieces, .piece_count = count};
    const struct range whole = range_of(pieces, 0, count);
    add_node(roomy, &whole, 0);

    struct bvh *bvh = aligned_alloc(alignof(struct bvh), bvh_bytes(roomy->node_count));
    if (bvh) memcpy(bvh, roomy, bvh_bytes(roomy->node_count));
    free(roomy);
    return bvh;
}
