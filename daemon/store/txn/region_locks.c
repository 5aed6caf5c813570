/* Grants, validates, revokes and persists claims, and tells open regions what other commits have changed. */
#include "daemon/store/txn/region_locks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/txn/reader.h"

static bool is_claim(const struct region *region) {
    return region->state == REGION_CLAIMED || region->state == REGION_ORPHANED;
}

/* Iterates over whichever is smaller, the range or the set of keys. */
static bool range_contains_any(const struct chunk_range *range, const struct map *keys) {
    if (range_size(range) <= keys->count) {
        uint64_t key = range_next_key(range, 0);
        while (key && !map_find(keys, key)) key = range_next_key(range, key);
        return key != 0;
    }
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(keys, &cursor));)
        if (range_contains(range, slot->key)) return true;
    return false;
}

/* ---- The claims file */

enum { MAX_CLAIM_RECORDS = 1 << 16 };

/* The file is this header followed by its records, in native layout. It is of no use on another machine. */
struct claims_header {
    uint64_t checksum, count;
    uint64_t next_id; /* covers leased ids; the main file records it only at a commit */
};

struct claim_record {
    uint64_t token;
    uint32_t pid, uid;
    struct chunk_range own;
};

static struct path claims_path(const struct store *store) {
    return path_with_suffix(store->writer.path.text, CLAIMS_SUFFIX);
}

static uint64_t claims_checksum(const struct claims_header *head, const struct claim_record *records) {
    return store_checksum(head->next_id, (const unsigned char *)records, head->count * sizeof *records);
}

/* Whether the claim's client is alive and still wants the claim. Does no disk I/O. */
static bool is_token_locked(const struct store *store, uint64_t token) {
    struct flock probe = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)token, .l_len = 1};
    return fcntl(store->claims_fd, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

int claims_file_open_for_client(const struct store *store) {
    return store->claims_fd < 0 ? -1 : open(claims_path(store).text, O_RDONLY | O_CLOEXEC);
}

static void add_orphan(struct store *store, const struct claim_record *record) {
    struct region *orphan = &store->orphans[store->orphan_count++];
    orphan->state = REGION_ORPHANED;
    orphan->may_read_chunks = true;
    orphan->own = orphan->read = record->own;
    orphan->grid = header_grid(&store->header);
    orphan->claimant = (struct claimant){
        .pid = record->pid, .uid = record->uid, .token = record->token, .since_ns = monotonic_ns()};
    TAILQ_INSERT_TAIL(&store->regions, orphan, link);
}

bool claims_file_open(struct store *store, struct error *error) {
    struct claims_header head = {0};
    const int fd = store->claims_fd =
        open(claims_path(store).text, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || pread(fd, &head, sizeof head, 0) != (ssize_t)sizeof head || head.count == 0 ||
        head.count > MAX_CLAIM_RECORDS)
        return true;
    const size_t size_bytes = head.count * sizeof(struct claim_record);
    struct claim_record *records = malloc(size_bytes);
    store->orphans = calloc(head.count, sizeof *store->orphans);
    const bool has_memory = records && store->orphans;
    if (has_memory && pread(fd, records, size_bytes, sizeof head) == (ssize_t)size_bytes &&
        claims_checksum(&head, records) == head.checksum)
        for (uint64_t i = 0; i < head.count; i++)
            if (is_token_locked(store, records[i].token)) add_orphan(store, &records[i]);
    free(records);
    if (store->orphan_count > 0 && head.next_id > store->header.next_id) store->header.next_id = head.next_id;
    return has_memory || error_no_memory(error);
}

/* A store that is closing has no claims left but orphans. The file is kept if the next daemon may need it. */
void claims_file_close(struct store *store) {
    if (store->claims_fd < 0) return;
    if (store->orphan_count == 0 && !(*store->is_stopping && path_size(claims_path(store).text) > 0))
        (void)unlink(claims_path(store).text);
    close(store->claims_fd);
    free(store->orphans);
}

static bool encode_claims(struct store *store, struct array *table) {
    bool has_memory = array_add_bytes(table, sizeof(struct claims_header)) != NULL;
    pthread_mutex_lock(&store->lock);
    if (has_memory) ((struct claims_header *)table->items)->next_id = store->header.next_id;
    for (const struct region *region = TAILQ_FIRST(&store->regions); has_memory && region;
         region = TAILQ_NEXT(region, link)) {
        if (region->state != REGION_CLAIMED && region->state != REGION_ORPHANED) continue;
        const struct claimant *claimant = &region->claimant;
        const struct claim_record record = {claimant->token, claimant->pid, claimant->uid, region->own};
        has_memory = array_append_bytes(table, &record, sizeof record);
    }
    pthread_mutex_unlock(&store->lock);
    return has_memory;
}

static bool write_claims(int fd, const struct array *table) {
    struct claims_header *head = table->items;
    head->count = (table->count - sizeof *head) / sizeof(struct claim_record);
    head->checksum = claims_checksum(head, (const struct claim_record *)(head + 1));
    return pwrite(fd, table->items, table->count, 0) == (ssize_t)table->count;
}

/* If the file cannot be updated it is emptied, because stale contents could revive a claim that has ended. A
 * daemon that is stopping closes regions whose claims should survive, so it leaves the file alone. */
bool claims_file_update(struct store *store) {
    struct array table = {0};
    if (store->claims_fd < 0) return true;
    pthread_mutex_lock(&store->claims_lock);
    const bool is_encoded = encode_claims(store, &table), is_stopping = *store->is_stopping;
    if (!is_stopping && !(is_encoded && write_claims(store->claims_fd, &table)) &&
        ftruncate(store->claims_fd, 0) != 0)
        (void)unlink(claims_path(store).text);
    pthread_mutex_unlock(&store->claims_lock);
    array_free(&table);
    return !is_stopping;
}

/* The lease goes into the claims file because the rows that use these ids can outlive the daemon. */
bool store_lease_ids(const struct store_handle *handle, uint32_t count, uint64_t *first,
                     struct error *error) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    *first = store->header.next_id;
    store->header.next_id += count;
    pthread_mutex_unlock(&store->lock);
    return claims_file_update(store) || error_shutting_down(error);
}

