#include "client/embedded/level_builder.h"

#include <errno.h>

#include "client/lib/error.h"
#include "daemon/engine/frame_runner.h"
#include "daemon/engine/port/thread.h"
#include "shm/protocol/level_format.h"

static struct local_level *local_level_of(jostle_level *level) { return (struct local_level *)level; }

/* ---- Blobs */

jostle_level *backend_allocate_level(void) {
    struct local_level *local = calloc(1, sizeof *local);
    return (jostle_level *)local;
}

void backend_free_level(jostle_level *level) {
    (void)level_free(local_level_of(level)->built);
    level_blob_disown(local_level_of(level)->blob);
    free(level);
}

static bool copy_into_blob(void *blob, const void *bytes, uint64_t size_bytes, uint64_t offset) {
    memcpy((unsigned char *)blob + offset, bytes, (size_t)size_bytes);
    return true;
}

static bool make_blob(struct local_level *level, const jostle_geometry *geometry, struct error *error) {
    uint64_t size_bytes = 0;
    struct arena memory;
    if (!level_pack(geometry, NULL, NULL, &size_bytes, error) ||
        !arena_reserve(&memory, (size_t)size_bytes, (size_t)size_bytes, error))
        return false;
    level->blob = level_blob_create(&memory, (size_t)size_bytes, false);
    if (level->blob) return level_pack(geometry, copy_into_blob, memory.base, &size_bytes, error);
    arena_release(&memory);
    return error_set_status(error, JOSTLE_E_SYSTEM, "cannot allocate a level");
}

jostle_status backend_copy_geometry(const jostle_geometry *geometry, jostle_level **level) {
    jostle_level *created = backend_allocate_level();
    struct error error;
    if (!created) return client_fail_errno("allocate a level");
    if (make_blob(local_level_of(created), geometry, &error)) {
        *level = created;
        return JOSTLE_OK;
    }
    backend_free_level(created);
    return client_fail_error(&error);
}

/* ---- Building */

static void finish(const struct level_builder *builder, struct local_level *level) {
    const struct level *built = level->built;
    if (!built) {
        level_set_state(builder->levels, &level->base, LEVEL_REFUSED);
        return;
    }
    if (level->blob) level->blob->hash = built->hash;
    level_set_held(
        builder->levels, &level->base,
        &(jostle_level_info){built->hash, built->size_bytes, built->triangle_count, built->skipped_count});
}

static void build_base(const struct level_builder *builder, struct local_level *level) {
    struct error *error = &level->base.error;
    jostle_geometry geometry;
    if (!level_unpack(level->blob->memory.base, level->blob->size_bytes, &geometry, error)) return;
    errno = 0;
    level->built =
        level_build(&geometry, builder->settings->units_per_metre, builder->settings->up_axis, error);
    if (!level->built && errno == ENOMEM) error->status = JOSTLE_E_SYSTEM;
    level_unpack_release(&geometry);
}

static void *run(void *context) {
    struct level_builder *builder = context;
    struct local_level *level = builder->running;
    port_run_as_batch();
    build_base(builder, level);
    if (!builder->keeps_blobs) {
        level_blob_release(level->blob);
        level->blob = NULL;
    }
    atomic_store(&builder->has_ended, true);
    event_signal(builder->wake);
    return NULL;
}

static void start_base(struct level_builder *builder, struct local_level *level) {
    builder->running = level;
    atomic_store(&builder->has_ended, false);
    level_set_state(builder->levels, &level->base, LEVEL_SENT);
    const int err = thread_start(&builder->thread, "jostle-level", ENGINE_STACK_BYTES, run, builder);
    if (!err) return;
    builder->running = NULL;
    error_set_status(&level->base.error, JOSTLE_E_SYSTEM, "cannot start a thread to build the level: %s",
                     strerror(err));
    finish(builder, level);
}

static void build_version(const struct level_builder *builder, struct local_level *version) {
    const struct local_level *parent = (const struct local_level *)version->base.parent;
    struct array tiles = {0};
    error_set_status(&version->base.error, JOSTLE_E_SYSTEM, "cannot allocate the patch");
    if (edits_difference(parent->base.edits, version->base.edits, &tiles)) {
        if (parent->blob) version->blob = level_blob_patch(parent->blob, tiles.items, tiles.count, NULL);
        if (version->blob || !parent->blob)
            version->built = level_patch(parent->built, tiles.items, tiles.count, &version->base.error);
    }
    array_free(&tiles);
    finish(builder, version);
}

void level_builder_stop(struct level_builder *builder) {
    if (!builder->running) return;
    pthread_join(builder->thread, NULL);
    finish(builder, builder->running);
    builder->running = NULL;
}

void level_builder_advance(struct level_builder *builder, jostle_level *wanted) {
    if (wanted && wanted->base && wanted->state == LEVEL_NOT_SENT)
        build_version(builder, local_level_of(wanted));
    if (atomic_load(&builder->has_ended)) level_builder_stop(builder);
    while (!builder->running) {
        jostle_level *level =
            wanted && wanted->state == LEVEL_NOT_SENT ? wanted : levels_next_to_send(builder->levels, false);
        if (!level) return;
        start_base(builder, local_level_of(level));
    }
}
