/* What the parts of a store share.
 *
 * A chunk that is not in the cache is in the file, as it now is. So the cache and a view of the file, taken
 * at one instant, are a whole commit, which can then be read with no lock.
 *
 * Locks, in the order in which they are taken:
 *   the write turn  A ticket lock. Its holder alone uses the writer.
 *   commit_lock     Its holder alone changes entities and components, and may use the disk meanwhile.
 *   claims_lock     Its holder alone writes the claims file.
 *   lock            Guards every other field. Nobody waits for the disk under it. */
#pragma once
#include <pthread.h>

#include "daemon/store/cache.h"
#include "daemon/store/import_watch.h"
#include "daemon/store/pace.h"
#include "daemon/store/store.h"
#include "daemon/store/writer.h"

/* About what the index takes on disk for each entity. */
enum { STORED_ID_BYTES = 20 };

struct region;

struct store_setup {
    const char *path, *name;
    store_warning *warn;
    const _Atomic bool *is_stopping; /* the daemon; its clients then keep their claims for the next */
    uint64_t conflict_count;
};

struct store {
    char name[JOSTLE_STORE_NAME_BYTES];
    struct store_epochs epochs;
    uint64_t recovery_count;
    store_warning *warn;
    const _Atomic bool *is_stopping;
    struct chain_arena arena;
    pthread_t saver;
    pthread_mutex_t commit_lock, claims_lock;
    int claims_fd; /* -1 if that file cannot be had */
    struct writer writer;
    _Atomic uint64_t quota_bytes;       /* what it counts for in its owner's share of the disk */
    _Atomic uint64_t passing_log_bytes; /* of a log that does not count there, since it can be emptied */

    pthread_mutex_t lock;
    pthread_cond_t changed;  /* for handles */
    pthread_cond_t save_due; /* for the saver, and those who wait for the write turn */
    struct store_header header;
    struct cache cache;
    TAILQ_HEAD(handle_list, store_handle) handles;
    TAILQ_HEAD(region_list, region) regions; /* oldest first */
    struct region *orphans;                  /* the memory of the claims that an earlier daemon has left */
    uint32_t handle_count, orphan_count;
    uint64_t conflict_count;
    uint64_t schema_commit; /* the last since it was opened that changed a component */
    bool is_recovered;

    /* Saving. A commit is written once the file has it, and saved once the control file says so. */
    uint64_t next_ticket, present_ticket;
    uint64_t taken_commit, written_commit, saved_commit;
    uint32_t written_flags;             /* of the header */
    struct map unsaved_ids, saving_ids; /* each id's chunk, or 0 if it is removed; the first is the newer */
    uint64_t unsaved_since_ns, saving_since_ns; /* of the oldest commit that each stands for, or 0 */
    uint32_t unannounced_count,
        saving_unannounced_count; /* commits that their clients have not been told of */
    uint64_t attempt_count;       /* of the saver's saves, those that have ended */
    uint64_t checkpoint_ns;       /* when it will have been idle for long enough */
    uint64_t file_bytes, free_bytes, unsaved_growth_bytes;
    uint64_t allowed_log_bytes; /* a longer log is emptied after each transaction */
    uint64_t held_log_bytes;    /* the size of such a log that could not be emptied, or 0 */
    struct pace pace;
    bool is_sync_wanted, is_closing, is_committing_directly;
    struct failure save_failure, damage, loss; /* while any has a refusal, so do commits */

    /* Importing. */
    struct import_watch import;
    bool has_staged_rows; /* that the saver is to merge or delete */
    bool is_drain_wanted;
    uint64_t drain_failure_count;
    struct failure drain_failure; /* the last */
};

/* Opens the files and starts the saver. The caller has made sure that nobody else has them open. */
struct store *store_open(const struct store_setup *setup, struct failure *failure);

/* Once it has no handles. Saves what it can, and returns false if commits are lost. */
bool store_close(struct store *store);

/* ---- Under the lock */

/* Waits on `changed` until the deadline, which may be UINT64_MAX, but for 50 ms at most. False if the client
 * has gone. */
bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure);

/* For a commit that is about to be made. */
bool store_check_writable(const struct store *store, struct failure *failure);

/* Numbers a commit whose changes have been made, and tells the saver. */
void store_count_commit(struct store *store);

void store_fill_row(const struct store *store, struct store_row *row);

/* ---- With no lock */

/* Sets a row's flags and problem from what keeps a store from taking commits. Any of the three may have no
 * refusal. */
void describe_condition(struct store_row *row, const struct failure *loss, const struct failure *damage,
                        const struct failure *save_failure);

/* Whether its files are still its own. If not, it takes no commits. */
bool store_check_in_place(struct store *store, struct failure *failure);

/* Whether its owner's share of the disk has room for so much more. */
bool store_check_growth(const struct store_handle *handle, uint64_t size_bytes, struct failure *failure);

/* For any failure of reading. Once damage is found, the file is no longer written. Gives false. */
bool store_note_failure(struct store *store, const struct failure *failure);

/* After all of the file has been read without a fault. */
void store_note_sound(struct store *store);
