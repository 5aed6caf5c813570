/* A store's life, and what its parts ask of it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/store/budget.h"
#include "daemon/store/claims.h"
#include "daemon/store/saver.h"
#include "daemon/store/waiting.h"
#include "shm/base/entropy.h"

#define LOOK_UP_NS (50 * NS_PER_MS)
enum { LONGEST_LOG_BYTES = 256 << 20 };
enum { SAVER_STACK_BYTES = 512 << 10, OWN_BYTES = 512 << 10 /* of an open store, beside its chunks */ };

static void init_state(struct store *store, const struct store_setup *setup) {
    pthread_mutex_t *const locks[] = {&store->commit_lock, &store->claims_lock, &store->lock};
    for (size_t i = 0; i < sizeof locks / sizeof locks[0]; i++) pthread_mutex_init(locks[i], NULL);
    condition_init(&store->changed);
    condition_init(&store->save_due);
    chain_arena_init(&store->arena);
    cache_init(&store->cache);
    TAILQ_INIT(&store->handles);
    TAILQ_INIT(&store->regions);
    (void)snprintf(store->name, sizeof store->name, "%s", setup->name);
    store->warn = setup->warn;
    store->is_stopping = setup->is_stopping;
    store->conflict_count = setup->conflict_count;
    store->claims_fd = -1;
    store->allowed_log_bytes = LONGEST_LOG_BYTES;
}

static void free_state(struct store *store) {
    claims_close(store);
    map_free(&store->unsaved_ids);
    map_free(&store->saving_ids);
    cache_destroy(&store->cache);
    chain_arena_destroy(&store->arena);
    pthread_cond_destroy(&store->changed);
    pthread_cond_destroy(&store->save_due);
    free(store);
    budget_give(OWN_BYTES);
}

static void take_findings(struct store *store, const struct findings *findings) {
    store->epochs =
        (struct store_epochs){random_number() >> 1 | 1, findings->newest_epoch, store->header.commit};
    store->taken_commit = store->written_commit = store->header.commit;
    store->saved_commit = findings->durable_commit;
    store->written_flags = store->header.flags;
    store->has_staged_rows = findings->has_staged_rows || store->header.flags & HEADER_HAS_IMPORT_ROWS;
    store->is_recovered = store->writer.control.is_recovered;
    store->recovery_count = store->writer.control.recovery_count;
    store->loss = findings->loss;
    store->damage = findings->damage;
}

/* The saver takes its priority and its CPUs from the handle's thread. */
static bool start_saver(struct store *store, struct failure *failure) {
    pthread_attr_t attributes;
    saver_prepare(store);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SAVER_STACK_BYTES);
    const int err = pthread_create(&store->saver, &attributes, saver_main, store);
    pthread_attr_destroy(&attributes);
    if (err) return failed(failure, JOSTLE_E_SYSTEM, "the daemon cannot start a thread: %s", strerror(err));
    (void)pthread_setname_np(store->saver, "store-saver");
    return true;
}

static bool open_files(struct store *store, const char *path, struct failure *failure) {
    struct findings findings;
    if (!writer_open(&store->writer, path, &store->header, &findings, failure)) return false;
    take_findings(store, &findings);
    if (writer_start(&store->writer, failure) && claims_open(store, failure) && start_saver(store, failure))
        return true;
    writer_close(&store->writer, WRITER_UNTOUCHED);
    return false;
}

struct store *store_open(const struct store_setup *setup, struct failure *failure) {
    struct store *store = calloc(1, sizeof *store);
    if (!store || !budget_take(OWN_BYTES)) {
        free(store);
        failed_for_memory(failure);
        return NULL;
    }
    init_state(store, setup);
    if (open_files(store, setup->path, failure)) return store;
    free_state(store);
    return NULL;
}

/* A store that has lost commits is left as a crash would leave it, so that the next to open it is told. */
bool store_close(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->is_closing = true;
    pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->saver, NULL);
    const bool is_whole = store->written_commit == store->header.commit;
    if (!is_whole)
        store->warn("commits %" PRIu64 " to %" PRIu64 " of %s are lost: %s", store->written_commit + 1,
                    store->header.commit, store->writer.path.text, store->save_failure.error.text);
    writer_close(&store->writer, !is_whole || store->loss.refusal ? WRITER_UNTOUCHED
                                 : store->damage.refusal          ? WRITER_WITHOUT_MERGE
                                                                  : WRITER_CLEAN);
    free_state(store);
    return is_whole;
}

