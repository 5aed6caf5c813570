/* A store's life, and what its parts ask of it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "daemon/store/region.h"
#include "daemon/store/saver.h"
#include "daemon/store/waiting.h"

#define LOOK_UP_NS (50 * NS_PER_MS)
enum { SAVER_STACK_BYTES = 512 << 10 };

static uint64_t make_epoch(void) {
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != (ssize_t)sizeof number)
        number = mix64(monotonic_ns());
    return number >> 1 | 1;
}

static void init_state(struct store *store) {
    pthread_mutex_t *const locks[] = {&store->commit_lock, &store->write_lock, &store->backup_lock,
                                      &store->lock};
    for (size_t i = 0; i < sizeof locks / sizeof locks[0]; i++) pthread_mutex_init(locks[i], NULL);
    condition_init(&store->changed);
    condition_init(&store->save_due);
    chain_arena_init(&store->arena);
    cache_init(&store->cache);
    TAILQ_INIT(&store->regions);
    store->epoch = make_epoch();
}

static void free_state(struct store *store) {
    file_close(store->writer);
    map_free(&store->unsaved_ids);
    map_free(&store->saving_ids);
    cache_destroy(&store->cache);
    chain_arena_destroy(&store->arena);
    pthread_cond_destroy(&store->changed);
    pthread_cond_destroy(&store->save_due);
    free(store);
}

/* It takes its priority and its CPUs from the handle's thread. */
static bool start_saver(struct store *store, struct failure *failure) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SAVER_STACK_BYTES);
    const int error = pthread_create(&store->saver, &attributes, saver_main, store);
    pthread_attr_destroy(&attributes);
    if (error)
        return failed(failure, REFUSAL_SYSTEM, "the daemon cannot start a thread: %s", strerror(error));
    (void)pthread_setname_np(store->saver, "store-saver");
    return true;
}

struct store *store_open(const char *path, store_warning *warn, struct failure *failure) {
    struct store *store = calloc(1, sizeof *store);
    if (!store) {
        failed_for_memory(failure);
        return NULL;
    }
    init_state(store);
    (void)snprintf(store->path, sizeof store->path, "%s", path);
    store->warn = warn;
    store->writer = file_open(path, &store->header, failure);
    store->saved_commit = store->header.commit;
    if (store->writer && !file_check_unmarked(path, &store->damage)) file_keep_log(store->writer);
    store->recovered = store->writer && file_had_log(store->writer);
    if (store->writer && file_use_log(store->writer, failure) && start_saver(store, failure)) return store;
    free_state(store);
    return NULL;
}

bool store_is_displaced(const struct store *store) {
    struct failure unused;
    return !file_check_in_place(store->writer, &unused);
}

void store_close(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->is_closing = true;
    pthread_cond_signal(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->saver, NULL);
    if (store->saved_commit < store->header.commit) {
        char text[PATH_MAX + 80];
        (void)snprintf(text, sizeof text, "commits %" PRIu64 " to %" PRIu64 " of %s are lost",
                       store->saved_commit + 1, store->header.commit, store->path);
        store->warn(text);
        file_keep_log(store->writer); /* so that the next to open it is told */
    }
    if (store->damage.refusal || store_is_displaced(store)) file_keep_log(store->writer);
    free_state(store);
}

/* ---- For its parts */

bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure) {
    const uint64_t look_ns = monotonic_ns() + LOOK_UP_NS;
    wait_until(&handle->store->changed, &handle->store->lock, look_ns < deadline_ns ? look_ns : deadline_ns);
    return may_go_on(&handle->onlooker, 0, 0, failure);
}

bool store_check_writable(const struct store *store, struct failure *failure) {
    const struct failure *cause = store->damage.refusal ? &store->damage : &store->save_failure;
    return !cause->refusal ||
           failed(failure, REFUSAL_STORAGE, "the store takes no commits: %.460s", cause->problem.text);
}

void store_count_commit(struct store *store) {
    store->header.commit++;
    if (store->unsaved_since_ns == 0) store->unsaved_since_ns = monotonic_ns();
    pthread_cond_signal(&store->save_due);
}

bool store_note_failure(struct store *store, const struct failure *failure) {
    if (!failure->is_damage) return false;
    pthread_mutex_lock(&store->lock);
    const bool is_news = !store->damage.refusal;
    if (is_news) store->damage = *failure;
    pthread_mutex_unlock(&store->lock);
    if (!is_news) return false;
    store->warn(failure->problem.text);
    if (!store_is_displaced(store)) file_mark_damaged(store->path, failure);
    return false;
}

/* ---- For handles */

void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_figures *figures) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    header_copy(header, &store->header);
    store->cache.limit_bytes = handle->limits.memory_bytes;
    const bool is_unwritable = store->damage.refusal || store->save_failure.refusal;
    *figures = (struct store_figures){.epoch = store->epoch,
                                      .commit = header->commit,
                                      .saved_commit = store->saved_commit,
                                      .entity_count = header->entity_count,
                                      .entity_limit = handle->limits.entities,
                                      .chunk_count = header->chunk_count,
                                      .memory_bytes = store->cache.size_bytes,
                                      .component_count = header->schema.count,
                                      .flags = (store->recovered ? JOSTLE_STORE_RECOVERED : 0) |
                                               (is_unwritable ? JOSTLE_STORE_UNWRITABLE : 0),
                                      .owner = header->owner,
                                      .handle_count = store->handle_count,
                                      .region_count = count_open_regions(store)};
    pthread_mutex_unlock(&store->lock);
    figures->file_bytes = file_size(store->path);
}

bool store_find_epoch(const struct store_handle *handle, uint64_t epoch, uint64_t *last_commit,
                      struct failure *failure) {
    *last_commit = UINT64_MAX;
    const bool succeeded =
        epoch == handle->store->epoch || file_find_epoch(handle->file, epoch, last_commit, failure);
    file_end_view(handle->file);
    return succeeded;
}

bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct failure *failure) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->commit_lock);
    pthread_mutex_lock(&store->lock);
    struct schema schema = store->header.schema;
    bool succeeded = schema_define(&schema, component, index, failure);
    const bool is_new = succeeded && schema.count > store->header.schema.count;
    if (is_new && (succeeded = store_check_writable(store, failure))) {
        store->header.schema = schema;
        store->schema_commit = store->header.commit + 1;
        store_count_commit(store);
    }
    const bool is_saved = store->schema_commit <= store->saved_commit;
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->commit_lock);
    return succeeded && (is_saved || store_sync(handle, failure));
}

uint64_t store_lease_ids(const struct store_handle *handle, uint32_t count) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    const uint64_t first = store->header.next_id;
    store->header.next_id += count;
    pthread_mutex_unlock(&store->lock);
    return first;
}
