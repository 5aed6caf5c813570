/* Implements a raw protocol client for tests. Each function fails the test if a step fails. */
#include "tests/support/peer.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "tests/support/fixture.h"

static struct socket_path path_of(const char *text) {
    struct socket_path path;
    struct error error;
    assert_true(socket_path_set(&path, text, &error));
    return path;
}

int peer_connect(const struct test_daemon *daemon) {
    const struct socket_path path = path_of(daemon->socket);
    int socket = -1;
    assert_ok(connect_before(&path, timeout_end_ns(), &socket));
    return socket;
}

int peer_listen(const char *path, int type) {
    const struct socket_path parsed = path_of(path);
    const struct sockaddr_un address = socket_path_address(&parsed);
    const int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    (void)unlink(path);
    assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(fd, 16), 0);
    return fd;
}

struct hello peer_hello(uint32_t max_agents) {
    return (struct hello){.type = MESSAGE_HELLO,
                          .magic = PROTOCOL_MAGIC,
                          .protocol_version = PROTOCOL_VERSION,
                          .params.capacity.agents = max_agents};
}

void peer_make_ring(struct peer *peer, struct ring layout) {
    struct error error;
    peer->ring = layout;
    assert_true(segment_create_ring(&peer->ring, peer->segments, &error));
}

struct peer peer_greet(const struct test_daemon *daemon, uint32_t max_agents) {
    struct peer peer = {.socket = peer_connect(daemon)};
    const struct hello hello = peer_hello(max_agents);
    assert_int_equal(message_send(peer.socket, &hello, sizeof hello), 0);
    const struct message message = expect_message(peer.socket, MESSAGE_WELCOME);
    struct welcome welcome;
    message_read(&message, &welcome, sizeof welcome);
    peer_make_ring(&peer, ring_layout(welcome.params.ring_slots, &welcome.params.capacity));
    return peer;
}

void peer_offer(const struct peer *peer, int input_fd, int output_fd) {
    const struct attach packet = {.type = MESSAGE_ATTACH};
    send_with_descriptors(peer->socket, &packet, sizeof packet, (const int[]){input_fd, output_fd}, 2);
}

struct peer peer_open(const struct test_daemon *daemon, uint32_t max_agents) {
    const struct peer peer = peer_greet(daemon, max_agents);
    peer_offer(&peer, peer.segments[SEGMENT_INPUT].fd, peer.segments[SEGMENT_OUTPUT].fd);
    expect_message(peer.socket, MESSAGE_ATTACHED);
    return peer;
}

void peer_close(struct peer *peer) {
    close(peer->socket);
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) segment_release(&peer->segments[role]);
}

void peer_submit(const struct peer *peer, uint64_t sequence, struct frame_header header) {
    ring_submit(&peer->ring, sequence, &header);
    (void)message_send_type(peer->socket, MESSAGE_SUBMITTED);
}

static bool copy_into_blob(void *blob, const void *bytes, uint64_t size_bytes, uint64_t offset) {
    memcpy((unsigned char *)blob + offset, bytes, (size_t)size_bytes);
    return true;
}

unsigned char *pack_level(const jostle_geometry *geometry, size_t *size_bytes) {
    struct error error;
    uint64_t blob_bytes = 0;
    assert_true(level_pack(geometry, NULL, NULL, &blob_bytes, &error));
    *size_bytes = (size_t)blob_bytes;
    unsigned char *blob = calloc(1, *size_bytes);
    assert_non_null(blob);
    assert_true(level_pack(geometry, copy_into_blob, blob, &blob_bytes, &error));
    return blob;
}

void send_with_descriptors(int socket, const void *bytes, size_t size_bytes, const int *fds,
                           size_t fd_count) {
    alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(MAX_PACKET_DESCRIPTORS * sizeof(int))] = {0};
    struct iovec data = {.iov_base = (void *)bytes, .iov_len = size_bytes};
    const struct msghdr packet = {.msg_iov = &data,
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = CMSG_SPACE(fd_count * sizeof(int))};
    const struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(fd_count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control, &rights, sizeof rights);
    memcpy(control + CMSG_LEN(0), fds, fd_count * sizeof(int));
    assert_int_equal(sendmsg(socket, &packet, MSG_NOSIGNAL), size_bytes);
}

struct message expect_message(int socket, uint32_t type) {
    struct message message = {0};
    assert_int_equal(receive_before(socket, timeout_end_ns(), &message), 0);
    if (message.type == MESSAGE_ERROR && type != MESSAGE_ERROR)
        fail_msg("refused: %s", (const char *)message.bytes + offsetof(struct error_message, text));
    assert_int_equal(message.type, type);
    return message;
}

void expect_refusal(int socket, jostle_status status, const char *words) {
    struct message message = {0};
    while (message.type != MESSAGE_ERROR)
        assert_int_equal(receive_before(socket, timeout_end_ns(), &message), 0);
    struct error_message received;
    message_read(&message, &received, sizeof received);
    assert_contains(received.text, words);
    assert_int_equal(received.status, status == JOSTLE_E_MISMATCH ? WIRE_MISMATCH : status);
    expect_hang_up(socket);
}

void expect_hang_up(int socket) {
    struct message message;
    int err = 0;
    while (!err) err = receive_before(socket, timeout_end_ns(), &message);
    assert_int_equal(err, -ECONNRESET);
}
