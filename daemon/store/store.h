/* One open store, as its handles use it.
 *
 * Threads: each handle has one at a time, and may block it on the disk. Any number work side by side.
 * Errors:  a call that fails has changed nothing, unless its refusal is JOSTLE_E_IN_DOUBT. */
#pragma once
#include <sys/queue.h>

#include "daemon/os/credentials.h"
#include "daemon/store/rows.h"

/* These may change between calls. */
struct store_limits {
    uint64_t entities;
    uint64_t memory_bytes; /* of one store's chunks */
    uint64_t import_bytes; /* of all imports under way */
    uint32_t store_count;
    uint32_t user_store_count, user_store_mib; /* as the configuration's per_user has them */
};

struct store;
struct store_file;

struct store_handle {
    /* The depot fills these in. */
    TAILQ_ENTRY(store_handle) link;
    struct store *store;
    struct store_file *file; /* for reading */
    struct depot *depot;
    /* Gives the bytes that are left of the owner's share, even if it fails. */
    bool (*check_quota)(const struct store_handle *handle, uint32_t owner, uint64_t added_bytes,
                        uint64_t *room_bytes, struct failure *failure);

    /* The caller fills these in. */
    struct credentials caller;
    struct store_limits limits;
    struct onlooker onlooker;
    struct row_memory memory;
    void (*disconnect)(void *onlooker_context); /* has the handle closed soon; called on any thread */
};

/* Also tells the store of the handle's limit on memory. */
void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_figures *figures);

/* Of the commits that a handle saw in those epochs, the last that the store has. UINT64_MAX if it has been
 * open ever since. */
bool store_find_kept_commit(const struct store_handle *handle, struct store_epochs epochs, uint64_t *commit,
                            struct failure *failure);

/* A new component is a commit, and is on disk when this returns. */
bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct failure *failure);

struct found_entity {
    jostle_agent agent;
    uint64_t commit;
    size_t components_bytes;
    unsigned char components[MAX_RECORD_BYTES]; /* with their tags */
};

bool store_find(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                struct failure *failure);

/* Gives the first of so many ids that the store has never held, and will give to nobody else. */
bool store_lease_ids(const struct store_handle *handle, uint32_t count, uint64_t *first,
                     struct failure *failure);

bool store_sync(const struct store_handle *handle, struct failure *failure);

/* Counts one for the store's figures. */
void store_count_conflict(const struct store_handle *handle);

/* Refuses a caller that may use the store, but not look after it. */
bool store_check_administrator(const struct store_handle *handle, struct failure *failure);
