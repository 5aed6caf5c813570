/* Chooses the stages that fill the route cache, applies changes of geometry to it, and evicts its entries. */
#include "daemon/engine/navigation/routing/route_scheduler.h"

#include <string.h>

#include "daemon/engine/navigation/navmesh/tile_build.h"
#include "daemon/engine/navigation/routing/approach.h"

/* In runs. An agent that is on its way uses its destination at least once in 128 frames. */
enum { MAX_IDLE_RUNS = 384, SWEEP_INTERVAL = 32 };

/* Most points are those of path queries, which are seldom asked again, so few of them are worth repairing. */
enum { MAX_IDLE_POINT_RUNS = 64, REPAIRED_POINT_RUNS = 3 };

enum { REPAIR_TASK_SLOTS = 8 }; /* of the table of entries */

void route_scheduler_allocate(struct route_scheduler *scheduler, struct bump_allocator *allocator,
                              const struct solver_setup *setup) {
    obstacle_history_allocate(&scheduler->obstacles, allocator, setup->capacity.obstacles);
    BUMP_ARRAY(allocator, scheduler->is_finished, max_u32(setup->capacity.agents, setup->capacity.queries));
    scheduler->cache.memory.capacity_bytes = (size_t)setup->route_cache_mib << 20;
    BUMP_ARRAY(allocator, scheduler->cache.memory.base, scheduler->cache.memory.capacity_bytes);
}

static void clear_cache(struct route_scheduler *scheduler) {
    route_cache_clear(&scheduler->cache);
    scheduler->tile_scratch = NULL;
}

void route_scheduler_init(struct route_scheduler *scheduler, const struct solver_setup *setup) {
    scheduler->cache.hash_seed = setup->hash_seed;
    clear_cache(scheduler);
}

/* ---- Eviction */

/* An entry is dropped once it has been idle for this many runs. A mesh must last at least as long as the
 * others. */
struct max_idle {
    uint32_t mesh, group, point, approach;
};

static uint32_t max_idle_of(const struct cache_entry *entry, struct max_idle max_idle) {
    if (entry->kind == ENTRY_DESTINATION)
        return ((const struct destination *)entry)->group_key ? max_idle.group : max_idle.point;
    return entry->kind == ENTRY_MESH ? max_idle.mesh : max_idle.approach;
}

static void drop_mesh(struct route_cache *cache, struct mesh_entry *entry) {
    struct mesh_entry **link = &cache->meshes;
    while (*link && *link != entry) link = &(*link)->next;
    *link = entry->next;
    navmesh_destroy(&entry->mesh, &cache->memory);
}

/* Scheduled entries are always dropped, since they may be half done. */
static void evict(struct route_cache *cache, struct max_idle max_idle) {
    struct table *entries = &cache->entries;
    for (uint32_t slot = 0; slot < entries->capacity; slot++)
        for (struct cache_entry *entry;
             (entry = entries->slots[slot].value) &&
             (entry->is_scheduled || cache->clock - entry->last_used >= max_idle_of(entry, max_idle));) {
            if (entry->kind == ENTRY_DESTINATION) destination_clear(cache, (struct destination *)entry);
            if (entry->kind == ENTRY_MESH) drop_mesh(cache, (struct mesh_entry *)entry);
            table_remove(entries, entry->key);
            cache_free(&cache->memory, entry);
        }
    atomic_store(&cache->scheduled, NULL);
}

static size_t tile_bytes(const struct route_cache *cache) {
    size_t size_bytes = 0;
    for (const struct mesh_entry *entry = cache->meshes; entry; entry = entry->next)
        size_bytes += entry->mesh.tile_bytes;
    return size_bytes;
}

static void skip_finished_items(struct route_scheduler *scheduler) {
    for (; scheduler->first_item < scheduler->items.count && scheduler->is_finished[scheduler->first_item];
         scheduler->first_item++)
        scheduler->was_cleared_for_one = false;
}

/* Drops what this run has not used. If that has been tried, it drops more and halves the window. Tiles take
 * the longest to make, so they go last. Returns false if nothing is left to try. */
static bool make_space(struct route_scheduler *scheduler) {
    struct route_cache *cache = &scheduler->cache;
    skip_finished_items(scheduler);
    if (scheduler->was_cleared_for_one) return false;
    (void)request_filter_reset(&cache->entry_filter);
    (void)request_filter_reset(&cache->tile_filter);
    atomic_store(&cache->memory.is_full, false);
    if (scheduler->overflow_count++ == 0) {
        evict(cache, (struct max_idle){.mesh = MAX_IDLE_RUNS, .group = 1, .point = 1, .approach = 1});
        return true;
    }
    scheduler->was_cleared_for_one = scheduler->window == 1;
    scheduler->window =
        max_u32(min_u32(scheduler->window, scheduler->items.count - scheduler->first_item) / 2, 1);
    if (scheduler->was_cleared_for_one || tile_bytes(cache) > cache->memory.capacity_bytes / 2)
        clear_cache(scheduler);
    else
        evict(cache, (struct max_idle){.mesh = 1});
    return true;
}

