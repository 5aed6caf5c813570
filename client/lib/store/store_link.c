/* Exchanges requests and replies with the daemon, and reconnects when the daemon goes away.
 *
 * Within this file JOSTLE_E_UNAVAILABLE means that the connection has ended, unless is_silent is set. */
#include "client/lib/store/store_link.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "client/lib/error.h"
#include "shm/base/clock.h"
#include "shm/base/entropy.h"
#include "shm/base/text.h"

#define TIMEOUT_NS (TIMEOUT_S * NS_PER_S)
#define CLOSE_TIMEOUT_NS (TIMEOUT_NS - NS_PER_S)
#define REOPENED "the daemon has restarted or an operator has restored or altered the store"
enum { RECONNECT_INTERVAL_MS = 10 };

/* The timeout is counted in waits of one second rather than by the clock. If this process is itself suspended
 * for a long time, that then counts as only one wait. */
enum { SILENT_WAITS = 9 };

/* Rows are lost along with the connection, unless they belong to a claim. */
static void disconnect(struct store_link *link) {
    if (link->socket >= 0) close(link->socket);
    link->socket = -1;
    link->is_reply_pending = false;
    if (!link->has_open_operation || link->has_claim) return;
    link->has_open_operation = false;
    link->lost_operation = true;
    link->close_reason = JOSTLE_E_RESTARTED;
}

/* Locks or unlocks the claim's token. If that fails, the claim merely does not survive a restart. */
static void set_token_lock(const struct store_link *link, bool is_locked) {
    struct flock lock = {.l_type = is_locked ? F_RDLCK : F_UNLCK,
                         .l_whence = SEEK_SET,
                         .l_start = (off_t)link->claim.begin.token,
                         .l_len = 1};
    if (link->claims_fd >= 0 && getpid() == link->opener_pid)
        (void)fcntl(link->claims_fd, F_OFD_SETLK, &lock);
}

static void close_operation(struct store_link *link, jostle_status close_reason) {
    if (link->has_claim) set_token_lock(link, false);
    link->has_open_operation = link->lost_operation = link->has_claim = false;
    link->close_reason = close_reason;
}

/* Prefixes the last error's message. */
static jostle_status fail_with_prefix(jostle_status status, const char *prefix) {
    char cause[512];
    (void)snprintf(cause, sizeof cause, "%s", jostle_last_error());
    return client_fail(status, "%s: %s", prefix, cause);
}

/* ---- Receiving */

static void receive_component(struct store_link *link, const struct message *message) {
    struct store_component received;
    message_read(message, &received, sizeof received);
    if (received.index > link->info.component_count || received.index >= JOSTLE_MAX_COMPONENTS) return;
    jostle_component *known = &link->components[received.index];
    received.component.name[sizeof received.component.name - 1] = '\0';
    if (received.index == link->info.component_count)
        link->info.component_count++;
    else if (strcmp(known->name, received.component.name) != 0 ||
             known->size_bytes != received.component.size_bytes ||
             (known->type != received.component.type && known->type != JOSTLE_TYPE_BYTES))
        link->has_schema_changed = true;
    if (!link->has_schema_changed) *known = received.component;
}

static void update_info(struct store_link *link, const struct store_stats *stats) {
    jostle_store_info *info = &link->info;
    const struct store_status *row = &stats->row;
    info->flags = row->flags;
    info->owner = row->owner;
    info->commit = row->commit;
    info->saved_commit = row->saved_commit;
    info->entity_count = row->entity_count;
    info->entity_limit = stats->entity_limit;
    info->chunk_count = stats->chunk_count;
    info->memory_bytes = row->memory_bytes;
    info->file_bytes = row->file_bytes;
    info->handle_count = row->handle_count;
    info->region_count = row->region_count;
    memcpy(link->error, row->error, sizeof link->error);
    make_printable(link->error, sizeof link->error);
    link->has_schema_changed |= stats->component_count < info->component_count;
}

/* The reply to a hello brings a descriptor of the claims file. The old descriptor is closed only after the
 * new one holds the token's lock. Any other descriptors are closed. */
static void adopt_descriptors(struct store_link *link, struct descriptors *received) {
    if (received->count == 1 && !received->truncated) {
        const int old_fd = link->claims_fd;
        link->claims_fd = received->fds[--received->count];
        if (link->has_claim) set_token_lock(link, true);
        if (old_fd >= 0) close(old_fd);
    }
    while (received->count > 0) close(received->fds[--received->count]);
}

