/* Writes a store's files. Its thread saves the commits of regions, many in one transaction, moves imported
 * rows into place, and checkpoints a store that has fallen idle. Others take turns with it.
 *
 * Call these with no lock, unless they say otherwise. */
#pragma once
#include "daemon/store/state.h"

/* Before the thread starts: has what was found at opening put on disk. */
void saver_prepare(struct store *store);

/* Takes the store. Runs until that is closing, and then saves once more. */
void *saver_main(void *argument);

/* Under the lock: refuses commits for that cause, until the saver finds that it has gone. */
void saver_note_failure(struct store *store, const struct failure *failure);

/* Before a commit: waits while the disk is too far behind. False if the client has gone. */
bool saver_await_room(const struct store_handle *handle, struct failure *failure);

/* Whether that would return at once. */
bool saver_has_room(struct store *store);

/* A commit that goes to the file before anybody sees it, so that one which fails never appears. Other commits
 * wait for its transaction. Its functions run under the commit lock. */
struct direct_commit {
    /* Gets the store's header with the new commit's number, and makes it what the commit leaves. */
    bool (*plan)(void *context, struct store_header *header, struct failure *failure);
    /* May be NULL, and may be run twice. The file has every earlier commit by then. */
    bool (*write)(void *context, struct store_file *file, struct store_header *header,
                  struct failure *failure);
    /* May be NULL. Brings the cache and the regions up to date, under the lock. */
    void (*publish)(void *context);
    void *context;
};

bool saver_commit(struct store *store, const struct direct_commit *commit, struct failure *failure);

/* Runs a transaction that changes nothing that readers see. It should be short, since saves wait for it. */
bool saver_run(struct store *store, transaction *write, void *context, struct failure *failure);

/* Whether a transaction that began then, and has written so much, has had its share of the writer. */
bool saver_turn_is_over(uint64_t start_ns, uint64_t written_bytes);

/* Under the lock: waits until the rows of the last import have left the import tables. */
bool saver_await_drained(const struct store_handle *handle, struct failure *failure);

/* For a store that lacks synced commits: goes on from the commit that it has. */
bool saver_accept_loss(struct store *store, struct failure *failure);
