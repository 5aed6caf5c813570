/* All the stores of a daemon. One is open while it has handles, or commits that cannot be saved.
 *
 * Threads: any that may wait for the disk. Openings and closings take turns. */
#pragma once
#include "daemon/store/folder.h"
#include "daemon/store/state.h"

struct depot {
    char folder[MAX_FOLDER_BYTES]; /* empty: there is none */
    store_warning *warn;
    pthread_mutex_t lock;
    int folder_fd;      /* holds the folder's lock while any store is open; otherwise -1 */
    struct list stores; /* of struct open_store */
};

/* Touches no file. */
void depot_init(struct depot *depot, const char *folder, store_warning *warn);

/* Once no handle is open. */
void depot_destroy(struct depot *depot);

struct visitor {
    uint32_t user;
    bool (*may_use)(const struct visitor *visitor, const char *name, uint32_t owner);
    const void *context;
};

struct opening {
    const char *name;
    uint32_t flags; /* of a store_hello */
    struct store_terms terms;
    float default_chunk_size_m;
};

/* Fills in the handle's store and file. It needs its limits. */
bool depot_open(struct depot *depot, const struct visitor *visitor, const struct opening *opening,
                struct store_handle *handle, struct failure *failure);

/* Its region must be closed. The last handle of a store waits until that is saved. */
void depot_close(struct depot *depot, struct store_handle *handle);

/* Adds a struct store_entry_message for each store that the visitor may open, and each that is unreadable. */
bool depot_list(struct depot *depot, const struct visitor *visitor, struct list *entries,
                struct failure *failure);
