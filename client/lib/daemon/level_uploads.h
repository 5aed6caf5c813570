/* Tracks which of a world's levels the current daemon holds, and uploads the others, one at a time. The
 * library keeps each level's blob, so that it can upload the level again after a restart. Nothing here
 * blocks.
 *
 * Threads: one at a time. */
#pragma once
#include "client/lib/backend.h"
#include "shm/protocol/message.h"

struct remote_level {
    jostle_level base;
    int fd; /* a sealed memfd with the blob */
    uint64_t blob_bytes;
    enum { LEVEL_NOT_SENT, LEVEL_SENT, LEVEL_HELD, LEVEL_REFUSED } state;
    uint32_t lost_count; /* how many daemons died between its upload and their reply */
    struct level_reply reply;
};

static inline struct remote_level *remote_level_of(jostle_level *level) {
    return (struct remote_level *)level;
}

/* Serialises the geometry, and adds the level to the back end's list. */
jostle_status remote_level_create(struct backend *backend, const jostle_geometry *geometry,
                                  struct remote_level **level);
void remote_level_free(struct remote_level *level);

/* Uploads one level, unless a reply is awaited. `wanted` may be NULL, and goes before any other. Returns
 * false if the socket is full. */
bool uploads_send_next(struct backend *backend, int socket, struct remote_level *wanted);

/* Returns false if the message is not the reply to the upload that was sent last. */
bool uploads_accept_reply(struct backend *backend, const struct message *message);

/* Marks every level as not sent, after the daemon has gone. */
void uploads_reset(struct backend *backend);