/* Returns -ETIMEDOUT if the daemon is silent, and -EMFILE if a descriptor could not be received. The daemon's
 * event loop answers a ping however slow its disk is, so a daemon that is only busy is never silent. */
static int receive(struct store_link *link, struct message *message) {
    const uint32_t ping = MESSAGE_STORE_PING;
    struct descriptors received;
    for (int waits = 0; waits < SILENT_WAITS; waits++) {
        if (waits == 1) (void)message_send(link->socket, &ping, sizeof ping);
        const uint64_t deadline_ns = monotonic_ns() + NS_PER_S;
        do {
            await_readable(link->socket, deadline_ns);
            const int err = message_receive(link->socket, false, message, &received);
            adopt_descriptors(link, &received);
            if (received.truncated) return -EMFILE;
            if (err != -EAGAIN) return err;
        } while (monotonic_ns() < deadline_ns);
    }
    return -ETIMEDOUT;
}

static jostle_status receive_reply(struct store_link *link, const struct message *message) {
    const struct store_reply *reply = &link->reply;
    link->is_reply_pending = false;
    if (!message_read(message, &link->reply, sizeof link->reply)) {
        disconnect(link);
        return client_fail_message(message);
    }
    if (reply->stats.epochs.current) update_info(link, &reply->stats);
    if (reply->status == JOSTLE_E_UNAVAILABLE) disconnect(link);
    return reply->status ? client_fail_remote(reply->status, reply->text, sizeof reply->text) : JOSTLE_OK;
}

/* Carrying on without the claims file would silently stop the handle's claims from surviving a restart. */
static jostle_status fail_out_of_descriptors(struct store_link *link) {
    shut_down_and_wait(link->socket, CLOSE_TIMEOUT_NS);
    disconnect(link);
    return client_fail(JOSTLE_E_SYSTEM, "cannot receive a descriptor from the daemon: too many open files; "
                                        "close some, or raise RLIMIT_NOFILE");
}

static jostle_status await_reply(struct store_link *link, const struct store_call *call) {
    for (;;) {
        struct message message;
        const int err = receive(link, &message);
        link->is_silent = err == -ETIMEDOUT;
        if (link->is_silent)
            return client_fail(
                JOSTLE_E_UNAVAILABLE,
                "the daemon at %s has not answered in %d seconds; it may be stopped, or unable to start",
                link->path.text, SILENT_WAITS);
        if (err == -EMFILE) return fail_out_of_descriptors(link);
        if (err || message.type == MESSAGE_ERROR) {
            disconnect(link);
            return err ? fail_unanswered(&link->path, err) : client_fail_message(&message);
        }
        if (message.type == MESSAGE_STORE_REPLY) return receive_reply(link, &message);
        if (message.type == MESSAGE_STORE_COMPONENT)
            receive_component(link, &message);
        else if (call->on_message)
            call->on_message(call->context, &message);
    }
}

/* ---- Sending, over the current connection */

/* If the send fails, the socket is shut down, so that the wait for a reply ends at once. */
static jostle_status send_and_await(struct store_link *link, const struct store_call *call, int fd) {
    if (call->on_message) call->on_message(call->context, NULL);
    if (message_send_optional_fd(link->socket, call->request, call->size_bytes, fd) != 0)
        (void)shutdown(link->socket, SHUT_WR);
    link->is_reply_pending = true;
    return await_reply(link, call);
}

/* Each attempt gets a new token, so that a daemon cannot revive the claim of an earlier attempt. */
static jostle_status send_begin(struct store_link *link, const struct store_call *call) {
    const bool claims = !(link->claim.begin.flags & JOSTLE_REGION_OPTIMISTIC);
    link->claim.begin.token = random_number() % CLAIM_TOKENS_END;
    if (claims) set_token_lock(link, true);
    const jostle_status status = send_and_await(link, call, -1);
    link->has_claim = claims && status == JOSTLE_OK;
    if (claims && !link->has_claim) set_token_lock(link, false);
    return status;
}

static jostle_status supply_memory(struct store_link *link, uint64_t size_bytes) {
    if (size_bytes > link->memory.size_bytes) {
        struct segment larger;
        struct error error;
        if (!segment_create(SEGMENT_REGION, size_bytes, &larger, &error))
            return client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
        segment_release(&link->memory);
        link->memory = larger;
    }
    const struct store_request offer = {.type = MESSAGE_STORE_MEMORY, .value = link->memory.size_bytes};
    return send_and_await(link, &(struct store_call){.request = &offer, .size_bytes = sizeof offer},
                          link->memory.fd);
}

