/* One open store: the state that its handles, regions, imports and saver thread share, and the locks that
 * guard it. The operations on that state are in txn/.
 *
 * A commit changes the chunk cache, and the saver thread writes it to the SQLite file soon afterwards. A
 * chunk that is not in the cache is up to date in the file. So the cached chunks and a read transaction,
 * taken at the same instant, make up one consistent commit, which can then be read without any lock.
 *
 * Locks, in the order in which they are taken:
 *   the writer lock  A ticket lock (next_ticket, serving_ticket). Only its holder uses `writer`.
 *   commit_lock      Only its holder changes entities and components. It may be held during disk I/O.
 *   claims_lock      Only its holder writes the claims file.
 *   lock             Guards everything else, and is never held during disk I/O. Comments call this one "the
 *                    store's lock".
 *
 * Threads: one at a time uses each handle, and may block on the disk. Any number of handles work in parallel.
 * Errors:  a call that fails has changed nothing, unless its status is JOSTLE_E_IN_DOUBT. */
#pragma once
#include <pthread.h>
#include <sys/queue.h>

#include "daemon/os/credentials.h"
#include "daemon/store/chunk_memory.h"
#include "daemon/store/codec/rows.h"
#include "daemon/store/sqlite/writer.h"
#include "daemon/store/txn/write_throttle.h"
#include "shm/base/clock.h"

/* How often a waiting thread checks whether its client has disconnected. */
#define CANCEL_POLL_NS (50 * NS_PER_MS)

enum {
    STORED_ID_BYTES = 20,     /* roughly what the id index takes on disk for each entity */
    MAX_LOG_BYTES = 256 << 20 /* the upper bound of max_log_bytes */
};

/* ---- Handles */

/* From the daemon's configuration, which may be reloaded between calls. */
struct store_limits {
    uint64_t entities;
    uint64_t memory_bytes; /* of one store's chunks */
    uint64_t import_bytes; /* of all imports under way */
    uint32_t store_count;
    uint32_t user_store_count, user_store_mib; /* per_user.stores and per_user.store_mib */
};

/* One client's access to one store. */
struct store_handle {
    /* The registry sets these when it opens the store. */
    TAILQ_ENTRY(store_handle) link;
    struct store *store;
    struct store_db *db; /* this handle's own connection, for reading */
    struct store_registry *registry;
    /* Fails if the owner's disk quota has no space for `added_bytes`. Outputs the space left in any case. */
    bool (*check_quota)(const struct store_handle *handle, uint32_t owner, uint64_t added_bytes,
                        uint64_t *available_bytes, struct error *error);

    /* The handle's creator sets these. */
    struct credentials caller;
    struct store_limits limits;
    struct progress_callback progress;
    struct row_memory *memory;
    void (*disconnect)(void *progress_context); /* asks for the handle to be closed; called on any thread */
};

/* ---- Regions
 *
 * A region is a rectangle of chunks that a client has read into rows, and will commit. It either holds a
 * claim, which is an exclusive lock on its chunks, or is optimistic, and is checked for conflicts when it
 * commits. The apron is a read-only margin around it, whose entities the client sees as ghosts. */

enum region_state {
    REGION_CLOSED,
    REGION_AWAITS_CLAIM,
    REGION_CLAIMED,
    REGION_ORPHANED, /* claimed before the daemon restarted, by a process that has not reconnected yet */
    REGION_EVICTED,  /* an operator has revoked the claim */
    REGION_OPTIMISTIC
};

/* The client that holds or awaits a claim. */
struct claimant {
    uint32_t pid, uid, thread;
    bool waits_without_limit;
    uint64_t token; /* the byte of the claims file that the client keeps locked */
    uint64_t since_ns;
};

/* The entity that a row held when the region began, and its chunk at that time. */
struct loaded_row {
    uint64_t id, key;
};

/* A zeroed region is closed. */
struct region {
    /* Guarded by the store's lock. */
    TAILQ_ENTRY(region) link;
    enum region_state state;
    struct chunk_range own;  /* the chunks that it may change */
    struct chunk_range read; /* those and the apron's */
    uint64_t commit;         /* at which it was read */
    uint64_t newest_version; /* the last commit that has changed a chunk in `read`, or else `commit` */
    struct claimant claimant;
    bool may_read_chunks;       /* it may read its chunks; until then an import can overtake it */
    bool accepts_notifications; /* other threads may write rows.metadata and read ghost_rows */
    bool may_have_stale_ghosts; /* entities have moved while it was not notifying */

    /* Owned by the handle's thread. */
    uint64_t unreplied_commit; /* its commit, until the reply to the client has been sent; otherwise 0 */
    struct chunk_grid grid;
    struct rows rows;
    uint32_t ghost_count;
    struct map ghost_rows;    /* from id to row */
    struct array chunks;      /* of struct chunk_ref: its own non-empty chunks, as they were read */
    struct array loaded_rows; /* of struct loaded_row: one for each row after the ghosts */
};

/* ---- Imports */

enum update_lock { UPDATE_LOCK_FREE, UPDATE_LOCK_WANTED, UPDATE_LOCK_HELD };

/* An import is written to the file while regions go on committing. Those commits note here what they have
 * changed, so that the import can catch up before its own commit. It is all zero while no import is running.
 *
 * Only the importing thread changes `updated_chunks`, so that thread may read it without the store's lock. */
struct import_watch {
    const struct array *placements;    /* of the import's entities, sorted by id */
    const struct placement *collision; /* one whose id a region has committed meanwhile */
    struct map
        watched_chunks;   /* the chunks that the import rewrites; the value is 1 if the key is in `changed` */
    struct array changed; /* keys of those chunks that have changed since; has the capacity for them all */

