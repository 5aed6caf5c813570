#include "tests/fuzz/caller.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct caller caller_make(struct host *host) {
    return (struct caller){.host = host, .peer.socket = -1, .seat = -1};
}

static void replace_fd(int *kept, int fd) {
    if (*kept >= 0) close(*kept);
    *kept = fd;
}

void caller_hang_up(struct caller *caller) { replace_fd(&caller->peer.socket, -1); }

void caller_end(struct caller *caller) {
    caller->submitted = 0;
    caller_hang_up(caller);
    replace_fd(&caller->seat, -1);
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) segment_release(&caller->peer.segments[role]);
}

/* ---- Answers */

static void take_welcome(struct caller *caller, const struct message *message) {
    struct welcome welcome;
    message_read(message, &welcome, sizeof welcome);
    assert_in_range(welcome.params.capacity.agents, 1, caller->host->config.capacity.agents);
    if (!caller->peer.segments[SEGMENT_INPUT].base)
        peer_make_ring(&caller->peer, ring_layout(welcome.params.ring_slots, &welcome.params.capacity));
}

static void take_refusal(struct caller *caller, int32_t refusal, const char *text, size_t text_bytes) {
    if (!refusal) return;
    assert_in_range(strnlen(text, text_bytes), 1, text_bytes - 1);
    caller->refused_count++;
}

/* False for a message that comes unasked. */
static bool take_answer(struct caller *caller, const struct message *message,
                        const struct descriptors *received) {
    struct refusal_message refusal;
    struct level_reply level;
    assert_int_equal(received->count, message->type == MESSAGE_REJOIN_TOKEN);
    switch (message->type) {
    case MESSAGE_REJOIN_TOKEN:
        replace_fd(&caller->seat, received->fds[0]);
        return false;
    case MESSAGE_WELCOME:
        take_welcome(caller, message);
        return true;
    case MESSAGE_REFUSAL:
        message_read(message, &refusal, sizeof refusal);
        take_refusal(caller, refusal.refusal, refusal.text, sizeof refusal.text);
        caller_hang_up(caller);
        return true;
    case MESSAGE_LEVEL_REPLY:
        message_read(message, &level, sizeof level);
        take_refusal(caller, level.status, level.text, sizeof level.text);
        return true;
    default:
        return message->type != MESSAGE_SOLVED;
    }
}

/* Reads all that has come. True if that held an answer or a hang-up. */
static bool listen_briefly(struct caller *caller) {
    bool answered = false;
    host_turn(caller->host);
    while (caller->peer.socket >= 0) {
        struct message message;
        struct descriptors received;
        const int err = message_receive(caller->peer.socket, false, &message, &received);
        if (err == -EAGAIN) return answered;
        if (err)
            caller_hang_up(caller);
        else
            answered |= take_answer(caller, &message, &received);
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

/* Gives their count. The caller closes them. */
static size_t gather(const struct caller *caller, enum enclosure enclosure, struct input *message,
                     int fds[RING_SEGMENT_COUNT]) {
    const struct segment *segments = caller->peer.segments;
    size_t count = 0;
    for (int role = 0; enclosure == ENCLOSE_RING && role < RING_SEGMENT_COUNT; role++)
        if (segments[role].base) fds[count++] = dup(segments[role].fd);
    if (enclosure == ENCLOSE_SEAT && caller->seat >= 0) fds[count++] = dup(caller->seat);
    if (enclosure == ENCLOSE_EMPTY_MEMFD) fds[count++] = open_empty_memfd("empty");
    if (enclosure == ENCLOSE_STRAYS) {
        fds[count++] = memfd_create("unsealed", MFD_CLOEXEC);
        fds[count++] = eventfd(0, EFD_CLOEXEC);
    }
    if (enclosure == ENCLOSE_LEVEL) {
        struct input blob = *message;
        *message = input_split(&blob, sizeof(struct level_upload));
        fds[count++] = make_level(blob);
    }
    return count;
}

static bool has_answer(struct input message) {
    uint32_t type = 0;
    input_take(&message, &type, sizeof type);
    return type != MESSAGE_SUBMITTED && type != MESSAGE_LEVEL_DROP;
}

void caller_send(struct caller *caller, struct input message, enum enclosure enclosure) {
    int fds[RING_SEGMENT_COUNT];
    if (caller->peer.socket < 0) caller->peer.socket = host_connect(caller->host);
    const int socket = caller->peer.socket;
    const size_t count = gather(caller, enclosure, &message, fds);
    const int err = count ? message_send_segments(socket, message.bytes, message.size_bytes, fds, count)
                          : message_send(socket, message.bytes, message.size_bytes);
    assert_true(!err || err == -EPIPE || err == -ECONNRESET);
    for (size_t i = 0; i < count; i++) close(fds[i]);
    while (!listen_briefly(caller) && has_answer(message)) (void)sched_yield();
}

void caller_submit(struct caller *caller, const struct script_frame *frame) {
    const uint32_t type = MESSAGE_SUBMITTED;
    if (caller->peer.segments[SEGMENT_INPUT].base)
        script_submit(frame, &caller->peer.ring, ++caller->submitted);
    caller_send(caller, (struct input){(const unsigned char *)&type, sizeof type}, ENCLOSE_NOTHING);
}
