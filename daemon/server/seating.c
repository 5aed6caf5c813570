#include "daemon/server/seating.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"

static bool is_seated(const struct connection *connection) {
    return connection->roll_edition == connection->listing->roll_edition;
}

jostle_status seating_ensure(struct connection *connection, struct error *error) {
    const struct listing *listing = connection->listing;
    if (is_seated(connection)) return JOSTLE_OK;
    struct seat_message message = {.type = MESSAGE_SEAT};
    const int fd =
        roster_issue_seat(world_roster(listing->world), (uint32_t)connection->peer.pid, &message.seat);
    if (fd < 0 && errno == EUSERS) {
        error_set(error, "the world has its limit of %d members, counting those that are away", MAX_MEMBERS);
        return JOSTLE_E_CAPACITY;
    }
    const int err =
        fd < 0 ? -errno : message_send_segments(connection->socket, &message, sizeof message, &fd, 1);
    if (fd >= 0) close(fd);
    if (err) {
        error_set(error, "the daemon cannot give out a seat in the world: %s", strerror(-err));
        return JOSTLE_E_SYSTEM;
    }
    connection->seat = message.seat;
    connection->roll_edition = listing->roll_edition;
    return JOSTLE_OK;
}

static void install_roll(struct listing *listing, const struct roll *roll) {
    roster_set_roll(world_roster(listing->world), roll);
    listing->roll_edition++;
    for (struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        struct error error;
        if (holder->member && seating_ensure(holder, &error))
            log_limited(LEVEL_WARNING, "pid %d would not be waited for after a restart: %s", holder->peer.pid,
                        error.text);
    }
}

/* The daemon may not have seen yet that the member's last connection has ended. */
static jostle_status take_seat(struct connection *connection, uint32_t seat, struct error *error) {
    const struct listing *listing = connection->listing;
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        if (!is_seated(holder) || holder->seat != seat) continue;
        error_set(error, "process %d is using this member's seat in the world", holder->peer.pid);
        return JOSTLE_E_UNAVAILABLE;
    }
    connection->seat = seat;
    connection->roll_edition = listing->roll_edition;
    return JOSTLE_OK;
}

jostle_status seating_receive(struct connection *connection, int seat_fd, uint32_t seat,
                              struct error *error) {
    struct listing *listing = connection->listing;
    struct roster *roster = world_roster(listing->world);
    struct roll roll;
    if (!listing->name[0]) return JOSTLE_OK;
    if (seat_fd < 0) {
        if (listing->roll_edition > 0) return JOSTLE_OK;
        if (!roll_create(&roll, error)) return JOSTLE_E_SYSTEM;
        install_roll(listing, &roll);
        return JOSTLE_OK;
    }
    if (!roll_has_seat(&roster->roll, seat_fd)) {
        /* Of two rolls, keep the one that may still have members to wait for. */
        if (roster_has_absentee(roster)) return JOSTLE_OK;
        if (!roll_adopt(seat_fd, seat, (uint32_t)connection->peer.pid, &roll, error)) return JOSTLE_E_SYSTEM;
        install_roll(listing, &roll);
    }
    return take_seat(connection, seat, error);
}
