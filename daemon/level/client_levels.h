/* The levels that one client holds, under the ids that the client chose.
 *
 * Threads: the event loop adds and removes levels. Any thread may take and release references to them. */
#pragma once
#include <pthread.h>

#include "daemon/engine/level_blob.h"
#include "daemon/level/level_cache.h"

/* One level of one client. The client, a running frame, a version and a build may each have a reference. */
struct held_level {
    const struct level *level; /* NULL until it is built */
    struct level_blob *blob;
    struct cached_level *cached; /* of a base */
    struct held_level *base;     /* of a version: a reference */

    struct level_cache *cache;
    struct byte_counter *usage; /* of a version: borrowed from its blob */
    uint64_t quota_mark;        /* as in struct cached_level */
    _Atomic uint32_t reference_count;
    struct work_item cleanup;
};

/* Maps an upload. The descriptor has passed segment_check, and is borrowed. */
struct held_level *held_level_create(struct level_cache *cache, int fd, uint64_t size_bytes,
                                     struct error *error);

/* Builds a base from its upload, which can be slow. */
bool held_level_build(struct held_level *held, const struct level_source *source, struct error *error);

/* Turns an upload of edits into a version, and unmaps it. Both can be slow. */
bool held_level_patch(struct held_level *held, struct held_level *parent, struct byte_counter *usage,
                      struct error *error);

struct held_level *held_level_retain(struct held_level *held);

/* Accepts NULL. After the last release a base stops counting against the limits at once, and the rest happens
 * in the background. */
void held_level_release(struct held_level *held);

struct client_level {
    uint64_t id;
    struct held_level *held;
};

struct client_levels {
    pthread_mutex_t lock;
    struct array each;            /* of client_level, by id. The event loop may read it without the lock. */
    struct byte_counter *patches; /* the memory of its versions; NULL until the first */
};

void client_levels_init(struct client_levels *levels);
bool client_levels_contain(struct client_levels *levels, uint64_t id);

/* Takes over the caller's reference, unless it returns false for lack of memory. */
bool client_levels_add(struct client_levels *levels, uint64_t id, struct held_level *held);

/* Returns a reference, or NULL if the id is unknown. */
struct held_level *client_levels_get(struct client_levels *levels, uint64_t id);

/* Returns false if there is no such level. */
bool client_levels_remove(struct client_levels *levels, uint64_t id);

/* Call this only once no frame of the client can be running. */
void client_levels_destroy(struct client_levels *levels);
