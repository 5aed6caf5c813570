#include "client/store_link.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/dial.h"
#include "client/error.h"
#include "shm/clock.h"

#define PATIENCE_NS (PATIENCE_S * NS_PER_S)
enum { REDIAL_MS = 10 };

/* ---- One exchange. JOSTLE_E_UNAVAILABLE means that the connection has ended. */

static void hang_up(struct store_link *link) {
    if (link->socket >= 0) close(link->socket);
    link->socket = -1;
    link->lost_rows |= link->holds_rows;
    link->holds_rows = false;
}

static void take_component(struct store_link *link, const struct message *message) {
    struct store_component given;
    message_read(message, &given, sizeof given);
    if (given.index > link->info.component_count || given.index >= JOSTLE_MAX_COMPONENTS) return;
    given.component.name[sizeof given.component.name - 1] = '\0';
    link->components[given.index] = given.component;
    link->info.component_count = given.index + 1;
}

static void take_figures(jostle_store_info *info, const struct store_figures *figures) {
    info->flags = figures->flags;
    info->owner = figures->owner;
    info->commit = figures->commit;
    info->saved_commit = figures->saved_commit;
    info->entity_count = figures->entity_count;
    info->entity_limit = figures->entity_limit;
    info->chunk_count = figures->chunk_count;
    info->memory_bytes = figures->memory_bytes;
    info->file_bytes = figures->file_bytes;
    info->handle_count = figures->handle_count;
    info->region_count = figures->region_count;
}

static int receive(const struct store_link *link, const struct store_call *call, struct message *message) {
    struct descriptors received;
    received.count = 0;
    int error = -EAGAIN;
    while (error == -EAGAIN)
        error = message_receive(link->socket, true, message, call->received_fd ? &received : NULL);
    if (!error && received.count == 1 && message->type == MESSAGE_STORE_REPLY)
        *call->received_fd = received.fds[--received.count];
    while (received.count > 0) close(received.fds[--received.count]);
    return error;
}

static jostle_status await_reply(struct store_link *link, const struct store_call *call) {
    for (;;) {
        struct message message;
        const int error = receive(link, call, &message);
        if (error || message.type == MESSAGE_REFUSAL) {
            hang_up(link);
            return error ? fail_unanswered(&link->path, error) : client_fail_message(&message);
        }
        if (message.type == MESSAGE_STORE_REPLY) {
            message_read(&message, &link->reply, sizeof link->reply);
            break;
        }
        if (message.type == MESSAGE_STORE_COMPONENT)
            take_component(link, &message);
        else if (call->listen)
            call->listen(call->context, &message);
    }
    const struct store_reply *reply = &link->reply;
    if (reply->figures.epoch) take_figures(&link->info, &reply->figures);
    if (reply->refusal == REFUSAL_UNAVAILABLE) hang_up(link);
    return reply->refusal ? client_fail_refusal(reply->refusal, reply->text, sizeof reply->text) : JOSTLE_OK;
}

/* With no request there would be no answer to wait for, so a send that fails ends the connection. */
static void send_request(const struct store_link *link, const struct store_call *call, int fd) {
    const int error = message_send_with(link->socket, call->request, call->size_bytes, fd);
    if (error) (void)shutdown(link->socket, SHUT_WR);
}

static jostle_status exchange(struct store_link *link, const struct store_call *call, int fd) {
    send_request(link, call, fd);
    return await_reply(link, call);
}

static jostle_status offer_memory(struct store_link *link, uint64_t size_bytes) {
    if (size_bytes > link->memory.size_bytes) {
        struct segment larger;
        struct problem problem;
        if (!segment_create(SEGMENT_REGION, size_bytes, &larger, &problem))
            return client_fail(JOSTLE_E_SYSTEM, "%s", problem.text);
        segment_release(&link->memory);
        link->memory = larger;
    }
    const struct store_request offer = {.type = MESSAGE_STORE_MEMORY, .value = link->memory.size_bytes};
    return exchange(link, &(struct store_call){.request = &offer, .size_bytes = sizeof offer},
                    link->memory.fd);
}

static jostle_status exchange_with_memory(struct store_link *link, const struct store_call *call) {
    for (;;) {
        jostle_status status = exchange(link, call, -1);
        if (status != JOSTLE_E_CAPACITY || link->socket < 0 || link->reply.needed_bytes == 0) return status;
        status = offer_memory(link, link->reply.needed_bytes);
        if (status != JOSTLE_OK) return status;
    }
}

/* ---- Finding a daemon */

/* A daemon that has just been asked gets a second, even when patience has run out. */
static bool await_answer(int socket, struct patience *patience) {
    const uint64_t answer_ns = monotonic_ns() + NS_PER_S;
    for (struct pollfd answer = {.fd = socket, .events = POLLIN}; poll(&answer, 1, 0) <= 0;) {
        const bool is_over = patience_update(patience);
        if (is_over && monotonic_ns() >= answer_ns) return false;
        await_readable(socket, is_over ? answer_ns : patience->deadline_ns);
    }
    return true;
}

