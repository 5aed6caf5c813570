/* The levels that one client holds, by the ids that it gave them.
 *
 * Threads: the event loop adds and removes, while whichever thread solves the client's frames borrows. */
#pragma once
#include <pthread.h>

#include "config/daemon/config.h"
#include "daemon/engine/level_blob.h"
#include "daemon/level/level_cache.h"

/* The daemon's reference to a client's blob. Unmapping can be slow, so it carries the work item that releases
 * it. */
struct level_mapping {
    struct level_blob *blob;
    struct chore ending;
};

/* The descriptor has passed segment_check, and is borrowed. */
struct level_mapping *level_mapping_create(int fd, uint64_t size_bytes, struct error *error);

/* Both accept NULL. The second destroys it in the background. */
void level_mapping_destroy(struct level_mapping *mapping);
void level_mapping_discard(struct level_mapping *mapping, struct janitor *janitor);

struct holding {
    uint64_t id;
    struct shared_level *shared;
    struct level_mapping *mapping; /* without one, recordings lack the level */
};

struct holdings {
    pthread_mutex_t lock;
    uint32_t count; /* the event loop may read it without the lock */
    uint64_t borrowed_id;
    struct holding each[CONFIG_MAX_LEVELS_PER_WORLD];
};

void holdings_init(struct holdings *holdings);
bool holdings_have(struct holdings *holdings, uint64_t id);

/* There must be room. */
void holdings_add(struct holdings *holdings, struct holding holding);

/* False if there is no such level, or it is borrowed. */
bool holdings_release(struct holdings *holdings, uint64_t id, struct shelf *shelf);

/* For one frame at a time. NULL if there is no such level. */
const struct level *holdings_borrow(struct holdings *holdings, uint64_t id, struct level_blob **blob);
void holdings_give_back(struct holdings *holdings);

/* Only once no frame can be running. */
void holdings_release_all(struct holdings *holdings, struct shelf *shelf);
