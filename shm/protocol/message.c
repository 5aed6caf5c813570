#include "shm/protocol/message.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>

#include "shm/base/version.h"

bool protocol_check_version(uint32_t client_version, struct error *error) {
    if (client_version == PROTOCOL_VERSION) return true;
    const bool is_older = client_version < PROTOCOL_VERSION;
    return error_set_status(
        error, JOSTLE_E_MISMATCH,
        "the client speaks %s protocol than jostled %s, and both must be of one release; %s",
        is_older ? "an older" : "a newer", RELEASE_VERSION,
        is_older ? "upgrade libjostle and restart the game, or relink it if it is statically linked"
                 : "upgrade and restart the daemon");
}

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

int message_send(int socket, const void *bytes, size_t size_bytes) {
    return send(socket, bytes, size_bytes, SEND_FLAGS) < 0 ? -errno : 0;
}

int message_send_type(int socket, enum message_type type) {
    const uint32_t word = type;
    return message_send(socket, &word, sizeof word);
}

int message_send_fds(int socket, const void *bytes, size_t size_bytes, const int *fds, size_t fd_count) {
    alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(MAX_SENT_DESCRIPTORS * sizeof(int))] = {0};
    struct iovec data = {.iov_base = (void *)bytes, .iov_len = size_bytes};
    const struct msghdr packet = {.msg_iov = &data,
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = CMSG_SPACE(fd_count * sizeof(int))};
    const struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(fd_count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control, &rights, sizeof rights);
    memcpy(control + CMSG_LEN(0), fds, fd_count * sizeof(int));
    return sendmsg(socket, &packet, SEND_FLAGS) < 0 ? -errno : 0;
}

int message_send_optional_fd(int socket, const void *bytes, size_t size_bytes, int fd) {
    return fd < 0 ? message_send(socket, bytes, size_bytes)
                  : message_send_fds(socket, bytes, size_bytes, &fd, 1);
}

static void take_descriptors(struct msghdr *packet, struct descriptors *descriptors) {
    descriptors->truncated = (packet->msg_flags & MSG_CTRUNC) != 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(packet); part; part = CMSG_NXTHDR(packet, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
        /* The kernel joins all of a packet's descriptors into one part. */
        descriptors->count = (uint32_t)((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        memcpy(descriptors->fds, CMSG_DATA(part), descriptors->count * sizeof(int));
    }
}

int message_receive(int socket, bool block, struct message *message, struct descriptors *descriptors) {
    alignas(struct cmsghdr) unsigned char control[CMSG_LEN(sizeof descriptors->fds)];
    struct iovec data = {.iov_base = message->bytes, .iov_len = sizeof message->bytes};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (descriptors) {
        descriptors->count = 0;
        descriptors->truncated = false;
        packet.msg_control = control;
        packet.msg_controllen = sizeof control;
    }
    const int flags = MSG_CMSG_CLOEXEC | (block ? 0 : MSG_DONTWAIT);
    ssize_t size_bytes = recvmsg(socket, &packet, flags);
    /* If the peer closed with packets unread, the kernel reports that once, ahead of the packets that the
     * peer sent. */
    if (size_bytes < 0 && errno == ECONNRESET) size_bytes = recvmsg(socket, &packet, flags);
    if (size_bytes < 0) return errno == EINTR ? -EAGAIN : -errno;
    if (descriptors) take_descriptors(&packet, descriptors);
    if (size_bytes == 0) return -ECONNRESET;

    message->size_bytes = (size_t)size_bytes;
    message->type = 0;
    if (message->size_bytes >= sizeof message->type && !(packet.msg_flags & MSG_TRUNC))
        memcpy(&message->type, message->bytes, sizeof message->type);
    return 0;
}

bool message_read(const struct message *message, void *record, size_t record_bytes) {
    memset(record, 0, record_bytes);
    memcpy(record, message->bytes, message->size_bytes < record_bytes ? message->size_bytes : record_bytes);
    return message->size_bytes == record_bytes;
}
