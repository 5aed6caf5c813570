#include "client/lib/link.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "client/lib/handshake.h"
#include "client/lib/level_pack.h"
#include "shm/base/clock.h"
#include "shm/protocol/message.h"

#define TIMEOUT_NS (TIMEOUT_S * NS_PER_S)
#define REDIAL_NS (10 * NS_PER_MS)
/* A daemon that has just been asked gets this long, even when timeout has run out. */
#define ANSWER_NS NS_PER_S
#define GOODBYE_NS (250 * NS_PER_MS)

/* ---- Descriptors */

/* 0 stops it. Either way it is no longer readable. */
static void set_timer(struct link *link, uint64_t at_ns) {
    if (at_ns == 0 && !link->timer_set) return;
    const struct itimerspec setting = {.it_value = timespec_from_ns(at_ns)};
    (void)timerfd_settime(link->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    link->timer_set = at_ns != 0;
}

void link_ring(struct link *link) {
    set_timer(link, 1);
    /* Even a timer set to the past rings only with the next timer interrupt, some microseconds on. */
    await_readable(link->timer_fd, NO_DEADLINE);
}

static bool watch(const struct link *link, int fd) {
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(link->poll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void hang_up(struct link *link) {
    /* A forked child's copy would keep the socket in the set. */
    (void)epoll_ctl(link->poll_fd, EPOLL_CTL_DEL, link->socket, NULL);
    close(link->socket);
    link->socket = -1;
    link->state = LINK_DOWN;
    offers_lose_daemon(&link->offers);
}

/* ---- Levels */

jostle_status link_require(const struct link *link, uint64_t feature, const char *what) {
    if (link->welcome.features & feature) return JOSTLE_OK;
    return client_fail(JOSTLE_E_MISMATCH,
                       "the daemon that opened this world is too old for %s; upgrade jostled at %s, and open "
                       "a new world",
                       what, link->path.text);
}

jostle_status link_add_level(struct link *link, const jostle_geometry *geometry, jostle_level **level) {
    int fd = -1;
    uint64_t blob_bytes = 0;
    jostle_status status = link_require(link, FEATURE_LEVELS, "levels");
    if (status == JOSTLE_OK) status = level_pack(geometry, &fd, &blob_bytes);
    if (status != JOSTLE_OK) return status;
    *level = offers_add(&link->offers, fd, blob_bytes);
    if (*level) return JOSTLE_OK;
    close(fd);
    return client_fail(JOSTLE_E_SYSTEM, "cannot allocate a level");
}

jostle_status link_check_recording(struct link *link) {
    return autorecord_check(&link->record, getpid() == link->opener);
}

void link_sweep_levels(struct link *link) {
    offers_sweep(&link->offers, link->socket, link->opener, ring_solved(&link->ring));
}

/* The sweep comes first, so that the room of destroyed levels is free for this one. It must not free
 * this one itself. */
static jostle_status offer_levels(struct link *link, jostle_level *wanted) {
    if (wanted && wanted->state == LEVEL_UNOFFERED && !wanted->destroyed) link_sweep_levels(link);
    if (!offers_send_next(&link->offers, link->socket, wanted)) set_timer(link, monotonic_ns() + REDIAL_NS);
    if (!wanted || wanted->state != LEVEL_REFUSED) return JOSTLE_OK;
    wanted->state = LEVEL_UNOFFERED;
    return client_fail_refusal(wanted->answer.refusal, wanted->answer.text, sizeof wanted->answer.text);
}

/* ---- Messages */

static jostle_status send_hello(struct link *link, int socket) {
    if (!watch(link, socket)) {
        const jostle_status status = client_fail_errno("watch the daemon's socket");
        close(socket);
        return status;
    }
    link->socket = socket;
    handshake_begin(link);
    return JOSTLE_OK;
}

static jostle_status on_message(struct link *link, const struct message *message,
                                struct descriptors *received) {
    if (message->type == MESSAGE_SEAT) return seat_take(&link->seat, message, received);
    if (link->state != LINK_UP) return handshake_continue(link, message);
    if (message->type == MESSAGE_LEVEL_ANSWER && offers_take_answer(&link->offers, message)) return JOSTLE_OK;
    /* Any other message only says to look at the fence. */
    const bool is_fault = message->type == MESSAGE_LEVEL_ANSWER || message->type == MESSAGE_REFUSAL;
    return is_fault ? client_fail_message(message) : JOSTLE_OK;
}

/* ---- Opening and closing */

static jostle_status make_poll_set(struct link *link) {
    link->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (link->poll_fd < 0) return client_fail_errno("make an epoll descriptor");
    link->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (link->timer_fd < 0 || !watch(link, link->timer_fd)) return client_fail_errno("make a timer");
    return JOSTLE_OK;
}

/* A daemon that dies before it has answered is sought again, as it would be later. */
static jostle_status shake_hands(struct link *link) {
    int socket = -1;
    link->timeout = timeout_begin();
    jostle_status status = dial_patiently(&link->path, monotonic_ns() + TIMEOUT_NS, &socket);
    if (status == JOSTLE_OK) status = send_hello(link, socket);
    while (status == JOSTLE_OK && link->state != LINK_UP) {
        status = link_advance(link, NULL);
        if (status != JOSTLE_OK) break;
        await_readable(link->poll_fd, NO_DEADLINE);
        status = link_drain(link);
    }
    return status;
}

jostle_status link_open(struct link *link, const struct socket_path *path, const struct hello *hello) {
    *link = (struct link){.socket = -1,
                          .timer_fd = -1,
                          .poll_fd = -1,
                          .seat.fd = -1,
                          .opener = getpid(),
                          .path = *path,
                          .hello = *hello};
    jostle_status status = autorecord_init(&link->record);
    if (link->record.path) link->hello.features |= FEATURE_RECORDING;
    if (status == JOSTLE_OK) status = make_poll_set(link);
    if (status == JOSTLE_OK) status = shake_hands(link);
    if (status == JOSTLE_OK) status = autorecord_confirm(&link->record);
    if (status != JOSTLE_OK) link_close(link);
    return status;
}

/* The daemon hangs up once the world's share of the capacity is free for the next jostle_open. */
void link_close(struct link *link) {
    seat_give_up(&link->seat, getpid() == link->opener);
    if (link->socket >= 0) {
        if (getpid() == link->opener) say_goodbye(link->socket, GOODBYE_NS);
        close(link->socket);
    }
    autorecord_end(&link->record, getpid() == link->opener);
    if (link->timer_fd >= 0) close(link->timer_fd);
    if (link->poll_fd >= 0) close(link->poll_fd);
    for (int role = 0; role < SEGMENT_COUNT; role++) segment_release(&link->segments[role]);
    offers_free(&link->offers);
}

/* ---- Life */

void link_announce(struct link *link) {
    /* If the socket is full, the daemon has announcements to read. If it is dead, it is readable. */
    if (link->state == LINK_UP)
        (void)message_send_type(link->socket, MESSAGE_SUBMITTED);
    else
        link_ring(link);
}

/* Losing the daemon is no failure: link_advance seeks another. */
static jostle_status receive_one(struct link *link, bool block, bool *received) {
    struct message message;
    struct descriptors descriptors;
    descriptors.count = 0;
    descriptors.truncated = false;
    /* Only a named world is sent descriptors. */
    const int err = message_receive(link->socket, block, &message, link->hello.name[0] ? &descriptors : NULL);
    *received = err == 0;
    if (err == -EAGAIN) return JOSTLE_OK;
    const jostle_status status = err ? JOSTLE_E_UNAVAILABLE : on_message(link, &message, &descriptors);
    while (descriptors.count > 0) close(descriptors.fds[--descriptors.count]);
    if (status != JOSTLE_OK) hang_up(link);
    if (status == JOSTLE_OK || status == JOSTLE_E_UNAVAILABLE) return JOSTLE_OK;
    link->timeout = (struct timeout){0}; /* a daemon did come, so the next wait asks afresh */
    return status;
}

jostle_status link_drain(struct link *link) {
    set_timer(link, 0);
    jostle_status status = JOSTLE_OK;
    for (bool received = true; received && link->state != LINK_DOWN;)
        status = receive_one(link, false, &received);
    return status;
}

static jostle_status redial(struct link *link, uint64_t now_ns) {
    link->is_last_attempt = timeout_update(&link->timeout);
    const int socket = dial(&link->path);
    if (socket >= 0) return send_hello(link, socket);
    if (link->is_last_attempt)
        return client_fail(
            JOSTLE_E_UNAVAILABLE,
            "the daemon at %s went away and none has come in %d seconds; start it with `jostled "
            "--socket %s`, then wait again",
            link->path.text, TIMEOUT_S, link->path.text);
    set_timer(link, now_ns + REDIAL_NS);
    return JOSTLE_OK;
}

/* The connection is kept even after giving up. The daemon may have the segments already, and offering them
 * again before it hangs up would set two solvers to work on them. */
static jostle_status await_answer(struct link *link, uint64_t now_ns) {
    const uint64_t answer_ns = link->asked_ns + ANSWER_NS;
    const bool is_over = timeout_update(&link->timeout);
    if (is_over && now_ns >= answer_ns) return fail_unanswered(&link->path, -ETIMEDOUT);
    set_timer(link, is_over ? answer_ns : link->timeout.deadline_ns);
    return JOSTLE_OK;
}

/* A socket may accept and hang up for ever, as systemd's does for a daemon that cannot start. So an attempt
 * that has come to nothing is followed by a pause, or by giving up. */
static jostle_status end_attempt(struct link *link, uint64_t now_ns) {
    link->asked_ns = 0;
    if (link->is_last_attempt) return fail_unanswered(&link->path, -ECONNRESET);
    set_timer(link, now_ns + REDIAL_NS);
    return JOSTLE_OK;
}

jostle_status link_advance(struct link *link, jostle_level *wanted) {
    if (link->state == LINK_UP) return offer_levels(link, wanted);
    const uint64_t now_ns = monotonic_ns();
    if (link->timeout.deadline_ns == 0) {
        link->timeout = timeout_begin();
        link->asked_ns = 0;
    }
    if (link->state == LINK_DOWN) {
        if (link->asked_ns) return end_attempt(link, now_ns);
        const jostle_status status = redial(link, now_ns);
        if (link->state == LINK_DOWN) return status;
    }
    return await_answer(link, now_ns);
}

jostle_status link_sleep(struct link *link, uint64_t deadline_ns, bool *drained) {
    /* The usual wait costs one system call. */
    if (link->state == LINK_UP && deadline_ns == NO_DEADLINE && !link->timer_set)
        return receive_one(link, true, drained);
    await_readable(link->poll_fd, deadline_ns);
    *drained = false;
    return JOSTLE_OK;
}
