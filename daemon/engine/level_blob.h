/* A level's serialised geometry, with a reference count. It is kept after the level is built, because a recording
 * that starts later must store it. In the daemon it is a mapping of the client's memfd, so it costs no memory.
 *
 * Threads: any. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/digest.h"
#include "daemon/engine/port/port.h"
#include "jostle/geometry.h"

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

/* Identifies a level. The first word is the hash that games see. */
struct digest level_digest(const void *bytes, uint64_t size_bytes, float units_per_metre, uint32_t up_axis);

/* Estimates, from the counts alone, a lower bound on the built level's memory. */
uint64_t level_build_estimate(const jostle_geometry *geometry);
