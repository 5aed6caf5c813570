#include "daemon/store/store_line.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "shm/base/clock.h"
#include "shm/protocol/message.h"

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
enum { LOOK_UP_MS = 50 };

/* Shutting the socket brings the event loop, and tells the client that no answer will come. */
static void hang_up_after(const struct store_line *line, int err) {
    if (err) (void)shutdown(line->socket, SHUT_RDWR);
}

void line_send(const struct store_line *line, const void *bytes, size_t size_bytes, int fd) {
    int err = 0;
    while ((err = message_send_with(line->socket, bytes, size_bytes, fd)) == -EAGAIN &&
           !atomic_load(&line->has_ended))
        (void)poll(&(struct pollfd){.fd = line->socket, .events = POLLOUT}, 1, LOOK_UP_MS);
    hang_up_after(line, err);
}

void line_send_now(const struct store_line *line, const void *bytes, size_t size_bytes) {
    hang_up_after(line, message_send(line->socket, bytes, size_bytes));
}

/* Shutting the reading side makes the socket readable, which brings the event loop. */
void line_disconnect(void *context) {
    const struct store_line *line = context;
    (void)shutdown(line->socket, SHUT_RD);
}

static bool go_on(void *context, uint64_t done, uint64_t total) {
    struct store_line *line = context;
    const uint64_t now_ns = monotonic_ns();
    if (total > 0 && now_ns - line->progress_ns >= PROGRESS_INTERVAL_NS) {
        const struct store_progress_message message = {
            .type = MESSAGE_STORE_PROGRESS, .done = done, .total = total};
        (void)message_send(line->socket, &message, sizeof message);
        line->progress_ns = now_ns;
    }
    return !atomic_load(&line->has_ended);
}

struct onlooker line_onlooker(struct store_line *line) {
    return (struct onlooker){go_on, line};
}
