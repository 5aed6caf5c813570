#include "client/lib/tape.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "shm/base/clock.h"

int tape_request(struct tape *tape, int socket, const struct tape_order *order, int fd) {
    struct record_request request = {.type = MESSAGE_RECORD,
                                     .magic = PROTOCOL_MAGIC,
                                     .flags = order->flags,
                                     .max_rate = order->max_rate,
                                     .max_frames = order->max_frames};
    (void)snprintf(request.world, sizeof request.world, "%s", order->world ? order->world : "");
    int ends[2];
    *tape = (struct tape){.line = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -errno;
    const int err = message_send_segments(socket, &request, sizeof request, (const int[]){fd, ends[1]}, 2);
    close(ends[1]);
    tape->line = ends[0];
    if (err) tape_close(tape);
    return err;
}

int tape_listen(struct tape *tape, enum record_state state, uint64_t deadline_ns) {
    struct record_news *news = &tape->news;
    while (news->state < state) {
        struct message message;
        const int err = receive_before(tape->line, deadline_ns, &message);
        if (err) return err;
        if (message.type != MESSAGE_RECORD_NEWS) return -EPROTO;
        message_read(&message, news, sizeof *news);
        news->name[sizeof news->name - 1] = news->text[sizeof news->text - 1] = '\0';
    }
    return 0;
}

jostle_status tape_await(struct tape *tape, enum record_state state, uint64_t deadline_ns) {
    const struct record_news *news = &tape->news;
    const int err = tape_listen(tape, state, deadline_ns);
    if (err == -ETIMEDOUT) return client_fail(JOSTLE_E_TIMEOUT, "the daemon is still writing");
    if (err) return client_fail(JOSTLE_E_UNAVAILABLE, "the daemon went away");
    return news->refusal ? client_fail_refusal(news->refusal, news->text, sizeof news->text) : JOSTLE_OK;
}

/* A daemon that takes the request hangs up without a word. One that does not know it complains of the
 * descriptors. */
static jostle_status await_hang_up(int socket, const struct socket_path *path, uint64_t deadline_ns) {
    struct message message;
    const int err = receive_before(socket, deadline_ns, &message);
    if (err) return err == -ETIMEDOUT ? fail_unanswered(path, err) : JOSTLE_OK;
    const jostle_status status = client_fail_message(&message);
    if (status != JOSTLE_E_INVALID) return status;
    return client_fail(JOSTLE_E_MISMATCH, "the daemon at %s is too old to record; upgrade jostled",
                       path->text);
}

jostle_status tape_start(struct tape *tape, const struct socket_path *path, const struct tape_order *order,
                         int fd) {
    const uint64_t deadline_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
    *tape = (struct tape){.line = -1};
    if (strlen(order->world) >= WIRE_NAME_BYTES)
        return client_fail(JOSTLE_E_NOT_FOUND, "no world has a name of over %d bytes", WIRE_NAME_BYTES - 1);
    int socket = -1;
    jostle_status status = dial_patiently(path, deadline_ns, &socket);
    if (status != JOSTLE_OK) return status;
    const int err = tape_request(tape, socket, order, fd);
    if (err == -EPIPE || err == -ECONNRESET)
        status = fail_unanswered(path, err);
    else if (err)
        status = client_fail(JOSTLE_E_SYSTEM, "cannot pass the file to the daemon: %s", strerror(-err));
    if (status == JOSTLE_OK) (void)shutdown(socket, SHUT_WR);
    if (status == JOSTLE_OK) status = await_hang_up(socket, path, deadline_ns);
    close(socket);
    if (status == JOSTLE_OK) status = tape_await(tape, RECORD_RUNNING, deadline_ns);
    if (status != JOSTLE_OK) tape_close(tape);
    return status;
}

void tape_stop(const struct tape *tape) { (void)shutdown(tape->line, SHUT_WR); }

void tape_close(struct tape *tape) {
    if (tape->line >= 0) close(tape->line);
    tape->line = -1;
}