    /* The chunks that hold entities which the import updates. No claim may read them while they are
     * locked. */
    struct map updated_chunks;
    enum update_lock update_lock;
};

/* ---- The store */

struct store {
    char name[JOSTLE_STORE_NAME_BYTES];
    struct store_epochs epochs;
    uint64_t recovery_count;
    warning_callback *warn;
    const _Atomic bool *is_stopping; /* the daemon is; clients then keep their claims for its successor */
    struct chain_arena arena;
    pthread_t saver;
    pthread_mutex_t commit_lock, claims_lock;
    int claims_fd; /* -1 if the claims file could not be opened */
    struct writer writer;
    _Atomic uint64_t disk_usage_bytes;    /* charged to the owner's disk quota */
    _Atomic uint64_t transient_log_bytes; /* of a log that is not charged, because it can be truncated */

    pthread_mutex_t lock;
    pthread_cond_t changed;  /* wakes handles */
    pthread_cond_t save_due; /* wakes the saver, and threads that wait for the writer lock */
    struct store_header header;
    struct cache cache;
    TAILQ_HEAD(handle_list, store_handle) handles;
    TAILQ_HEAD(region_list, region) regions; /* oldest first */
    struct region *orphans;                  /* backs the regions that are in the state REGION_ORPHANED */
    uint32_t handle_count, orphan_count;
    uint64_t conflict_count;
    uint64_t schema_commit; /* the last commit since opening that changed the schema */
    bool is_recovered;

    /* Saving. A commit is "unsaved" at first, "saving" once a transaction has picked it up, "written" once
     * that transaction has committed, and "saved" once the control file records it. */
    uint64_t next_ticket, serving_ticket;
    uint64_t saving_commit, written_commit, saved_commit; /* the last commit to reach each stage */
    uint32_t written_flags;                               /* of the header in the file */
    struct map unsaved_ids, saving_ids;         /* changes to the id index: a chunk key, or 0 for removal */
    uint64_t unsaved_since_ns, saving_since_ns; /* when the oldest commit in each stage was made, or 0 */
    /* The commits in each stage whose reply has not been sent yet. */
    uint32_t unreplied_count, saving_unreplied_count;
    uint64_t attempt_count; /* saves that have finished, successfully or not */
    uint64_t checkpoint_ns; /* when the store will have been idle for long enough to checkpoint */
    uint64_t file_bytes, free_bytes, unsaved_growth_bytes;
    uint64_t max_log_bytes;    /* a longer log is truncated after each transaction */
    uint64_t pinned_log_bytes; /* the size of such a log if a reader has prevented that, or 0 */
    struct write_throttle throttle;
    bool is_sync_wanted, is_closing, is_writing_through;

    /* Commits are refused while any of these has a status other than JOSTLE_OK. */
    struct error loss;       /* synced commits are missing after a crash */
    struct error damage;     /* the file is corrupt */
    struct error save_error; /* the last save has failed */

    /* Importing. */
    struct import_watch import;
    bool has_staged_rows; /* the saver must drain the staging tables, by merging or deleting their rows */
    bool is_drain_wanted;
    uint64_t drain_failure_count;
    struct error drain_error; /* of the last failure */
};

/* Waits on a condition variable until a time on the monotonic clock, which may be UINT64_MAX. */
static inline void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
                                        uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    (void)(deadline_ns == UINT64_MAX ? pthread_cond_wait(condition, lock)
                                     : pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline));
}

/* ---- Call these with the store's lock held */

/* Waits on `changed`, until the deadline but for CANCEL_POLL_NS at most. Fails if the client has gone. */
bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct error *error);

/* Fails if the store is refusing commits. */
bool store_check_writable(const struct store *store, struct error *error);

/* Refuses commits for this reason until a save succeeds. */
void store_set_save_error(struct store *store, const struct error *error);

/* Fills in the store's line of a status listing. */
void store_get_status(const struct store *store, struct store_status *row);

/* ---- Call these without the store's lock */

/* Sets the flags and the error text of a status from the three reasons for refusing commits, any of which may
 * have the status JOSTLE_OK. */
void describe_health(struct store_status *row, const struct error *loss, const struct error *damage,
                     const struct error *save_error);

/* Fails, and stops accepting commits, if the store's files have been deleted or replaced. */
bool store_check_not_replaced(struct store *store, struct error *error);

/* Fails if the owner's disk quota has no space for the store to grow by that much. */
bool store_check_growth(const struct store_handle *handle, uint64_t size_bytes, struct error *error);

/* Call this after any failed read. If the error is STORE_E_DAMAGED, the store becomes read-only. Returns
 * false. */
bool store_handle_read_error(struct store *store, const struct error *error);

/* Call this after the whole file has passed an integrity check. */
void store_clear_damage(struct store *store);

/* Copies the header and, unless `stats` is NULL, the statistics. Also applies the handle's memory limit to
 * the cache. */
void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_stats *stats);

/* For a client that reconnects, and last saw the store in the given epochs: finds the last commit of those
 * epochs that has survived. Outputs UINT64_MAX if the store has stayed open, so that nothing can be lost. */
bool store_find_surviving_commit(const struct store_handle *handle, struct store_epochs epochs,
                                 uint64_t *commit, struct error *error);

/* Fails unless the caller is the store's owner, root or the daemon's user. */
bool store_check_administrator(const struct store_handle *handle, struct error *error);
