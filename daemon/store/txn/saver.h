/* Gets commits onto the disk. Each open store has a saver thread, which writes many commits in one SQLite
 * transaction, drains the import tables, and checkpoints when the store is idle. Handles that write to the
 * file themselves share the writer lock with it.
 *
 * Threads: any. Call these without the store's locks, unless noted. */
#pragma once
#include "daemon/store/store.h"

/* Makes what the files held at opening durable, and starts the thread. */
bool saver_start(struct store *store, struct error *error);

/* Saves one last time, and joins the thread. */
void saver_stop(struct store *store);

/* Returns once every commit so far is on disk. */
bool store_sync(const struct store_handle *handle, struct error *error);

/* Whether the write throttle would admit a commit now. */
bool saver_admits_commit(struct store *store);

/* Waits until it would. Fails if the client disconnects. */
bool saver_await_admission(const struct store_handle *handle, struct error *error);

/* A direct commit is written to the file before anyone can see it, so if the write fails, it never appears.
 * Imports and schema changes commit in this way. Other commits wait for the transaction. The callbacks run
 * under the commit lock. */
struct direct_commit {
    /* Edits a copy of the store's header, which already has the new commit number. */
    bool (*plan)(void *context, struct store_header *header, struct error *error);
    /* Writes the commit's rows, after every earlier commit's. Optional, and may be called twice. */
    bool (*write)(void *context, struct store_db *db, struct store_header *header, struct error *error);
    /* Updates the cache and the open regions, under the store's lock. Optional. */
    void (*publish)(void *context);
    void *context;
};

bool saver_commit(struct store *store, const struct direct_commit *commit, struct error *error);

/* Runs a transaction that changes nothing visible to readers. Keep it short, because saves wait for it. */
bool saver_run(struct store *store, transaction_body *write, void *context, struct error *error);

/* Whether such a transaction has used up its time slice, and should commit to let others write. */
bool saver_slice_is_over(uint64_t start_ns, uint64_t written_bytes);

/* Waits until the import tables are empty. Call it with the store's lock held. */
bool saver_await_drained(const struct store_handle *handle, struct error *error);

/* Lets a store that has lost synced commits continue from the last commit that it has. */
bool saver_accept_loss(struct store *store, struct error *error);
