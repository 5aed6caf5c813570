#include "daemon/engine/physics/caves.h"

#include <stdlib.h>

#include "daemon/engine/physics/bvh.h"
#include "daemon/engine/physics/dvec.h"

/* These bound the cost of a heap of fields. One with more neighbours is taken to have caves. */
enum { MOST_NEIGHBOURS = 256, MOST_STEPS = 4096 };

static struct bounds footprint_of(const struct field *field) {
    struct bounds bounds = field->bounds;
    bounds.low[2] = bounds.high[2] = 0;
    return bounds;
}

static double far_edge(const struct field *field, uint32_t axis) {
    return field->origin[axis] + (double)field->spacing[axis] * ((axis ? field->rows : field->columns) - 1);
}

/* By more than the rounding of a shared edge. */
static bool are_stacked(const struct field *a, const struct field *b) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double shared =
            -dmost(-far_edge(a, axis), -far_edge(b, axis)) - dmost(a->origin[axis], b->origin[axis]);
        if (shared < 0.5 * (double)least(a->spacing[axis], b->spacing[axis])) return false;
    }
    return true;
}

/* Joined fields form a tree, whose root speaks for them all. */
static uint32_t root_of(uint32_t *parents, uint32_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
}

static void join_neighbours(struct field *fields, uint32_t index, const struct bvh *bvh, uint32_t *parents) {
    struct field *field = &fields[index];
    struct found_piece found[MOST_NEIGHBOURS];
    struct piece_search search = {footprint_of(field), 1, found, 0, MOST_NEIGHBOURS, MOST_STEPS};
    field->is_stacked = !bvh_find(bvh, &search);
    field->has_neighbours = search.count > 1;
    for (uint32_t i = 0; i < search.count; i++) {
        const uint32_t other = found[i].piece, root = root_of(parents, index);
        field->is_stacked |= other != index && are_stacked(field, &fields[other]);
        parents[root_of(parents, other)] = root;
    }
    field->has_caves = field->is_stacked || field->has_holes;
}

static void spread_caves(struct field *fields, uint32_t count, const struct bvh *bvh, uint32_t *parents) {
    for (uint32_t i = 0; i < count; i++) parents[i] = i;
    for (uint32_t i = 0; i < count; i++) join_neighbours(fields, i, bvh, parents);
    for (uint32_t i = 0; i < count; i++) fields[root_of(parents, i)].has_caves |= fields[i].has_caves;
    for (uint32_t i = 0; i < count; i++) fields[i].has_caves = fields[root_of(parents, i)].has_caves;
}

bool find_caves(struct field *fields, uint32_t count) {
    if (count == 0) return true;
    struct found_piece *footprints = calloc(count, sizeof *footprints);
    uint32_t *parents = calloc(count, sizeof *parents);
    struct bvh *bvh = NULL;
    if (footprints && parents) {
        for (uint32_t i = 0; i < count; i++)
            footprints[i] = (struct found_piece){footprint_of(&fields[i]), i, 1};
        bvh = bvh_build(footprints, count);
    }
    const bool built = bvh != NULL;
    if (built) spread_caves(fields, count, bvh, parents);
    free(bvh);
    free(parents);
    free(footprints);
    return built;
}
