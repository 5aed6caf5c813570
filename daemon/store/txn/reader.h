/* Reads committed data from an open store, out of the cache or else the file: snapshots of a range of chunks,
 * single chunks, entities by id, and exports of everything.
 *
 * Threads: the handle's. */
#pragma once
#include "daemon/store/store.h"

/* One version of a chunk. */
struct chunk_ref {
    uint64_t key, version;
    struct chain *chain; /* an owned reference; NULL if the chunk is empty */
};

/* Releases the chains in an array of struct chunk_ref, and frees the array. */
void release_chunk_refs(struct array *chunks);

/* Reads the current version of a chunk. The caller must hold the commit lock. */
bool fetch_chunk(const struct store_handle *handle, uint64_t key, struct chunk_ref *chunk,
                 struct error *error);

/* ---- Snapshots. A snapshot is a range of chunks as of one commit, and stays so while others commit. It uses
 * its handle's read transaction until it is released. */

enum snapshot_mode {
    SNAPSHOT_CACHED,   /* chunks that are read from the file enter the cache */
    SNAPSHOT_STREAMED, /* they do not, since a full scan would only evict what games are using */
};

struct snapshot {
    const struct store_handle *handle;
    enum snapshot_mode mode;
    struct chunk_range range;
    struct store_header header;
    struct array cached; /* of struct chunk_ref: the chunks that were in the cache, sorted by key */
    bool is_unsorted;    /* `cached` is sorted at the first read, so that no lock is held meanwhile */
    size_t next_cached;
    uint64_t last_key;
    uint64_t next_stored; /* the next key in the range that the file has, or UINT64_MAX */
};

/* Call this with the store's lock held. The lock is dropped during disk reads, and the snapshot shows the
 * store as it is on return. Release the snapshot even after a failure. */
bool snapshot_take(struct snapshot *snapshot, const struct store_handle *handle,
                   const struct chunk_range *range, enum snapshot_mode mode, struct error *error);

/* The same for the whole store, with SNAPSHOT_STREAMED. */
bool snapshot_take_all(struct snapshot *snapshot, const struct store_handle *handle, struct error *error);

/* Outputs the non-empty chunks in ascending order of keys, and then the key 0. The caller releases each
 * chain. */
bool snapshot_next(struct snapshot *snapshot, struct chunk_ref *chunk, struct error *error);

void snapshot_release(struct snapshot *snapshot);

/* ---- Finding entities by id. An entity stays in the chunk that these report only while the caller holds the
 * commit lock, or otherwise keeps commits out of that chunk. */

/* Shares one read transaction among many look-ups. Start with a zeroed one, and call db_end_read after. */
struct id_lookup {
    uint64_t read_commit;
    uint64_t count;
};

/* Outputs the key of the entity's chunk, or 0 if there is no such entity. */
bool locate_id(const struct store_handle *handle, struct id_lookup *lookup, uint64_t id, uint64_t *key,
               struct error *error);

/* Reports that the placement's id is already in the store, and stores its row in `bad_row`, which may be
 * NULL. Returns false. */
bool error_id_in_use(const struct placement *placement, uint64_t *bad_row, struct error *error);

/* Fails in that way for the earliest row whose id is in the store. */
bool check_ids_unused(const struct store_handle *handle, const struct array *placements, uint64_t *bad_row,
                      struct error *error);

struct found_entity {
    jostle_agent agent;
    uint64_t commit;
    size_t components_bytes;
    unsigned char components[MAX_RECORD_BYTES]; /* encoded, with their tags */
};

/* Reads one entity as last committed. Takes the commit lock itself. */
bool store_find(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                struct error *error);

/* ---- Exports, which decode a snapshot of the whole store into rows, a batch at a time */

struct export {
    struct snapshot snapshot;
    struct rows rows;
    struct chunk_ref chunk; /* the one that `reader` is in */
    struct chain_reader reader;
    uint32_t left_in_chunk;
    unsigned char scratch[MAX_RECORD_BYTES];
};

/* Returns NULL on failure. */
struct export *export_begin(const struct store_handle *handle, struct error *error);

/* Fills the rows with the next batch. A count of 0 marks the end. */
bool export_next(struct export *export, uint32_t *row_count, struct error *error);

/* Accepts NULL. */
void export_end(struct export *export);
