#include "daemon/server/record_request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/access.h"
#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "daemon/server/studio.h"
#include "daemon/server/world_memory.h"

enum { DESCRIPTOR_FILE, DESCRIPTOR_LINE, DESCRIPTOR_COUNT };
enum { KNOWN_FLAGS = RECORD_RESULTS_ONLY | RECORD_PROGRESS | RECORD_LIVE };

/* ---- Which world */

/* Those who could join it. A pattern of shared_names never opens a private world. */
static bool may_see(const struct connection *connection, const struct listing *listing) {
    const struct credentials *caller = &connection->credentials;
    return listing->name[0] ? access_allows(&connection->server->setup.config->shared_names, listing->name,
                                            listing->owner, caller)
                            : credentials_own(caller, listing->owner);
}

static bool is_called(const struct listing *listing, const char *word, bool by_id) {
    char id[24];
    (void)snprintf(id, sizeof id, "%" PRIu64, listing->id);
    return word[0] && strcmp(by_id ? id : listing->name, word) == 0;
}

static jostle_status find_world(const struct connection *connection, const char *word, struct listing **found,
                                struct error *error) {
    const struct listing *forbidden = NULL;
    for (int by_id = 0; by_id <= 1; by_id++)
        for (struct listing *listing = TAILQ_FIRST(&connection->server->directory.listings); listing;
             listing = TAILQ_NEXT(listing, link)) {
            if (!is_called(listing, word, by_id)) continue;
            *found = listing;
            if (may_see(connection, listing)) return JOSTLE_OK;
            forbidden = listing;
        }
    if (forbidden && connection->credentials.is_unmapped)
        error_set(error, "the world \"%s\" is not shared, and " UNMAPPED_CAUSE, word);
    else if (forbidden)
        error_set(error, "the world \"%s\" belongs to another user; run as that user", word);
    else
        error_set(error, "no world has the name or number \"%s\"; `jostlectl status` lists them", word);
    return forbidden ? JOSTLE_E_DENIED : JOSTLE_E_NOT_FOUND;
}

/* ---- Beginning */

static bool has_room(const struct server *server, uid_t user, struct error *error) {
    const struct config *config = server->setup.config;
    if (studio_count(server->studio, EVERY_USER) >= config->capacity.recordings)
        return error_set(error, "the daemon has its limit of %u recordings; raise capacity.recordings",
                         config->capacity.recordings);
    const uint32_t share = user_limits(config, user_is_admin(user)).recordings;
    return studio_count(server->studio, user) < share ||
           error_set(error, "user %u has its limit of %u recordings; raise per_user.recordings", user, share);
}

struct file_name {
    char text[512];
};

/* For the log: a game takes another name if its file is taken, and has no way to say which. */
static struct file_name name_of(int fd) {
    struct file_name name = {{0}};
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, name.text, sizeof name.text - 1) > 0 ? name : (struct file_name){"its file"};
}

static jostle_status begin(const struct connection *connection, const struct record_request *request,
                           struct error *error) {
    if (request->flags & ~(uint32_t)KNOWN_FLAGS) {
        error_set(error, "the request to record has unknown flags");
        return JOSTLE_E_MISMATCH;
    }
    struct listing *listing = connection->listing;
    const jostle_status refusal =
        listing ? JOSTLE_OK : find_world(connection, request->world, &listing, error);
    if (refusal) return refusal;
    if (!has_room(connection->server, connection->peer.uid, error) ||
        !world_memory_admits_recording(connection, listing, error))
        return JOSTLE_E_CAPACITY;

    struct recorder_setup setup = {
        .fanout = world_fanout(listing->world),
        .world = describe_recorded_world(&listing->params.settings, listing->name),
        .is_results_only = request->flags & RECORD_RESULTS_ONLY,
        .is_live = request->flags & RECORD_LIVE,
        .max_frames = request->max_frames,
        .queue_bytes = (size_t)connection->server->setup.config->capacity.recording_queue_mib << 20,
        .fd = connection->received.fds[DESCRIPTOR_FILE],
        .stop_fd = connection->received.fds[DESCRIPTOR_LINE]};
    setup.world.max_rate = request->max_rate;
    const struct file_name name = name_of(setup.fd);
    if (!studio_start(connection->server->studio, &setup, request->flags & RECORD_PROGRESS,
                      connection->peer.uid, listing->id, error))
        return JOSTLE_E_SYSTEM;
    log_limited(LEVEL_INFO, "world %" PRIu64 " is being recorded by pid %d (uid %u) to %s", listing->id,
                connection->peer.pid, connection->peer.uid, name.text);
    return JOSTLE_OK;
}

/* ---- Declining */

struct leftovers {
    struct chore chore;
    int fds[DESCRIPTOR_COUNT];
};

static void close_leftovers(void *context) {
    struct leftovers *leftovers = context;
    for (int i = 0; i < DESCRIPTOR_COUNT; i++) close(leftovers->fds[i]);
    free(leftovers);
}

/* False if the connection must keep the descriptors, for lack of memory. */
static bool decline(const struct connection *connection, jostle_status refusal, const char *text) {
    const int *fds = connection->received.fds;
    struct record_status news = {.type = MESSAGE_RECORD_STATUS, .state = RECORD_ENDED, .status = refusal};
    (void)snprintf(news.text, sizeof news.text, "%.*s", (int)sizeof news.text - 1, text);
    log_limited(LEVEL_WARNING, "refused pid %d (uid %u) a recording: %s", connection->peer.pid,
                connection->peer.uid, text);
    (void)message_send(fds[DESCRIPTOR_LINE], &news, sizeof news);
    struct leftovers *leftovers = malloc(sizeof *leftovers);
    if (!leftovers) return false;
    *leftovers = (struct leftovers){{.run = close_leftovers, .context = leftovers}, {fds[0], fds[1]}};
    janitor_add(&connection->server->janitor, &leftovers->chore);
    return true;
}

/* ---- The request */

static bool has_option(int fd, int option, int wanted) {
    int value = 0;
    socklen_t size_bytes = sizeof value;
    return getsockopt(fd, SOL_SOCKET, option, &value, &size_bytes) == 0 && value == wanted;
}

static bool is_well_formed(const struct connection *connection, const struct record_request *request) {
    const struct descriptors *received = &connection->received;
    return request->magic == PROTOCOL_MAGIC && !connection->has_asked_to_record &&
           received->count == DESCRIPTOR_COUNT &&
           has_option(received->fds[DESCRIPTOR_LINE], SO_DOMAIN, AF_UNIX) &&
           has_option(received->fds[DESCRIPTOR_LINE], SO_TYPE, SOCK_SEQPACKET);
}

jostle_status on_record(struct connection *connection, const struct message *message, struct error *error) {
    struct record_request request;
    message_read(message, &request, sizeof request);
    request.world[sizeof request.world - 1] = '\0';
    if (!is_well_formed(connection, &request)) {
        error_set(error, "a request to record is malformed or repeated, or lacks its file and line");
        return JOSTLE_E_MISMATCH;
    }
    connection->has_asked_to_record = true;
    const jostle_status refusal = begin(connection, &request, error);
    if (refusal && !decline(connection, refusal, error->text)) return refusal;
    connection->received.count = 0;
    if (!connection->listing) connection_drop(connection, NULL);
    return JOSTLE_OK;
}
