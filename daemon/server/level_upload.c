/* Handles a client's level uploads. The event loop checks and maps the blob, a build queue finds the level in
 * the cache or builds it, and the event loop then replies. A small patch skips the queue. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/os/log.h"
#include "daemon/server/quota.h"
#include "daemon/server/requests.h"
#include "shm/protocol/level_format.h"

/* The event loop applies a patch within these limits itself, which takes a few hundred microseconds at most.
 * A build queue might be busy with another level, and its thread gives way to frames. */
enum { MAX_SMALL_PATCH_BYTES = 16 * sizeof(struct edit_tile), MAX_SMALL_PATCH_HEIGHTFIELDS = 1 << 14 };

struct level_build {
    struct server *server;
    struct world_client *client; /* may have been freed if the build is cancelled */
    _Atomic bool is_cancelled;
    uint64_t level_id;
    struct level_source source;
    struct held_level *held, *parent; /* references; the second only for a patch */
    struct byte_counter *usage;       /* for a patch: a reference */
    bool has_small_file, has_failed;
    struct error error;

    struct work_queue *queue;
    struct work_item run, finish;
};

static struct level_build **place_of(struct world_client *client, bool is_patch) {
    return &client->builds[is_patch];
}

/* ---- Building */

/* An upload that fails is unmapped before the reply, so that a client cannot pile them up. */
static void build_level(struct level_build *build) {
    struct held_level *held = build->held;
    if (!build->has_failed)
        build->has_failed = build->parent
                                ? !held_level_patch(held, build->parent, build->usage, &build->error)
                                : !held_level_build(held, &build->source, &build->error);
    if (!build->has_failed) return;
    level_blob_release(held->blob);
    held->blob = NULL;
}

static void run_build(void *context) {
    struct level_build *build = context;
    build_level(build);
    work_queue_add(&build->server->loop_queue, &build->finish);
}

/* ---- Replying */

