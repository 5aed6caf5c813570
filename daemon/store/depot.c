/* Opens and closes the handles of stores. */
#include <stdio.h>

#include "daemon/os/policy.h"
#include "daemon/server/access.h"
#include "daemon/store/catalog.h"
#include "daemon/store/waiting.h"

/* ---- Life */

static void *scan_main(void *argument) {
    struct depot *depot = argument;
    struct failure unused;
    leave_realtime();
    (void)catalog_scan(depot, true, &unused);
    depot->is_scanning = false;
    return NULL;
}

/* A daemon without its folder still serves worlds, and tries again whenever a store is asked for. */
void depot_start(struct depot *depot, const char *folder, const char *socket, store_warning *warn) {
    struct failure failure;
    struct array names = {0};
    *depot = (struct depot){.warn = warn,
                            .folder_lock = PTHREAD_MUTEX_INITIALIZER,
                            .folder_fd = -1,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&depot->changed);
    (void)snprintf(depot->folder, sizeof depot->folder, "%s", folder);
    (void)snprintf(depot->socket.text, sizeof depot->socket.text, "%s", socket);
    if (!folder[0]) return;
    if (!catalog_enter(depot, &failure) || !folder_list(folder, &names, &failure))
        warn("%s", failure.error.text);
    depot->is_scanning = names.count > 0;
    depot->has_scanner = depot->is_scanning && pthread_create(&depot->scanner, NULL, scan_main, depot) == 0;
    if (!depot->has_scanner) depot->is_scanning = false;
    array_free(&names);
}

void depot_announce_stop(struct depot *depot) { depot->is_stopping = true; }

bool depot_stop(struct depot *depot) {
    depot_announce_stop(depot);
    if (depot->has_scanner) pthread_join(depot->scanner, NULL);
    catalog_clear(depot);
    folder_unlock(depot->folder_fd);
    pthread_cond_destroy(&depot->changed);
    return !depot->has_lost_commits;
}

/* ---- Opening */

static bool check_access(const struct opening *opening, uint32_t owner, const struct credentials *caller,
                         struct failure *failure) {
    if (access_allows(opening->shared_names, opening->name, owner, caller) ||
        (caller->is_admin && (opening->flags & STORE_HELLO_OPERATOR || owner == UNKNOWN_OWNER)))
        return true;
    if (caller->is_unmapped)
        return failed(failure, JOSTLE_E_DENIED,
                      UNMAPPED_CAUSE "; map the user, or add \"%s\" to shared_names", opening->name);
    if (owner == UNKNOWN_OWNER)
        return failed(
            failure, JOSTLE_E_STORAGE,
            "the store \"%s\" cannot be read; `jostlectl store list` tells root and the daemon's user why",
            opening->name);
    return failed(
        failure, JOSTLE_E_DENIED,
        "the store \"%s\" belongs to another user; run as that user, or add its name to shared_names in "
        "the daemon's configuration",
        opening->name);
}

static bool create(struct depot *depot, struct depot_entry *entry, const struct opening *opening,
                   const struct store_handle *handle, struct failure *failure) {
    const struct store_terms *terms = &opening->terms;
    struct failure unused;
    struct store_header header = {.owner = handle->caller.uid,
                                  .up_axis = terms->up_axis,
                                  .flags = opening->flags & STORE_HELLO_TENTATIVE ? HEADER_IS_TENTATIVE : 0,
                                  .chunk_size = terms->chunk_size,
                                  .units_per_metre = terms->units_per_metre == 0 ? 1 : terms->units_per_metre,
                                  .next_id = FIRST_CHOSEN_ID};
    if (header.chunk_size == 0) header.chunk_size = opening->default_chunk_size_m * header.units_per_metre;
    if (!check_access(opening, header.owner, &handle->caller, failure) ||
        !header_check_shape(&header, failure) ||
        !entry_reserve(depot, entry, header.owner, &handle->limits, failure))
        return false;
    if (file_create(folder_path(depot->folder, opening->name).text, &header, failure) &&
        entry_open_store(depot, entry, failure))
        return true;
    (void)entry_delete_files(depot, entry, &unused);
    return false;
}

