/* A level's serialised geometry, with a reference count. It is kept after the level is built, because a
 * recording that starts later must store it. In the daemon it maps the client's memfd, so it needs no copy.
 *
 * Threads: any. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/blake2b.h"
#include "daemon/engine/port/port.h"

struct level_blob {
    struct arena memory; /* its bytes are laid out as in shm/protocol/level_format.h */
    size_t size_bytes;
    uint64_t hash; /* set once the level is built */
    bool is_file_backed;
    _Atomic uint32_t reference_count;
};

/* Takes ownership of the memory, unless it returns NULL. The caller has the first reference. */
struct level_blob *level_blob_create(const struct arena *memory, size_t size_bytes, bool is_file_backed);

/* Both accept NULL. The last release unmaps the memory, which can be slow. */
struct level_blob *level_blob_retain(struct level_blob *blob);
void level_blob_release(struct level_blob *blob);

/* Removes a file-backed blob's pages from this process's resident set. It stays readable. */
void level_blob_evict(const struct level_blob *blob);

/* Identifies a level by its bytes, units and up axis. words[0] is the level hash that games see. */
struct digest level_digest(const void *bytes, uint64_t size_bytes, float units_per_metre, uint32_t up_axis);