/* Passes the build's reference on to the client. */
static bool accept_level(struct level_build *build, struct level_reply *reply) {
    const struct level *level = build->held->level;
    if (!quota_admits_level(build->client, build->held, &build->error)) return false;
    if (!client_levels_add(&build->client->levels, build->level_id, build->held))
        return error_set_status(&build->error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
    build->held = NULL;
    reply->hash = level->hash;
    reply->size_bytes = level->size_bytes;
    reply->triangle_count = level->triangle_count;
    reply->skipped_count = level->skipped_count;
    if (!build->parent)
        log_limited(LEVEL_INFO,
                    "world %" PRIu64 " has level %016" PRIx64 ": %zu KiB, %u triangles, %u skipped",
                    build->client->entry->id, level->hash, level->size_bytes >> 10, level->triangle_count,
                    level->skipped_count);
    return true;
}

static bool send_reply(struct level_build *build, struct error *error) {
    struct world_client *client = build->client;
    struct level_reply reply = {.type = MESSAGE_LEVEL_REPLY, .level_id = build->level_id};
    if (build->has_failed || !accept_level(build, &reply)) {
        reply.status = build->error.status;
        (void)snprintf(reply.text, sizeof reply.text, "%s", build->error.text);
        log_limited(LEVEL_WARNING, "refused a level of world %" PRIu64 ": %s", client->entry->id, reply.text);
    }
    /* A level that is refused is released before the reply, so that the client can try another at once. */
    held_level_release(build->held);
    build->held = NULL;
    *place_of(client, build->parent) = NULL;
    if (!connection_reply(client->connection, &reply, sizeof reply, error)) return false;
    world_wake(client->entry->world); /* a frame may be waiting for the level */
    return true;
}

static void free_build(struct level_build *build) {
    held_level_release(build->held);
    held_level_release(build->parent);
    byte_counter_release(build->usage);
    free(build);
}

static void finish_build(void *context) {
    struct level_build *build = context;
    struct error error;
    if (!atomic_load(&build->is_cancelled) && !send_reply(build, &error))
        connection_refuse(build->client->connection, error.status, error.text);
    free_build(build);
}

/* A build that has not started is removed from its queue. Otherwise the blobs of clients that come and go
 * could pile up behind one long build. */
void level_upload_cancel(struct world_client *client) {
    for (int is_patch = 0; is_patch < 2; is_patch++) {
        struct level_build *build = *place_of(client, is_patch);
        if (!build) continue;
        *place_of(client, is_patch) = NULL;
        atomic_store(&build->is_cancelled, true);
        if (work_queue_cancel(build->queue, &build->run)) free_build(build);
    }
}

/* ---- Requests */

static bool is_id_in_use(struct world_client *client, uint64_t id) {
    for (int is_patch = 0; is_patch < 2; is_patch++)
        if (*place_of(client, is_patch) && (*place_of(client, is_patch))->level_id == id) return true;
    return client_levels_contain(&client->levels, id);
}

static bool check_upload(struct world_client *client, const struct level_upload *upload,
                         struct error *error) {
    const struct descriptors *received = &client->connection->received;
    if (*place_of(client, upload->parent_id != 0))
        return error_set(error, "a level was uploaded before the last was answered");
    if (upload->level_id == 0 || is_id_in_use(client, upload->level_id))
        return error_set(error, "the upload of level %" PRIu64 " is malformed, or repeats an id",
                         upload->level_id);
    if (upload->parent_id != 0 && !client_levels_contain(&client->levels, upload->parent_id))
        return error_set(error, "level %" PRIu64 " cannot be patched: it is unknown", upload->parent_id);
    if (upload->size_bytes == 0 || upload->size_bytes > MAX_LEVEL_BLOB_BYTES)
        return error_set(error, "a level cannot have %" PRIu64 " bytes", upload->size_bytes);
    if (received->count != 1)
        return error_set(error, "the upload of a level has %u descriptors and needs 1", received->count);
    return segment_check(received->fds[0], SEGMENT_LEVEL, upload->size_bytes, error);
}

static bool prepare_patch(struct level_build *build, uint64_t parent_id) {
    struct client_levels *levels = &build->client->levels;
    build->parent = client_levels_get(levels, parent_id);
    if (!levels->patches) levels->patches = byte_counter_create(&build->server->level_cache.versions);
    build->usage = byte_counter_retain(levels->patches);
    return build->usage || error_set_status(&build->error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
}

static bool is_small_patch(const struct level_build *build) {
    return build->parent && build->has_small_file && build->source.size_bytes <= MAX_SMALL_PATCH_BYTES &&
           build->parent->level->heightfield_count <= MAX_SMALL_PATCH_HEIGHTFIELDS;
}

static bool start_build(struct level_build *build, uint64_t parent_id, struct error *error) {
    build->has_failed = (parent_id != 0 && !prepare_patch(build, parent_id)) ||
                        !quota_admits_level_blob(build->client, build->source.size_bytes, &build->error);
    if (!is_small_patch(build)) {
        build->queue =
            &build->server->build_queues[build->has_failed ? 0 : level_size_class(build->source.size_bytes)];
        *place_of(build->client, build->parent) = build;
        work_queue_add(build->queue, &build->run);
        return true;
    }
    build_level(build);
    const bool has_replied = send_reply(build, error);
    free_build(build);
    return has_replied;
}

/* The file may be far larger than the upload says, and unmapping it can free all its pages. */
static bool is_small_file(int fd) {
    enum { HUGE_PAGE_BLOCKS = (2 << 20) / 512 };
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_blocks <= HUGE_PAGE_BLOCKS;
}

bool on_level_upload(struct connection *connection, const struct message *message, struct error *error) {
    struct server *server = connection->server;
    struct world_client *client = connection->state;
    struct level_upload upload;
    message_read(message, &upload, sizeof upload);
    if (!check_upload(client, &upload, error)) return fail_with_status(error, JOSTLE_E_INVALID);
    struct held_level *held =
        held_level_create(&server->level_cache, connection->received.fds[0], upload.size_bytes, error);
    if (!held) return fail_with_status(error, JOSTLE_E_SYSTEM);
    const bool has_small_file = is_small_file(connection->received.fds[0]);
    connection_close_received(connection);
    struct level_build *build = malloc(sizeof *build);
    if (!build) {
        held_level_release(held);
        return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
    }
    *build = (struct level_build){.server = server,
                                  .client = client,
                                  .level_id = upload.level_id,
                                  .source = {.blob = held->blob->memory.base,
                                             .size_bytes = held->blob->size_bytes,
                                             .units_per_metre = client->params.settings.units_per_metre,
                                             .up_axis = client->params.settings.up_axis,
                                             .is_cancelled = &build->is_cancelled},
                                  .held = held,
                                  .has_small_file = has_small_file,
                                  .run = {.run = run_build, .context = build},
                                  .finish = {.run = finish_build, .context = build}};
    return start_build(build, upload.parent_id, error);
}

bool on_level_drop(struct connection *connection, const struct message *message, struct error *error) {
    struct world_client *client = connection->state;
    struct level_drop drop;
    message_read(message, &drop, sizeof drop);
    return client_levels_remove(&client->levels, drop.level_id) ||
           error_set(error, "level %" PRIu64 " cannot be dropped: it is unknown", drop.level_id);
}
