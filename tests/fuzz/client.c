/* Sends a fuzzer's messages to the server, and checks what comes back. */
#include "tests/fuzz/client.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct client client_make(struct host *host) {
    return (struct client){.host = host, .peer.socket = -1, .token_fd = -1};
}

static void replace_fd(int *kept, int fd) {
    if (*kept >= 0) close(*kept);
    *kept = fd;
}

void client_disconnect(struct client *client) { replace_fd(&client->peer.socket, -1); }

void client_reset(struct client *client) {
    client->submitted = 0;
    client_disconnect(client);
    replace_fd(&client->token_fd, -1);
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) segment_release(&client->peer.segments[role]);
}

/* ---- Replies */

static void on_welcome(struct client *client, const struct message *message) {
    struct welcome welcome;
    message_read(message, &welcome, sizeof welcome);
    assert_in_range(welcome.params.capacity.agents, 1, client->host->config.capacity.agents);
    if (!client->peer.segments[SEGMENT_INPUT].base)
        peer_make_ring(&client->peer, ring_layout(welcome.params.ring_slots, &welcome.params.capacity));
}

static void check_error(struct client *client, int32_t status, const char *text, size_t text_bytes) {
    if (!status) return;
    assert_in_range(strnlen(text, text_bytes), 1, text_bytes - 1);
    client->refused_count++;
}

/* Returns false for a notification, which is not the reply to any request. */
static bool on_message(struct client *client, const struct message *message,
                       const struct descriptors *received) {
    struct error_message error;
    struct level_reply level;
    assert_int_equal(received->count, message->type == MESSAGE_REJOIN_TOKEN);
    switch (message->type) {
    case MESSAGE_REJOIN_TOKEN:
        replace_fd(&client->token_fd, received->fds[0]);
        return false;
    case MESSAGE_WELCOME:
        on_welcome(client, message);
        return true;
    case MESSAGE_ERROR:
        message_read(message, &error, sizeof error);
        check_error(client, error.status == WIRE_MISMATCH ? JOSTLE_E_MISMATCH : error.status, error.text,
                    sizeof error.text);
        client_disconnect(client);
        return true;
    case MESSAGE_LEVEL_REPLY:
        message_read(message, &level, sizeof level);
        check_error(client, level.status, level.text, sizeof level.text);
        return true;
    default:
        return message->type != MESSAGE_SOLVED;
    }
}

/* Reads every waiting message. Returns true if one was a reply, or if the socket has closed. */
static bool poll_replies(struct client *client) {
    bool answered = false;
    host_step(client->host);
    while (client->peer.socket >= 0) {
        struct message message;
        struct descriptors received;
        const int err = message_receive(client->peer.socket, false, &message, &received);
        if (err == -EAGAIN) return answered;
        if (err)
            client_disconnect(client);
        else
            answered |= on_message(client, &message, &received);
    }
    return true;
}

/* ---- Requests */

static int make_level(struct input blob) {
    const int fd = segment_open_level(blob.size_bytes);
    assert_int_equal(write(fd, blob.bytes, blob.size_bytes), blob.size_bytes);
    assert_true(segment_seal_level(fd));
    return fd;
}

/* Returns the number of descriptors, which the caller closes. */
static size_t open_attachments(const struct client *client, enum attachment attachment, struct input *message,
                               int fds[RING_SEGMENT_COUNT]) {
    const struct segment *segments = client->peer.segments;
    size_t count = 0;
    for (int role = 0; attachment == ATTACH_RING && role < RING_SEGMENT_COUNT; role++)
        if (segments[role].base) fds[count++] = dup(segments[role].fd);
    if (attachment == ATTACH_TOKEN && client->token_fd >= 0) fds[count++] = dup(client->token_fd);
    if (attachment == ATTACH_EMPTY_MEMFD) fds[count++] = open_empty_memfd("empty");
    if (attachment == ATTACH_UNEXPECTED) {
        fds[count++] = memfd_create("unsealed", MFD_CLOEXEC);
        fds[count++] = eventfd(0, EFD_CLOEXEC);
    }
    if (attachment == ATTACH_LEVEL) {
        struct input blob = *message;
        *message = input_split(&blob, sizeof(struct level_upload));
        fds[count++] = make_level(blob);
    }
    return count;
}

static bool expects_reply(struct input message) {
    uint32_t type = 0;
    input_take(&message, &type, sizeof type);
    return type != MESSAGE_SUBMITTED && type != MESSAGE_LEVEL_DROP;
}

void client_send(struct client *client, struct input message, enum attachment attachment) {
    int fds[RING_SEGMENT_COUNT];
    if (client->peer.socket < 0) client->peer.socket = host_connect(client->host);
    const int socket = client->peer.socket;
    const size_t count = open_attachments(client, attachment, &message, fds);
    const int err = count ? message_send_fds(socket, message.bytes, message.size_bytes, fds, count)
                          : message_send(socket, message.bytes, message.size_bytes);
    assert_true(!err || err == -EPIPE || err == -ECONNRESET);
    for (size_t i = 0; i < count; i++) close(fds[i]);
    while (!poll_replies(client) && expects_reply(message)) (void)sched_yield();
}

void client_submit(struct client *client, const struct script_frame *frame) {
    const uint32_t type = MESSAGE_SUBMITTED;
    if (client->peer.segments[SEGMENT_INPUT].base)
        script_submit(frame, &client->peer.ring, ++client->submitted);
    client_send(client, (struct input){(const unsigned char *)&type, sizeof type}, ATTACH_NOTHING);
}
