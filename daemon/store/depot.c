#include "daemon/store/depot.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct open_store {
    struct store *store;
    bool is_tentative; /* it goes again unless it gets a commit */
};

void depot_init(struct depot *depot, const char *folder, store_warning *warn) {
    *depot = (struct depot){.warn = warn, .lock = PTHREAD_MUTEX_INITIALIZER, .folder_fd = -1};
    (void)snprintf(depot->folder, sizeof depot->folder, "%s", folder);
}

static bool enter(struct depot *depot, struct failure *failure) {
    pthread_mutex_lock(&depot->lock);
    if (depot->folder_fd < 0) depot->folder_fd = folder_lock(depot->folder, failure);
    return depot->folder_fd >= 0;
}

static void leave(struct depot *depot) {
    if (depot->stores.count == 0 && depot->folder_fd >= 0) {
        close(depot->folder_fd);
        depot->folder_fd = -1;
    }
    pthread_mutex_unlock(&depot->lock);
}

static struct open_store *find_open(const struct depot *depot, const char *path) {
    struct open_store *each = depot->stores.items;
    for (size_t i = 0; i < depot->stores.count; i++)
        if (strcmp(each[i].store->path, path) == 0) return &each[i];
    return NULL;
}

/* ---- Closing */

static void shut(struct depot *depot, struct open_store *open) {
    char path[PATH_MAX];
    memcpy(path, open->store->path, sizeof path);
    const bool is_unwanted =
        open->is_tentative && open->store->header.commit == 0 && !store_is_displaced(open->store);
    store_close(open->store);
    if (is_unwanted) file_delete(path);
    *open = ((struct open_store *)depot->stores.items)[--depot->stores.count];
}

static void shut_if_unused(struct depot *depot, struct open_store *open) {
    struct store *store = open->store;
    const bool is_displaced = store_is_displaced(store);
    pthread_mutex_lock(&store->lock);
    const bool is_unused =
        store->handle_count == 0 && (is_displaced || store->saved_commit == store->header.commit);
    pthread_mutex_unlock(&store->lock);
    if (is_unused) shut(depot, open);
}

/* One that outlived its handles for want of room may since have been saved, restored or deleted. */
static struct open_store *find_in_use(struct depot *depot, const char *path) {
    struct open_store *open = find_open(depot, path);
    if (open) shut_if_unused(depot, open);
    return find_open(depot, path);
}

static uint32_t count_handles(struct store *store, int change) {
    pthread_mutex_lock(&store->lock);
    const uint32_t count = store->handle_count += (uint32_t)change;
    pthread_mutex_unlock(&store->lock);
    return count;
}

static bool always(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
    return true;
}

void depot_close(struct depot *depot, struct store_handle *handle) {
    struct failure unused;
    handle->onlooker = (struct onlooker){.go_on = always};
    file_close(handle->file);
    /* Mostly before the lock, so that other stores can open meanwhile. */
    if (count_handles(handle->store, 0) == 1) (void)store_sync(handle, &unused);
    pthread_mutex_lock(&depot->lock);
    if (count_handles(handle->store, -1) == 0) (void)store_sync(handle, &unused);
    shut_if_unused(depot, find_open(depot, handle->store->path));
    leave(depot);
    *handle = (struct store_handle){.store = NULL};
}

void depot_destroy(struct depot *depot) {
    pthread_mutex_lock(&depot->lock);
    while (depot->stores.count > 0) shut(depot, depot->stores.items);
    list_free(&depot->stores);
    leave(depot);
}

/* ---- Opening */

static bool check_count(const struct depot *depot, uint32_t limit, struct failure *failure) {
    struct list names = {0};
    const bool listed = folder_list(depot->folder, &names, failure);
    const size_t count = names.count;
    list_free(&names);
    return listed &&
           (count < limit || failed(failure, REFUSAL_CAPACITY,
                                    "the daemon has its limit of %u stores; raise store.count", limit));
}

static bool create(const char *path, uint32_t owner, const struct opening *opening, struct failure *failure) {
    const struct store_terms *terms = &opening->terms;
    struct store_header header = {.owner = owner,
                                  .up_axis = terms->up_axis,
                                  .chunk_size = terms->chunk_size,
                                  .units_per_metre = terms->units_per_metre == 0 ? 1 : terms->units_per_metre,
                                  .next_id = FIRST_CHOSEN_ID};
    if (header.chunk_size == 0) header.chunk_size = opening->default_chunk_size_m * header.units_per_metre;
    return header_check_shape(&header, failure) && file_create(path, &header, failure);
}

static struct open_store *open_file(struct depot *depot, const char *path, struct failure *failure) {
    char scratch[PATH_MAX];
    file_scratch_path(path, scratch);
    file_delete(scratch);
    if (!list_reserve(&depot->stores, depot->stores.count + 1, sizeof(struct open_store))) {
        failed_for_memory(failure);
        return NULL;
    }
    struct store *store = store_open(path, depot->warn, failure);
    struct open_store *open = store ? list_add(&depot->stores, sizeof *open) : NULL;
    if (open) *open = (struct open_store){.store = store};
    return open;
}

