/* Keeps regions out of each other's way. A claim is a range, so it covers chunks that do not exist yet. Those
 * who wait for one are served in order.
 *
 * Claims outlive the daemon. They are listed in the store's claims file, and each holder locks the byte of
 * that file at its claim's token. A new daemon keeps each claim whose byte is still locked. The file is never
 * synced, since no holder outlives the machine. */
#pragma once
#include "daemon/store/region.h"

/* ---- Under the store's lock */

/* Lists a region whose ranges are set. A claim waits for those in its way. */
bool enter_region(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct failure *failure);

/* The same for one that takes the place of the claim that it had from an earlier daemon. */
bool adopt_claim(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                 struct failure *failure);

void leave_region(struct region *region, struct store *store);

/* Whether it may commit. */
bool check_region(const struct region *region, struct store *store, struct failure *failure);

/* Tell the regions that have read a chunk, or any of those with these keys, of its new version. */
void tell_regions(struct store *store, uint64_t key, uint64_t version);
void tell_regions_of_all(struct store *store, const struct map *keys, uint64_t version);

uint32_t count_open_regions(const struct store *store);

/* Locks the sources of the store's import once none of them is claimed. Later claims wait behind it. */
bool lock_import_sources(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure);

/* ---- With no lock */

/* Adds a struct store_claim_message for each claim and each waiter, oldest first. */
bool claims_list(struct store *store, struct array *claims, struct failure *failure);

/* Takes away the claims of that process, or of EVERY_PROCESS. Gives their count. */
uint32_t claims_evict(struct store *store, uint64_t pid);

/* ---- The claims file. Where it cannot be written, claims end with the daemon. */

/* Takes up the claims that an earlier daemon has left. */
bool claims_open(struct store *store, struct failure *failure);
void claims_close(struct store *store);

/* After a claim has been granted, after one has ended without its holder's knowing, and after a lease of ids.
 * False if the daemon is stopping, so that the next one will not know of the change. */
bool claims_record(struct store *store);

/* A descriptor through which a client can lock its tokens, or -1. */
int claims_open_for_client(const struct store *store);

/* Whether the holder of that claim is alive and still wants it. Does not wait for the disk. */
bool claims_is_token_locked(const struct store *store, uint64_t token);
