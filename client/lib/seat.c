#include "client/lib/seat.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"

jostle_status seat_take(struct seat *seat, const struct message *message, struct descriptors *received) {
    if (received->truncated)
        return client_fail(JOSTLE_E_SYSTEM,
                           "a named world needs one more descriptor; raise the limit on open files");
    if (received->count != 1) return client_fail_message(message);
    struct seat_message given;
    message_read(message, &given, sizeof given);
    seat_give_up(seat, true);
    *seat = (struct seat){.fd = received->fds[--received->count], .number = given.seat};
    return JOSTLE_OK;
}

void seat_give_up(struct seat *seat, bool is_holder) {
    if (seat->fd < 0) return;
    /* Closing would not lift the lock while a forked child has the descriptor. */
    const struct flock whole = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (is_holder) (void)fcntl(seat->fd, F_OFD_SETLK, &whole);
    close(seat->fd);
    seat->fd = -1;
}
