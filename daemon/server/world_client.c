/* Handles the connection of a game that uses a world. The game sends a hello and receives a welcome, attaches
 * its ring to become a member, submits frames, and finally closes the socket. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/admission.h"
#include "daemon/server/requests.h"
#include "shm/base/clock.h"
#include "shm/base/entropy.h"
#include "shm/base/version.h"

/* ---- Rejoin tokens, which daemon/world/rejoin_tokens.h explains. In a private world both table versions
 * stay 0. */

static bool has_current_token(const struct world_client *client) {
    return client->table_version == client->entry->table_version;
}

/* Sends the client a token, unless it has one from the world's current table. */
static bool ensure_token(struct world_client *client, struct error *error) {
    if (has_current_token(client)) return true;
    const struct connection *connection = client->connection;
    struct token_message message = {.type = MESSAGE_REJOIN_TOKEN};
    const int fd =
        member_list_issue_token(world_members(client->entry->world), connection->peer.pid, &message.index);
    if (fd < 0 && errno == EUSERS)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the world has its limit of %d members, counting those that have not rejoined yet", MAX_MEMBERS);
    const int err =
        fd < 0 ? -errno : message_send_optional_fd(connection->socket, &message, sizeof message, fd);
    if (fd >= 0) close(fd);
    if (err)
        return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon cannot issue a rejoin token: %s",
                                strerror(-err));
    client->token_index = message.index;
    client->table_version = client->entry->table_version;
    return true;
}

static void install_token_table(struct world_entry *entry, const struct token_table *table) {
    member_list_set_tokens(world_members(entry->world), table);
    entry->table_version++;
    FOR_EACH_CLIENT (client, entry) {
        struct error error;
        if (client->member && !ensure_token(client, &error))
            log_limited(LEVEL_WARNING, "pid %u would not be waited for after a restart: %s",
                        client->connection->peer.pid, error.text);
    }
}

/* The error is one that the library retries, since the daemon may not have noticed yet that the member's
 * previous connection has closed. */
static bool claim_token(struct world_client *client, uint32_t index, struct error *error) {
    FOR_EACH_CLIENT (other, client->entry)
        if (has_current_token(other) && other->token_index == index)
            return error_set_status(error, JOSTLE_E_UNAVAILABLE,
                                    "process %u is using this member's rejoin token",
                                    other->connection->peer.pid);
    client->token_index = index;
    client->table_version = client->entry->table_version;
    return true;
}

/* Gives a shared world a token table, which is a rejoining member's if possible. `token_fd` is borrowed, or
 * is -1. */
static bool receive_token(struct world_client *client, int token_fd, uint32_t index, struct error *error) {
    struct world_entry *entry = client->entry;
    struct member_list *members = world_members(entry->world);
    struct token_table table;
    if (token_fd < 0) {
        if (!entry->name[0] || entry->table_version > 0) return true;
        if (!token_table_create(&table, error)) return fail_with_status(error, JOSTLE_E_SYSTEM);
        install_token_table(entry, &table);
        return true;
    }
    if (!token_table_contains(&members->tokens, token_fd)) {
        /* The current table is kept while it has members to wait for. The client then gets a new token when
         * it attaches. */
        if (member_list_awaits_rejoin(members)) return true;
        if (!token_table_adopt(token_fd, index, client->connection->peer.pid, &table, error))
            return fail_with_status(error, JOSTLE_E_SYSTEM);
        install_token_table(entry, &table);
    }
    return claim_token(client, index, error);
}

/* ---- Leaving */

static void log_leaving(const struct world_client *client, const char *reason) {
    const struct world_entry *entry = client->entry;
    const struct world_status row = world_read_stats(entry->world);
    const uint32_t pid = client->connection->peer.pid;
    if (entry->name[0])
        log_limited(LEVEL_INFO, "world %" PRIu64 " was left by pid %u after tick %" PRIu64 ": %s", entry->id,
                    pid, row.tick, reason);
    else
        log_limited(LEVEL_INFO, "world %" PRIu64 " of pid %u closed after %" PRIu64 " frames: %s", entry->id,
                    pid, row.frame_count, reason);
}

static void detach(struct connection *connection, const char *reason) {
    struct server *server = connection->server;
    struct world_client *client = connection->state;
    struct world_entry *entry = client->entry;
    level_upload_cancel(client);
    TAILQ_REMOVE(&entry->clients, client, link);
    const bool was_last = TAILQ_EMPTY(&entry->clients);
    if (was_last) world_halt(entry->world);
    if (client->member) {
        log_leaving(client, reason);
        member_list_remove(world_members(entry->world), client->member, &connection->cleanup);
    } else {
        work_queue_add(&server->cleanup_queue, &connection->cleanup);
    }
    if (was_last) {
        TAILQ_REMOVE(&server->worlds, entry, link);
        flight_log_release(
            entry->flight_log); /* its recorder still has a reference, and does the slow freeing */
        world_end(entry->world);
        free(entry);
    } else {
        world_wake(entry->world); /* the other members may have been waiting for this one */
    }
}

