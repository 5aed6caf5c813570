#include "client/lib/handshake.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"

void handshake_begin(struct link *link) {
    link->state = LINK_AWAITS_WELCOME;
    link->asked_ns = monotonic_ns();
    link->hello.seat = link->seat.number;
    const int err = message_send_with(link->socket, &link->hello, sizeof link->hello, link->seat.fd);
    /* With no hello there would be no answer to wait for. */
    if (err) (void)shutdown(link->socket, SHUT_WR);
}

static jostle_status send_attach(struct link *link) {
    const struct ring_standing standing = ring_standing(&link->ring);
    struct attach_with_table {
        struct attach attach;
        struct section table[SECTION_COUNT];
    } message = {.attach = {.type = MESSAGE_ATTACH,
                            .table_offset = offsetof(struct attach_with_table, table),
                            .section_bytes = sizeof(struct section),
                            .solved = standing.solved,
                            .last_level_id = link->offers.last_id,
                            .tick = standing.tick,
                            .pending_tick = standing.pending_tick,
                            .has_results = standing.has_results}};
    message.attach.section_count = layout_table(&link->ring.layout, message.table);
    const int fds[SEGMENT_COUNT] = {link->segments[SEGMENT_INPUT].fd, link->segments[SEGMENT_OUTPUT].fd};
    const int err = message_send_segments(link->socket, &message, sizeof message, fds, SEGMENT_COUNT);
    if (err && err != -EPIPE && err != -ECONNRESET)
        return client_fail(JOSTLE_E_SYSTEM, "cannot pass memory to the daemon: %s", strerror(-err));
    link->state = LINK_AWAITS_ATTACHED;
    link->asked_ns = monotonic_ns();
    return JOSTLE_OK;
}

static jostle_status make_ring(struct link *link, struct ring_shape shape) {
    if (shape.slot_count < MIN_RING_SLOTS || shape.slot_count > MAX_RING_SLOTS || shape.max_agents == 0 ||
        shape.max_agents > MAX_WORLD_AGENTS)
        return client_fail(JOSTLE_E_MISMATCH, "the daemon offers %u slots of %u agents, which cannot be",
                           shape.slot_count, shape.max_agents);
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        if (shape.room[extra] > extra_rule(extra).most)
            return client_fail(JOSTLE_E_MISMATCH, "the daemon offers room for %u %s, which cannot be",
                               shape.room[extra], extra_rule(extra).name);
    link->ring.layout = layout_plan(shape);
    for (enum segment_role role = SEGMENT_INPUT; role < SEGMENT_COUNT; role++) {
        struct error error;
        if (!segment_create(role, link->ring.layout.segment_bytes[role], &link->segments[role], &error))
            return client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
        link->ring.bases[role] = link->segments[role].base;
    }
    return JOSTLE_OK;
}

/* From now on the hello asks any daemon for exactly this world. */
static jostle_status accept_first_welcome(struct link *link, const struct welcome *welcome) {
    link->welcome = *welcome;
    link->hello.flags |= HELLO_RESUME;
    link->hello.simulation_version = welcome->simulation_version;
    link->hello.features = welcome->features;
    link->hello.required_features = welcome->features & ~FEATURE_RECORDING;
    link->hello.terms = welcome->terms;
    return make_ring(link, shape_of_terms(&welcome->terms));
}

static jostle_status check_later_welcome(const struct link *link, const struct welcome *welcome) {
    if (welcome->simulation_version == link->welcome.simulation_version &&
        welcome->settings_hash == link->welcome.settings_hash)
        return JOSTLE_OK;
    return client_fail(JOSTLE_E_MISMATCH,
                       "the daemon now at %s would give other results: it has simulation_version %u and this "
                       "world has %u; open a new world",
                       link->path.text, welcome->simulation_version, link->welcome.simulation_version);
}

static jostle_status on_welcome(struct link *link, const struct message *message) {
    struct welcome welcome;
    message_read(message, &welcome, sizeof welcome);
    jostle_status status = link->hello.flags & HELLO_RESUME ? check_later_welcome(link, &welcome)
                                                            : accept_first_welcome(link, &welcome);
    if (status == JOSTLE_OK) status = autorecord_offer(&link->record, link->socket, &welcome, &link->path);
    return status == JOSTLE_OK ? send_attach(link) : status;
}

jostle_status handshake_continue(struct link *link, const struct message *message) {
    if (link->state == LINK_AWAITS_WELCOME)
        return message->type == MESSAGE_WELCOME ? on_welcome(link, message) : client_fail_message(message);
    /* Another member can set a frame going before the daemon has answered. */
    if (message->type == MESSAGE_SOLVED) return JOSTLE_OK;
    if (message->type != MESSAGE_ATTACHED) return client_fail_message(message);
    link->state = LINK_UP;
    link->timeout = (struct timeout){0};
    /* Frames submitted during the handshake have not been announced. */
    (void)message_send_type(link->socket, MESSAGE_SUBMITTED);
    return JOSTLE_OK;
}
