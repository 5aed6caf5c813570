/* The registry of all the stores in a daemon's state directory, with one entry for each, open or closed. A
 * store is open while it has handles, or commits that could not be saved yet. The registry also enforces the
 * limits that span stores: their number, and each user's disk quota.
 *
 * A thread must acquire an entry before it opens, closes or modifies that store's files. That serialises the
 * work on one store without holding up any other.
 *
 * Threads: any that may block on the disk, unless noted. */
#pragma once
#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "daemon/os/credentials.h"
#include "daemon/store/sqlite/files.h"
#include "shm/protocol/protocol.h"
#include "shm/protocol/socket_path.h"

struct store_handle;
struct store_limits;

struct store_registry {
    char directory[MAX_STATE_DIR_BYTES]; /* empty if the daemon has no state directory */
    struct socket_path socket;
    warning_callback *warn;
    _Atomic bool is_stopping, is_scanning, has_lost_commits;
    pthread_t scanner; /* reads the directory at start-up */
    bool has_scanner;

    pthread_mutex_t directory_lock;
    int directory_fd; /* holds the flock on the directory; -1 while another daemon does */

    pthread_mutex_t lock; /* never held during disk I/O; taken before a store's lock */
    pthread_cond_t changed;
    struct array entries; /* of struct store_entry *, sorted by name */
    LIST_HEAD(restore_list, restore) restores;
};

/* Only the thread that has acquired an entry changes it, and does so under the registry's lock. The exception
 * is the status of an open store, which any reader refreshes. */
struct store_entry {
    char name[JOSTLE_STORE_NAME_BYTES];
    struct store_status row;   /* its line in a status listing */
    _Atomic bool is_tentative; /* HEADER_IS_TENTATIVE; refreshed along with `row` */
    struct store *store;       /* NULL while the store is closed */
    uint64_t disk_usage_bytes; /* while the store is closed */
    dev_t device;              /* with `inode`, identifies the main file while acquired or open */
    ino_t inode;
    bool exists, has_logged_crash;
    bool is_acquired;
    bool needs_close_check; /* a handle may have closed since the entry was acquired */
};

/* ---- Starting and stopping */

/* Locks the directory if it can, and starts reading the status of its stores in the background. */
void store_registry_start(struct store_registry *registry, const char *directory, const char *socket,
                          warning_callback *warn);

/* Call this before closing the handles, so that their claims are kept for the next daemon. */
void store_registry_begin_shutdown(struct store_registry *registry);

/* Call this once no handle is open. Returns false if commits could not be saved. */
bool store_registry_stop(struct store_registry *registry);

/* ---- Status. The event loop may call these: they never wait for the disk, and only briefly for locks. */

/* Totals over all stores. The limit on their number is left at zero. */
struct store_sums store_registry_totals(struct store_registry *registry);

/* Lists, in order, the stores after that name which the caller may administer. Returns their count. */
uint32_t store_registry_list_page(struct store_registry *registry, const struct credentials *caller,
                                  const char *after_name, struct store_status *rows, uint32_t max_rows);

/* ---- Entries */

/* Waits until it has exclusive use of the entry for that name, whose store need not exist. An open store that
 * nobody uses any more is closed, and the status of a closed store is read again from its files. If they
 * cannot be read, `unreadable` says why. Returns NULL on failure. */
struct store_entry *store_registry_acquire(struct store_registry *registry, const char *name,
                                           const struct progress_callback *progress, struct error *unreadable,
                                           struct error *error);

/* Also closes the entry's store if nobody is using it. */
void store_registry_release(struct store_registry *registry, struct store_entry *entry);

/* Closes the store if its last handle has just closed. Never waits: if another thread has acquired the entry,
 * that thread does the closing. */
void store_registry_close_if_unused(struct store_registry *registry, const char *name);

/* Brings the entries in line with the directory. Existing entries are read again only if `reads_all`. */
bool store_registry_scan(struct store_registry *registry, bool reads_all, struct error *error);

/* Waits for the scan at start-up, before which entries may lack their owner and size. The scan never waits
 * for an acquired entry, so this cannot deadlock. */
void store_registry_await_first_scan(const struct store_registry *registry);

/* Fails if the owner's disk quota has no space for `added_bytes`. The store named `excluded_name`, which may
 * be NULL, is not counted. */
bool store_registry_check_quota(struct store_registry *registry, const struct store_limits *limits,
                                uint32_t owner, uint64_t added_bytes, const char *excluded_name,
                                struct error *error);

/* ---- For the thread that has acquired an entry */

/* Refreshes and returns the store's status. */
struct store_status entry_status(struct store_registry *registry, struct store_entry *entry);

/* Reads the status of a closed store from its files. Fails if they exist but cannot be read. */
bool entry_inspect(struct store_registry *registry, struct store_entry *entry, struct error *error);

/* Counts a store that is about to be created. Fails if the daemon or the owner is at its limit. */
bool entry_reserve(struct store_registry *registry, struct store_entry *entry, uint32_t owner,
                   const struct store_limits *limits, struct error *error);

bool entry_open_store(struct store_registry *registry, struct store_entry *entry, struct error *error);

/* The store must have no handles. Commits that cannot be saved are lost. */
void entry_close_store(struct store_registry *registry, struct store_entry *entry);

/* The store must be closed. */
bool entry_delete_files(struct store_registry *registry, struct store_entry *entry, struct error *error);

/* Adds a handle to the entry's open store. Detaching one does not need the entry. */
bool entry_attach(struct store_registry *registry, const struct store_entry *entry,
                  struct store_handle *handle, struct error *error);
void entry_detach(struct store_handle *handle);
