/* Builds a world's levels in the game's process. A base is built on a thread of its own, one at a time, from
 * the blob that a daemon would be sent, so that its errors are the same.
 *
 * Threads: the world's. */
#pragma once
#include <pthread.h>

#include "client/lib/backend.h"
#include "daemon/engine/level_blob.h"
#include "daemon/engine/physics/geometry/level.h"

struct local_level {
    jostle_level base;
    struct level *built;
    struct level_blob *blob; /* once it is built, kept only if the world is recorded */
};

struct level_builder {
    struct level_table *levels;
    const struct world_settings *settings;
    const struct event *wake; /* is signalled when a build ends */
    bool keeps_blobs;

    struct local_level *running; /* or NULL */
    pthread_t thread;
    atomic_bool has_ended;
};

/* Takes the result of a build that has ended, and starts the next. `wanted` may be NULL, and goes first. If
 * it is a version, it is made at once. */
void level_builder_advance(struct level_builder *builder, jostle_level *wanted);

/* Waits for the running build. */
void level_builder_stop(struct level_builder *builder);
