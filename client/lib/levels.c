/* The public functions that create, patch and destroy levels. */
#include "client/lib/levels.h"

#include "client/lib/error.h"
#include "client/lib/sized_struct.h"
#include "client/lib/world.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"

void levels_advance(struct backend *backend) {
    levels_take_arrivals(&backend->levels);
    if (backend->levels.pending_count > 0) backend_start_builds(backend);
}

static void free_level(jostle_level *level) {
    free(level->fields);
    (void)edits_release(level->edits);
    backend_free_level(level);
}

static bool try_free(struct backend *backend, jostle_level *level) {
    struct level_table *table = &backend->levels;
    if (level->last_sequence > ring_solved(&backend->ring) || level->version_count > 0 ||
        level->state == LEVEL_SENT || !backend_try_drop_level(backend, level))
        return false;
    levels_remove(table, level);
    if (level->base) level->base->version_count--;
    free_level(level);
    return true;
}

/* Freeing a version can let its base go, so the list is read again after that. */
void levels_collect(struct backend *backend) {
    for (bool has_freed_version = true; has_freed_version;) {
        has_freed_version = false;
        for (jostle_level **link = &backend->levels.destroyed; *link;) {
            jostle_level *level = *link, *next = level->next;
            const bool is_version = level->base != NULL, is_freed = try_free(backend, level);
            has_freed_version |= is_freed && is_version;
            if (is_freed)
                *link = next;
            else
                link = &level->next;
        }
    }
}

void levels_free_all(struct backend *backend) {
    struct level_table *table = &backend->levels;
    levels_take_arrivals(table);
    jostle_level *bases = NULL;
    FOR_EACH_LEVEL (level, table) {
        if (level->base) {
            free_level(level);
            continue;
        }
        level->next = bases;
        bases = level;
    }
    for (jostle_level *next; bases; bases = next) {
        next = bases->next;
        free_level(bases);
    }
    array_free(&table->all);
}

/* ---- Creating */

static bool copy_field_sizes(jostle_level *level, const jostle_geometry *geometry) {
    level->fields = calloc((size_t)geometry->heightfield_count + 1, sizeof *level->fields);
    if (!level->fields) return false;
    level->field_count = geometry->heightfield_count;
    for (uint32_t i = 0; i < level->field_count; i++)
        level->fields[i] =
            (struct field_size){geometry->heightfields[i].columns, geometry->heightfields[i].rows};
    return true;
}

static jostle_status start_level(const char *function, jostle_world *world, const jostle_geometry *geometry,
                                 jostle_level **level) {
    if (!world || !level)
        return client_fail(JOSTLE_E_INVALID, "%s: %s is NULL", function, world ? "level" : "world");
    jostle_geometry copy;
    jostle_level *started = NULL;
    jostle_status status =
        sized_struct_read(SIZED_STRUCT("geometry", jostle_geometry, meshes, meshes), geometry, &copy);
    if (status == JOSTLE_OK) status = backend_copy_geometry(&copy, &started);
    if (!started) return status;
    started->world = world;
    if (!copy_field_sizes(started, &copy)) {
        free_level(started);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate a level");
    }
    *level = started;
    _Atomic(jostle_level *) *arrivals = &world->backend->levels.arrivals;
    jostle_level *newest = atomic_load(arrivals);
    do started->next = newest;
    while (!atomic_compare_exchange_weak(arrivals, &newest, started));
    return JOSTLE_OK;
}

jostle_status jostle_start_level(jostle_world *world, const jostle_geometry *geometry, jostle_level **level) {
    return start_level(__func__, world, geometry, level);
}

