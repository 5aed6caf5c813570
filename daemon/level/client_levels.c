#include "daemon/level/client_levels.h"

#include <stdlib.h>

#include "shm/ring/segment.h"

struct level_mapping *level_mapping_create(int fd, uint64_t size_bytes, struct error *error) {
    struct segment segment;
    if (!segment_map(fd, SEGMENT_LEVEL, size_bytes, &segment, error)) return NULL;
    struct level_mapping *mapping = malloc(sizeof *mapping);
    const struct arena memory = {segment.base, segment.base, segment.size_bytes};
    if (mapping) mapping->blob = level_blob_create(&memory, segment.size_bytes, true);
    if (mapping && mapping->blob) return mapping;
    free(mapping);
    segment_release(&segment);
    error_set(error, "the daemon is out of memory");
    return NULL;
}

void level_mapping_destroy(struct level_mapping *mapping) {
    if (mapping) level_blob_release(mapping->blob);
    free(mapping);
}

static void destroy_mapping(void *mapping) { level_mapping_destroy(mapping); }

void level_mapping_discard(struct level_mapping *mapping, struct janitor *janitor) {
    if (!mapping) return;
    mapping->ending = (struct chore){.run = destroy_mapping, .context = mapping};
    janitor_add(janitor, &mapping->ending);
}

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
    level_mapping_discard(holding->mapping, shelf->janitor);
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

const struct level *holdings_borrow(struct holdings *holdings, uint64_t id, struct level_blob **blob) {
    pthread_mutex_lock(&holdings->lock);
    const struct holding *holding = find(holdings, id);
    const struct level *level = holding ? holding->shared->level : NULL;
    *blob = holding && holding->mapping ? holding->mapping->blob : NULL;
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
    while (holdings->count > 0) release(&holdings->each[--holdings->count], shelf);
}
