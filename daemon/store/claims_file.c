/* Keeps a store's claims in its claims file, and takes them up from there. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/claims.h"
#include "shm/base/clock.h"

enum { MAX_RECORDS = 1 << 16 };

/* The file is a table_head and its records, as they are in memory. It is of no use on another machine. */
struct table_head {
    uint64_t checksum, count;
    uint64_t next_id; /* which the store saves only with a commit */
};

struct claim_record {
    uint64_t token;
    uint32_t pid, uid;
    struct tile_range own;
};

static struct path path_of(const struct store *store) {
    return path_with(store->writer.path.text, CLAIMS_SUFFIX);
}

static uint64_t checksum_of(const struct table_head *head, const struct claim_record *records) {
    return packed_checksum(head->next_id, (const unsigned char *)records, head->count * sizeof *records);
}

bool claims_is_token_locked(const struct store *store, uint64_t token) {
    struct flock probe = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)token, .l_len = 1};
    return fcntl(store->claims_fd, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

int claims_open_for_client(const struct store *store) {
    return store->claims_fd < 0 ? -1 : open(path_of(store).text, O_RDONLY | O_CLOEXEC);
}

static void add_orphan(struct store *store, const struct claim_record *record) {
    struct region *orphan = &store->orphans[store->orphan_count++];
    orphan->state = REGION_ORPHANED;
    orphan->is_granted = true;
    orphan->own = orphan->read = record->own;
    orphan->tiling = header_tiling(&store->header);
    orphan->claimant = (struct claimant){
        .pid = record->pid, .uid = record->uid, .token = record->token, .since_ns = monotonic_ns()};
    TAILQ_INSERT_TAIL(&store->regions, orphan, link);
}

bool claims_open(struct store *store, struct failure *failure) {
    struct table_head head = {0};
    const int fd = store->claims_fd =
        open(path_of(store).text, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || pread(fd, &head, sizeof head, 0) != (ssize_t)sizeof head || head.count == 0 ||
        head.count > MAX_RECORDS)
        return true;
    const size_t size_bytes = head.count * sizeof(struct claim_record);
    struct claim_record *records = malloc(size_bytes);
    store->orphans = calloc(head.count, sizeof *store->orphans);
    const bool has_memory = records && store->orphans;
    if (has_memory && pread(fd, records, size_bytes, sizeof head) == (ssize_t)size_bytes &&
        checksum_of(&head, records) == head.checksum)
        for (uint64_t i = 0; i < head.count; i++)
            if (claims_is_token_locked(store, records[i].token)) add_orphan(store, &records[i]);
    free(records);
    if (store->orphan_count > 0 && head.next_id > store->header.next_id) store->header.next_id = head.next_id;
    return has_memory || failed_for_memory(failure);
}

/* Only orphans are left in a store that closes. */
void claims_close(struct store *store) {
    if (store->claims_fd < 0) return;
    if (store->orphan_count == 0 && !(*store->is_stopping && path_size(path_of(store).text) > 0))
        (void)unlink(path_of(store).text);
    close(store->claims_fd);
    free(store->orphans);
}

static bool collect(struct store *store, struct array *table) {
    bool has_memory = array_add_bytes(table, sizeof(struct table_head)) != NULL;
    pthread_mutex_lock(&store->lock);
    if (has_memory) ((struct table_head *)table->items)->next_id = store->header.next_id;
    for (const struct region *region = TAILQ_FIRST(&store->regions); has_memory && region;
         region = TAILQ_NEXT(region, link)) {
        if (region->state != REGION_CLAIMED && region->state != REGION_ORPHANED) continue;
        const struct claimant *claimant = &region->claimant;
        const struct claim_record record = {claimant->token, claimant->pid, claimant->uid, region->own};
        unsigned char *place = array_add_bytes(table, sizeof record);
        if (place) memcpy(place, &record, sizeof record);
        has_memory = place != NULL;
    }
    pthread_mutex_unlock(&store->lock);
    return has_memory;
}

static bool write_table(int fd, const struct array *table) {
    struct table_head *head = table->items;
    head->count = (table->count - sizeof *head) / sizeof(struct claim_record);
    head->checksum = checksum_of(head, (const struct claim_record *)(head + 1));
    return pwrite(fd, table->items, table->count, 0) == (ssize_t)table->count;
}

/* A table that cannot be brought up to date is emptied, since it might revive a claim that has ended. A
 * daemon that is stopping closes regions whose claims go on, so it leaves the table as it is. */
bool claims_record(struct store *store) {
    struct array table = {0};
    if (store->claims_fd < 0) return true;
    pthread_mutex_lock(&store->claims_lock);
    const bool is_collected = collect(store, &table), is_stopping = *store->is_stopping;
    if (!is_stopping && !(is_collected && write_table(store->claims_fd, &table)) &&
        ftruncate(store->claims_fd, 0) != 0)
        (void)unlink(path_of(store).text);
    pthread_mutex_unlock(&store->claims_lock);
    array_free(&table);
    return !is_stopping;
}
