/* Keeps open regions from interfering with each other.
 *
 * A claim is an exclusive lock on a rectangle of chunks, so it also covers chunks that do not exist yet.
 * Waiters are served in order of arrival. An optimistic region takes no lock; commits mark it instead when
 * they change a chunk that it has read.
 *
 * Claims survive a restart of the daemon. They are listed in the store's claims file, NAME.store-claims, and
 * each client holds an OFD lock on the byte of that file whose offset is its claim's token. A new daemon
 * keeps each claim whose byte is still locked, as an orphan, until its client resumes it or dies. The file is
 * never synced, because no client survives a reboot. If it cannot be written, claims end with the daemon. */
#pragma once
#include "daemon/store/store.h"

/* ---- Call these with the store's lock held */

/* Adds a region, whose ranges are set, to the store's list. Unless it is optimistic, waits for its claim. */
bool region_lock_acquire(struct region *region, const struct store_handle *handle,
                         const struct store_begin *request, struct error *error);

/* The same for a region that takes over its own orphaned claim. */
bool region_lock_adopt(struct region *region, const struct store_handle *handle,
                       const struct store_begin *request, struct error *error);

void region_lock_release(struct region *region, struct store *store);

/* Fails, normally with JOSTLE_E_CONFLICT, if the region may not commit. */
bool region_lock_validate(const struct region *region, struct store *store, struct error *error);

/* Record a chunk's new version in every region that has read it. The second takes a set of chunks. */
void notify_chunk_changed(struct store *store, uint64_t key, uint64_t version);
void notify_chunks_changed(struct store *store, const struct map *keys, uint64_t version);

/* Marks the ghosts that the latest commit has made stale. `moves` has a struct placement for each entity that
 * has changed chunks or been removed. Call it after one of the two functions above. */
void notify_entities_moved(struct store *store, const struct array *moves);

/* Waits until no claim covers a chunk that the store's import updates, and locks those chunks. Claims that
 * arrive meanwhile wait behind the import. */
bool lock_import_chunks(const struct store_handle *handle, uint64_t deadline_ns, struct error *error);

/* ---- Call these without the store's lock */

/* From now on, other threads report eviction and stale ghosts in the region's metadata. This first reports
 * whatever has happened since the region was read. */
bool region_accept_notifications(struct region *region, const struct store_handle *handle,
                                 struct error *error);

/* Appends a struct store_claim_message for each claim and each waiter, oldest first. */
bool claims_list(struct store *store, struct array *claims, struct error *error);

/* Revokes the claims of one process, or of EVERY_PROCESS. Returns how many there were. */
uint32_t claims_evict(struct store *store, uint64_t pid);

/* ---- The claims file. Call these without the store's lock. */

/* Opens the file, and loads the claims that an earlier daemon has left in it. */
bool claims_file_open(struct store *store, struct error *error);
void claims_file_close(struct store *store);

/* Rewrites the file. Call it after granting a claim, and after ending one whose client may still hold its
 * token. Returns false if the daemon is stopping, in which case its successor will not see the change. */
bool claims_file_update(struct store *store);

/* Returns a descriptor through which a client can lock its tokens, or -1. */
int claims_file_open_for_client(const struct store *store);

/* Reserves `count` consecutive ids that the store has never held, and outputs the first. */
bool store_lease_ids(const struct store_handle *handle, uint32_t count, uint64_t *first, struct error *error);
