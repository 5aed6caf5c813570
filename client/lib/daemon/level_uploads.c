#include "client/lib/daemon/level_uploads.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "shm/protocol/level_format.h"
#include "shm/ring/segment.h"

static bool write_fully(void *context, const void *items, uint64_t size_bytes, uint64_t offset) {
    const int *fd = context;
    const unsigned char *bytes = items;
    for (uint64_t done = 0; done < size_bytes;) {
        const ssize_t step = pwrite(*fd, bytes + done, (size_t)(size_bytes - done), (off_t)(offset + done));
        if (step < 0 && errno != EINTR) return false;
        if (step > 0) done += (uint64_t)step;
    }
    return true;
}

static jostle_status write_blob(struct remote_level *level, const jostle_geometry *geometry) {
    struct error error;
    if (!level_pack(geometry, NULL, NULL, &level->blob_bytes, &error)) return client_fail_error(&error);
    level->fd = segment_open_level(level->blob_bytes);
    if (level->fd < 0) return client_fail_errno("make shared memory for the level");
    if (!level_pack(geometry, write_fully, &level->fd, &level->blob_bytes, &error))
        return client_fail_error(&error);
    return segment_seal_level(level->fd) ? JOSTLE_OK : client_fail_errno("seal the level");
}

jostle_status remote_level_create(struct backend *backend, const jostle_geometry *geometry,
                                  struct remote_level **level) {
    struct remote_level *created = malloc(sizeof *created);
    if (!created) return client_fail_errno("allocate a level");
    *created = (struct remote_level){.fd = -1};
    const jostle_status status = write_blob(created, geometry);
    if (status != JOSTLE_OK) {
        remote_level_free(created);
        return status;
    }
    backend_add_level(backend, &created->base);
    *level = created;
    return JOSTLE_OK;
}

void remote_level_free(struct remote_level *level) {
    if (level->fd >= 0) close(level->fd);
    free(level);
}

static struct remote_level *find_sent(const struct backend *backend) {
    for (jostle_level *level = backend->levels; level; level = level->next)
        if (remote_level_of(level)->state == LEVEL_SENT) return remote_level_of(level);
    return NULL;
}

static struct remote_level *choose_next(const struct backend *backend, struct remote_level *wanted) {
    if (find_sent(backend)) return NULL;
    if (wanted && wanted->state == LEVEL_NOT_SENT) return wanted;
    for (jostle_level *level = backend->levels; level; level = level->next)
        if (remote_level_of(level)->state == LEVEL_NOT_SENT && !level->is_destroyed)
            return remote_level_of(level);
    return NULL;
}

bool uploads_send_next(struct backend *backend, int socket, struct remote_level *wanted) {
    struct remote_level *level = choose_next(backend, wanted);
    if (!level) return true;
    const struct level_upload upload = {
        .type = MESSAGE_LEVEL_UPLOAD, .level_id = level->base.id, .size_bytes = level->blob_bytes};
    const int err = message_send_optional_fd(socket, &upload, sizeof upload, level->fd);
    if (err == -EAGAIN) return false;
    /* If the daemon has gone, the next receive will notice. */
    level->state = !err || err == -EPIPE || err == -ECONNRESET ? LEVEL_SENT : LEVEL_REFUSED;
    if (level->state == LEVEL_SENT) return true;
    level->reply.status = JOSTLE_E_SYSTEM;
    (void)snprintf(level->reply.text, sizeof level->reply.text, "cannot pass the level to the daemon: %s",
                   strerror(-err));
    return true;
}

bool uploads_accept_reply(struct backend *backend, const struct message *message) {
    struct remote_level *level = find_sent(backend);
    if (!level || !message_read(message, &level->reply, sizeof level->reply) ||
        level->reply.level_id != level->base.id)
        return false;
    level->state = level->reply.status ? LEVEL_REFUSED : LEVEL_HELD;
    return true;
}

void uploads_reset(struct backend *backend) {
    for (jostle_level *each = backend->levels; each; each = each->next) {
        struct remote_level *level = remote_level_of(each);
        level->lost_count += level->state == LEVEL_SENT;
        level->state = LEVEL_NOT_SENT;
    }
}
