/* What a level was made from, with a reference count: a base's serialised geometry, or a version's edits. It
 * is kept after the level is built, because a recording that starts later must store it. In the daemon a base
 * maps the client's memfd, so it needs no copy.
 *
 * Threads: any. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/blake2b.h"
#include "daemon/engine/port/port.h"
#include "shm/protocol/level_edits.h"

/* Counts memory that may be freed after its owner has gone. A change also applies to the parent. */
struct byte_counter {
    _Atomic uint64_t bytes;
    _Atomic uint32_t reference_count;
    struct byte_counter *parent; /* a reference, or NULL */
};

/* Returns NULL without memory. The other functions accept NULL. */
struct byte_counter *byte_counter_create(struct byte_counter *parent);
struct byte_counter *byte_counter_retain(struct byte_counter *counter);
void byte_counter_release(struct byte_counter *counter);
void byte_counter_add(struct byte_counter *counter, int64_t change_bytes);

static inline uint64_t byte_counter_read(const struct byte_counter *counter) {
    return counter ? atomic_load(&counter->bytes) : 0;
}

struct level_blob {
    struct arena memory; /* of a base; its bytes are laid out as in shm/protocol/level_format.h */
    size_t size_bytes;   /* of those, or what was allocated to make a version */
    uint64_t hash;       /* set once the level is built */
    bool is_file_backed;
    _Atomic uint32_t reference_count;

    /* Only a version has these three references. */
    struct level_blob *base;
    struct level_edits *edits;
    struct byte_counter *edit_usage;

    /* Once the blob has been recorded: the counter of its world's blobs that only recorders keep alive. */
    struct byte_counter *orphans;
    uint64_t orphan_bytes;
};

/* Takes ownership of the memory, unless it returns NULL. The caller has the first reference. */
struct level_blob *level_blob_create(const struct arena *memory, size_t size_bytes, bool is_file_backed);

/* Makes a version, and counts its memory in `usage` unless that is NULL. Returns NULL without memory. */
struct level_blob *level_blob_patch(struct level_blob *parent, const struct edit_tile *edits, size_t count,
                                    struct byte_counter *usage);

/* All three accept NULL. The last release unmaps the memory, which can be slow. The level's owner calls
 * level_blob_disown in place of its own release. */
struct level_blob *level_blob_retain(struct level_blob *blob);
void level_blob_release(struct level_blob *blob);
void level_blob_disown(struct level_blob *blob);

/* Recorders should stop taking frames while their world's orphans count for this much. That is 3 to 512
 * bases, depending on their size. */
enum { MAX_ORPHAN_BYTES = 256 << 20 };

/* Removes a file-backed blob's pages from this process's resident set. It stays readable. */
void level_blob_evict(const struct level_blob *blob);

/* Identifies a base by its bytes, units and up axis, in a way that another user cannot forge. */
struct digest level_digest(const void *bytes, uint64_t size_bytes, float units_per_metre, uint32_t up_axis);

/* The blobs of a level set, which all the recorded frames with that set share. */
struct blob_list {
    _Atomic uint32_t reference_count;
    uint32_t count;
    uint64_t hash; /* the set's */
    struct level_blob *each[];
};

/* Returns an empty list with space for `capacity` blobs, or NULL without memory. */
struct blob_list *blob_list_create(uint64_t hash, uint32_t capacity);

/* The blob's owner must not be disowning it. */
void blob_list_add(struct blob_list *list, struct level_blob *blob, struct byte_counter *orphans);

/* Both accept NULL. */
struct blob_list *blob_list_retain(struct blob_list *list);
void blob_list_release(struct blob_list *list);
