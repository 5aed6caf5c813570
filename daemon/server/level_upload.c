/* Handles a client's level uploads. The event loop checks and maps the blob, a build queue finds the level in
 * the cache or builds it, and the event loop then replies. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/os/log.h"
#include "daemon/server/quota.h"
#include "daemon/server/requests.h"
#include "shm/protocol/level_format.h"

struct level_build {
    struct server *server;
    struct world_client *client; /* may have been freed if the build is cancelled */
    _Atomic bool is_cancelled;
    uint64_t level_id;
    struct level_source source;
    struct level_mapping *mapping; /* NULL once it is released or belongs to the client */
    bool is_over_limit;            /* the build queue only has to unmap the blob, which can be slow */

    struct cached_level *cached; /* the result, or NULL with an error */
    struct error error;

    struct work_queue *queue;
    struct work_item run, finish;
};

/* ---- On a build queue */

static void run_build(void *context) {
    struct level_build *build = context;
    if (!build->is_over_limit)
        build->cached = level_cache_acquire(&build->server->level_cache, &build->source, &build->error);
    if (build->cached) {
        build->mapping->blob->hash = build->cached->digest.words[0];
        level_blob_evict(build->mapping->blob);
    } else {
        level_mapping_destroy(build->mapping);
        build->mapping = NULL;
    }
    work_queue_add(&build->server->loop_queue, &build->finish);
}

/* ---- Replying */

/* Passes the build's references on to the client. */
static struct level_reply accept_level(struct level_build *build) {
    const struct level *level = build->cached->level;
    const uint64_t hash = build->cached->digest.words[0];
    client_levels_add(&build->client->levels,
                      (struct client_level){build->level_id, build->cached, build->mapping});
    build->cached = NULL;
    build->mapping = NULL;
    log_limited(LEVEL_INFO, "world %" PRIu64 " has level %016" PRIx64 ": %zu KiB, %u triangles, %u skipped",
                build->client->entry->id, hash, level->size_bytes >> 10, level->triangle_count,
                level->skipped_count);
    return (struct level_reply){.hash = hash,
                                .size_bytes = level->size_bytes,
                                .triangle_count = level->triangle_count,
                                .skipped_count = level->skipped_count};
}

static struct level_reply reject_level(const struct level_build *build) {
    struct level_reply reply = {.status = build->error.status};
    (void)snprintf(reply.text, sizeof reply.text, "%s", build->error.text);
    log_limited(LEVEL_WARNING, "refused a level of world %" PRIu64 ": %s", build->client->entry->id,
                reply.text);
    return reply;
}

static void release_level(struct level_build *build) {
    if (build->cached) level_cache_release(&build->server->level_cache, build->cached);
    build->cached = NULL;
}

static void send_reply(struct level_build *build) {
    struct world_client *client = build->client;
    /* A level that is over the quota is released before the reply, so that the client can try another at
     * once. */
    if (build->cached && !quota_admits_level(client->connection, build->cached, &build->error))
        release_level(build);
    struct level_reply reply = build->cached ? accept_level(build) : reject_level(build);
    reply.type = MESSAGE_LEVEL_REPLY;
    reply.level_id = build->level_id;
    client->build = NULL;
    struct error error;
    if (connection_reply(client->connection, &reply, sizeof reply, &error))
        world_wake(client->entry->world); /* a frame may be waiting for the level */
    else
        connection_refuse(client->connection, error.status, error.text);
}

static void finish_build(void *context) {
    struct level_build *build = context;
    if (!atomic_load(&build->is_cancelled)) send_reply(build);
    release_level(build);
    level_mapping_discard(build->mapping, &build->server->cleanup_queue);
    free(build);
}

/* A build that has not started is removed from its queue. Otherwise the blobs of clients that come and go
 * could pile up behind one long build. */
void level_upload_cancel(struct world_client *client) {
    struct level_build *build = client->build;
    if (!build) return;
    client->build = NULL;
    atomic_store(&build->is_cancelled, true);
    if (work_queue_cancel(build->queue, &build->run)) finish_build(build);
}

/* ---- Requests */

static bool check_upload(struct world_client *client, const struct level_upload *upload,
                         struct error *error) {
    const struct descriptors *received = &client->connection->received;
    if (client->build) return error_set(error, "a level was uploaded before the last was answered");
    if (upload->level_id == 0 || client_levels_contain(&client->levels, upload->level_id))
        return error_set(error, "the upload of level %" PRIu64 " is malformed, or repeats an id",
                         upload->level_id);
    if (upload->size_bytes == 0 || upload->size_bytes > MAX_LEVEL_BLOB_BYTES)
        return error_set(error, "a level cannot have %" PRIu64 " bytes", upload->size_bytes);
    if (received->count != 1)
        return error_set(error, "the upload of a level has %u descriptors and needs 1", received->count);
    return segment_check(received->fds[0], SEGMENT_LEVEL, upload->size_bytes, error);
}

bool on_level_upload(struct connection *connection, const struct message *message, struct error *error) {
    struct server *server = connection->server;
    struct world_client *client = connection->state;
    struct level_upload upload;
    message_read(message, &upload, sizeof upload);
    if (!check_upload(client, &upload, error)) return fail_with_status(error, JOSTLE_E_INVALID);
    struct level_mapping *mapping =
        level_mapping_create(connection->received.fds[0], upload.size_bytes, error);
    if (!mapping) return fail_with_status(error, JOSTLE_E_SYSTEM);
    struct level_build *build = malloc(sizeof *build);
    if (!build) {
        level_mapping_destroy(mapping); /* fast, since the connection's descriptor keeps the pages alive */
        return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
    }
    connection_close_received(connection);

    *build = (struct level_build){.server = server,
                                  .client = client,
                                  .level_id = upload.level_id,
                                  .source = {.blob = mapping->blob->memory.base,
                                             .size_bytes = mapping->blob->size_bytes,
                                             .units_per_metre = client->params.settings.units_per_metre,
                                             .up_axis = client->params.settings.up_axis,
                                             .is_cancelled = &build->is_cancelled},
                                  .mapping = mapping,
                                  .run = {.run = run_build, .context = build},
                                  .finish = {.run = finish_build, .context = build}};
    build->is_over_limit = !quota_admits_level_blob(client, upload.size_bytes, &build->error);
    build->queue = &server->build_queues[build->is_over_limit ? 0 : level_size_class(upload.size_bytes)];
    client->build = build;
    work_queue_add(build->queue, &build->run);
    return true;
}

bool on_level_drop(struct connection *connection, const struct message *message, struct error *error) {
    struct world_client *client = connection->state;
    struct level_drop drop;
    message_read(message, &drop, sizeof drop);
    return client_levels_release(&client->levels, drop.level_id, &connection->server->level_cache) ||
           error_set(error, "level %" PRIu64 " cannot be dropped: it is unknown, or a frame is using it",
                     drop.level_id);
}
