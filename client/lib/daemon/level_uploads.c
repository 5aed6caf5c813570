#include "client/lib/daemon/level_uploads.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "shm/protocol/level_format.h"
#include "shm/ring/segment.h"

/* A level that kills the daemon, for example by exhausting its memory, must not be uploaded for ever. */
enum { MAX_LOST_UPLOADS = 5 };

/* A world may have thousands of levels, so only this many in the process keep a descriptor. Another must be
 * copied when it is sent. */
enum { MAX_OPEN_LEVELS = 64 };
static _Atomic uint32_t open_count;

/* ---- Blobs */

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

/* Returns a sealed memfd with the bytes, or -1 with errno. */
static int seal_copy(const void *bytes, uint64_t size_bytes) {
    int fd = segment_open_level(size_bytes);
    if (fd < 0 || (write_fully(&fd, bytes, size_bytes, 0) && segment_seal_level(fd))) return fd;
    const int err = errno;
    close(fd);
    errno = err;
    return -1;
}

static void close_blob(struct remote_level *level) {
    if (level->fd < 0) return;
    close(level->fd);
    level->fd = -1;
    atomic_fetch_sub(&open_count, 1);
}

static jostle_status write_blob(struct remote_level *level, const jostle_geometry *geometry) {
    struct error error;
    struct segment segment;
    if (!level_pack(geometry, NULL, NULL, &level->blob_bytes, &error)) return client_fail_error(&error);
    level->fd = segment_open_level(level->blob_bytes);
    if (level->fd < 0) return client_fail_errno("make shared memory for the level");
    const bool may_stay_open = atomic_fetch_add(&open_count, 1) < MAX_OPEN_LEVELS;
    if (!level_pack(geometry, write_fully, &level->fd, &level->blob_bytes, &error))
        return client_fail_error(&error);
    if (!segment_seal_level(level->fd)) return client_fail_errno("seal the level");
    if (!segment_map(level->fd, SEGMENT_LEVEL, level->blob_bytes, &segment, &error))
        return client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
    level->blob = segment.base;
    if (!may_stay_open) close_blob(level);
    return JOSTLE_OK;
}

jostle_level *backend_allocate_level(void) {
    struct remote_level *level = calloc(1, sizeof *level);
    if (!level) return NULL;
    level->fd = -1;
    return &level->base;
}

void backend_free_level(jostle_level *level) {
    struct remote_level *remote = remote_level_of(level);
    close_blob(remote);
    if (remote->blob) munmap(remote->blob, (size_t)remote->blob_bytes);
    free(remote);
}

jostle_status backend_copy_geometry(const jostle_geometry *geometry, jostle_level **level) {
    jostle_level *created = backend_allocate_level();
    if (!created) return client_fail_errno("allocate a level");
    const jostle_status status = write_blob(remote_level_of(created), geometry);
    if (status == JOSTLE_OK)
        *level = created;
    else
        backend_free_level(created);
    return status;
}

/* ---- Sending. These return 0 or -errno. */

static int send_copy(int socket, const struct level_upload *upload, const void *bytes) {
    const int fd = seal_copy(bytes, upload->size_bytes);
    if (fd < 0) return -errno;
    const int err = message_send_optional_fd(socket, upload, sizeof *upload, fd);
    close(fd);
    return err;
}

static int send_base(int socket, struct remote_level *level) {
    const struct level_upload upload = {
        .type = MESSAGE_LEVEL_UPLOAD, .level_id = level->base.id, .size_bytes = level->blob_bytes};
    if (level->fd < 0) return send_copy(socket, &upload, level->blob);
    const int err = message_send_optional_fd(socket, &upload, sizeof upload, level->fd);
    if (err != -EAGAIN) close_blob(level);
    return err;
}

/* After a restart, a version is sent as a change to the relative that is nearest in age, so that the daemon
 * shares their memory again. */
static const jostle_level *choose_parent(const struct level_table *levels, const jostle_level *version) {
    if (version->parent && version->parent->state == LEVEL_HELD) return version->parent;
    const jostle_level *best = version->base;
    uint64_t best_distance = UINT64_MAX;
    FOR_EACH_LEVEL (level, levels) {
        const uint64_t distance = level->id > version->id ? level->id - version->id : version->id - level->id;
        if (level->base != version->base || level->state != LEVEL_HELD || distance >= best_distance) continue;
        best = level;
        best_distance = distance;
    }
    return best;
}