static struct open_store *open_or_create(struct depot *depot, const struct visitor *visitor,
                                         const struct opening *opening, uint32_t limit,
                                         struct failure *failure) {
    char path[PATH_MAX];
    struct stat status;
    folder_path(depot->folder, opening->name, path);
    struct open_store *open = find_in_use(depot, path);
    if (open) return file_check_in_place(open->store->writer, failure) ? open : NULL;
    if (lstat(path, &status) == 0 || errno != ENOENT) return open_file(depot, path, failure);
    if (opening->flags & JOSTLE_STORE_MUST_EXIST)
        failed(failure, REFUSAL_NOT_FOUND, "there is no store \"%s\" in %s", opening->name, depot->folder);
    else if (check_count(depot, limit, failure) && create(path, visitor->user, opening, failure))
        open = open_file(depot, path, failure);
    if (open) open->is_tentative = true;
    return open;
}

static bool check_shape(const struct store_header *header, const struct opening *opening,
                        struct failure *failure) {
    const struct store_terms *asked = &opening->terms;
    const bool adopts = opening->flags & JOSTLE_STORE_ANY_AXES;
    const float units = asked->units_per_metre != 0 ? asked->units_per_metre
                        : adopts                    ? header->units_per_metre
                                                    : 1;
    if (units != header->units_per_metre)
        return failed(failure, REFUSAL_MISMATCH, "units_per_metre is %g, and the store was created with %g",
                      units, header->units_per_metre);
    if (asked->up_axis != header->up_axis && !(adopts && asked->up_axis == 0))
        return failed(failure, REFUSAL_MISMATCH, "up_axis is %u, and the store was created with JOSTLE_UP_%s",
                      asked->up_axis, header->up_axis == JOSTLE_UP_Y ? "Y" : "Z");
    return asked->chunk_size == 0 || asked->chunk_size == header->chunk_size ||
           failed(failure, REFUSAL_MISMATCH, "chunk_size is %g, and the store was created with %g",
                  asked->chunk_size, header->chunk_size);
}

static bool check_visit(struct store *store, const struct visitor *visitor, const struct opening *opening,
                        struct failure *failure) {
    pthread_mutex_lock(&store->lock);
    const struct store_header header = store->header;
    pthread_mutex_unlock(&store->lock);
    if (!visitor->may_use(visitor, opening->name, header.owner))
        return failed(failure, REFUSAL_DENIED,
                      "the store \"%s\" belongs to user %u; run as that user, or add its name to "
                      "shared_names in the daemon's configuration",
                      opening->name, header.owner);
    return check_shape(&header, opening, failure);
}

bool depot_open(struct depot *depot, const struct visitor *visitor, const struct opening *opening,
                struct store_handle *handle, struct failure *failure) {
    struct open_store *open =
        enter(depot, failure) ? open_or_create(depot, visitor, opening, handle->limits.store_count, failure)
                              : NULL;
    handle->file = open && check_visit(open->store, visitor, opening, failure)
                       ? file_open(open->store->path, NULL, failure)
                       : NULL;
    if (handle->file) {
        handle->store = open->store;
        open->is_tentative &= (opening->flags & STORE_HELLO_TENTATIVE) != 0;
        count_handles(open->store, 1);
    } else if (open) {
        if (open->store->recovered) file_keep_log(open->store->writer); /* so that the next is told too */
        shut_if_unused(depot, open);
    }
    leave(depot);
    return handle->file != NULL;
}

/* ---- Listing */

static bool read_entry(struct depot *depot, const char *path, struct store_header *header,
                       uint32_t *handle_count, struct failure *failure) {
    const struct open_store *open = find_in_use(depot, path);
    if (open) {
        pthread_mutex_lock(&open->store->lock);
        header_copy(header, &open->store->header);
        *handle_count = open->store->handle_count;
        pthread_mutex_unlock(&open->store->lock);
        return true;
    }
    struct store_file *file = file_open(path, header, failure);
    if (file && file_had_log(file)) file_keep_log(file);
    file_close(file);
    return file != NULL;
}

static bool add_entry(struct depot *depot, const struct visitor *visitor, const struct store_name *name,
                      struct list *entries) {
    char path[PATH_MAX];
    struct store_header header;
    struct failure failure;
    folder_path(depot->folder, name->text, path);
    struct store_entry_message entry = {.type = MESSAGE_STORE_ENTRY, .file_bytes = file_size(path)};
    memcpy(entry.name, name->text, sizeof entry.name);
    if (read_entry(depot, path, &header, &entry.handle_count, &failure)) {
        if (!visitor->may_use(visitor, name->text, header.owner)) return true;
        entry.owner = header.owner;
        entry.entity_count = header.entity_count;
        entry.commit = header.commit;
    } else {
        (void)snprintf(entry.problem, sizeof entry.problem, "%.*s", (int)sizeof entry.problem - 1,
                       failure.problem.text);
    }
    struct store_entry_message *added = list_add(entries, sizeof *added);
    if (added) *added = entry;
    return added != NULL;
}

bool depot_list(struct depot *depot, const struct visitor *visitor, struct list *entries,
                struct failure *failure) {
    struct list names = {0};
    bool listed = enter(depot, failure) && folder_list(depot->folder, &names, failure);
    const struct store_name *each = names.items;
    for (size_t i = 0; listed && i < names.count; i++)
        listed = add_entry(depot, visitor, &each[i], entries) || failed_for_memory(failure);
    leave(depot);
    list_free(&names);
    return listed;
}