/* Repeats the request for as long as the daemon asks for more memory. */
static jostle_status exchange(struct store_link *link, const struct store_call *call) {
    for (;;) {
        jostle_status status =
            call->request == &link->claim.begin ? send_begin(link, call) : send_and_await(link, call, -1);
        if (status != JOSTLE_E_CAPACITY || link->socket < 0 || link->reply.needed_bytes == 0) return status;
        status = supply_memory(link, link->reply.needed_bytes);
        if (status != JOSTLE_OK) return status;
    }
}

/* ---- Connecting and reconnecting */

static jostle_status send_hello(struct store_link *link, const struct store_call *call,
                                uint64_t deadline_ns) {
    jostle_status status =
        link->socket >= 0 ? JOSTLE_OK : connect_before(&link->path, deadline_ns, &link->socket);
    if (status == JOSTLE_OK) status = exchange(link, call);
    if (status == JOSTLE_OK) return status;
    /* Waits for the daemon to clean up, so that the next open finds this connection's capacity free, and any
     * store that it created deleted. */
    if (link->socket >= 0 && !link->is_silent) shut_down_and_wait(link->socket, CLOSE_TIMEOUT_NS);
    disconnect(link);
    return status;
}

/* Retries until the timeout, but not after silence: under systemd the socket accepts connections even when no
 * daemon can start. */
static jostle_status connect_with_retries(struct store_link *link, const struct store_call *call,
                                          struct timeout *timeout) {
    for (;;) {
        const bool is_last_attempt = timeout_update(timeout);
        const jostle_status status = send_hello(link, call, timeout->deadline_ns);
        if (status != JOSTLE_E_UNAVAILABLE || is_last_attempt || link->is_silent) return status;
        (void)poll(NULL, 0, RECONNECT_INTERVAL_MS);
    }
}

static jostle_status fail_schema_changed(void) {
    return client_fail(JOSTLE_E_MISMATCH, "an operator has changed the store's components or replaced the "
                                          "store; close the handle, open another, and define them again");
}

static jostle_status resume_claim(struct store_link *link) {
    jostle_status status = supply_memory(link, link->memory.size_bytes);
    if (status == JOSTLE_OK)
        status =
            exchange(link, &(struct store_call){.request = &link->claim, .size_bytes = sizeof link->claim});
    if (status == JOSTLE_E_UNAVAILABLE) disconnect(link);
    if (status == JOSTLE_OK || status == JOSTLE_E_UNAVAILABLE) return status;
    close_operation(link, JOSTLE_E_RESTARTED);
    return fail_with_prefix(JOSTLE_E_RESTARTED, REOPENED ", and the open region is lost; begin again");
}

/* After reconnecting: reports the commits or rows that have been lost, or else resumes the claim. */
static jostle_status check_for_losses(struct store_link *link, uint64_t seen_commit) {
    const uint64_t kept = link->reply.value < link->info.commit ? link->reply.value : link->info.commit;
    const bool lost_operation = link->lost_operation,
               had_operation = lost_operation || link->has_open_operation;
    link->info.kept_commit = kept;
    link->info.restart_count += link->reply.stats.epochs.current != link->hello.epochs.current;
    link->hello.epochs = link->reply.stats.epochs;
    if (kept >= seen_commit && !lost_operation) return link->has_claim ? resume_claim(link) : JOSTLE_OK;
    if (had_operation) close_operation(link, JOSTLE_E_RESTARTED);
    if (kept >= seen_commit)
        return client_fail(JOSTLE_E_RESTARTED, REOPENED ", and %s is lost; begin again",
                           link->operation_name);
    return client_fail(JOSTLE_E_RESTARTED,
                       REOPENED ", and the commits after %" PRIu64 " are lost%s%s; begin again", kept,
                       had_operation ? ", as is " : "", had_operation ? link->operation_name : "");
}

static jostle_status reconnect(struct store_link *link, struct timeout *timeout) {
    const jostle_store_info before = link->info;
    jostle_status status = connect_with_retries(
        link, &(struct store_call){.request = &link->hello, .size_bytes = sizeof link->hello}, timeout);
    if (status == JOSTLE_OK && !link->has_schema_changed) return check_for_losses(link, before.commit);
    if (status == JOSTLE_OK) {
        disconnect(link);
        status = fail_schema_changed();
    }
    link->info = before;
    link->lost_operation = false;
    if (status != JOSTLE_E_UNAVAILABLE && link->has_open_operation) close_operation(link, JOSTLE_E_RESTARTED);
    return status;
}

