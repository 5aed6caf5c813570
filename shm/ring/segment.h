/* A sealed memfd that a client makes, pays for and lends to the daemon. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"
#include "shm/ring/layout.h"

struct segment {
    int fd;              /* -1 in the daemon, which needs only the mapping */
    unsigned char *base; /* NULL: there is no segment */
    size_t size_bytes;
};

/* The client's side: allocates every page, maps and seals. */
bool segment_create(enum segment_role role, uint64_t size_bytes, struct segment *segment,
                    struct error *error);

/* The client's side, for a level: gives a descriptor with every page allocated, or -1 with errno. It is
 * filled by writing and then sealed. A mapping would prevent the seal, were another thread to fork. */
int segment_open_level(uint64_t size_bytes);
bool segment_seal_level(int fd);

/* The daemon's side: refuses a descriptor whose first size_bytes are not safe to map. */
bool segment_check(int fd, enum segment_role role, uint64_t size_bytes, struct error *error);

/* Maps a descriptor that has passed segment_check, and does not keep it. */
bool segment_map(int fd, enum segment_role role, uint64_t size_bytes, struct segment *segment,
                 struct error *error);

/* A memfd that is sealed with no content, or -1 with errno; and the test for one. */
int open_empty_memfd(const char *name);
bool is_empty_memfd(int fd);

/* Also takes a zeroed struct. */
void segment_release(struct segment *segment);
