/* What the parts of a store share.
 *
 * A chunk that is not in the cache is in the file, as it now is. So the cache and a view of the file, taken
 * at one instant, are a whole commit, which can then be read with no lock.
 *
 * Locks, in the order in which they are taken:
 *   commit_lock  Its holder alone changes entities and components, and may read the disk meanwhile.
 *   write_lock   Its holder alone uses the file's writing connection.
 *   lock         Guards every other field. Nobody waits for the disk under it. */
#pragma once
#include <limits.h>
#include <pthread.h>

#include "daemon/store/cache.h"
#include "daemon/store/file.h"
#include "daemon/store/pace.h"
#include "daemon/store/store.h"

struct region;

/* For news that no client asked for. Called on any thread. */
typedef void store_warning(const char *text);

struct store {
    char path[PATH_MAX];
    uint64_t epoch;
    bool recovered;
    store_warning *warn;
    struct chain_arena arena;
    pthread_t saver;
    pthread_mutex_t commit_lock, write_lock, backup_lock;
    struct store_file *writer;

    pthread_mutex_t lock;
    pthread_cond_t changed;  /* for handles */
    pthread_cond_t save_due; /* for the saver */
    struct store_header header;
    struct cache cache;
    TAILQ_HEAD(region_list, region) regions; /* oldest first */
    uint32_t handle_count;
    bool is_importing; /* the file is about to be ahead of the cache, so no view may begin */

    /* The chunk of each id that the file has elsewhere, or 0 if it is removed. The first is the newer. */
    struct map unsaved_ids, saving_ids;
    uint64_t saved_commit, schema_commit;       /* the second added the newest component */
    uint64_t unsaved_since_ns, saving_since_ns; /* of the oldest commit that each stands for, or 0 */
    uint64_t taken_commit;                      /* the last that the saver has taken up */
    uint32_t unannounced_count,
        saving_unannounced_count; /* commits that their clients have not been told of */
    uint64_t attempt_count;       /* saves that have ended */
    struct pace pace;
    bool is_sync_wanted, is_closing;
    struct failure save_failure, damage; /* while either has a refusal, so do commits */
};

/* Opens the file and starts the saver. The caller has made sure that nobody else has it open. */
struct store *store_open(const char *path, store_warning *warn, struct failure *failure);

/* Once it has no handles. Saves what it can. */
void store_close(struct store *store);

/* ---- Under the lock */

/* Waits on `changed` until the deadline, which may be UINT64_MAX, but looks up now and then. False if the
 * client has gone. */
bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure);

/* For a commit that is about to be made. */
bool store_check_writable(const struct store *store, struct failure *failure);

/* Numbers a commit whose changes have been made, and tells the saver. */
void store_count_commit(struct store *store);

/* ---- With no lock */

/* Whether its files have been deleted or replaced, so that it can never be saved again. */
bool store_is_displaced(const struct store *store);

/* For any failure of reading. Once damage is found, the file is no longer written. Gives false. */
bool store_note_failure(struct store *store, const struct failure *failure);
