/* Handles a request to record a world. The request brings an output and a control socket, which a recorder
 * thread takes over. Only a malformed request is answered on the connection. Any other error goes to the
 * control socket. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/quota.h"
#include "daemon/server/requests.h"

enum { DESCRIPTOR_OUTPUT, DESCRIPTOR_CONTROL, DESCRIPTOR_COUNT };
enum { KNOWN_FLAGS = RECORD_RESULTS_ONLY | RECORD_PROGRESS | RECORD_LIVE | RECORD_FLIGHT };

/* ---- Finding the world */

/* A user may record any world that it could join. A pattern in shared_names never matches a private world. */
static bool may_record(const struct connection *connection, const struct world_entry *entry) {
    if (!entry->name[0]) return credentials_own(&connection->peer, entry->owner);
    return credentials_may_open(&connection->peer, entry->name, entry->owner,
                                &connection->server->setup.config->shared_names);
}

static bool matches(const struct world_entry *entry, const char *name_or_id, bool by_id) {
    char id[24];
    (void)snprintf(id, sizeof id, "%" PRIu64, entry->id);
    return name_or_id[0] && strcmp(by_id ? id : entry->name, name_or_id) == 0;
}

/* Names take precedence over ids. */
static struct world_entry *find_world(const struct connection *connection, const char *name_or_id,
                                      struct error *error) {
    bool exists = false;
    for (int by_id = 0; by_id <= 1; by_id++)
        FOR_EACH_WORLD (entry, connection->server) {
            if (!matches(entry, name_or_id, by_id)) continue;
            if (may_record(connection, entry)) return entry;
            exists = true;
        }
    if (!exists)
        error_set_status(error, JOSTLE_E_NOT_FOUND,
                         "no world has the name or number \"%s\"; `jostlectl status` lists them", name_or_id);
    else if (connection->peer.is_unmapped)
        error_set_status(error, JOSTLE_E_DENIED, "the world \"%s\" is not shared, and " UNMAPPED_USER_TEXT,
                         name_or_id);
    else
        error_set_status(error, JOSTLE_E_DENIED, "the world \"%s\" belongs to another user; run as that user",
                         name_or_id);
    return NULL;
}

static struct world_entry *find_by_key(const struct connection *connection, uint64_t key,
                                       struct error *error) {
    FOR_EACH_WORLD (entry, connection->server)
        if (entry->key == key && may_record(connection, entry)) return entry;
    error_set_status(error, JOSTLE_E_UNAVAILABLE,
                     "the daemon has restarted, and the flight recorder's frames are lost");
    return NULL;
}

/* ---- Starting the recording */

static struct recorder_setup setup_for(const struct server *server, const struct world_entry *entry) {
    return (struct recorder_setup){.fanout = world_fanout(entry->world),
                                   .world = describe_recorded_world(&entry->params.settings, entry->name),
                                   .queue_bytes = (size_t)server->setup.config->capacity.recording_queue_mib
                                                  << 20,
                                   .fd = -1,
                                   .stop_fd = -1};
}

static bool start_thread(const struct connection *connection, const struct world_entry *entry,
                         const struct recorder_setup *setup, bool sends_progress, struct error *error) {
    return quota_admits_recording(connection, entry, recorder_log_bytes(setup), error) &&
           (recorder_threads_start(connection->server->recorders, setup, sends_progress, connection->peer.uid,
                                   entry->id, error) ||
            fail_with_status(error, JOSTLE_E_SYSTEM));
}

bool start_flight_recorder(const struct connection *connection, bool is_resuming, struct error *error) {
    const struct world_client *client = connection->state;
    struct world_entry *entry = client->entry;
    if (client->params.flight_seconds == 0 || entry->flight_log) return true;
    struct recorder_setup setup = setup_for(connection->server, entry);
    setup.destination = flight_log_create(client->params.flight_seconds, client->params.flight_mib);
    if (setup.destination ? start_thread(connection, entry, &setup, false, error)
                          : error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory")) {
        entry->flight_log = setup.destination;
        return true;
    }
    flight_log_release(setup.destination);
    if (is_resuming)
        log_limited(LEVEL_WARNING, "world %" PRIu64 " goes on without its flight recorder: %s", entry->id,
                    error->text);
    return is_resuming;
}

struct file_name {
    char text[512];
};

/* The name is logged because libjostle chooses another if the requested file exists, and cannot report which.
 */
static struct file_name name_of(int fd) {
    struct file_name name = {{0}};
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, name.text, sizeof name.text - 1) > 0 ? name : (struct file_name){"its file"};
}

