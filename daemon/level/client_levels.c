/* Tracks one client's references to cached levels and to their blobs. */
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

void level_mapping_discard(struct level_mapping *mapping, struct work_queue *cleanup_queue) {
    if (!mapping) return;
    mapping->cleanup = (struct work_item){.run = destroy_mapping, .context = mapping};
    work_queue_add(cleanup_queue, &mapping->cleanup);
}

void client_levels_init(struct client_levels *levels) {
    *levels = (struct client_levels){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static struct client_level *find(struct client_levels *levels, uint64_t id) {
    for (uint32_t i = 0; i < levels->count; i++)
        if (levels->each[i].id == id) return &levels->each[i];
    return NULL;
}

bool client_levels_contain(struct client_levels *levels, uint64_t id) {
    pthread_mutex_lock(&levels->lock);
    const bool found = find(levels, id) != NULL;
    pthread_mutex_unlock(&levels->lock);
    return found;
}

void client_levels_add(struct client_levels *levels, struct client_level entry) {
    pthread_mutex_lock(&levels->lock);
    levels->each[levels->count++] = entry;
    pthread_mutex_unlock(&levels->lock);
}

static void release(const struct client_level *entry, struct level_cache *cache) {
    level_cache_release(cache, entry->cached);
    level_mapping_discard(entry->mapping, cache->cleanup_queue);
}

bool client_levels_release(struct client_levels *levels, uint64_t id, struct level_cache *cache) {
    pthread_mutex_lock(&levels->lock);
    struct client_level *entry = id == levels->borrowed_id ? NULL : find(levels, id);
    const struct client_level removed = entry ? *entry : (struct client_level){0};
    if (entry) *entry = levels->each[--levels->count];
    pthread_mutex_unlock(&levels->lock);
    if (removed.cached) release(&removed, cache);
    return removed.cached != NULL;
}

const struct level *client_levels_borrow(struct client_levels *levels, uint64_t id,
                                         struct level_blob **blob) {
    pthread_mutex_lock(&levels->lock);
    const struct client_level *entry = find(levels, id);
    const struct level *level = entry ? entry->cached->level : NULL;
    *blob = entry && entry->mapping ? entry->mapping->blob : NULL;
    levels->borrowed_id = entry ? id : 0;
    pthread_mutex_unlock(&levels->lock);
    return level;
}

void client_levels_return(struct client_levels *levels) {
    pthread_mutex_lock(&levels->lock);
    levels->borrowed_id = 0;
    pthread_mutex_unlock(&levels->lock);
}

void client_levels_release_all(struct client_levels *levels, struct level_cache *cache) {
    while (levels->count > 0) release(&levels->each[--levels->count], cache);
}
