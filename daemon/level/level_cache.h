/* Holds one copy of each level that any world has, within a limit on their memory.
 *
 * Threads: any. Its lock is never held while a level is hashed, built or freed. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "daemon/engine/digest.h"
#include "daemon/engine/physics/geometry/level.h"
#include "daemon/os/janitor.h"
#include "shm/protocol/protocol.h"

#define BYTES_PER_MIB 1048576.0

struct shared_level {
    struct level *level;
    struct digest digest; /* of the blob, the units and the up axis */

    uint64_t census; /* the ledger's: the count that it was last a part of */

    /* The shelf's own. */
    LIST_ENTRY(shared_level) link;
    uint32_t holder_count;
    struct chore ending;
};

LIST_HEAD(level_list, shared_level);

struct shelf_usage {
    uint32_t level_count;
    uint64_t used_bytes; /* with what is reserved for levels being built */
    uint64_t limit_bytes;
};

struct shelf {
    pthread_mutex_t lock;
    struct janitor *janitor;
    struct level_list levels;
    struct shelf_usage usage;
};

struct level_source {
    const void *blob; /* as for level_unpack */
    uint64_t size_bytes;
    float units_per_metre;
    uint32_t up_axis;
    const _Atomic bool *abandoned; /* once set, no build is begun */
};

/* It needs no ending once every level has been released. */
void shelf_init(struct shelf *shelf, struct janitor *janitor, uint64_t limit_bytes);

/* Levels over a lowered limit stay. */
void shelf_set_limit(struct shelf *shelf, uint64_t limit_bytes);

/* Finds the level or builds it, which can take seconds. Two calls at once for the same level would each build
 * it, so the caller sends blobs of one size to one thread. */
jostle_status shelf_obtain(struct shelf *shelf, const struct level_source *source,
                           struct shared_level **shared, struct error *error);

/* After the last holder's call the room is free at once, and the janitor frees the memory. */
void shelf_release(struct shelf *shelf, struct shared_level *shared);

struct shelf_usage shelf_usage(struct shelf *shelf);
