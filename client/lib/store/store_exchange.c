#include "client/lib/store/store_exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "shm/base/clock.h"
#include "shm/base/entropy.h"
#include "shm/base/text.h"

/* Waits of a second each, so that a process which was itself stopped meanwhile counts only one. */
enum { SILENT_WAITS = 9 };

void exchange_hang_up(struct store_link *link) {
    if (link->socket >= 0) close(link->socket);
    link->socket = -1;
    link->is_unanswered = false;
    if (!link->holds_rows || link->has_claim) return;
    link->holds_rows = false;
    link->lost_rows = true;
    link->loss = JOSTLE_E_RESTARTED;
}

/* Without the lock the claim only ends with its daemon. */
void exchange_lock_token(const struct store_link *link, bool locks) {
    struct flock lock = {.l_type = locks ? F_RDLCK : F_UNLCK,
                         .l_whence = SEEK_SET,
                         .l_start = (off_t)link->claim.begin.token,
                         .l_len = 1};
    if (link->claims_fd >= 0 && getpid() == link->opener) (void)fcntl(link->claims_fd, F_OFD_SETLK, &lock);
}

/* ---- Receiving */

static void take_component(struct store_link *link, const struct message *message) {
    struct store_component given;
    message_read(message, &given, sizeof given);
    if (given.index > link->info.component_count || given.index >= JOSTLE_MAX_COMPONENTS) return;
    jostle_component *known = &link->components[given.index];
    given.component.name[sizeof given.component.name - 1] = '\0';
    if (given.index == link->info.component_count)
        link->info.component_count++;
    else if (strcmp(known->name, given.component.name) != 0 ||
             known->size_bytes != given.component.size_bytes ||
             (known->type != given.component.type && known->type != JOSTLE_TYPE_BYTES))
        link->is_outdated = true;
    if (!link->is_outdated) *known = given.component;
}

static void take_figures(struct store_link *link, const struct store_figures *figures) {
    jostle_store_info *info = &link->info;
    const struct store_row *row = &figures->row;
    info->flags = row->flags;
    info->owner = row->owner;
    info->commit = row->commit;
    info->saved_commit = row->saved_commit;
    info->entity_count = row->entity_count;
    info->entity_limit = figures->entity_limit;
    info->chunk_count = figures->chunk_count;
    info->memory_bytes = row->memory_bytes;
    info->file_bytes = row->file_bytes;
    info->handle_count = row->handle_count;
    info->region_count = row->region_count;
    memcpy(link->error, row->error, sizeof link->error);
    make_printable(link->error, sizeof link->error);
    link->is_outdated |= figures->component_count < info->component_count;
}

/* The reply to a hello brings the claims file. The old descriptor keeps its lock until the new one has it. */
static void take_descriptors(struct store_link *link, struct descriptors *received) {
    if (received->count == 1) {
        const int old_fd = link->claims_fd;
        link->claims_fd = received->fds[--received->count];
        if (link->has_claim) exchange_lock_token(link, true);
        if (old_fd >= 0) close(old_fd);
    }
    while (received->count > 0) close(received->fds[--received->count]);
}

/* The daemon's event loop answers a ping whatever its disk is doing. Gives -ETIMEDOUT after silence. */
static int receive(struct store_link *link, struct message *message) {
    const uint32_t ping = MESSAGE_STORE_PING;
    struct descriptors received;
    for (int waits = 0; waits < SILENT_WAITS; waits++) {
        if (waits == 1) (void)message_send(link->socket, &ping, sizeof ping);
        const uint64_t deadline_ns = monotonic_ns() + NS_PER_S;
        do {
            await_readable(link->socket, deadline_ns);
            const int err = message_receive(link->socket, false, message, &received);
            take_descriptors(link, &received);
            if (err != -EAGAIN) return err;
        } while (monotonic_ns() < deadline_ns);
    }
    return -ETIMEDOUT;
}

static jostle_status take_reply(struct store_link *link, const struct message *message) {
    const struct store_reply *reply = &link->reply;
    link->is_unanswered = false;
    message_read(message, &link->reply, sizeof link->reply);
    if (reply->figures.epochs.present) take_figures(link, &reply->figures);
    if (reply->refusal == JOSTLE_E_UNAVAILABLE) exchange_hang_up(link);
    return reply->refusal ? client_fail_refusal(reply->refusal, reply->text, sizeof reply->text) : JOSTLE_OK;
}

jostle_status exchange_await_reply(struct store_link *link, const struct store_call *call) {
    for (;;) {
        struct message message;
        const int err = receive(link, &message);
        link->is_silent = err == -ETIMEDOUT;
        if (link->is_silent)
            return client_fail(
                JOSTLE_E_UNAVAILABLE,
                "the daemon at %s has not answered in %d seconds; it may be stopped, or unable to start",
                link->path.text, SILENT_WAITS);
        if (err || message.type == MESSAGE_REFUSAL) {
            exchange_hang_up(link);
            return err ? fail_unanswered(&link->path, err) : client_fail_message(&message);
        }
        if (message.type == MESSAGE_STORE_REPLY) return take_reply(link, &message);
        if (message.type == MESSAGE_STORE_COMPONENT)
            take_component(link, &message);
        else if (call->listen)
            call->listen(call->context, &message);
    }
}

/* ---- Sending */

/* With no request there would be no answer to wait for, so a send that fails ends the connection. */
static jostle_status ask(struct store_link *link, const struct store_call *call, int fd) {
    if (call->listen) call->listen(call->context, NULL);
    if (message_send_with(link->socket, call->request, call->size_bytes, fd) != 0)
        (void)shutdown(link->socket, SHUT_WR);
    link->is_unanswered = true;
    return exchange_await_reply(link, call);
}

/* Each attempt has a token of its own, so that what a daemon has recorded of an earlier one stays dead. */
static jostle_status ask_to_begin(struct store_link *link, const struct store_call *call) {
    const bool claims = !(link->claim.begin.flags & JOSTLE_REGION_OPTIMISTIC);
    link->claim.begin.token = random_number() % CLAIM_TOKENS_END;
    if (claims) exchange_lock_token(link, true);
    const jostle_status status = ask(link, call, -1);
    link->has_claim = claims && status == JOSTLE_OK;
    if (claims && !link->has_claim) exchange_lock_token(link, false);
    return status;
}

jostle_status exchange_offer_memory(struct store_link *link, uint64_t size_bytes) {
    if (size_bytes > link->memory.size_bytes) {
        struct segment larger;
        struct error error;
        if (!segment_create(SEGMENT_REGION, size_bytes, &larger, &error))
            return client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
        segment_release(&link->memory);
        link->memory = larger;
    }
    const struct store_request offer = {.type = MESSAGE_STORE_MEMORY, .value = link->memory.size_bytes};
    return ask(link, &(struct store_call){.request = &offer, .size_bytes = sizeof offer}, link->memory.fd);
}

jostle_status exchange(struct store_link *link, const struct store_call *call) {
    for (;;) {
        jostle_status status =
            call->request == &link->claim.begin ? ask_to_begin(link, call) : ask(link, call, -1);
        if (status != JOSTLE_E_CAPACITY || link->socket < 0 || link->reply.needed_bytes == 0) return status;
        status = exchange_offer_memory(link, link->reply.needed_bytes);
        if (status != JOSTLE_OK) return status;
    }
}