/* The game sees the socket close only once the daemon has stopped writing to its ring and has released its
 * levels, so it can reconnect with the same ring and levels at once. It need not wait for the slow unmapping
 * too. */
static void destroy(void *context) {
    struct connection *connection = context;
    struct world_client *client = connection->state;
    client_levels_destroy(&client->levels);
    (void)shutdown(connection->socket, SHUT_RDWR);
    member_destroy(client->member);
    free(client);
    connection_free(connection);
}

/* ---- An attached client */

static bool on_submitted(struct connection *connection, const struct message *message, struct error *error) {
    (void)message, (void)error;
    const struct world_client *client = connection->state;
    world_wake(client->entry->world);
    return true;
}

/* This and the next are called on the thread that runs the world. If the socket is full, the game already has
 * wake-ups to read. */
static void on_solved(void *context) {
    const struct connection *connection = context;
    (void)message_send_type(connection->socket, MESSAGE_SOLVED);
}

static void on_corrupt_ring(void *connection) {
    connection_refuse_async(connection, "the ring's count of submitted frames is impossible; something has "
                                        "overwritten the world's shared memory");
}

static const struct route attached_routes[] = {
    {MESSAGE_SUBMITTED, sizeof(uint32_t), 0, on_submitted},
    {MESSAGE_LEVEL_UPLOAD, sizeof(struct level_upload), MAX_PACKET_DESCRIPTORS, on_level_upload},
    {MESSAGE_LEVEL_DROP, sizeof(struct level_drop), 0, on_level_drop},
    {0},
};
static const struct connection_handler attached_handler = {attached_routes, detach, destroy};

/* ---- A welcomed client, which has yet to attach its ring */

static bool check_segments(const struct descriptors *received, const struct ring *ring, struct error *error) {
    if (received->count != RING_SEGMENT_COUNT)
        return error_set(error, "the attach message has %u descriptors and needs %d", received->count,
                         RING_SEGMENT_COUNT);
    for (enum segment_role role = SEGMENT_INPUT; role <= SEGMENT_OUTPUT; role++)
        if (!segment_check(received->fds[role], role, ring->segment_bytes[role], error)) return false;
    return true;
}

/* A world adopts the highest tick of any member that joins, and the tick must never wrap around. The limit
 * rises faster than any world can tick. With a fixed limit, one member could push the tick past it and so
 * keep the others from rejoining after a restart. */
static bool check_tick(uint64_t tick, struct error *error) {
    return tick <= (UINT64_C(1) << 62) + monotonic_ns() ||
           error_set(error,
                     "the tick is %" PRIu64
                     ", which is impossible; something has overwritten the world's shared memory",
                     tick);
}

static bool add_member(struct world_client *client, const struct attach *attach, struct error *error) {
    struct connection *connection = client->connection;
    struct member setup = {
        .ring = ring_layout(client->params.ring_slots, &client->params.capacity),
        .progress = attach->progress,
        .levels = &client->levels,
        .last_level_id = attach->last_level_id,
        .pid = connection->peer.pid,
        .wanted_members = client->wanted_members,
        .route_cache_mib = client->params.route_cache_mib,
        .listener = {.solved = on_solved, .corrupt = on_corrupt_ring, .context = connection}};
    if (!client->entry->name[0]) setup.progress.unpublished_tick = 0;
    if (!check_tick(attach->progress.tick, error) ||
        !check_segments(&connection->received, &setup.ring, error))
        return fail_with_status(error, JOSTLE_E_INVALID);
    struct member *member = member_create(&setup, connection->received.fds, error);
    if (!member) return fail_with_status(error, JOSTLE_E_SYSTEM);
    if (ensure_token(client, error)) {
        const struct new_member added = {member, attach->progress.tick, client->token_index};
        if (world_add_member(client->entry->world, &added, error)) {
            client->member = member;
            return true;
        }
        error->status = JOSTLE_E_SYSTEM;
    }
    member_destroy(member); /* fast, since the connection's descriptors keep the pages alive */
    return false;
}