/* ---- Finding conflicts */

static const struct region *find_overlapping_claim(const struct store *store, const struct region *region) {
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (other != region && is_claim(other) && ranges_overlap(&other->own, &region->own)) return other;
    return NULL;
}

/* A thread that already holds a claim, and waits with no timeout, may jump the queue. Otherwise it would
 * deadlock behind a waiter that needs the claim it holds. */
static bool may_pass_waiters(const struct store *store, const struct claimant *claimant) {
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (claimant->waits_without_limit && is_claim(other) && other->claimant.pid == claimant->pid &&
            other->claimant.thread == claimant->thread)
            return true;
    return false;
}

/* Returns an overlapping claim, or else an overlapping waiter that arrived earlier, or else NULL. */
static const struct region *find_blocker(const struct store *store, const struct region *region) {
    const struct region *other = find_overlapping_claim(store, region);
    if (other) return other;
    other = TAILQ_FIRST(&store->regions);
    while (other != region &&
           !(other->state == REGION_AWAITS_CLAIM && ranges_overlap(&other->own, &region->own)))
        other = TAILQ_NEXT(other, link);
    return other == region || may_pass_waiters(store, &region->claimant) ? NULL : other;
}

static const struct region *find_claim_blocking_import(const struct store *store) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (is_claim(region) && region->may_read_chunks &&
            range_contains_any(&region->own, &store->import.updated_chunks))
            return region;
    return NULL;
}

static bool overlaps_import_lock(const struct store *store, const struct region *region) {
    return store->import.update_lock == UPDATE_LOCK_HELD &&
           range_contains_any(&region->own, &store->import.updated_chunks);
}

/* A thread that already holds a claim does not wait for an import that is itself still waiting. The import
 * may be waiting for that claim, and the thread may need this one before it can end the other. */
