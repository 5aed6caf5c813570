/* A handle's region: its chunks, streamed into rows and packed back. */
#pragma once
#include "daemon/store/snapshot.h"

enum region_state {
    REGION_CLOSED,
    REGION_AWAITS_CLAIM,
    REGION_CLAIMED,
    REGION_ORPHANED, /* claimed from an earlier daemon, by a process that has not come back yet */
    REGION_EVICTED,
    REGION_OPTIMISTIC
};

struct claimant {
    uint32_t pid, uid, thread;
    bool waits_without_limit;
    uint64_t token;
    uint64_t since_ns;
};

/* Where a row's entity stood at the begin. */
struct origin {
    uint64_t id, key;
};

/* A zeroed one is closed. */
struct region {
    /* Under the store's lock. */
    TAILQ_ENTRY(region) link;
    enum region_state state;
    struct tile_range own, read; /* the second has the apron too */
    uint64_t commit;             /* that it was read at */
    uint64_t newest_version;     /* of the chunks that it has read, once that is past its commit */
    struct claimant claimant;
    bool is_granted;            /* It may read its chunks. Until then, an import may go ahead of it. */
    bool takes_notices;         /* others may write its trailer, and read its ghost_rows */
    bool may_have_stale_ghosts; /* of which it has had no notice */

    uint64_t unannounced_commit; /* that its end has made, or 0 */
    struct tiling tiling;
    struct rows rows;
    uint32_t ghost_count;
    struct map ghost_rows; /* by id */
    struct array chunks;   /* of struct held_chunk: its own that held an entity, as they were read */
    struct array origins;  /* of struct origin: one for each row after the ghosts */
};

/* The region must be closed. Fills the handle's rows. */
bool region_begin(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct failure *failure);

/* The same for a claimed region that an earlier daemon began, whose rows are still in the handle's memory. */
bool region_resume(struct region *region, const struct store_handle *handle,
                   const struct store_resume *request, struct failure *failure);

/* Commits the first row_count rows, and closes it. After a conflict it is closed too, and after any other
 * failure it is open. The caller tells its client of a success, and then calls region_announced. */
bool region_end(struct region *region, const struct store_handle *handle, uint32_t row_count,
                uint64_t *commit, struct failure *failure);
void region_announced(struct region *region, const struct store_handle *handle);

/* Takes one that is closed. It keeps some memory for the next begin, until it is freed. */
void region_close(struct region *region, const struct store_handle *handle);
void region_free(struct region *region);

/* Each takes a block, however few its entities, so this bounds the daemon's memory for a region. */
bool check_chunk_count(size_t count, struct failure *failure);

/* Of its own chunks. */
void region_bounds(const struct region *region, double min[3], double max[3]);
