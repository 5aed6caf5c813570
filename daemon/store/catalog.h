/* The depot's entry for each store, open or closed, and who may work on its files now. */
#pragma once
#include "daemon/store/depot.h"

/* Only the thread that holds an entry changes its fields, and does so under the depot's lock. But the row of
 * a store that is open is renewed by whoever reads it. */
struct depot_entry {
    char name[JOSTLE_STORE_NAME_BYTES];
    struct store_row row;
    _Atomic bool is_tentative; /* renewed with the row */
    struct store *store;       /* NULL while it is closed */
    uint64_t quota_bytes;
    dev_t device; /* these two are of its file, while it is held or open */
    ino_t inode;
    bool exists, has_logged_crash;
    bool is_held, needs_review; /* the second: a handle has closed meanwhile */
};

/* Makes sure that the folder is locked. */
bool catalog_enter(struct depot *depot, struct failure *failure);

/* Waits until nobody else holds the store of that name, which need not exist. A store that nobody uses any
 * more is closed, and the entry of a closed one is read afresh. If that fails its row says so, and so does
 * `unreadable`. NULL after a failure. */
struct depot_entry *catalog_hold(struct depot *depot, const char *name, const struct onlooker *onlooker,
                                 struct failure *unreadable, struct failure *failure);

/* Closes its store too, if nobody uses that. */
void catalog_release(struct depot *depot, struct depot_entry *entry);

/* Has that done for a store whose handle has just closed, without waiting for a holder. */
void catalog_review(struct depot *depot, const char *name);

/* Brings the entries in line with the folder. Those that are there already are read again only if asked. */
bool catalog_scan(struct depot *depot, bool reads_all, struct failure *failure);

/* Until that has ended, the store that it is reading has no owner or size yet. It waits for no holder. */
void catalog_await_first_scan(const struct depot *depot);

/* Closes every store, and frees the entries. */
void catalog_clear(struct depot *depot);

/* ---- For an entry's holder */

struct store_row entry_row(struct depot *depot, struct depot_entry *entry);

/* Reads the files of a store that is closed. False if they are there but cannot be read. */
bool entry_inspect(struct depot *depot, struct depot_entry *entry, struct failure *failure);

bool entry_open_store(struct depot *depot, struct depot_entry *entry, struct failure *failure);

/* Makes the handle one of its store's, which is open. Anybody may detach a handle. */
bool entry_attach(struct depot *depot, const struct depot_entry *entry, struct store_handle *handle,
                  struct failure *failure);
void entry_detach(struct store_handle *handle);

/* It has no handles. Commits that cannot be saved are lost. */
void entry_close_store(struct depot *depot, struct depot_entry *entry);

/* Of a store that is closed. */
bool entry_delete_files(struct depot *depot, struct depot_entry *entry, struct failure *failure);

/* Counts a store that is about to be created, unless the daemon or its owner has all that it may have. */
bool entry_reserve(struct depot *depot, struct depot_entry *entry, uint32_t owner,
                   const struct store_limits *limits, struct failure *failure);

/* ---- Shares */

/* Whether the owner's stores may take so many bytes more. Those of the excepted one, which may be NULL, do
 * not count. */
bool catalog_check_quota(struct depot *depot, const struct store_limits *limits, uint32_t owner,
                         uint64_t added_bytes, const char *excepted_name, struct failure *failure);
