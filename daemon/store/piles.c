#include "daemon/store/piles.h"

int compare_placements(const void *left, const void *right) {
    const struct placement *a = left, *b = right;
    return a->id != b->id ? ORDER_OF(a->id, b->id) : ORDER_OF(a->row, b->row);
}

static int compare_id(const void *id, const void *placement) {
    return ORDER_OF(*(const uint64_t *)id, ((const struct placement *)placement)->id);
}

struct placement *find_placement(const struct array *placements, uint64_t id) {
    if (placements->count == 0) return NULL;
    return bsearch(&id, placements->items, placements->count, sizeof(struct placement), compare_id);
}

void piles_init(struct piles *piles, struct chain_arena *arena, const struct tiling *tiling) {
    piles->arena = arena;
    piles->tiling = *tiling;
    piles->chains = (struct map){0};
    piles->last_key = 0;
}

void piles_clear(struct piles *piles) {
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(&piles->chains, &cursor));)
        chain_release(slot->pointer);
    map_free(&piles->chains);
    piles->last_key = 0;
}

struct chain *piles_get(struct piles *piles, uint64_t key) {
    if (key == piles->last_key) return piles->last_chain;
    const struct map_slot *slot = map_find(&piles->chains, key);
    struct chain *chain = slot ? slot->pointer : NULL;
    if (!chain) {
        if (!map_reserve(&piles->chains, 1) || !(chain = chain_create(piles->arena))) return NULL;
        map_put(&piles->chains, key)->pointer = chain;
    }
    piles->last_key = key;
    piles->last_chain = chain;
    return chain;
}

void piles_drop(struct piles *piles, uint64_t key) {
    struct map_slot *slot = map_find(&piles->chains, key);
    chain_release(slot->pointer);
    map_remove(&piles->chains, slot);
    piles->last_key = 0;
}

bool piles_add_row(struct piles *piles, const struct rows *rows, uint32_t row, struct placement *placement,
                   struct failure *failure) {
    jostle_agent agent;
    if (!rows_read_agent(rows, row, &piles->tiling, &agent, failure)) return false;
    *placement = (struct placement){.id = agent.id, .row = row};
    if (agent.id == 0) return true;
    placement->key = key_at(&piles->tiling, agent.position);
    struct chain *chain = piles_get(piles, placement->key);
    return (chain && rows_pack(rows, row, &agent, chain, piles->scratch)) || failed_for_memory(failure);
}