/* A store that is there only for an import that has not committed does not exist yet. */
static bool open_or_create(struct depot *depot, struct depot_entry *entry, const struct opening *opening,
                           const struct store_handle *handle, const struct failure *unreadable,
                           struct failure *failure) {
    const uint32_t owner = entry_row(depot, entry).owner;
    if (opening->flags & JOSTLE_STORE_MUST_EXIST && (!entry->exists || entry->is_tentative))
        return failed(failure, JOSTLE_E_NOT_FOUND, "there is no store \"%s\" in %s", opening->name,
                      depot->folder);
    if (entry->exists && !check_access(opening, owner, &handle->caller, failure)) return false;
    if (unreadable->refusal) {
        *failure = *unreadable;
        return false;
    }
    if (!entry->exists) return create(depot, entry, opening, handle, failure);
    return entry->store ? store_check_in_place(entry->store, failure)
                        : entry_open_store(depot, entry, failure);
}

static bool check_shape(const struct store_header *header, const struct opening *opening,
                        struct failure *failure) {
    const struct store_terms *asked = &opening->terms;
    const bool adopts = opening->flags & JOSTLE_STORE_ANY_AXES;
    const float units = asked->units_per_metre != 0 ? asked->units_per_metre
                        : adopts                    ? header->units_per_metre
                                                    : 1;
    if (units != header->units_per_metre)
        return failed(failure, JOSTLE_E_MISMATCH, "units_per_metre is %g, and the store was created with %g",
                      units, header->units_per_metre);
    if (asked->up_axis != header->up_axis && !(adopts && asked->up_axis == 0))
        return failed(failure, JOSTLE_E_MISMATCH,
                      "up_axis is %u, and the store was created with JOSTLE_UP_%s", asked->up_axis,
                      header->up_axis == JOSTLE_UP_Y ? "Y" : "Z");
    return asked->chunk_size == 0 || asked->chunk_size == header->chunk_size ||
           failed(failure, JOSTLE_E_MISMATCH, "chunk_size is %g, and the store was created with %g",
                  asked->chunk_size, header->chunk_size);
}

/* A game that opens a tentative store means it to stay, whatever comes of the import. */
static bool admit(struct depot *depot, const struct depot_entry *entry, const struct opening *opening,
                  struct store_handle *handle, struct failure *failure) {
    struct store *store = entry->store;
    pthread_mutex_lock(&store->lock);
    const bool fits = check_shape(&store->header, opening, failure),
               keeps = fits && store->header.flags & HEADER_IS_TENTATIVE &&
                       !(opening->flags & STORE_HELLO_TENTATIVE);
    if (keeps) store->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&store->lock);
    return fits &&
           (!keeps ||
            store_sync(&(struct store_handle){.store = store, .onlooker = handle->onlooker}, failure)) &&
           entry_attach(depot, entry, handle, failure);
}

bool depot_open(struct depot *depot, const struct opening *opening, struct store_handle *handle,
                struct failure *failure) {
    struct failure unreadable;
    struct depot_entry *entry = catalog_hold(depot, opening->name, &handle->onlooker, &unreadable, failure);
    if (!entry) return false;
    const bool is_open = open_or_create(depot, entry, opening, handle, &unreadable, failure) &&
                         admit(depot, entry, opening, handle, failure);
    catalog_release(depot, entry);
    return is_open;
}

/* The store may be closed by another thread as soon as the handle has left it. */
void depot_close(struct store_handle *handle) {
    struct store_name name;
    memcpy(name.text, handle->store->name, sizeof name.text);
    entry_detach(handle);
    catalog_review(handle->depot, name.text);
}

/* ---- Listing */

/* Those who only share a store are not told where its files are. */
bool depot_list(struct depot *depot, const struct store_handle *handle, const struct name_list *shared_names,
                struct array *rows, struct failure *failure) {
    const struct credentials everyone = {.is_admin = true}, *caller = &handle->caller;
    struct store_row row = {.name = ""};
    if (!catalog_scan(depot, true, failure)) return false;
    catalog_await_first_scan(depot);
    for (struct store_row last = row; depot_rows(depot, &everyone, last.name, &row, 1) == 1; last = row) {
        const bool administers = credentials_administer(caller, row.owner);
        if (!administers && !access_allows(shared_names, row.name, row.owner, caller)) continue;
        struct store_row *added = array_add(rows, sizeof *added);
        if (!added) return failed_for_memory(failure);
        *added = row;
        if (!administers) memset(added->error, 0, sizeof added->error);
    }
    return true;
}
