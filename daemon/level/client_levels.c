#include "daemon/level/client_levels.h"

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

void holdings_add(struct holdings *holdings, struct holding holding) {
    pthread_mutex_lock(&holdings->lock);
    holdings->each[holdings->count++] = holding;
    pthread_mutex_unlock(&holdings->lock);
}

static void release(const struct holding *holding, struct shelf *shelf) {
    shelf_release(shelf, holding->shared);
    blueprint_discard(holding->blueprint, shelf->janitor);
}

bool holdings_release(struct holdings *holdings, uint64_t id, struct shelf *shelf) {
    pthread_mutex_lock(&holdings->lock);
    struct holding *holding = id == holdings->borrowed_id ? NULL : find(holdings, id);
    const struct holding removed = holding ? *holding : (struct holding){0};
    if (holding) *holding = holdings->each[--holdings->count];
    pthread_mutex_unlock(&holdings->lock);
    if (removed.shared) release(&removed, shelf);
    return removed.shared != NULL;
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

struct blueprint *holdings_hold_blueprint(struct holdings *holdings) {
    pthread_mutex_lock(&holdings->lock);
    struct blueprint *blueprint = blueprint_hold(find(holdings, holdings->borrowed_id)->blueprint);
    pthread_mutex_unlock(&holdings->lock);
    return blueprint;
}

void holdings_release_all(struct holdings *holdings, struct shelf *shelf) {
    while (holdings->count > 0) release(&holdings->each[--holdings->count], shelf);
}