/* Under systemd a socket takes connections even while no daemon can start. */
static jostle_status say_hello(struct store_link *link, const struct store_call *call,
                               struct patience *patience) {
    jostle_status status =
        link->socket >= 0 ? JOSTLE_OK : dial_patiently(&link->path, patience->deadline_ns, &link->socket);
    if (status != JOSTLE_OK) return status;
    send_request(link, call, -1);
    const bool is_answered = await_answer(link->socket, patience);
    status = is_answered ? await_reply(link, call) : fail_unanswered(&link->path, -ETIMEDOUT);
    if (status == JOSTLE_OK) return status;
    /* So that the next open finds the capacity free, and a store that this one created gone. */
    if (link->socket >= 0 && is_answered) say_goodbye(link->socket, PATIENCE_NS);
    hang_up(link);
    return status;
}

static jostle_status seek_daemon(struct store_link *link, const struct store_call *call,
                                 struct patience *patience) {
    for (;;) {
        const bool is_last_attempt = patience_update(patience);
        const jostle_status status = say_hello(link, call, patience);
        if (status != JOSTLE_E_UNAVAILABLE || is_last_attempt) return status;
        (void)poll(NULL, 0, REDIAL_MS);
    }
}

/* A daemon that saved nothing has left the store as this handle last knew it to be saved. */
static jostle_status count_losses(struct store_link *link, const jostle_store_info *before, bool lost_rows) {
    uint64_t kept = link->reply.value ? link->reply.value : before->saved_commit;
    if (kept > link->info.commit) kept = link->info.commit;
    link->info.kept_commit = kept;
    link->info.restart_count++;
    if (kept < before->commit)
        return client_fail(JOSTLE_E_RESTARTED,
                           "the daemon has restarted, and the commits after %" PRIu64
                           " are lost%s; begin again",
                           kept, lost_rows ? ", as is the open region" : "");
    return lost_rows ? client_fail(JOSTLE_E_RESTARTED,
                                   "the daemon has restarted, and the open region is lost; begin again")
                     : JOSTLE_OK;
}

static jostle_status reconnect(struct store_link *link, struct patience *patience) {
    const jostle_store_info before = link->info;
    link->info.component_count = 0;
    const jostle_status status = seek_daemon(
        link, &(struct store_call){.request = &link->hello, .size_bytes = sizeof link->hello}, patience);
    const bool lost_rows = link->lost_rows;
    link->lost_rows = false;
    if (status != JOSTLE_OK) {
        link->info = before;
        return status;
    }
    link->hello.epoch = link->reply.figures.epoch;
    return count_losses(link, &before, lost_rows);
}

/* ---- Life */

jostle_status store_link_open(struct store_link *link, const struct store_call *call) {
    struct patience patience = patience_begin();
    link->opener = getpid();
    link->info.components = link->components;
    /* Only a daemon that was there at first is waited for. */
    jostle_status status = dial_patiently(&link->path, monotonic_ns() + PATIENCE_NS, &link->socket);
    if (status != JOSTLE_OK) return status;
    status = seek_daemon(link, call, &patience);
    link->hello.flags |= JOSTLE_STORE_MUST_EXIST;
    link->hello.terms = link->reply.terms;
    link->hello.epoch = link->reply.figures.epoch;
    return status;
}

/* The daemon hangs up once it has freed the claim and, for a store's last handle, saved it. */
void store_link_close(struct store_link *link) {
    if (link->socket >= 0 && getpid() == link->opener) say_goodbye(link->socket, PATIENCE_NS);
    hang_up(link);
    segment_release(&link->memory);
}

jostle_status store_link_call(struct store_link *link, const struct store_call *call) {
    /* It would commit the parent's rows, or take the parent's answers. */
    if (getpid() != link->opener)
        return client_fail(JOSTLE_E_INVALID,
                           "a forked child can only close its parent's handle; open another");
    jostle_status status = link->socket >= 0 ? exchange_with_memory(link, call) : JOSTLE_E_UNAVAILABLE;
    struct patience patience = patience_begin();
    while (status == JOSTLE_E_UNAVAILABLE && !patience_update(&patience)) {
        status = reconnect(link, &patience);
        if (status != JOSTLE_OK) break;
        status = exchange_with_memory(link, call);
    }
    return status;
}

jostle_status store_link_ask(struct store_link *link, enum store_message_type type, uint64_t value) {
    const struct store_request request = {.type = type, .value = value};
    return store_link_call(link, &(struct store_call){.request = &request, .size_bytes = sizeof request});
}

void store_link_abandon(struct store_link *link) {
    const struct store_request request = {.type = MESSAGE_STORE_ABANDON};
    const bool held = link->holds_rows;
    link->holds_rows = link->lost_rows = false;
    if (held && getpid() == link->opener)
        (void)exchange(link, &(struct store_call){.request = &request, .size_bytes = sizeof request}, -1);
}