static bool must_wait_for_import(const struct store *store, const struct region *region) {
    if (store->import.update_lock != UPDATE_LOCK_WANTED) return overlaps_import_lock(store, region);
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (is_claim(other) && other->may_read_chunks && other->claimant.pid == region->claimant.pid &&
            other->claimant.thread == region->claimant.thread)
            return false;
    return range_contains_any(&region->own, &store->import.updated_chunks);
}

static struct store_claim_message describe_claim(const struct region *region) {
    const double size = region->grid.chunk_size;
    const struct chunk_range *own = &region->own;
    return (struct store_claim_message){.type = MESSAGE_STORE_CLAIM,
                                        .state = region->state == REGION_CLAIMED    ? CLAIM_HELD
                                                 : region->state == REGION_ORPHANED ? CLAIM_ORPHANED
                                                                                    : CLAIM_AWAITED,
                                        .pid = region->claimant.pid,
                                        .uid = region->claimant.uid,
                                        .age_ns = monotonic_ns() - region->claimant.since_ns,
                                        .min = {own->min[0] * size, own->min[1] * size},
                                        .max = {(own->max[0] + 1) * size, (own->max[1] + 1) * size}};
}

static bool error_blocked_by(const struct region *blocker, const char *advice, struct error *error) {
    const struct store_claim_message claim = describe_claim(blocker);
    return error_set_status(
        error, JOSTLE_E_CONFLICT, "process %u has %s the chunks from (%g, %g) to (%g, %g) for %.1f s; %s",
        claim.pid, is_claim(blocker) ? "claimed" : "waited for", claim.min[0], claim.min[1], claim.max[0],
        claim.max[1], (double)claim.age_ns / NS_PER_S, advice);
}

static bool error_blocked_by_import(struct error *error) {
    return error_set_status(error, JOSTLE_E_CONFLICT,
                            "an import is updating the region's entities; begin again");
}

#define BEGIN_AGAIN "begin again once it has ended, or run `jostlectl store evict` if it is stuck"

/* ---- Granting and releasing */

static void grant(struct region *region) {
    region->state = REGION_CLAIMED;
    region->claimant.since_ns = monotonic_ns();
}

/* Waiters are granted their claims by the thread that releases one, so that a process which begins again at
 * once cannot starve them. Nothing is granted during shutdown, because the claims that are released then
 * continue under the next daemon. */
static void serve_waiters(struct store *store) {
    if (*store->is_stopping) return;
    if (store->import.update_lock == UPDATE_LOCK_WANTED && !find_claim_blocking_import(store)) {
        store->import.update_lock = UPDATE_LOCK_HELD;
        pthread_cond_broadcast(&store->changed);
    }
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link)) {
        if (region->state != REGION_AWAITS_CLAIM || find_blocker(store, region)) continue;
        grant(region);
        pthread_cond_broadcast(&store->changed);
    }
}

static void drop_orphan(struct store *store, struct region *orphan) {
    TAILQ_REMOVE(&store->regions, orphan, link);
    store->orphan_count--;
}

/* The daemon is not notified when an orphan's client dies, so it polls the token whenever the claim could
 * matter. */
static void reap_orphans(struct store *store) {
    const uint32_t count = store->orphan_count;
    for (struct region *region = TAILQ_FIRST(&store->regions), *next; count > 0 && region; region = next) {
        next = TAILQ_NEXT(region, link);
        if (region->state == REGION_ORPHANED && !is_token_locked(store, region->claimant.token))
            drop_orphan(store, region);
    }
    if (store->orphan_count < count) serve_waiters(store);
}

static bool await_claim(struct region *region, const struct store_handle *handle, int32_t timeout_ms,
                        struct error *error) {
    struct store *store = handle->store;
    const uint64_t deadline_ns =
        timeout_ms < 0 ? UINT64_MAX : monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    for (reap_orphans(store); region->state == REGION_AWAITS_CLAIM; reap_orphans(store)) {
        const struct region *blocker = find_blocker(store, region);
        if (*store->is_stopping) return error_shutting_down(error);
        if (!blocker)
            grant(region);
        else if (monotonic_ns() >= deadline_ns)
            return error_blocked_by(blocker, BEGIN_AGAIN, error);
        else if (!store_wait(handle, deadline_ns, error))
            return false;
    }
    while (must_wait_for_import(store, region)) {
        if (monotonic_ns() >= deadline_ns) return error_blocked_by_import(error);
        if (!store_wait(handle, deadline_ns, error)) return false;
    }
    return true;
}

