/* A search for the pieces in a box, as it passes through the structures that hold them. */
#pragma once
#include "daemon/engine/physics/pieces.h"

/* A piece is its kind, shifted, plus its index in that kind's array. Rims are only in a level's grid of
 * parts; geometry/rims.h describes them. */
enum piece_kind { PIECE_RIM, PIECE_OBSTACLE, PIECE_SOLID, PIECE_PLANE, PIECE_FIELD, PIECE_TRIANGLE };
enum { PIECE_KIND_SHIFT = 29, PIECE_INDEX = (1 << PIECE_KIND_SHIFT) - 1 };

static inline uint32_t piece_of(enum piece_kind kind, uint32_t index) {
    return (uint32_t)kind << PIECE_KIND_SHIFT | index;
}

struct found_piece {
    struct bounds bounds; /* of a moving obstacle, over the whole frame */
    uint32_t piece, layer;
};

struct piece_search {
    struct bounds box;
    uint32_t mask;
    struct found_piece *found;
    uint32_t count, room;
    int64_t steps_left;
};

/* These two return false when the search must be given up. */

static inline bool piece_search_spend(struct piece_search *search, uint32_t steps) {
    search->steps_left -= steps;
    return search->steps_left >= 0;
}

static inline bool piece_search_offer(struct piece_search *search, const struct found_piece *piece) {
    if (!(bounds_overlap(&search->box, &piece->bounds) & ((piece->layer & search->mask) != 0))) return true;
    if (search->count == search->room) return false;
    search->found[search->count++] = *piece;
    return true;
}