/* Records the given world or, if that is NULL, the one that the request names. */
static bool start(const struct connection *connection, const struct record_request *request,
                  const struct world_entry *entry, struct error *error) {
    if (request->flags & ~(uint32_t)KNOWN_FLAGS)
        return error_set_status(error, JOSTLE_E_MISMATCH, "the request to record has unknown flags");
    if (!entry)
        entry = request->world_key ? find_by_key(connection, request->world_key, error)
                                   : find_world(connection, request->world, error);
    if (!entry) return false;

    struct recorder_setup setup = setup_for(connection->server, entry);
    setup.fd = connection->received.fds[DESCRIPTOR_OUTPUT];
    setup.stop_fd = connection->received.fds[DESCRIPTOR_CONTROL];
    if (request->flags & RECORD_FLIGHT) {
        if (!entry->flight_log)
            return error_set_status(
                error, JOSTLE_E_NOT_FOUND,
                "the world has no flight recorder; the game must open it with flight_seconds");
        setup.fanout = NULL;
        setup.source = entry->flight_log;
    } else {
        setup.is_results_only = request->flags & RECORD_RESULTS_ONLY;
        setup.is_live = request->flags & RECORD_LIVE;
        setup.max_frames = request->max_frames;
        setup.world.max_rate = request->max_rate;
    }
    const struct file_name name = name_of(setup.fd);
    if (!start_thread(connection, entry, &setup, request->flags & RECORD_PROGRESS, error)) return false;
    log_limited(LEVEL_INFO, "world %" PRIu64 " is being recorded by pid %u (uid %u) to %s", entry->id,
                connection->peer.pid, connection->peer.uid, name.text);
    return true;
}

/* ---- Rejecting it */

struct deferred_close {
    struct work_item item;
    int fds[DESCRIPTOR_COUNT];
};

static void close_descriptors(void *context) {
    struct deferred_close *deferred = context;
    for (int i = 0; i < DESCRIPTOR_COUNT; i++) close(deferred->fds[i]);
    free(deferred);
}

/* Reports the error, and passes the descriptors to the cleanup queue. Returns false without memory for that,
 * in which case the descriptors stay with the connection, and the caller drops it. */
static bool reject(const struct connection *connection, const struct error *error) {
    const int *fds = connection->received.fds;
    struct record_status status = {
        .type = MESSAGE_RECORD_STATUS, .state = RECORD_ENDED, .status = error->status};
    (void)snprintf(status.text, sizeof status.text, "%.*s", (int)sizeof status.text - 1, error->text);
    log_limited(LEVEL_WARNING, "refused pid %u (uid %u) a recording: %s", connection->peer.pid,
                connection->peer.uid, error->text);
    (void)message_send(fds[DESCRIPTOR_CONTROL], &status, sizeof status);
    struct deferred_close *deferred = malloc(sizeof *deferred);
    if (!deferred) return false;
    *deferred = (struct deferred_close){{.run = close_descriptors, .context = deferred}, {fds[0], fds[1]}};
    work_queue_add(&connection->server->cleanup_queue, &deferred->item);
    return true;
}

/* ---- The request */

static bool has_option(int fd, int option, int wanted) {
    int value = 0;
    socklen_t size_bytes = sizeof value;
    return getsockopt(fd, SOL_SOCKET, option, &value, &size_bytes) == 0 && value == wanted;
}

static bool handle(struct connection *connection, const struct message *message,
                   const struct world_entry *entry, struct error *error) {
    struct descriptors *received = &connection->received;
    struct record_request request;
    message_read(message, &request, sizeof request);
    request.world[sizeof request.world - 1] = '\0';
    if (received->count != DESCRIPTOR_COUNT ||
        !has_option(received->fds[DESCRIPTOR_CONTROL], SO_DOMAIN, AF_UNIX) ||
        !has_option(received->fds[DESCRIPTOR_CONTROL], SO_TYPE, SOCK_SEQPACKET))
        return error_set_status(error, JOSTLE_E_MISMATCH,
                                "a request to record lacks its output and control socket");
    if (!start(connection, &request, entry, error) && !reject(connection, error)) return false;
    received->count = 0;
    return true;
}

bool on_record_named_world(struct connection *connection, const struct message *message,
                           struct error *error) {
    if (!handle(connection, message, NULL, error)) return false;
    connection_drop(connection, NULL);
    return true;
}

bool on_record_own_world(struct connection *connection, const struct message *message, struct error *error) {
    struct world_client *client = connection->state;
    if (client->has_asked_to_record)
        return error_set_status(error, JOSTLE_E_MISMATCH, "a request to record is repeated");
    client->has_asked_to_record = true;
    return handle(connection, message, client->entry, error);
}