static jostle_status await_build(struct backend *backend, jostle_level *level, int timeout_ms) {
    const uint64_t deadline_ns = deadline_after_ms(timeout_ms);
    bool is_drained = false;
    for (jostle_status status = JOSTLE_OK;;) {
        if (status == JOSTLE_OK && !is_drained) status = backend_drain(backend);
        if (status == JOSTLE_OK && level_is_pending(level->state))
            status = backend_reconnect_or_upload(backend, level);
        if (level->is_built) return JOSTLE_OK;
        if (level->state == LEVEL_REFUSED) return client_fail_error(&level->error);
        if (status != JOSTLE_OK) return status;
        if (timeout_ms >= 0 && monotonic_ns() >= deadline_ns)
            return client_fail(JOSTLE_E_TIMEOUT, "the level is not built after %d ms", timeout_ms);
        status = backend_sleep(backend, deadline_ns, &is_drained);
    }
}

jostle_status jostle_wait_level(jostle_level *level, int timeout_ms) {
    if (!level) return client_fail(JOSTLE_E_INVALID, "jostle_wait_level: level is NULL");
    if (level->is_built) return JOSTLE_OK;
    struct backend *backend = level->world->backend;
    levels_take_arrivals(&backend->levels);
    const jostle_status status = await_build(backend, level, timeout_ms);
    levels_advance(backend);
    world_signal_if_due(level->world);
    return status;
}

/* Gives the level to the caller once it is built, and otherwise destroys it. */
static jostle_status finish_level(jostle_level *made, jostle_level **level) {
    const jostle_status status = jostle_wait_level(made, -1);
    made->parent = NULL;
    if (status == JOSTLE_OK)
        *level = made;
    else
        jostle_destroy_level(made);
    return status;
}

jostle_status jostle_create_level(jostle_world *world, const jostle_geometry *geometry,
                                  jostle_level **level) {
    jostle_level *started = NULL;
    const jostle_status status = start_level(__func__, world, geometry, level ? &started : NULL);
    return started ? finish_level(started, level) : status;
}

/* ---- Patching */

static jostle_status check_patches(const jostle_level *level, const jostle_patch *patches, uint32_t count) {
    const jostle_level *base = level->base ? level->base : level;
    struct error error;
    if (!level->is_built)
        return client_fail(JOSTLE_E_BUSY,
                           "the level is not built; call jostle_wait_level before patching it");
    if (count == 0) return client_fail(JOSTLE_E_INVALID, "jostle_patch_level: patch_count is 0");
    for (uint32_t i = 0; i < count; i++)
        if (!check_patch(&patches[i], i, base->fields, base->field_count,
                         level->world->options.units_per_metre, &error))
            return client_fail_error(&error);
    return JOSTLE_OK;
}

jostle_status jostle_patch_level(const jostle_level *level, const jostle_patch *patches, uint32_t patch_count,
                                 jostle_level **patched) {
    if (!level || !patches || !patched)
        return client_fail(JOSTLE_E_INVALID, "jostle_patch_level: %s is NULL",
                           !level     ? "level"
                           : !patches ? "patches"
                                      : "patched");
    const jostle_status status = check_patches(level, patches, patch_count);
    if (status != JOSTLE_OK) return status;
    jostle_level *version = backend_allocate_level();
    bool is_made = version != NULL;
    if (is_made) version->edits = edits_retain(level->edits);
    for (uint32_t i = 0; i < patch_count && is_made; i++)
        is_made = edits_add_patch(&version->edits, &patches[i]);
    if (!is_made) {
        if (version) free_level(version);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate the patch");
    }
    version->world = level->world;
    version->parent = level;
    version->base = level->base ? level->base : (jostle_level *)level;
    version->base->version_count++;
    levels_add(&level->world->backend->levels, version);
    return finish_level(version, patched);
}

/* ---- The rest */

void jostle_destroy_level(jostle_level *level) {
    if (!level) return;
    struct backend *backend = level->world->backend;
    levels_take_arrivals(&backend->levels);
    if (!level->is_destroyed) {
        level->is_destroyed = true;
        level->next = backend->levels.destroyed;
        backend->levels.destroyed = level;
    }
    levels_collect(backend);
}

const jostle_level_info *jostle_get_level_info(const jostle_level *level) {
    return level ? &level->info : NULL;
}
