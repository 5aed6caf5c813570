/* The back end of libjostle. It connects a world to the daemon, and reconnects it after a restart.
 * Reconnecting is a state machine that never blocks, so a game that only polls gets through a restart too. */
#include "client/lib/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "client/lib/daemon/link.h"
#include "client/lib/error.h"
#include "client/lib/levels.h"
#include "shm/base/clock.h"

#define RETRY_NS (10 * NS_PER_MS)
#define MIN_REPLY_NS NS_PER_S /* a request that was just sent gets this long, even after the timeout */
#define DISCONNECT_NS (250 * NS_PER_MS)

/* Returns false in a forked child. */
static bool is_opener(const struct link *link) { return getpid() == link->opener; }

/* ---- Descriptors */

/* 0 stops the timer. Either way it is no longer readable. */
static void set_timer(struct link *link, uint64_t at_ns) {
    if (at_ns == 0 && !link->is_timer_set) return;
    const struct itimerspec setting = {.it_value = timespec_from_ns(at_ns)};
    (void)timerfd_settime(link->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    link->is_timer_set = at_ns != 0;
}

void backend_signal(struct backend *backend) {
    set_timer(link_of(backend), 1);
    /* Even a timer that is set in the past expires only at the next timer interrupt, some microseconds later.
     */
    await_readable(link_of(backend)->timer_fd, NO_DEADLINE);
}

static bool watch(const struct link *link, int fd) {
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(link->base.poll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void drop_connection(struct link *link) {
    /* Closing alone would leave the socket in the set while a forked child has a copy. */
    (void)epoll_ctl(link->base.poll_fd, EPOLL_CTL_DEL, link->socket, NULL);
    close(link->socket);
    link->socket = -1;
    link->state = LINK_DOWN;
    uploads_reset(&link->uploads, &link->base.levels, link->path.text);
}

static void release_token(struct link *link, bool is_holder) {
    if (link->token_fd < 0) return;
    /* Closing alone would keep the token's lock while a forked child has a copy. */
    const struct flock whole = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (is_holder) (void)fcntl(link->token_fd, F_OFD_SETLK, &whole);
    close(link->token_fd);
    link->token_fd = -1;
}

/* ---- The handshake: hello, welcome, attach, attached */

/* Takes ownership of the socket. */
static jostle_status send_hello(struct link *link, int socket) {
    if (!watch(link, socket)) {
        const jostle_status status = client_fail_errno("watch the daemon's socket");
        close(socket);
        return status;
    }
    link->socket = socket;
    link->state = LINK_AWAITS_WELCOME;
    link->request_ns = monotonic_ns();
    /* If the hello cannot be sent, shutting down makes the daemon close the connection, which ends this
     * attempt. */
    if (message_send_optional_fd(socket, &link->hello, sizeof link->hello, link->token_fd) != 0)
        (void)shutdown(socket, SHUT_WR);
    return JOSTLE_OK;
}

static jostle_status accept_first_welcome(struct link *link, const struct welcome *welcome) {
    struct backend *base = &link->base;
    struct error error;
    base->params = welcome->params;
    base->simulation_version = welcome->simulation_version;
    base->settings_hash = welcome->settings_hash;
    if (!world_params_finish(&base->params, link->hello.name[0] != '\0', &error))
        return client_fail(JOSTLE_E_MISMATCH, "the daemon offers a world that cannot be: %s", error.text);
    /* From now on the hello asks any daemon for exactly this world. */
    link->hello.is_resuming = 1;
    link->hello.simulation_version = base->simulation_version;
    link->hello.params = base->params;
    base->ring = ring_layout(base->params.ring_slots, &base->params.capacity);
    return segment_create_ring(&base->ring, link->segments, &error)
               ? JOSTLE_OK
               : client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
}

static jostle_status check_later_welcome(const struct link *link, const struct welcome *welcome) {
    if (welcome->simulation_version == link->base.simulation_version &&
        welcome->settings_hash == link->base.settings_hash)
        return JOSTLE_OK;
    return client_fail(JOSTLE_E_MISMATCH,
                       "the daemon now at %s would give other results: it has simulation_version %u and this "
                       "world has %u; open a new world",
                       link->path.text, welcome->simulation_version, link->base.simulation_version);
}

static jostle_status send_attach(struct link *link) {
    const struct attach attach = {.type = MESSAGE_ATTACH,
                                  .progress = ring_progress(&link->base.ring),
                                  .last_level_id = link->base.levels.last_id};
    const int fds[RING_SEGMENT_COUNT] = {link->segments[RING_INPUT].fd, link->segments[RING_OUTPUT].fd};
    const int err = message_send_fds(link->socket, &attach, sizeof attach, fds, RING_SEGMENT_COUNT);
    if (err && err != -EPIPE && err != -ECONNRESET)
        return client_fail(JOSTLE_E_SYSTEM, "cannot pass memory to the daemon: %s", strerror(-err));
    link->state = LINK_AWAITS_ATTACHED;
    link->request_ns = monotonic_ns();
    return JOSTLE_OK;
}

static jostle_status on_welcome(struct link *link, const struct message *message) {
    struct welcome welcome;
    if (message->type != MESSAGE_WELCOME || !message_read(message, &welcome, sizeof welcome))
        return client_fail_message(message);
    jostle_status status =
        link->hello.is_resuming ? check_later_welcome(link, &welcome) : accept_first_welcome(link, &welcome);
    link->world_key = welcome.world_key;
    if (status == JOSTLE_OK) status = env_recording_request(&link->recording, link->socket);
    return status == JOSTLE_OK ? send_attach(link) : status;
}

static jostle_status on_attached(struct link *link, const struct message *message) {
    /* Another member can start a frame before the daemon has replied to this one. */
    if (message->type == MESSAGE_SOLVED) return JOSTLE_OK;
    if (message->type != MESSAGE_ATTACHED) return client_fail_message(message);
    link->state = LINK_UP;
    link->timeout = (struct timeout){0};
    /* The daemon has not been told of frames that were submitted during the handshake. */
    (void)message_send_type(link->socket, MESSAGE_SUBMITTED);
    return JOSTLE_OK;
}

static jostle_status on_token(struct link *link, const struct message *message,
                              struct descriptors *received) {
    struct token_message token;
    if (received->truncated)
        return client_fail(JOSTLE_E_SYSTEM,
                           "a shared world needs one more descriptor; raise the limit on open files");
    if (received->count != 1 || !message_read(message, &token, sizeof token))
        return client_fail_message(message);
    release_token(link, true);
    link->token_fd = received->fds[--received->count];
    link->hello.token_index = token.index;
    return JOSTLE_OK;
}

/* ---- Receiving */

static jostle_status on_message(struct link *link, const struct message *message,
                                struct descriptors *received) {
    if (message->type == MESSAGE_REJOIN_TOKEN) return on_token(link, message, received);
    if (link->state == LINK_AWAITS_WELCOME) return on_welcome(link, message);
    if (link->state == LINK_AWAITS_ATTACHED) return on_attached(link, message);
    if (message->type == MESSAGE_SOLVED) return JOSTLE_OK;
    return message->type == MESSAGE_LEVEL_REPLY &&
                   uploads_accept_reply(&link->uploads, &link->base.levels, message)
               ? JOSTLE_OK
               : client_fail_message(message);
}

/* Losing the daemon is not an error here, because backend_reconnect_or_upload reconnects. */
static jostle_status receive_one(struct link *link, bool block, bool *has_received) {
    struct message message;
    struct descriptors descriptors;
    descriptors.count = 0;
    descriptors.truncated = false;
    /* Only a shared world is sent descriptors. */
    const int err = message_receive(link->socket, block, &message, link->hello.name[0] ? &descriptors : NULL);
    *has_received = err == 0;
    if (err == -EAGAIN) return JOSTLE_OK;
    const jostle_status status = err ? JOSTLE_E_UNAVAILABLE : on_message(link, &message, &descriptors);
    while (descriptors.count > 0) close(descriptors.fds[--descriptors.count]);
    if (status != JOSTLE_OK) drop_connection(link);
    if (status == JOSTLE_OK || status == JOSTLE_E_UNAVAILABLE) return JOSTLE_OK;
    link->timeout = (struct timeout){0}; /* a daemon did answer, so the next wait gets a new timeout */
    return status;
}

jostle_status backend_drain(struct backend *backend) {
    struct link *link = link_of(backend);
    set_timer(link, 0);
    jostle_status status = JOSTLE_OK;
    for (bool has_received = true; has_received && link->state != LINK_DOWN;)
        status = receive_one(link, false, &has_received);
    return status;
}

jostle_status backend_sleep(struct backend *backend, uint64_t deadline_ns, bool *is_drained) {
    struct link *link = link_of(backend);
    /* The usual wait costs one system call. */
    if (link->state == LINK_UP && deadline_ns == NO_DEADLINE && !link->is_timer_set)
        return receive_one(link, true, is_drained);
    await_readable(backend->poll_fd, deadline_ns);
    *is_drained = false;
    return JOSTLE_OK;
}

/* ---- Reconnecting */

static jostle_status start_attempt(struct link *link, uint64_t now_ns) {
    link->is_last_attempt = timeout_update(&link->timeout);
    const int socket = connect_once(&link->path);
    if (socket >= 0) return send_hello(link, socket);
    if (link->is_last_attempt)
        return client_fail(
            JOSTLE_E_UNAVAILABLE,
            "the daemon at %s went away and none has come in %d seconds; start it with `jostled "
            "--socket %s`, then wait again",
            link->path.text, TIMEOUT_S, link->path.text);
    set_timer(link, now_ns + RETRY_NS);
    return JOSTLE_OK;
}

/* The connection is kept even after the timeout. The daemon may have the segments already, and attaching them
 * on a second connection would set two solvers to work on one ring. */
static jostle_status await_reply(struct link *link, uint64_t now_ns) {
    const uint64_t min_deadline_ns = link->request_ns + MIN_REPLY_NS;
    const bool is_over = timeout_update(&link->timeout);
    if (is_over && now_ns >= min_deadline_ns) return fail_unanswered(&link->path, -ETIMEDOUT);
    set_timer(link, is_over ? min_deadline_ns : link->timeout.deadline_ns);
    return JOSTLE_OK;
}

/* A socket may accept and close connections for ever, as systemd's does for a daemon that cannot start. So a
 * failed attempt is followed by a pause, or by giving up. */
static jostle_status end_attempt(struct link *link, uint64_t now_ns) {
    link->request_ns = 0;
    if (link->is_last_attempt) return fail_unanswered(&link->path, -ECONNRESET);
    set_timer(link, now_ns + RETRY_NS);
    return JOSTLE_OK;
}

static void send_levels(struct link *link, jostle_level *wanted) {
    if (!uploads_send_next(&link->uploads, &link->base.levels, link->socket, wanted))
        set_timer(link, monotonic_ns() + RETRY_NS);
}

static jostle_status upload_levels(struct link *link, jostle_level *wanted) {
    /* Dropping destroyed levels first frees their quota for this one. A destroyed `wanted` could be freed
     * too. */
    if (wanted && wanted->state == LEVEL_NOT_SENT && !wanted->is_destroyed) levels_collect(&link->base);
    send_levels(link, wanted);
    if (wanted && wanted->base && wanted->base->state == LEVEL_REFUSED) wanted = wanted->base;
    if (!wanted || wanted->state != LEVEL_REFUSED) return JOSTLE_OK;
    if (wanted->is_built) level_set_state(&link->base.levels, wanted, LEVEL_NOT_SENT);
    return client_fail_error(&wanted->error);
}

jostle_status backend_reconnect_or_upload(struct backend *backend, jostle_level *level) {
    struct link *link = link_of(backend);
    if (link->state == LINK_UP) return upload_levels(link, level);
    const uint64_t now_ns = monotonic_ns();
    if (link->timeout.deadline_ns == 0) {
        link->timeout = timeout_begin();
        link->request_ns = 0;
    }
    if (link->state == LINK_DOWN) {
        if (link->request_ns) return end_attempt(link, now_ns);
        const jostle_status status = start_attempt(link, now_ns);
        if (link->state == LINK_DOWN) return status;
    }
    return await_reply(link, now_ns);
}

bool backend_is_ready(const struct backend *backend) {
    return ((const struct link *)backend)->state == LINK_UP;
}

/* ---- Frames and levels */

void backend_submit(struct backend *backend, jostle_level *const levels[], uint32_t level_count) {
    (void)levels, (void)level_count;
    struct link *link = link_of(backend);
    /* The send can fail safely. A full socket holds earlier notices for the daemon, and a closed one is
     * readable. */
    if (link->state == LINK_UP)
        (void)message_send_type(link->socket, MESSAGE_SUBMITTED);
    else
        backend_signal(backend);
}

void backend_start_builds(struct backend *backend) {
    if (backend_is_ready(backend)) send_levels(link_of(backend), NULL);
}

bool backend_try_drop_level(struct backend *backend, const jostle_level *level) {
    const struct link *link = link_of(backend);
    const struct level_drop drop = {.type = MESSAGE_LEVEL_DROP, .level_id = level->id};
    return level->state != LEVEL_HELD || !is_opener(link) ||
           message_send(link->socket, &drop, sizeof drop) == 0;
}

jostle_status backend_check_recording(struct backend *backend) {
    return env_recording_check(&link_of(backend)->recording, is_opener(link_of(backend)));
}

jostle_status backend_save_flight_recording(struct backend *backend, int fd) {
    return remote_flight_recorder_save(&link_of(backend)->path, link_of(backend)->world_key, fd);
}

/* The daemon's configuration decides its threads. */
void backend_set_threads(uint32_t count) { (void)count; }

void backend_set_job_system(const jostle_job_system *jobs) { (void)jobs; }

bool backend_help(struct backend *backend, uint64_t sequence, uint64_t deadline_ns) {
    (void)backend, (void)sequence, (void)deadline_ns;
    return false;
}

const char *backend_why_not_ready(void) { return "; the daemon is away"; }

/* ---- Opening and closing */

static jostle_status make_poll_set(struct link *link) {
    link->base.poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (link->base.poll_fd < 0) return client_fail_errno("make an epoll descriptor");
    link->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return link->timer_fd >= 0 && watch(link, link->timer_fd) ? JOSTLE_OK : client_fail_errno("make a timer");
}

/* Having no daemon is an error at once. If the daemon dies during the handshake, the link reconnects as
 * usual. */
static jostle_status connect_first(struct link *link) {
    int socket = -1;
    link->timeout = timeout_begin();
    jostle_status status = connect_before(&link->path, monotonic_ns() + TIMEOUT_S * NS_PER_S, &socket);
    if (status == JOSTLE_OK) status = send_hello(link, socket);
    while (status == JOSTLE_OK && link->state != LINK_UP) {
        status = backend_reconnect_or_upload(&link->base, NULL);
        if (status != JOSTLE_OK) break;
        await_readable(link->base.poll_fd, NO_DEADLINE);
        status = backend_drain(&link->base);
    }
    return status;
}

static struct hello make_hello(const jostle_options *options, const struct world_params *requested) {
    struct hello hello = {.type = MESSAGE_HELLO,
                          .magic = PROTOCOL_MAGIC,
                          .protocol_version = PROTOCOL_VERSION,
                          .simulation_version = options->simulation_version,
                          .members = options->members,
                          .params = *requested};
    if (options->name) (void)snprintf(hello.name, sizeof hello.name, "%s", options->name);
    if (options->preset) (void)snprintf(hello.preset, sizeof hello.preset, "%s", options->preset);
    return hello;
}

jostle_status backend_open(const jostle_options *options, const struct world_params *requested,
                           struct backend **backend) {
    struct link *link = malloc(sizeof *link);
    if (!link) return client_fail_errno("allocate a world");
    *link = (struct link){.base = {.socket = link->path.text, .poll_fd = -1},
                          .socket = -1,
                          .timer_fd = -1,
                          .token_fd = -1,
                          .opener = getpid(),
                          .hello = make_hello(options, requested)};
    jostle_status status = resolve_socket(options->socket, &link->path);
    if (status == JOSTLE_OK) status = env_recording_init(&link->recording);
    if (status == JOSTLE_OK) status = make_poll_set(link);
    if (status == JOSTLE_OK) status = connect_first(link);
    if (status == JOSTLE_OK) status = env_recording_confirm(&link->recording);
    if (status == JOSTLE_OK)
        *backend = &link->base;
    else
        backend_close(&link->base);
    return status;
}

void backend_close(struct backend *backend) {
    struct link *link = link_of(backend);
    release_token(link, is_opener(link));
    if (link->socket >= 0) {
        /* The daemon closes its end once the world's quota is free for the next jostle_open. */
        if (is_opener(link)) shut_down_and_wait(link->socket, DISCONNECT_NS);
        close(link->socket);
    }
    env_recording_end(&link->recording, is_opener(link));
    if (link->timer_fd >= 0) close(link->timer_fd);
    if (backend->poll_fd >= 0) close(backend->poll_fd);
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) segment_release(&link->segments[i]);
    levels_free_all(backend);
    free(link);
}
