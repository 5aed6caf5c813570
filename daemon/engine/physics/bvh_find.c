#include "daemon/engine/physics/bvh.h"

#include "daemon/engine/physics/compiler.h"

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

static void prefetch_child(const struct bvh *bvh, uint32_t child) {
    const char *first = child > BVH_INDEX ? (const char *)bvh->pieces : (const char *)bvh->nodes;
    first += (child & BVH_INDEX) * (child > BVH_INDEX ? sizeof *bvh->pieces : sizeof *bvh->nodes);
    PREFETCH(first);
    PREFETCH(first + 64);
}

/* Breadth first while the queue has room, so that each child has been asked for long before it is read. */
bool bvh_find(const struct bvh *bvh, struct piece_search *search) {
    enum { QUEUE_ROOM = 256, BROAD = QUEUE_ROOM - BVH_STACK };
    const struct bounds box = search->box;
    const uint32_t mask = search->mask;
    uint32_t queue[QUEUE_ROOM], head = 0, tail = 1;
    queue[0] = 0;
    while (head != tail) {
        const uint32_t child = queue[(tail - head < BROAD ? head++ : --tail) % QUEUE_ROOM];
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
            queue[tail % QUEUE_ROOM] = node->children[i];
            tail += met[i];
            prefetch_child(bvh, met[i] ? node->children[i] : 0);
        }
    }
    return true;
}
