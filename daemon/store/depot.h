/* All the stores of a daemon. One is open while it has handles, or commits that cannot be saved.
 *
 * Threads: any that may wait for the disk, unless a function says otherwise. Work on one store's files takes
 *          turns, and holds up no other store. */
#pragma once
#include "config/daemon/config.h"
#include "daemon/store/folder.h"
#include "daemon/store/restore.h"
#include "daemon/store/state.h"
#include "shm/protocol/socket_path.h"

struct depot {
    char folder[MAX_FOLDER_BYTES]; /* empty: there is none */
    struct socket_path socket;
    store_warning *warn;
    _Atomic bool is_stopping, is_scanning, has_lost_commits;
    pthread_t scanner;
    bool has_scanner;

    pthread_mutex_t folder_lock;
    int folder_fd; /* holds the folder's lock; -1 while another daemon does */

    pthread_mutex_t lock; /* nobody waits for the disk under it; a store's lock may be taken under it */
    pthread_cond_t changed;
    struct array entries; /* of struct depot_entry *, by name */
    LIST_HEAD(restore_list, restore) restores;
};

/* Locks the folder if it can, and reads its stores' figures in the background. */
void depot_start(struct depot *depot, const char *folder, const char *socket, store_warning *warn);

/* Before the handles are closed, so that their claims are kept for the next daemon. */
void depot_announce_stop(struct depot *depot);

/* Once no handle is open. False if commits could not be saved. */
bool depot_stop(struct depot *depot);

struct opening {
    const char *name;
    uint32_t flags; /* of a store_hello */
    struct store_terms terms;
    float default_chunk_size_m;
    const struct name_list *shared_names;
};

/* Fills in the depot's part of the handle. */
bool depot_open(struct depot *depot, const struct opening *opening, struct store_handle *handle,
                struct failure *failure);

/* Its region must be closed. The last handle of a store waits until that is saved. */
void depot_close(struct store_handle *handle);

/* Reads the folder afresh. Adds a struct store_row for each store that the caller may open or look after. */
bool depot_list(struct depot *depot, const struct store_handle *handle, const struct name_list *shared_names,
                struct array *rows, struct failure *failure);

/* ---- For the event loop: these wait neither for the disk nor for long */

/* Leaves the limit on their count zero. */
struct store_sums depot_sum_up(struct depot *depot);

/* Of the stores after that name, in order, those that the caller may look after. Gives their count. */
uint32_t depot_rows(struct depot *depot, const struct credentials *caller, const char *after_name,
                    struct store_row *rows, uint32_t max_rows);

/* ---- Offline work, for a store's administrator. The handle has no store. Those that change a store
 * disconnect its handles first, and keep it from being opened meanwhile. */

/* The row's name is empty if there is no such store. */
bool depot_inspect(struct depot *depot, const char *name, const struct store_handle *handle,
                   struct store_row *row, struct failure *failure);

bool depot_delete(struct depot *depot, const char *name, const struct store_handle *handle,
                  struct failure *failure);

bool depot_alter(struct depot *depot, const char *name, const struct store_handle *handle,
                 const struct store_alter *request, uint64_t *changed_count, struct failure *failure);

/* The store need not exist. NULL after a failure. */
struct restore *depot_begin_restore(struct depot *depot, const char *name, const struct store_handle *handle,
                                    struct failure *failure);

/* As restore_rows, within the owner's share of the disk. */
bool depot_restore_rows(struct depot *depot, const char *name, struct restore *restore, uint64_t size_bytes,
                        struct failure *failure);

/* For one that is finished. */
bool depot_restore(struct depot *depot, const char *name, const struct restore *restore,
                   struct failure *failure);

/* Takes NULL. */
void depot_end_restore(struct depot *depot, struct restore *restore);