/* ---- Opening and closing */

static void release(struct store_link *link) {
    close_operation(link, JOSTLE_OK);
    disconnect(link);
    if (link->claims_fd >= 0) close(link->claims_fd);
    segment_release(&link->memory);
}

jostle_status store_link_open(struct store_link *link, const struct store_call *call) {
    struct timeout timeout = timeout_begin();
    link->opener_pid = getpid();
    link->claims_fd = -1;
    link->info.components = link->components;
    link->info.problem = link->error;
    /* If no daemon is listening now, this fails at once. Only one that then goes away is waited for. */
    jostle_status status = connect_before(&link->path, monotonic_ns() + TIMEOUT_NS, &link->socket);
    if (status != JOSTLE_OK) return status;
    status = connect_with_retries(link, call, &timeout);
    if (status != JOSTLE_OK) release(link);
    link->hello.flags |= JOSTLE_STORE_MUST_EXIST;
    link->hello.params = link->reply.params;
    link->hello.epochs = link->reply.stats.epochs;
    return status;
}

/* Waits for the daemon to disconnect, which it does once it has released the claim and, if this was the
 * store's last handle, saved the store. */
void store_link_close(struct store_link *link) {
    if (link->socket >= 0 && getpid() == link->opener_pid && !link->is_silent)
        shut_down_and_wait(link->socket, CLOSE_TIMEOUT_NS);
    release(link);
}

/* ---- Requests */

static bool has_lost_daemon(const struct store_link *link, jostle_status status) {
    return status == JOSTLE_E_UNAVAILABLE && !link->is_silent;
}

static jostle_status check_usable(const struct store_link *link) {
    /* A child would commit its parent's rows, or read its parent's replies. */
    if (getpid() != link->opener_pid)
        return client_fail(JOSTLE_E_INVALID,
                           "a forked child can only close its parent's handle; open another");
    return link->has_schema_changed ? fail_schema_changed() : JOSTLE_OK;
}

/* Discards the reply to a request that timed out earlier. Returns false if the daemon is still silent. */
static bool skip_late_reply(struct store_link *link) {
    link->is_silent = false;
    if (link->is_reply_pending) (void)await_reply(link, &(struct store_call){.request = NULL});
    return !link->is_silent;
}

/* `status` is the result of the first attempt. Sets `was_sent` if the request may have reached a daemon. */
static jostle_status repeat_until_answered(struct store_link *link, const struct store_call *call,
                                           jostle_status status, bool *was_sent) {
    struct timeout timeout = timeout_begin();
    while (has_lost_daemon(link, status) && !(*was_sent && call->effect == EFFECT_ONCE) &&
           !timeout_update(&timeout)) {
        status = reconnect(link, &timeout);
        if (status != JOSTLE_OK) continue;
        *was_sent = true;
        status = exchange(link, call);
    }
    return status;
}

/* After silence the connection is closed, so that a request which the daemon serves late cannot leave
 * anything locked. A connection that holds a claim is kept. */
jostle_status store_link_call(struct store_link *link, const struct store_call *call) {
    jostle_status status = store_link_resolve_end(link);
    if (status != JOSTLE_OK) return status;
    if (!skip_late_reply(link)) return JOSTLE_E_UNAVAILABLE;
    bool was_sent = link->socket >= 0;
    status =
        repeat_until_answered(link, call, was_sent ? exchange(link, call) : JOSTLE_E_UNAVAILABLE, &was_sent);
    if (link->is_silent && !link->has_claim) disconnect(link);
    return status == JOSTLE_E_UNAVAILABLE && was_sent && call->effect != EFFECT_NONE
               ? fail_with_prefix(JOSTLE_E_IN_DOUBT,
                                  "the store has applied all of the change or none, but has not said which")
               : status;
}

jostle_status store_link_request(struct store_link *link, enum store_message_type type, uint64_t value) {
    const struct store_request request = {.type = type, .value = value};
    return store_link_call(link, &(struct store_call){.request = &request, .size_bytes = sizeof request});
}

jostle_status store_link_offer_memory(struct store_link *link, uint64_t size_bytes) {
    return link->socket >= 0 ? supply_memory(link, size_bytes) : fail_unanswered(&link->path, 0);
}