/* ---- Changes of geometry */

static void invalidate_tiles(void *context, const struct still_obstacle *obstacle, bool is_added) {
    const struct route_cache *cache = context;
    const struct level_change change = {is_added ? LEVEL_ADDED : LEVEL_REMOVED, obstacle->bounds, 0};
    for (struct mesh_entry *entry = cache->meshes; entry; entry = entry->next)
        if (obstacle->layer & relevant_layers(&entry->mesh.walker))
            navmesh_invalidate(&entry->mesh, cache->geometry, cache->params, &change);
}

/* Returns whether the levels have changed in a way that the cache can be repaired for. */
static bool follow_levels(struct route_scheduler *scheduler) {
    const struct route_cache *cache = &scheduler->cache;
    const struct level_set *levels = cache->geometry->levels;
    if (!level_changes_are_known(levels, scheduler->levels)) {
        clear_cache(scheduler);
        scheduler->levels = level_cursor_at(levels);
    }
    bool has_changed = false;
    for (const struct level_change *change; (change = next_level_change(levels, &scheduler->levels));) {
        has_changed = true;
        for (struct mesh_entry *entry = cache->meshes; entry; entry = entry->next)
            navmesh_invalidate(&entry->mesh, cache->geometry, cache->params, change);
    }
    return has_changed;
}

static void repair_entries(struct route_cache *cache, uint32_t task) {
    for (uint32_t slot = task * REPAIR_TASK_SLOTS; slot < (task + 1) * REPAIR_TASK_SLOTS; slot++) {
        struct cache_entry *entry = cache->entries.slots[slot].value;
        if (entry && entry->kind == ENTRY_DESTINATION) destination_repair(cache, (struct destination *)entry);
    }
}

/* The components take longest, so they are task 0 and start first. */
static void run_repair(struct route_cache *cache, uint32_t task) {
    if (task > 0) {
        repair_entries(cache, task - 1);
        return;
    }
    for (struct mesh_entry *entry = cache->meshes; entry; entry = entry->next)
        navmesh_update_components(&entry->mesh);
}

/* A repair that ran out of memory has left some field wrong. */
static void end_repair(struct route_scheduler *scheduler) {
    struct route_cache *cache = &scheduler->cache;
    if (cache_is_full(&cache->memory)) clear_cache(scheduler);
    for (struct mesh_entry *entry = cache->meshes; entry; entry = entry->next)
        navmesh_free_removed(&entry->mesh, &cache->memory);
}

void route_scheduler_begin(struct route_scheduler *scheduler, struct route_items items) {
    struct route_cache *cache = &scheduler->cache;
    if (scheduler->stage != ROUTE_STAGE_IDLE) clear_cache(scheduler);
    bool has_changed = follow_levels(scheduler);
    has_changed |= obstacle_history_update(&scheduler->obstacles, cache->geometry, invalidate_tiles, cache);
    const struct level_set *levels = cache->geometry->levels;
    cache->geometry_hash = mix64((levels ? levels->hash : 0) + scheduler->obstacles.hash);
    if (++cache->clock % SWEEP_INTERVAL == 0 || has_changed)
        evict(cache, (struct max_idle){.mesh = UINT32_MAX,
                                       .group = MAX_IDLE_RUNS,
                                       .point = has_changed ? REPAIRED_POINT_RUNS : MAX_IDLE_POINT_RUNS,
                                       .approach = has_changed ? 0 : MAX_IDLE_RUNS});

    scheduler->items = items;
    scheduler->first_item = scheduler->overflow_count = scheduler->large_count = 0;
    scheduler->window = items.count;
    scheduler->was_cleared_for_one = false;
    memset(scheduler->is_finished, 0, items.count * sizeof *scheduler->is_finished);
    scheduler->stage = ROUTE_STAGE_BEGUN;
    scheduler->task_count = has_changed ? 1 + cache->entries.capacity / REPAIR_TASK_SLOTS : 0;
}

/* ---- Tasks */

static uint32_t window_end(const struct route_scheduler *scheduler) {
    return min_u32(scheduler->first_item + scheduler->window, scheduler->items.count);
}

static void run_items(struct route_scheduler *scheduler, uint32_t task, uint64_t *work) {
    enum { YIELD_WORK = 1 << 17 };
    const struct route_items *items = &scheduler->items;
    /* Later passes of the run are those of a long frame, and usually find item 0 finished. */
    if (task == 0 && !scheduler->is_finished[0]) cache_touch_ahead(&scheduler->cache.memory);
    const uint32_t first = scheduler->first_item + task * items->per_task,
                   end = min_u32(first + items->per_task, window_end(scheduler));
    for (uint32_t i = first; i < end && *work < YIELD_WORK; i++) {
        if (scheduler->is_finished[i]) continue;
        /* An item that waits does not count, so that a task cannot keep yielding before its later items. */
        uint64_t own_work = 0;
        scheduler->is_finished[i] = items->run(items->context, i, &own_work);
        if (scheduler->is_finished[i]) *work += own_work;
    }
}

