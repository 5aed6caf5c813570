/* Collects the requests that tasks make of the route cache, without locks, and adds the requested entries. */
#include "daemon/engine/navigation/routing/route_cache.h"

#include <string.h>

_Static_assert(sizeof(struct mesh_entry) <= MAX_ENTRY_BYTES, "an entry must fit in a request");

/* Returns the index for a new request, or MAX_REQUESTS if it is to be dropped. */
static uint32_t claim_request(struct request_filter *filter, uint64_t key) {
    atomic_bool *is_taken = &filter->is_taken[mix64(key) % MAX_REQUESTS];
    if (atomic_load_explicit(is_taken, memory_order_relaxed) ||
        atomic_exchange_explicit(is_taken, true, memory_order_relaxed))
        return MAX_REQUESTS;
    return atomic_fetch_add_explicit(&filter->count, 1, memory_order_relaxed);
}

uint32_t request_filter_reset(struct request_filter *filter) {
    const uint32_t count = atomic_load(&filter->count);
    if (count > 0) memset(filter, 0, sizeof *filter);
    return count;
}

void route_cache_clear(struct route_cache *cache) {
    cache_memory_init(&cache->memory, cache->memory.base, cache->memory.capacity_bytes);
    cache->entries = (struct table){0};
    cache->meshes = NULL;
    atomic_init(&cache->scheduled, NULL);
    memset(&cache->entry_filter, 0, sizeof cache->entry_filter);
    memset(&cache->tile_filter, 0, sizeof cache->tile_filter);
}

void route_cache_request(struct route_cache *cache, const struct cache_entry *entry, size_t size_bytes) {
    const uint32_t index = claim_request(&cache->entry_filter, entry->key);
    if (index == MAX_REQUESTS) return;
    cache->entry_requests[index].size_bytes = size_bytes;
    memcpy(cache->entry_requests[index].bytes, entry, size_bytes);
}

/* The list is read only between passes, so the link may be written after the entry is in it. */
void route_cache_schedule(struct route_cache *cache, struct cache_entry *entry) {
    if (!atomic_load_explicit(&entry->is_scheduled, memory_order_relaxed) &&
        !atomic_exchange(&entry->is_scheduled, true))
        entry->next_scheduled = atomic_exchange(&cache->scheduled, entry);
}

void route_cache_add_requested(struct route_cache *cache) {
    for (uint32_t i = request_filter_reset(&cache->entry_filter); i-- > 0;) {
        const struct entry_request *request = &cache->entry_requests[i];
        struct cache_entry *entry = cache_alloc(&cache->memory, request->size_bytes);
        if (!entry) return;
        memcpy(entry, request->bytes, request->size_bytes);
        atomic_init(&entry->last_used, cache->clock);
        if (!table_add(&cache->entries, &cache->memory, entry->key, entry)) {
            cache_free(&cache->memory, entry);
            return;
        }
        if (entry->kind == ENTRY_MESH) {
            ((struct mesh_entry *)entry)->next = cache->meshes;
            cache->meshes = (struct mesh_entry *)entry;
        } else {
            route_cache_schedule(cache, entry);
        }
    }
}

static void request_tile(void *context, const struct navmesh *mesh, int32_t x, int32_t y) {
    struct route_cache *cache = context;
    const uint32_t index = claim_request(&cache->tile_filter, tile_key(mesh, 0, x, y) + (uintptr_t)mesh);
    if (index < MAX_REQUESTS)
        cache->tile_requests[index] = (struct tile_request){(struct navmesh *)mesh, {x, y}, NULL};
}

struct navmesh_reader route_cache_reader(struct route_cache *cache, const struct navmesh *mesh) {
    return (struct navmesh_reader){.mesh = mesh, .requests = {request_tile, cache}};
}

const struct navmesh *route_cache_mesh(struct route_cache *cache, const struct walker_profile *profile,
                                       struct walker_size size) {
    const uint64_t key = entry_key(cache, ENTRY_MESH, walker_class_key(profile, size));
    const struct mesh_entry *found = route_cache_find(cache, key);
    if (found) return &found->mesh;
    struct mesh_entry wanted = {.entry = {.key = key, .kind = ENTRY_MESH}};
    const struct walker_class walker = walker_class_of(profile, size, cache->params->metre);
    navmesh_init(&wanted.mesh, &walker, cache->params, cache->hash_seed);
    route_cache_request(cache, &wanted.entry, sizeof wanted);
    return NULL;
}