static void log_joining(const struct world_client *client, bool is_resumed) {
    const struct world_entry *entry = client->entry;
    const struct world_params *params = &client->params;
    const struct credentials *peer = &client->connection->peer;
    if (entry->name[0])
        log_limited(LEVEL_INFO,
                    "world %" PRIu64 " was %s by pid %u (uid %u): up to %u agents, %s substeps, name \"%s\"",
                    entry->id, is_resumed ? "rejoined" : "joined", peer->pid, peer->uid,
                    params->capacity.agents, substeps_format(params->settings.substeps).text, entry->name);
    else
        log_limited(LEVEL_INFO, "world %" PRIu64 " of pid %u (uid %u) %s: up to %u agents, %s substeps",
                    entry->id, peer->pid, peer->uid, is_resumed ? "resumed" : "opened",
                    params->capacity.agents, substeps_format(params->settings.substeps).text);
}

static bool on_attach(struct connection *connection, const struct message *message, struct error *error) {
    struct world_client *client = connection->state;
    struct attach attach;
    message_read(message, &attach, sizeof attach);
    if (!add_member(client, &attach, error)) return false;
    connection->handler = &attached_handler;
    connection_close_received(connection);
    log_joining(client, attach.progress.solved > 0);
    const uint32_t reply = MESSAGE_ATTACHED;
    if (!connection_reply(connection, &reply, sizeof reply, error)) return false;
    world_wake(client->entry->world);
    return true;
}

static const struct route welcomed_routes[] = {
    {MESSAGE_ATTACH, sizeof(struct attach), MAX_PACKET_DESCRIPTORS, on_attach},
    {MESSAGE_RECORD, sizeof(struct record_request), 2, on_record_own_world},
    {0},
};
static const struct connection_handler welcomed_handler = {welcomed_routes, detach, destroy};

/* ---- The hello */

static struct world_entry *register_world(const struct connection *connection, const struct hello *hello,
                                          const struct world_params *params, struct error *error) {
    struct server *server = connection->server;
    const uint32_t timeout_ms = params->straggler_timeout_ms;
    const struct world_setup setup = {.pool = server->setup.pool,
                                      .cleanup_queue = &server->cleanup_queue,
                                      .loop = server->setup.loop,
                                      .scratch = &server->scratch,
                                      .isa = server->setup.isa,
                                      .settings = params->settings,
                                      .is_shared = hello->name[0] != '\0',
                                      .straggler_timeout_ns =
                                          timeout_ms == STRAGGLER_TIMEOUT_OFF ? 0 : timeout_ms * NS_PER_MS};
    struct world *world = world_create(&setup, error);
    if (!world) return NULL;
    struct world_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        world_end(world);
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *entry = (struct world_entry){.id = ++server->last_world_id,
                                  .owner = connection->peer.uid,
                                  .params = *params,
                                  .world = world,
                                  .key = random_number() | 1};
    memcpy(entry->name, hello->name, sizeof entry->name);
    memcpy(entry->preset, hello->preset, sizeof entry->preset);
    TAILQ_INIT(&entry->clients);
    TAILQ_INSERT_TAIL(&server->worlds, entry, link);
    return entry;
}

static bool add_client(struct connection *connection, const struct hello *hello,
                       const struct admission *admission, struct error *error) {
    struct world_client *client = malloc(sizeof *client);
    if (!client) return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
    *client = (struct world_client){
        .connection = connection,
        .entry = admission->entry ? admission->entry
                                  : register_world(connection, hello, &admission->params, error),
        .params = admission->params,
        .wanted_members = hello->members};
    if (!client->entry) {
        free(client);
        return fail_with_status(error, JOSTLE_E_SYSTEM);
    }
    client_levels_init(&client->levels);
    TAILQ_INSERT_TAIL(&client->entry->clients, client, link);
    return connection_promote(connection, &welcomed_handler, client, error);
}

bool on_world_hello(struct connection *connection, const struct message *message, struct error *error) {
    const int token_fd = connection->received.count > 0 ? connection->received.fds[0] : -1;
    struct hello hello;
    struct admission admission;
    message_read(message, &hello, sizeof hello);
    hello.name[sizeof hello.name - 1] = hello.preset[sizeof hello.preset - 1] = '\0';
    if (!admit(connection, &hello, token_fd, &admission, error) ||
        !add_client(connection, &hello, &admission, error) ||
        !receive_token(connection->state, token_fd, hello.token_index, error) ||
        !start_flight_recorder(connection, hello.is_resuming, error))
        return false;
    connection_close_received(connection);
    const struct welcome welcome = {
        MESSAGE_WELCOME, SIMULATION_VERSION, hash_world_settings(&admission.params.settings),
        ((const struct world_client *)connection->state)->entry->key, admission.params};
    return connection_reply(connection, &welcome, sizeof welcome, error);
}