static void build_tile(struct route_scheduler *scheduler, struct tile_request *request, void *scratch) {
    struct route_cache *cache = &scheduler->cache;
    request->tile = tile_build(&(struct tile_builder){&request->mesh->walker, cache->geometry, cache->params,
                                                      &cache->memory, scratch},
                               request->cell);
}

static void update_entry(struct route_cache *cache, struct cache_entry *entry, uint64_t *work) {
    const bool is_done = entry->kind == ENTRY_DESTINATION
                             ? destination_update(cache, (struct destination *)entry, work)
                             : approach_update(cache, (struct approach *)entry, work);
    atomic_store(&entry->is_scheduled, false);
    if (!is_done || cache_is_full(&cache->memory)) route_cache_schedule(cache, entry);
}

void route_scheduler_run_task(struct route_scheduler *scheduler, uint32_t task) {
    uint64_t work = 0;
    if (scheduler->stage == ROUTE_STAGE_ITEMS)
        run_items(scheduler, task, &work);
    else if (scheduler->stage == ROUTE_STAGE_ENTRIES)
        update_entry(&scheduler->cache, scheduler->running[task], &work);
    else if (scheduler->stage == ROUTE_STAGE_REPAIR)
        run_repair(&scheduler->cache, task);
    else if (scheduler->stage == ROUTE_STAGE_TILES)
        build_tile(scheduler, &scheduler->cache.tile_requests[task], NULL);
    else
        build_tile(scheduler, &scheduler->cache.tile_requests[scheduler->large_count],
                   scheduler->tile_scratch);
    if (work > 0) atomic_fetch_add_explicit(&scheduler->effort.work, work, memory_order_relaxed);
}

/* ---- Between passes */

static void add_tile(struct route_scheduler *scheduler, const struct tile_request *request) {
    navmesh_add(request->mesh, &scheduler->cache.memory, request->tile);
    scheduler->effort.tile_count++;
}

/* The tiles that were too complex for the stack stay at the start of the requests. */
static void collect_tiles(struct route_scheduler *scheduler) {
    struct tile_request *requests = scheduler->cache.tile_requests;
    for (uint32_t i = 0; i < scheduler->task_count; i++)
        if (requests[i].tile)
            add_tile(scheduler, &requests[i]);
        else
            requests[scheduler->large_count++] = requests[i];
}

static void end_stage(struct route_scheduler *scheduler) {
    const struct tile_request *large = &scheduler->cache.tile_requests[scheduler->large_count];
    if (scheduler->stage == ROUTE_STAGE_REPAIR) end_repair(scheduler);
    if (scheduler->stage == ROUTE_STAGE_TILES) collect_tiles(scheduler);
    if (scheduler->stage == ROUTE_STAGE_LARGE_TILE && large->tile) add_tile(scheduler, large);
    route_cache_add_requested(&scheduler->cache);
    if (scheduler->large_count > 0 && !scheduler->tile_scratch)
        scheduler->tile_scratch = cache_alloc(&scheduler->cache.memory, tile_scratch_bytes());
}

static uint32_t take_scheduled(struct route_scheduler *scheduler) {
    struct cache_entry *entry = atomic_load(&scheduler->cache.scheduled);
    uint32_t count = 0;
    for (; entry && count < MAX_REQUESTS; entry = entry->next_scheduled) scheduler->running[count++] = entry;
    atomic_store(&scheduler->cache.scheduled, entry);
    return count;
}

static uint32_t begin_stage(struct route_scheduler *scheduler, enum route_stage stage, uint32_t task_count) {
    scheduler->stage = stage;
    return scheduler->task_count = task_count;
}

uint32_t route_scheduler_next_pass(struct route_scheduler *scheduler, bool *is_too_small) {
    struct route_cache *cache = &scheduler->cache;
    if (scheduler->stage == ROUTE_STAGE_BEGUN && scheduler->task_count > 0)
        return begin_stage(scheduler, ROUTE_STAGE_REPAIR, scheduler->task_count);
    end_stage(scheduler);
    if (cache_is_full(&cache->memory)) {
        scheduler->large_count = 0;
        *is_too_small = !make_space(scheduler);
    }
    if (*is_too_small) {
        clear_cache(scheduler);
        return begin_stage(scheduler, ROUTE_STAGE_IDLE, 0);
    }
    if (scheduler->large_count > 0) {
        scheduler->large_count--;
        return begin_stage(scheduler, ROUTE_STAGE_LARGE_TILE, 1);
    }
    if (begin_stage(scheduler, ROUTE_STAGE_TILES, request_filter_reset(&cache->tile_filter)) > 0 ||
        begin_stage(scheduler, ROUTE_STAGE_ENTRIES, take_scheduled(scheduler)) > 0)
        return scheduler->task_count;
    skip_finished_items(scheduler);
    const uint32_t item_count = window_end(scheduler) - scheduler->first_item,
                   per_task = scheduler->items.per_task;
    return begin_stage(scheduler, item_count > 0 ? ROUTE_STAGE_ITEMS : ROUTE_STAGE_IDLE,
                       (item_count + per_task - 1) / per_task);
}
