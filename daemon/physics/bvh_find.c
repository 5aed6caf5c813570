#include "daemon/physics/bvh.h"

/* Gives 1 or 0 for each child. */
static void test_children(const struct bvh_node *node, const struct bounds *box, uint32_t mask,
                          uint32_t met[BVH_WIDTH]) {
    for (int i = 0; i < BVH_WIDTH; i++)
        met[i] = (uint32_t)((node->low[0][i] <= box->high[0]) & (box->low[0] <= node->high[0][i]) &
                            (node->low[1][i] <= box->high[1]) & (box->low[1] <= node->high[1][i]) &
                            (node->low[2][i] <= box->high[2]) & (box->low[2] <= node->high[2][i]) &
                            ((node->layers[i] & mask) != 0));
}

static bool find_in_leaf(const struct bvh *bvh, uint32_t leaf, struct piece_search *search) {
    const struct found_piece *pieces = bvh->pieces + (leaf & BVH_INDEX);
    for (uint32_t i = 0; i < leaf >> BVH_COUNT_SHIFT; i++)
        if (!piece_search_offer(search, &pieces[i])) return false;
    return true;
}

bool bvh_find(const struct bvh *bvh, struct piece_search *search) {
    const struct bounds box = search->box;
    const uint32_t mask = search->mask;
    uint32_t stack[BVH_STACK], height = 1;
    stack[0] = 0;
    while (height > 0) {
        const uint32_t child = stack[--height];
        if (!piece_search_spend(search, 1)) return false;
        if (child > BVH_INDEX) {
            if (!find_in_leaf(bvh, child, search)) return false;
            continue;
        }
        const struct bvh_node *node = &bvh->nodes[child];
        uint32_t met[BVH_WIDTH];
        test_children(node, &box, mask, met);
#pragma GCC unroll 4
        for (int i = 0; i < BVH_WIDTH; i++) {
            stack[height] = node->children[i];
            height += met[i];
        }
    }
    return true;
}
