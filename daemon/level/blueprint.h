/* A level's blob, kept for a recording that may begin later. It is the client's own memory, which the client
 * keeps for a restart anyway, so all that it costs the daemon is a mapping.
 *
 * Threads: any. */
#pragma once
#include <stdatomic.h>

#include "daemon/os/janitor.h"
#include "shm/ring/segment.h"

struct blueprint {
    struct segment blob;
    uint64_t hash; /* the level's, once it is built */
    _Atomic uint32_t holder_count;
    struct chore ending;
};

/* The descriptor has passed segment_check, and is borrowed. The caller is the first holder. */
struct blueprint *blueprint_map(int fd, uint64_t size_bytes, struct error *error);

/* After reading it: takes its pages out of the daemon's resident set. */
void blueprint_put_away(const struct blueprint *blueprint);

/* These take NULL. The last holder's release can be slow, so the first may leave its own to the janitor. */
struct blueprint *blueprint_hold(struct blueprint *blueprint);
void blueprint_release(struct blueprint *blueprint);
void blueprint_discard(struct blueprint *blueprint, struct janitor *janitor);
