/* Rows on their way into the store, packed by the chunk where each stands. */
#pragma once
#include "daemon/store/map.h"
#include "daemon/store/rows.h"

/* Where an entity is going. */
struct placement {
    uint64_t id;
    uint64_t key; /* of its chunk, or 0 if it is removed */
    uint64_t row;
};

int compare_placements(const void *left, const void *right);

/* In a list that is sorted by id. NULL if it has none with that id. */
struct placement *find_placement(const struct array *placements, uint64_t id);

struct piles {
    struct chain_arena *arena;
    struct tiling tiling;
    struct map chains; /* by key; it holds them */
    uint64_t last_key;
    struct chain *last_chain;
    unsigned char scratch[MAX_RECORD_BYTES];
};

void piles_init(struct piles *piles, struct chain_arena *arena, const struct tiling *tiling);

/* Empties them, ready for more. */
void piles_clear(struct piles *piles);

/* An empty one if there is none yet; NULL without memory. */
struct chain *piles_get(struct piles *piles, uint64_t key);

void piles_drop(struct piles *piles, uint64_t key);

/* The placement of a hole has an id of 0. */
bool piles_add_row(struct piles *piles, const struct rows *rows, uint32_t row, struct placement *placement,
                   struct failure *failure);
