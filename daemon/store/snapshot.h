/* A range of chunks as of one commit, which is read while others go on committing. It uses its handle's view
 * of the file until it is released. */
#pragma once
#include "daemon/store/state.h"

struct held_chunk {
    uint64_t key, version;
    struct chain *chain; /* held; may be NULL */
};

void release_held_chunks(struct array *chunks);

enum snapshot_use {
    SNAPSHOT_TO_KEEP, /* what is read from the file enters the cache */
    SNAPSHOT_TO_PASS, /* it would only push out what games are using */
};

struct snapshot {
    const struct store_handle *handle;
    enum snapshot_use use;
    struct tile_range range;
    struct store_header header;
    struct array cached; /* of struct held_chunk, by key */
    bool is_unsorted;    /* until it is first read, so that the sorting holds no lock */
    size_t next_cached;
    uint64_t last_key;
    uint64_t next_stored; /* the file's next key in the range, or UINT64_MAX */
};

/* Under the store's lock, which it lets go of while it reads the disk. The snapshot is of the store as it is
 * on return. Release it even after a failure. */
bool snapshot_take(struct snapshot *snapshot, const struct store_handle *handle,
                   const struct tile_range *range, enum snapshot_use use, struct failure *failure);

/* The same, for all of the store and SNAPSHOT_TO_PASS. */
bool snapshot_take_all(struct snapshot *snapshot, const struct store_handle *handle, struct failure *failure);

/* Gives the chunks that hold an entity, by rising key, and then a key of 0. The caller releases each chain.
 */
bool snapshot_next(struct snapshot *snapshot, struct held_chunk *chunk, struct failure *failure);

void snapshot_release(struct snapshot *snapshot);

/* For the holder of the commit lock: a chunk as it now is. */
bool fetch_chunk(const struct store_handle *handle, uint64_t key, struct held_chunk *chunk,
                 struct failure *failure);
