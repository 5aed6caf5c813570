/* The levels that one client holds, under the ids that the client chose.
 *
 * Threads: the event loop adds and releases levels, while the thread that runs the world borrows them. */
#pragma once
#include <pthread.h>

#include "config/daemon/config.h"
#include "daemon/engine/level_blob.h"
#include "daemon/level/level_cache.h"

/* The daemon's reference to a blob that a client has uploaded. Unmapping can be slow, so the reference has a
 * work item for the cleanup queue. */
struct level_mapping {
    struct level_blob *blob;
    struct work_item cleanup;
};

/* The descriptor has passed segment_check, and is borrowed. */
struct level_mapping *level_mapping_create(int fd, uint64_t size_bytes, struct error *error);

/* Both accept NULL. The second destroys the mapping in the background. */
void level_mapping_destroy(struct level_mapping *mapping);
void level_mapping_discard(struct level_mapping *mapping, struct work_queue *cleanup_queue);

struct client_level {
    uint64_t id;
    struct cached_level *cached;
    struct level_mapping *mapping; /* without one, recordings lack the level */
};

struct client_levels {
    pthread_mutex_t lock;
    uint32_t count; /* the event loop may read it without the lock */
    uint64_t borrowed_id;
    struct client_level each[CONFIG_MAX_LEVELS_PER_WORLD];
};

void client_levels_init(struct client_levels *levels);
bool client_levels_contain(struct client_levels *levels, uint64_t id);

/* The caller has checked that the array is not full. */
void client_levels_add(struct client_levels *levels, struct client_level entry);

/* Returns false if there is no such level, or if a frame has borrowed it. */
bool client_levels_release(struct client_levels *levels, uint64_t id, struct level_cache *cache);

/* Keeps a level alive until it is returned. Only one can be borrowed at a time. Returns NULL if the id is
 * unknown. */
const struct level *client_levels_borrow(struct client_levels *levels, uint64_t id, struct level_blob **blob);
void client_levels_return(struct client_levels *levels);

/* Call this only once no frame of the client can be running. */
void client_levels_release_all(struct client_levels *levels, struct level_cache *cache);