/* ---- For its parts */

bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure) {
    const uint64_t look_ns = monotonic_ns() + LOOK_UP_NS;
    wait_until(&handle->store->changed, &handle->store->lock, look_ns < deadline_ns ? look_ns : deadline_ns);
    return may_go_on(&handle->onlooker, 0, 0, failure);
}

static const struct failure *gravest(const struct failure *loss, const struct failure *damage,
                                     const struct failure *save_failure) {
    return loss->refusal ? loss : damage->refusal ? damage : save_failure;
}

bool store_check_writable(const struct store *store, struct failure *failure) {
    const struct failure *cause = gravest(&store->loss, &store->damage, &store->save_failure);
    return !cause->refusal ||
           failed(failure, JOSTLE_E_STORAGE, "the store takes no commits: %.480s", cause->error.text);
}

void store_count_commit(struct store *store) {
    store->header.commit++;
    store->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    if (store->unsaved_since_ns == 0) store->unsaved_since_ns = monotonic_ns();
    pthread_cond_broadcast(&store->save_due);
}

void describe_condition(struct store_row *row, const struct failure *loss, const struct failure *damage,
                        const struct failure *save_failure) {
    const struct failure *cause = gravest(loss, damage, save_failure);
    row->flags |= (cause->refusal ? JOSTLE_STORE_UNWRITABLE : 0U) |
                  (damage->refusal ? JOSTLE_STORE_DAMAGED : 0U) |
                  (loss->refusal ? JOSTLE_STORE_INCOMPLETE : 0U);
    if (cause->refusal) (void)snprintf(row->error, sizeof row->error, "%s", cause->error.text);
}

void store_fill_row(const struct store *store, struct store_row *row) {
    const uint64_t since_ns = store->saving_since_ns ? store->saving_since_ns : store->unsaved_since_ns;
    *row = (struct store_row){.owner = store->header.owner,
                              .flags = store->is_recovered ? JOSTLE_STORE_RECOVERED : 0,
                              .handle_count = store->handle_count,
                              .region_count = count_open_regions(store),
                              .entity_count = store->header.entity_count,
                              .commit = store->header.commit,
                              .saved_commit = store->saved_commit,
                              .file_bytes = store->file_bytes,
                              .memory_bytes = store->cache.size_bytes,
                              .unsaved_age_ns = since_ns ? monotonic_ns() - since_ns : 0,
                              .conflict_count = store->conflict_count,
                              .recovery_count = store->recovery_count};
    memcpy(row->name, store->name, sizeof row->name);
    describe_condition(row, &store->loss, &store->damage, &store->save_failure);
}

bool store_check_in_place(struct store *store, struct failure *failure) {
    if (writer_check_in_place(&store->writer, failure)) return true;
    pthread_mutex_lock(&store->lock);
    saver_note_failure(store, failure);
    pthread_mutex_unlock(&store->lock);
    return false;
}

/* The log must leave room for the main file to take its pages, or the disk could never be freed again. */
static bool check_held_log(const struct store *store, uint64_t log_bytes, bool is_within_share,
                           struct failure *failure) {
    return (is_within_share && path_free_bytes(store->writer.path.text) >= log_bytes / 3) ||
           failed(
               failure, JOSTLE_E_CAPACITY,
               "the store's log has grown to %.1f MiB, since an export or a backup is still reading it; end "
               "that, make room on the disk, or raise per_user.store_mib",
               (double)log_bytes / (1 << 20));
}

/* Free pages are used first. A log that cannot be emptied grows with every commit. */
bool store_check_growth(const struct store_handle *handle, uint64_t size_bytes, struct failure *failure) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    const uint32_t owner = store->header.owner;
    const uint64_t wanted_bytes = size_bytes + store->unsaved_growth_bytes, log_bytes = store->held_log_bytes;
    const uint64_t added_bytes = wanted_bytes > store->free_bytes ? wanted_bytes - store->free_bytes : 0;
    pthread_mutex_unlock(&store->lock);
    uint64_t room_bytes = 0;
    const bool is_within_share = handle->check_quota(handle, owner, added_bytes, &room_bytes, failure);
    pthread_mutex_lock(&store->lock);
    store->allowed_log_bytes = room_bytes / 4 < LONGEST_LOG_BYTES ? room_bytes / 4 : LONGEST_LOG_BYTES;
    pthread_mutex_unlock(&store->lock);
    if (log_bytes > 0) return check_held_log(store, log_bytes, is_within_share, failure);
    return is_within_share || size_bytes == 0 || added_bytes == 0;
}