/* ---- Regions */

jostle_status store_link_begin(struct store_link *link, const struct store_begin *request) {
    link->claim = (struct store_resume){.type = MESSAGE_STORE_RESUME, .begin = *request};
    link->claim.begin.thread = (uint32_t)gettid();
    const jostle_status status = store_link_call(
        link, &(struct store_call){.request = &link->claim.begin, .size_bytes = sizeof *request});
    link->claim.ghost_count = link->reply.ghost_count;
    link->claim.column_count = link->reply.column_count;
    link->claim.chunk_count = (uint32_t)link->reply.chunk_count;
    return status;
}

/* The daemon never saves a commit before it has sent the reply. So if the connection ends without a reply,
 * the commit has not survived, and the request can be sent again. */
static jostle_status send_end(struct store_link *link) {
    const struct store_request request = {.type = MESSAGE_STORE_END, .value = link->end_row_count};
    const struct store_call call = {.request = &request, .size_bytes = sizeof request};
    jostle_status status = JOSTLE_E_UNAVAILABLE;
    bool was_sent = false;
    const bool is_sent = link->is_end_in_doubt && !link->is_end_queued;
    link->is_end_queued = !is_sent && !skip_late_reply(link);
    if (is_sent)
        status = await_reply(link, &call);
    else if (!link->is_end_queued && link->socket >= 0)
        status = exchange(link, &call);
    else if (!link->has_claim)
        disconnect(link);
    if (link->has_open_operation || link->lost_operation)
        status = repeat_until_answered(link, &call, status, &was_sent);
    link->is_end_in_doubt = link->is_silent && link->is_reply_pending;
    return link->is_end_in_doubt
               ? fail_with_prefix(JOSTLE_E_IN_DOUBT, "the region may yet commit; end it again to find out")
               : status;
}

jostle_status store_link_end(struct store_link *link, uint32_t row_count) {
    jostle_status status = check_usable(link);
    if (status != JOSTLE_OK) return status;
    link->end_row_count = row_count;
    status = send_end(link);
    if (status == JOSTLE_OK) link->info.ended_commit = link->reply.commit;
    if (status == JOSTLE_OK || status == JOSTLE_E_CONFLICT || status == JOSTLE_E_UNAVAILABLE)
        close_operation(link, JOSTLE_OK);
    return status;
}

jostle_status store_link_resolve_end(struct store_link *link) {
    if (!link->is_end_in_doubt) return check_usable(link);
    const jostle_status status = store_link_end(link, link->end_row_count);
    if (status == JOSTLE_OK || link->is_end_in_doubt) return status;
    fail_with_prefix(JOSTLE_E_RESTARTED, "the end that was in doubt has committed nothing; begin again");
    if (link->socket >= 0) shut_down_and_wait(link->socket, CLOSE_TIMEOUT_NS);
    close_operation(link, JOSTLE_E_RESTARTED);
    disconnect(link);
    return JOSTLE_E_RESTARTED;
}

/* Finding no daemon is not an error. Until one starts, no frame is solved and no other claim is granted. */
jostle_status store_link_keep_claim(struct store_link *link) {
    struct pollfd watch = {.fd = link->socket, .events = POLLRDHUP};
    if (link->is_end_in_doubt || getpid() != link->opener_pid ||
        (link->socket >= 0 && poll(&watch, 1, 0) <= 0))
        return JOSTLE_OK;
    disconnect(link);
    const int socket = connect_once(&link->path);
    if (socket < 0) return JOSTLE_OK;
    link->socket = socket;
    /* This timeout has already expired, so there is only one attempt. */
    const jostle_status status = reconnect(link, &(struct timeout){.is_second_half = true});
    return status == JOSTLE_E_UNAVAILABLE ? JOSTLE_OK : status;
}

/* An end that is in doubt cannot be withdrawn, so its connection is kept until the outcome is known. */
void store_link_abandon(struct store_link *link) {
    const struct store_request request = {.type = MESSAGE_STORE_ABANDON};
    if (link->is_end_queued) link->is_end_in_doubt = false;
    const bool is_held = link->has_open_operation && link->socket >= 0 && getpid() == link->opener_pid &&
                         !link->is_end_in_doubt;
    close_operation(link, JOSTLE_OK);
    if (is_held && !link->is_reply_pending)
        (void)exchange(link, &(struct store_call){.request = &request, .size_bytes = sizeof request});
    if (is_held && link->is_reply_pending) disconnect(link);
}
