/* Operations on whole stores by name, with their permission checks: open, create, list, delete, alter and
 * restore. A store's administrators are its owner, root and the daemon's user.
 *
 * Threads: any that may block on the disk. */
#pragma once
#include "config/daemon/config.h"
#include "daemon/store/store_registry.h"
#include "daemon/store/txn/backup.h"

struct open_request {
    const char *name;
    uint32_t flags; /* as in struct store_hello */
    struct store_params params;
    float default_chunk_size_m;
    const struct name_list *shared_names;
};

/* Opens the store, creating it if need be, and attaches the handle to it. */
bool store_open(struct store_registry *registry, const struct open_request *request,
                struct store_handle *handle, struct error *error);

/* The handle's region must be closed. Closing a store's last handle waits until the store is saved. */
void store_close(struct store_handle *handle);

/* Rescans the directory. Appends a struct store_status for each store that the caller may open or manage. */
bool store_list_all(struct store_registry *registry, const struct store_handle *handle,
                    const struct name_list *shared_names, struct array *rows, struct error *error);

/* ---- Offline operations, for a store's administrators. The handle is not attached to a store, and only
 * identifies the caller. An operation that changes the store first disconnects its other handles, and keeps
 * it from being opened until the operation ends. */

/* Reads the store's status. The name in it is empty if there is no such store. */
bool offline_inspect(struct store_registry *registry, const char *name, const struct store_handle *handle,
                     struct store_status *row, struct error *error);

bool offline_delete(struct store_registry *registry, const char *name, const struct store_handle *handle,
                    struct error *error);

bool offline_alter(struct store_registry *registry, const char *name, const struct store_handle *handle,
                   const struct store_alter *request, uint64_t *changed_count, struct error *error);

/* The store need not exist. Returns NULL on failure. */
struct restore *offline_begin_restore(struct store_registry *registry, const char *name,
                                      const struct store_handle *handle, struct error *error);

/* Calls restore_rows, within the caller's disk quota. */
bool offline_restore_rows(struct store_registry *registry, const char *name, struct restore *restore,
                          uint64_t size_bytes, struct error *error);

/* Replaces the store with a restore that has passed restore_finish. */
bool offline_commit_restore(struct store_registry *registry, const char *name, const struct restore *restore,
                            struct error *error);

/* Accepts NULL. */
void offline_end_restore(struct store_registry *registry, struct restore *restore);
