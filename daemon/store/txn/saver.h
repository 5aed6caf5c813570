/* Writes a store's commits from memory to disk in the background. Each open store has a saver thread, which
 * writes many commits in one SQLite transaction, empties the staging tables of finished imports, and
 * checkpoints when the store is idle. A client's thread may also write to the file, in turn with the saver.
 *
 * Threads: any. store.h lists the locks. Hold none of them when calling these functions, unless noted. */
#pragma once
#include "daemon/store/store.h"

/* Syncs whatever a crashed daemon left in the write-ahead log, and starts the thread. */
bool saver_start(struct store *store, struct error *error);

/* Saves one last time, and joins the thread. */
void saver_stop(struct store *store);

/* Returns once every commit so far is on disk. */
bool store_sync(const struct store_handle *handle, struct error *error);

/* Back-pressure: returns false while so much is unsaved that new commits must wait. */
bool saver_admits_commit(struct store *store);

/* Waits until saver_admits_commit would return true. Fails if the client disconnects. */
bool saver_await_admission(const struct store_handle *handle, struct error *error);

/* A write-through commit is written to the file before anyone can see it, so if the write fails, it never
 * appears. Imports and schema changes commit in this way. All other commits block until it has finished. The
 * callbacks run with commit_lock held. */
struct write_through_commit {
    /* Edits a copy of the store's header, which already has the new commit number. */
    bool (*plan)(void *context, struct store_header *header, struct error *error);
    /* Writes the commit's rows, after every earlier commit's. Optional. It runs again if the transaction is
     * retried. */
    bool (*write)(void *context, struct store_db *db, struct store_header *header, struct error *error);
    /* Updates the cache and the regions that clients are reading, with store->lock held. Optional. */
    void (*publish)(void *context);
    void *context;
};

bool saver_commit_write_through(struct store *store, const struct write_through_commit *commit,
                                struct error *error);

/* Runs a transaction that changes nothing visible to readers. Keep it short, because saves wait for it. */
bool saver_run_invisible_transaction(struct store *store, transaction_body *write, void *context,
                                     struct error *error);

/* Whether such a transaction has used up its time slice, and should commit to let others write. */
bool saver_slice_is_over(uint64_t start_ns, uint64_t written_bytes);

/* Waits until the staging tables are empty. Call it with store->lock held. */
bool saver_await_staging_empty(const struct store_handle *handle, struct error *error);

/* A store whose files have lost commits that were reported as synced, for instance to a damaged log, accepts
 * no more. This lets it continue from the last commit that it has. */
bool saver_accept_loss(struct store *store, struct error *error);