/* What a replaced file gives is no sign of damage. */
bool store_note_failure(struct store *store, const struct failure *failure) {
    struct failure unused;
    if (!failure->is_damage || !store_check_in_place(store, &unused)) return false;
    pthread_mutex_lock(&store->lock);
    const bool is_news = !store->damage.refusal;
    if (is_news) store->damage = *failure;
    pthread_mutex_unlock(&store->lock);
    if (!is_news) return false;
    store->warn("%s", failure->error.text);
    damage_note_write(store->writer.path.text, failure);
    return false;
}

void store_note_sound(struct store *store) {
    pthread_mutex_lock(&store->lock);
    const bool was_damaged = store->damage.refusal != JOSTLE_OK;
    store->damage.refusal = JOSTLE_OK;
    pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    if (!was_damaged) return;
    damage_note_remove(store->writer.path.text);
    store->warn("%s has passed a check, and no longer counts as damaged", store->writer.path.text);
}

/* ---- For handles */

void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_figures *figures) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    header_copy(header, &store->header);
    store->cache.limit_bytes = handle->limits.memory_bytes;
    *figures = (struct store_figures){.epochs = store->epochs,
                                      .entity_limit = handle->limits.entities,
                                      .chunk_count = header->chunk_count,
                                      .schema_commit = store->schema_commit,
                                      .component_count = header->schema.count};
    store_fill_row(store, &figures->row);
    pthread_mutex_unlock(&store->lock);
}

/* An epoch has no row if it saved nothing, or if a restore has undone it. The epoch before it may then have
 * gone on past the commit at which the two parted. */
bool store_find_kept_commit(const struct store_handle *handle, struct store_epochs epochs, uint64_t *commit,
                            struct failure *failure) {
    *commit = UINT64_MAX;
    if (epochs.present == handle->store->epochs.present) return true;
    bool succeeded = file_find_epoch(handle->file, epochs.present, commit, failure);
    if (succeeded && *commit == 0) {
        succeeded = file_find_epoch(handle->file, epochs.earlier, commit, failure);
        if (*commit > epochs.opened_commit) *commit = epochs.opened_commit;
    }
    file_end_view(handle->file);
    return succeeded;
}

struct definition {
    const jostle_component *component;
    uint32_t index;
};

static bool plan_definition(void *context, struct store_header *header, struct failure *failure) {
    struct definition *definition = context;
    return schema_define(&header->schema, definition->component, &definition->index, failure);
}

/* A game can use a component that is there already, even if the store cannot take its type just now. */
bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct failure *failure) {
    struct store *store = handle->store;
    struct failure unused;
    pthread_mutex_lock(&store->lock);
    struct schema schema = store->header.schema;
    const bool is_valid = schema_define(&schema, component, index, failure);
    const bool is_there =
        schema_equals(&schema, &store->header.schema) ||
        (schema.count == store->header.schema.count && !store_check_writable(store, &unused));
    pthread_mutex_unlock(&store->lock);
    if (!is_valid || is_there) return is_valid;
    struct definition definition = {.component = component};
    const bool is_committed = saver_commit(
        store, &(struct direct_commit){.plan = plan_definition, .context = &definition}, failure);
    *index = definition.index;
    return is_committed;
}

/* Rows that have these ids may outlive the daemon in a claim. */
bool store_lease_ids(const struct store_handle *handle, uint32_t count, uint64_t *first,
                     struct failure *failure) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    *first = store->header.next_id;
    store->header.next_id += count;
    pthread_mutex_unlock(&store->lock);
    return claims_record(store) || failed_for_stopping(failure);
}

void store_count_conflict(const struct store_handle *handle) {
    pthread_mutex_lock(&handle->store->lock);
    handle->store->conflict_count++;
    pthread_mutex_unlock(&handle->store->lock);
}

bool store_check_administrator(const struct store_handle *handle, struct failure *failure) {
    pthread_mutex_lock(&handle->store->lock);
    const uint32_t owner = handle->store->header.owner;
    pthread_mutex_unlock(&handle->store->lock);
    return credentials_administer(&handle->caller, owner) || failed_for_non_owner(failure);
}