static void list_region(struct region *region, const struct store_handle *handle,
                        const struct store_begin *request, enum region_state state) {
    region->state = state;
    region->may_read_chunks = false;
    region->claimant = (struct claimant){.pid = handle->caller.pid,
                                         .uid = handle->caller.uid,
                                         .thread = request->thread,
                                         .waits_without_limit = request->timeout_ms < 0,
                                         .token = request->token,
                                         .since_ns = monotonic_ns()};
    TAILQ_INSERT_TAIL(&handle->store->regions, region, link);
}

bool region_lock_acquire(struct region *region, const struct store_handle *handle,
                         const struct store_begin *request, struct error *error) {
    const bool is_optimistic = request->flags & JOSTLE_REGION_OPTIMISTIC;
    list_region(region, handle, request, is_optimistic ? REGION_OPTIMISTIC : REGION_AWAITS_CLAIM);
    region->may_read_chunks = is_optimistic || await_claim(region, handle, request->timeout_ms, error);
    return region->may_read_chunks;
}

bool region_lock_adopt(struct region *region, const struct store_handle *handle,
                       const struct store_begin *request, struct error *error) {
    for (struct region *orphan = TAILQ_FIRST(&handle->store->regions); orphan;
         orphan = TAILQ_NEXT(orphan, link)) {
        if (orphan->state != REGION_ORPHANED || orphan->claimant.token != request->token ||
            orphan->claimant.uid != handle->caller.uid ||
            memcmp(&orphan->own, &region->own, sizeof region->own) != 0)
            continue;
        drop_orphan(handle->store, orphan);
        list_region(region, handle, request, REGION_CLAIMED);
        region->may_read_chunks = true;
        return true;
    }
    return error_set_status(error, JOSTLE_E_CONFLICT, "the store no longer has its claim");
}

void region_lock_release(struct region *region, struct store *store) {
    TAILQ_REMOVE(&store->regions, region, link);
    region->state = REGION_CLOSED;
    region->accepts_notifications = false;
    serve_waiters(store);
}

bool lock_import_chunks(const struct store_handle *handle, uint64_t deadline_ns, struct error *error) {
    struct store *store = handle->store;
    store->import.update_lock = UPDATE_LOCK_WANTED;
    for (reap_orphans(store); store->import.update_lock == UPDATE_LOCK_WANTED; reap_orphans(store)) {
        const struct region *blocker = find_claim_blocking_import(store);
        if (*store->is_stopping) return error_shutting_down(error);
        if (!blocker)
            store->import.update_lock = UPDATE_LOCK_HELD;
        else if (monotonic_ns() >= deadline_ns)
            return error_blocked_by(blocker, "some of the entities to update are there; import again later",
                                    error);
        else if (!store_wait(handle, deadline_ns, error))
            return false;
    }
    return true;
}

/* ---- Committing */

bool region_lock_validate(const struct region *region, struct store *store, struct error *error) {
    if (region->state == REGION_EVICTED)
        return error_set_status(error, JOSTLE_E_CONFLICT,
                                "an operator has evicted the region's claim; begin again");
    if (region->state != REGION_OPTIMISTIC) return true;
    if (region->newest_version > region->commit)
        return error_set_status(error, JOSTLE_E_CONFLICT,
                                "the region was read at commit %" PRIu64 ", and commit %" PRIu64
                                " has changed a chunk of it or of its apron; begin again",
                                region->commit, region->newest_version);
    if (overlaps_import_lock(store, region)) return error_blocked_by_import(error);
    /* During shutdown the list lacks claims that will continue under the next daemon. */
    if (*store->is_stopping) return error_shutting_down(error);
    reap_orphans(store);
    const struct region *claim = find_overlapping_claim(store, region);
    return !claim || error_blocked_by(claim, BEGIN_AGAIN, error);
}

