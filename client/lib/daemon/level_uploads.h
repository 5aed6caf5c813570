/* Uploads the levels that the current daemon does not hold: one base and one version at a time. The library
 * keeps each base's blob and each version's edits, so that it can upload them again after a restart. Nothing
 * here waits for the daemon.
 *
 * Threads: one at a time. */
#pragma once
#include "client/lib/backend.h"
#include "shm/protocol/message.h"

struct remote_level {
    jostle_level base;
    void *blob; /* of a base: a mapping of a sealed memfd */
    uint64_t blob_bytes;
    int fd;              /* that memfd until it is first sent, or -1 */
    uint32_t lost_count; /* how many daemons died between its upload and their reply */
};

struct uploads {
    jostle_level *sent[2]; /* the base and the version that await replies */
};

static inline struct remote_level *remote_level_of(jostle_level *level) {
    return (struct remote_level *)level;
}

/* Uploads what it can. `wanted` may be NULL, and goes before any other. Returns false if the socket is full.
 */
bool uploads_send_next(struct uploads *uploads, struct level_table *levels, int socket, jostle_level *wanted);

/* Returns false if the message is not the reply to an upload. */
bool uploads_accept_reply(struct uploads *uploads, struct level_table *levels, const struct message *message);

/* Marks the levels as not sent, after the daemon at `path` has gone. */
void uploads_reset(struct uploads *uploads, struct level_table *levels, const char *path);
