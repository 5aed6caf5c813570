/* Tracks one client's references to cached levels, to its versions of them and to their blobs. */
#include "daemon/level/client_levels.h"

#include <stdlib.h>

#include "shm/ring/segment.h"

/* ---- One level */

static bool fail_without_memory(struct error *error) {
    return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
}

static void destroy(void *context) {
    struct held_level *held = context;
    if (held->usage) byte_counter_add(held->usage, -(int64_t)level_free((struct level *)held->level));
    level_blob_disown(held->blob);
    free(held);
}

struct held_level *held_level_create(struct level_cache *cache, int fd, uint64_t size_bytes,
                                     struct error *error) {
    struct segment segment;
    if (!segment_map(fd, SEGMENT_LEVEL, size_bytes, &segment, error)) return NULL;
    struct held_level *held = malloc(sizeof *held);
    const struct arena memory = {segment.base, segment.base, segment.size_bytes};
    if (held)
        *held = (struct held_level){.blob = level_blob_create(&memory, segment.size_bytes, true),
                                    .cache = cache,
                                    .reference_count = 1,
                                    .cleanup = {.run = destroy, .context = held}};
    if (held && held->blob) return held;
    free(held);
    segment_release(&segment);
    (void)fail_without_memory(error);
    return NULL;
}

bool held_level_build(struct held_level *held, const struct level_source *source, struct error *error) {
    held->cached = level_cache_acquire(held->cache, source, error);
    if (!held->cached) return false;
    held->level = held->cached->level;
    held->blob->hash = held->level->hash;
    level_blob_evict(held->blob);
    return true;
}

struct held_level *held_level_retain(struct held_level *held) {
    atomic_fetch_add(&held->reference_count, 1);
    return held;
}

bool held_level_patch(struct held_level *held, struct held_level *parent, struct byte_counter *usage,
                      struct error *error) {
    const struct edit_tile *edits = held->blob->memory.base;
    const size_t count = held->blob->size_bytes / sizeof *edits;
    struct level *level = level_patch(parent->level, edits, count, error);
    if (!level) return false;
    struct level_blob *blob = level_blob_patch(parent->blob, edits, count, usage);
    if (!blob) {
        (void)level_free(level);
        return fail_without_memory(error);
    }
    byte_counter_add(usage, (int64_t)level->size_bytes);
    blob->hash = level->hash;
    level_blob_release(held->blob);
    held->level = level;
    held->blob = blob;
    held->usage = usage;
    held->base = held_level_retain(parent->base ? parent->base : parent);
    return true;
}

/* The queue runs its items in order, so a version is freed before its base. */
void held_level_release(struct held_level *held) {
    if (!held || atomic_fetch_sub(&held->reference_count, 1) > 1) return;
    struct held_level *base = held->base;
    if (held->cached) level_cache_release(held->cache, held->cached);
    work_queue_add(held->cache->cleanup_queue, &held->cleanup);
    held_level_release(base);
}

/* ---- A client's levels */

void client_levels_init(struct client_levels *levels) {
    *levels = (struct client_levels){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static int compare_id(const void *entry, const void *id) {
    return ORDER_OF(((const struct client_level *)entry)->id, *(const uint64_t *)id);
}

/* Returns where the id is, or would be inserted. */
static size_t place_of(const struct client_levels *levels, uint64_t id) {
    return array_lower_bound(&levels->each, sizeof(struct client_level), &id, compare_id);
}

static struct client_level *find(const struct client_levels *levels, uint64_t id) {
    const size_t place = place_of(levels, id);
    struct client_level *each = levels->each.items;
    return place < levels->each.count && each[place].id == id ? &each[place] : NULL;
}

bool client_levels_contain(struct client_levels *levels, uint64_t id) {
    pthread_mutex_lock(&levels->lock);
    const bool found = find(levels, id) != NULL;
    pthread_mutex_unlock(&levels->lock);
    return found;
}

bool client_levels_add(struct client_levels *levels, uint64_t id, struct held_level *held) {
    pthread_mutex_lock(&levels->lock);
    struct client_level *entry = array_insert(&levels->each, place_of(levels, id), sizeof *entry);
    if (entry) *entry = (struct client_level){id, held};
    pthread_mutex_unlock(&levels->lock);
    return entry != NULL;
}

struct held_level *client_levels_get(struct client_levels *levels, uint64_t id) {
    pthread_mutex_lock(&levels->lock);
    const struct client_level *entry = find(levels, id);
    struct held_level *held = entry ? held_level_retain(entry->held) : NULL;
    pthread_mutex_unlock(&levels->lock);
    return held;
}

bool client_levels_remove(struct client_levels *levels, uint64_t id) {
    pthread_mutex_lock(&levels->lock);
    const struct client_level *entry = find(levels, id);
    struct held_level *held = entry ? entry->held : NULL;
    if (entry) array_remove(&levels->each, place_of(levels, id), sizeof *entry);
    pthread_mutex_unlock(&levels->lock);
    held_level_release(held);
    return held != NULL;
}

void client_levels_destroy(struct client_levels *levels) {
    for (size_t i = 0; i < levels->each.count; i++)
        held_level_release(((struct client_level *)levels->each.items)[i].held);
    array_free(&levels->each);
    byte_counter_release(levels->patches);
    levels->patches = NULL;
}
