/* Shared memory between a client and the daemon. A segment is a sealed memfd. The client creates it and
 * allocates its pages, so the memory is charged to the client, and passes the descriptor to the daemon. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"
#include "shm/ring/ring.h"

enum segment_role {
    SEGMENT_INPUT = RING_INPUT,   /* the client writes it, and the daemon maps it read-only */
    SEGMENT_OUTPUT = RING_OUTPUT, /* the daemon writes it, and the client maps it read-only */
    SEGMENT_LEVEL,                /* a level's geometry, sealed against all writes */
    SEGMENT_REGION,               /* entities of a store, which both sides write */
};

struct segment {
    int fd;              /* -1 in the daemon, which needs only the mapping */
    unsigned char *base; /* NULL: there is no segment */
    size_t size_bytes;
};

/* Accepts a zeroed struct. */
void segment_release(struct segment *segment);

/* ---- The client's side */

/* Allocates every page, maps the segment and seals it. */
bool segment_create(enum segment_role role, uint64_t size_bytes, struct segment *segment,
                    struct error *error);

/* Creates and maps both segments of a ring, and sets its bases. */
bool segment_create_ring(struct ring *ring, struct segment segments[RING_SEGMENT_COUNT], struct error *error);

/* Returns a descriptor with every page allocated, or -1 with errno. Fill it with pwrite, and then seal it. It
 * is not mapped, because a mapping that another thread's fork had inherited would make the seal fail. */
int segment_open_level(uint64_t size_bytes);
bool segment_seal_level(int fd);

/* ---- The daemon's side */

/* Fails unless the descriptor's first size_bytes are safe to map. */
bool segment_check(int fd, enum segment_role role, uint64_t size_bytes, struct error *error);

/* Maps a descriptor that has passed segment_check. The caller still owns the descriptor. */
bool segment_map(int fd, enum segment_role role, uint64_t size_bytes, struct segment *segment,
                 struct error *error);

/* Returns an empty, sealed memfd, or -1 with errno. */
int open_empty_memfd(const char *name);
bool is_empty_memfd(int fd);
