#include "daemon/server/seating.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"

static bool is_seated(const struct connection *connection) {
    return connection->table_version == connection->listing->table_version;
}

jostle_status seating_ensure(struct connection *connection, struct error *error) {
    const struct listing *listing = connection->listing;
    if (is_seated(connection)) return JOSTLE_OK;
    struct token_message message = {.type = MESSAGE_REJOIN_TOKEN};
    const int fd = member_list_issue_token(world_members(listing->world), (uint32_t)connection->peer.pid,
                                           &message.index);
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
    connection->seat = message.index;
    connection->table_version = listing->table_version;
    return JOSTLE_OK;
}

static void install_roll(struct listing *listing, const struct token_table *roll) {
    member_list_set_tokens(world_members(listing->world), roll);
    listing->table_version++;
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
    connection->table_version = listing->table_version;
    return JOSTLE_OK;
}

jostle_status seating_receive(struct connection *connection, int token_fd, uint32_t seat,
                              struct error *error) {
    struct listing *listing = connection->listing;
    struct member_list *roster = world_members(listing->world);
    struct token_table roll;
    if (!listing->name[0]) return JOSTLE_OK;
    if (token_fd < 0) {
        if (listing->table_version > 0) return JOSTLE_OK;
        if (!token_table_create(&roll, error)) return JOSTLE_E_SYSTEM;
        install_roll(listing, &roll);
        return JOSTLE_OK;
    }
    if (!token_table_contains(&roster->tokens, token_fd)) {
        /* Of two rolls, keep the one that may still have members to wait for. */
        if (member_list_awaits_rejoin(roster)) return JOSTLE_OK;
        if (!token_table_adopt(token_fd, seat, (uint32_t)connection->peer.pid, &roll, error))
            return JOSTLE_E_SYSTEM;
        install_roll(listing, &roll);
    }
    return take_seat(connection, seat, error);
}
