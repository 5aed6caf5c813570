#include "daemon/holdings.h"

void holdings_init(struct holdings *holdings) {
    *holdings = (struct holdings){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static struct holding *find(struct holdings *holdings, uint64_t id) {
    for (uint32_t i = 0; i < holdings->count; i++)
        if (holdings->each[i].id == id) return &holdings->each[i];
    return NULL;
}

bool holdings_have(struct holdings *holdings, uint64_t id) {
    pthread_mutex_lock(&holdings->lock);
    const bool found = find(holdings, id) != NULL;
    pthread_mutex_unlock(&holdings->lock);
    return found;
}

void holdings_add(struct holdings *holdings, uint64_t id, struct shared_level *shared) {
    pthread_mutex_lock(&holdings->lock);
    holdings->each[holdings->count++] = (struct holding){id, shared};
    pthread_mutex_unlock(&holdings->lock);
}

struct shared_level *holdings_remove(struct holdings *holdings, uint64_t id) {
    pthread_mutex_lock(&holdings->lock);
    struct holding *holding = id == holdings->borrowed_id ? NULL : find(holdings, id);
    struct shared_level *shared = holding ? holding->shared : NULL;
    if (holding) *holding = holdings->each[--holdings->count];
    pthread_mutex_unlock(&holdings->lock);
    return shared;
}

const struct level *holdings_borrow(struct holdings *holdings, uint64_t id) {
    pthread_mutex_lock(&holdings->lock);
    const struct holding *holding = find(holdings, id);
    const struct level *level = holding ? holding->shared->level : NULL;
    holdings->borrowed_id = holding ? id : 0;
    pthread_mutex_unlock(&holdings->lock);
    return level;
}

void holdings_give_back(struct holdings *holdings) {
    pthread_mutex_lock(&holdings->lock);
    holdings->borrowed_id = 0;
    pthread_mutex_unlock(&holdings->lock);
}

void holdings_release_all(struct holdings *holdings, struct shelf *shelf) {
    while (holdings->count > 0) shelf_release(shelf, holdings->each[--holdings->count].shared);
}