static int send_version(int socket, const struct level_table *levels, const jostle_level *version) {
    const jostle_level *parent = choose_parent(levels, version);
    struct array tiles = {0};
    int err = -ENOMEM;
    if (edits_difference(parent->edits, version->edits, &tiles)) {
        /* An upload cannot be empty, so it is padded with a byte that makes no whole tile. */
        const struct level_upload upload = {.type = MESSAGE_LEVEL_UPLOAD,
                                            .level_id = version->id,
                                            .parent_id = parent->id,
                                            .size_bytes =
                                                tiles.count ? tiles.count * sizeof(struct edit_tile) : 1};
        err = send_copy(socket, &upload, tiles.count ? tiles.items : "");
    }
    array_free(&tiles);
    return err;
}

static bool send_level(struct uploads *uploads, struct level_table *levels, int socket, jostle_level *level) {
    const int err =
        level->base ? send_version(socket, levels, level) : send_base(socket, remote_level_of(level));
    if (err == -EAGAIN) return false;
    /* If the daemon has gone, the next receive will notice. */
    const bool is_sent = !err || err == -EPIPE || err == -ECONNRESET;
    level_set_state(levels, level, is_sent ? LEVEL_SENT : LEVEL_REFUSED);
    if (is_sent)
        uploads->sent[level->base != NULL] = level;
    else
        error_set_status(&level->error, JOSTLE_E_SYSTEM, "cannot pass the level to the daemon: %s",
                         strerror(-err));
    return true;
}

bool uploads_send_next(struct uploads *uploads, struct level_table *levels, int socket,
                       jostle_level *wanted) {
    if (wanted && wanted->base && wanted->base->state != LEVEL_HELD) wanted = wanted->base;
    for (int is_version = 0; is_version < 2; is_version++) {
        while (!uploads->sent[is_version]) {
            const bool goes_first =
                wanted && wanted->state == LEVEL_NOT_SENT && (wanted->base != NULL) == is_version;
            jostle_level *level = goes_first ? wanted : levels_next_to_send(levels, is_version);
            if (!level) break;
            if (!send_level(uploads, levels, socket, level)) return false;
        }
    }
    return true;
}

/* ---- Replies */

bool uploads_accept_reply(struct uploads *uploads, struct level_table *levels,
                          const struct message *message) {
    struct level_reply reply;
    if (!message_read(message, &reply, sizeof reply)) return false;
    jostle_level **sent = &uploads->sent[uploads->sent[1] && uploads->sent[1]->id == reply.level_id];
    jostle_level *level = *sent;
    if (!level || level->id != reply.level_id) return false;
    *sent = NULL;
    if (reply.status == JOSTLE_OK) {
        level_set_held(
            levels, level,
            &(jostle_level_info){reply.hash, reply.size_bytes, reply.triangle_count, reply.skipped_count});
        return true;
    }
    level_set_state(levels, level, LEVEL_REFUSED);
    level->error = error_from_daemon(reply.status, reply.text, sizeof reply.text);
    return true;
}

void uploads_reset(struct uploads *uploads, struct level_table *levels, const char *path) {
    *uploads = (struct uploads){.sent = {NULL, NULL}};
    FOR_EACH_LEVEL (level, levels) {
        struct remote_level *remote = remote_level_of(level);
        remote->lost_count += level->state == LEVEL_SENT;
        if (level->state == LEVEL_REFUSED && !level->is_built) continue;
        const bool is_given_up = !level->is_built && remote->lost_count >= MAX_LOST_UPLOADS;
        level_set_state(levels, level, is_given_up ? LEVEL_REFUSED : LEVEL_NOT_SENT);
        if (is_given_up)
            error_set_status(&level->error, JOSTLE_E_UNAVAILABLE,
                             "the daemon at %s went away %d times while it built the level; see its log",
                             path, MAX_LOST_UPLOADS);
    }
}
