#include "daemon/seating.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"

static bool is_seated(const struct connection *connection) {
    return connection->roll_edition == connection->listing->roll_edition;
}

enum refusal seating_ensure(struct connection *connection, struct problem *problem) {
    const struct listing *listing = connection->listing;
    if (is_seated(connection)) return REFUSAL_NONE;
    struct seat_message message = {.type = MESSAGE_SEAT};
    const int fd =
        roster_issue_seat(world_roster(listing->world), (uint32_t)connection->peer.pid, &message.seat);
    if (fd < 0 && errno == EUSERS) {
        refuse(problem, "the world has its limit of %d members, counting those that are away", MAX_MEMBERS);
        return REFUSAL_CAPACITY;
    }
    const int error =
        fd < 0 ? -errno : message_send_segments(connection->socket, &message, sizeof message, &fd, 1);
    if (fd >= 0) close(fd);
    if (error) {
        refuse(problem, "the daemon cannot give out a seat in the world: %s", strerror(-error));
        return REFUSAL_SYSTEM;
    }
    connection->seat = message.seat;
    connection->roll_edition = listing->roll_edition;
    return REFUSAL_NONE;
}

static void install_roll(struct listing *listing, const struct roll *roll) {
    roster_set_roll(world_roster(listing->world), roll);
    listing->roll_edition++;
    for (struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        struct problem problem;
        if (holder->member && seating_ensure(holder, &problem))
            log_limited(LEVEL_WARNING, "pid %d would not be waited for after a restart: %s", holder->peer.pid,
                        problem.text);
    }
}

/* The daemon may not have seen yet that the member's last connection has ended. */
static enum refusal take_seat(struct connection *connection, uint32_t seat, struct problem *problem) {
    const struct listing *listing = connection->listing;
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        if (!is_seated(holder) || holder->seat != seat) continue;
        refuse(problem, "process %d is using this member's seat in the world", holder->peer.pid);
        return REFUSAL_UNAVAILABLE;
    }
    connection->seat = seat;
    connection->roll_edition = listing->roll_edition;
    return REFUSAL_NONE;
}

enum refusal seating_receive(struct connection *connection, int seat_fd, uint32_t seat,
                             struct problem *problem) {
    struct listing *listing = connection->listing;
    struct roster *roster = world_roster(listing->world);
    struct roll roll;
    if (!listing->name[0]) return REFUSAL_NONE;
    if (seat_fd < 0) {
        if (listing->roll_edition > 0) return REFUSAL_NONE;
        if (!roll_create(&roll, problem)) return REFUSAL_SYSTEM;
        install_roll(listing, &roll);
        return REFUSAL_NONE;
    }
    if (!roll_has_seat(&roster->roll, seat_fd)) {
        /* Of two rolls, keep the one that may still have members to wait for. */
        if (roster_has_absentee(roster)) return REFUSAL_NONE;
        if (!roll_adopt(seat_fd, seat, (uint32_t)connection->peer.pid, &roll, problem)) return REFUSAL_SYSTEM;
        install_roll(listing, &roll);
    }
    return take_seat(connection, seat, problem);
}