void notify_chunk_changed(struct store *store, uint64_t key, uint64_t version) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (range_contains(&region->read, key)) region->newest_version = version;
}

void notify_chunks_changed(struct store *store, const struct map *keys, uint64_t version) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (range_contains_any(&region->read, keys)) region->newest_version = version;
}

/* ---- Stale ghosts. A ghost is stale once its entity has been removed, or has left the chunks that the
 * region has read. The client sees the mark in its shared memory, and leaves the ghost out of its frames. */

static bool is_outside_read_range(const struct region *region, uint64_t key) {
    return key == 0 || !range_contains(&region->read, key);
}

static void mark_ghost_stale(const struct region *region, uint64_t row) {
    atomic_store_explicit(&region->rows.metadata.stale_ghosts[row], 1, memory_order_relaxed);
    atomic_store_explicit(&region->rows.metadata.flags->has_stale_ghosts, 1, memory_order_release);
}

static bool check_every_ghost(const struct region *region, const struct store_handle *handle,
                              struct error *error) {
    struct id_lookup lookup = {0};
    size_t cursor = 0;
    bool succeeded = true;
    for (const struct map_slot *ghost; succeeded && (ghost = map_next(&region->ghost_rows, &cursor));) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, ghost->key, &key, error);
        if (succeeded && is_outside_read_range(region, key)) mark_ghost_stale(region, ghost->value);
    }
    db_end_read(handle->db);
    return succeeded;
}

bool region_accept_notifications(struct region *region, const struct store_handle *handle,
                                 struct error *error) {
    pthread_mutex_lock(&handle->store->lock);
    region->accepts_notifications = true;
    region->rows.metadata.flags->is_evicted = region->state == REGION_EVICTED;
    const bool has_missed_some = region->may_have_stale_ghosts;
    pthread_mutex_unlock(&handle->store->lock);
    return !has_missed_some || check_every_ghost(region, handle, error);
}

static void mark_moved_ghosts(const struct region *region, const struct array *moves) {
    const struct placement *items = moves->items;
    for (size_t i = 0; region->ghost_rows.count > 0 && i < moves->count; i++) {
        const struct map_slot *ghost = map_find(&region->ghost_rows, items[i].id);
        if (ghost && is_outside_read_range(region, items[i].key)) mark_ghost_stale(region, ghost->value);
    }
}

void notify_entities_moved(struct store *store, const struct array *moves) {
    for (struct region *region = TAILQ_FIRST(&store->regions); moves->count > 0 && region;
         region = TAILQ_NEXT(region, link)) {
        if (region->newest_version != store->header.commit) continue;
        if (region->accepts_notifications)
            mark_moved_ghosts(region, moves);
        else
            region->may_have_stale_ghosts = true;
    }
}

/* ---- Operator commands */

bool claims_list(struct store *store, struct array *claims, struct error *error) {
    bool has_memory = true;
    pthread_mutex_lock(&store->lock);
    reap_orphans(store);
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link)) {
        if (!is_claim(region) && region->state != REGION_AWAITS_CLAIM) continue;
        const struct store_claim_message claim = describe_claim(region);
        has_memory &= append_or_error(claims, &claim, sizeof claim, error);
    }
    pthread_mutex_unlock(&store->lock);
    return has_memory;
}

uint32_t claims_evict(struct store *store, uint64_t pid) {
    uint32_t count = 0;
    pthread_mutex_lock(&store->lock);
    for (struct region *region = TAILQ_FIRST(&store->regions), *next; region; region = next) {
        next = TAILQ_NEXT(region, link);
        if (!is_claim(region) || (pid != EVERY_PROCESS && pid != region->claimant.pid)) continue;
        count++;
        if (region->state == REGION_ORPHANED) {
            drop_orphan(store, region);
            continue;
        }
        region->state = REGION_EVICTED;
        if (region->accepts_notifications) region->rows.metadata.flags->is_evicted = 1;
    }
    serve_waiters(store);
    pthread_mutex_unlock(&store->lock);
    (void)claims_file_update(store);
    return count;
}
