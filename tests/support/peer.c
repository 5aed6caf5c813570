#include "tests/support/peer.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/connect.h"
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
    assert_ok(dial_patiently(&path, timeout_end_ns(), &socket));
    return socket;
}

int peer_listen(const char *path, int type) {
    const struct socket_path place = path_of(path);
    const struct sockaddr_un address = socket_path_address(&place);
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
                          .features = PROTOCOL_FEATURES,
                          .terms.max_agents = max_agents};
}

void peer_make_ring(struct peer *peer, struct layout layout) {
    peer->ring.layout = layout;
    for (enum segment_role role = SEGMENT_INPUT; role < SEGMENT_COUNT; role++) {
        struct error error;
        assert_true(segment_create(role, layout.segment_bytes[role], &peer->segments[role], &error));
        peer->ring.bases[role] = peer->segments[role].base;
    }
}

struct peer peer_greet(const struct test_daemon *daemon, uint32_t max_agents) {
    struct peer peer = {.socket = peer_connect(daemon)};
    const struct hello hello = peer_hello(max_agents);
    assert_int_equal(message_send(peer.socket, &hello, sizeof hello), 0);
    const struct message message = expect_message(peer.socket, MESSAGE_WELCOME);
    struct welcome welcome;
    message_read(&message, &welcome, sizeof welcome);
    peer_make_ring(&peer, layout_plan(shape_of_terms(&welcome.terms)));
    return peer;
}

struct attach_packet attach_packet_for(const struct layout *layout) {
    struct attach_packet packet = {.attach = {.type = MESSAGE_ATTACH,
                                              .table_offset = offsetof(struct attach_packet, table),
                                              .section_bytes = sizeof(struct section)}};
    packet.attach.section_count = layout_table(layout, packet.table);
    return packet;
}

void peer_offer(const struct peer *peer, int input_fd, int output_fd) {
    const struct attach_packet packet = attach_packet_for(&peer->ring.layout);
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
    for (int role = 0; role < SEGMENT_COUNT; role++) segment_release(&peer->segments[role]);
}

void peer_submit(const struct peer *peer, uint64_t sequence, struct frame_header header) {
    ring_submit(&peer->ring, sequence, &header);
    (void)message_send_type(peer->socket, MESSAGE_SUBMITTED);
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
    if (message.type == MESSAGE_REFUSAL && type != MESSAGE_REFUSAL)
        fail_msg("refused: %s", (const char *)message.bytes + offsetof(struct refusal_message, text));
    assert_int_equal(message.type, type);
    return message;
}

void expect_refusal(int socket, jostle_status refusal, const char *words) {
    struct message message = {0};
    while (message.type != MESSAGE_REFUSAL)
        assert_int_equal(receive_before(socket, timeout_end_ns(), &message), 0);
    struct refusal_message received;
    message_read(&message, &received, sizeof received);
    assert_contains(received.text, words);
    assert_int_equal(received.refusal, refusal);
    expect_hang_up(socket);
}

void expect_hang_up(int socket) {
    struct message message;
    int err = 0;
    while (!err) err = receive_before(socket, timeout_end_ns(), &message);
    assert_int_equal(err, -ECONNRESET);
}
