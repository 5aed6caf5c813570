#include "client/lib/store/store_link.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "client/lib/store/store_exchange.h"
#include "shm/base/clock.h"

#define TIMEOUT_NS (TIMEOUT_S * NS_PER_S)
#define GOODBYE_NS (TIMEOUT_NS - NS_PER_S)
#define REOPENED "the daemon has restarted or an operator has restored or altered the store"
enum { REDIAL_MS = 10 };

static void close_rows(struct store_link *link, jostle_status loss) {
    if (link->has_claim) exchange_lock_token(link, false);
    link->holds_rows = link->lost_rows = link->has_claim = false;
    link->loss = loss;
}

/* Puts words before those of the last error. */
static jostle_status explain(jostle_status status, const char *words) {
    char cause[512];
    (void)snprintf(cause, sizeof cause, "%s", jostle_last_error());
    return client_fail(status, "%s: %s", words, cause);
}

/* ---- Finding a daemon */

static jostle_status say_hello(struct store_link *link, const struct store_call *call, uint64_t deadline_ns) {
    jostle_status status =
        link->socket >= 0 ? JOSTLE_OK : dial_patiently(&link->path, deadline_ns, &link->socket);
    if (status == JOSTLE_OK) status = exchange(link, call);
    if (status == JOSTLE_OK) return status;
    /* So that the next open finds the capacity free, and a store that this one created gone. */
    if (link->socket >= 0 && !link->is_silent) say_goodbye(link->socket, GOODBYE_NS);
    exchange_hang_up(link);
    return status;
}

/* Under systemd a socket takes connections even while no daemon can start, which shows as silence. */
static jostle_status seek_daemon(struct store_link *link, const struct store_call *call,
                                 struct timeout *timeout) {
    for (;;) {
        const bool is_last_attempt = timeout_update(timeout);
        const jostle_status status = say_hello(link, call, timeout->deadline_ns);
        if (status != JOSTLE_E_UNAVAILABLE || is_last_attempt || link->is_silent) return status;
        (void)poll(NULL, 0, REDIAL_MS);
    }
}

static jostle_status fail_outdated(void) {
    return client_fail(
        JOSTLE_E_MISMATCH,
        "an operator has changed the store's components or replaced the store; close the handle, open "
        "another, and define them again");
}

static jostle_status resume_claim(struct store_link *link) {
    jostle_status status = exchange_offer_memory(link, link->memory.size_bytes);
    if (status == JOSTLE_OK)
        status =
            exchange(link, &(struct store_call){.request = &link->claim, .size_bytes = sizeof link->claim});
    if (status == JOSTLE_E_UNAVAILABLE) exchange_hang_up(link);
    if (status == JOSTLE_OK || status == JOSTLE_E_UNAVAILABLE) return status;
    close_rows(link, JOSTLE_E_RESTARTED);
    return explain(JOSTLE_E_RESTARTED, REOPENED ", and the open region is lost; begin again");
}

static jostle_status count_losses(struct store_link *link, uint64_t seen_commit) {
    const uint64_t kept = link->reply.value < link->info.commit ? link->reply.value : link->info.commit;
    const bool lost_rows = link->lost_rows, had_rows = lost_rows || link->holds_rows;
    link->info.kept_commit = kept;
    link->info.restart_count += link->reply.figures.epochs.present != link->hello.epochs.present;
    link->hello.epochs = link->reply.figures.epochs;
    if (kept >= seen_commit && !lost_rows) return link->has_claim ? resume_claim(link) : JOSTLE_OK;
    if (had_rows) close_rows(link, JOSTLE_E_RESTARTED);
    if (kept >= seen_commit)
        return client_fail(JOSTLE_E_RESTARTED, REOPENED ", and %s is lost; begin again", link->rows_name);
    return client_fail(JOSTLE_E_RESTARTED,
                       REOPENED ", and the commits after %" PRIu64 " are lost%s%s; begin again", kept,
                       had_rows ? ", as is " : "", had_rows ? link->rows_name : "");
}

static jostle_status reconnect(struct store_link *link, struct timeout *timeout) {
    const jostle_store_info before = link->info;
    jostle_status status = seek_daemon(
        link, &(struct store_call){.request = &link->hello, .size_bytes = sizeof link->hello}, timeout);
    if (status == JOSTLE_OK && !link->is_outdated) return count_losses(link, before.commit);
    if (status == JOSTLE_OK) {
        exchange_hang_up(link);
        status = fail_outdated();
    }
    link->info = before;
    link->lost_rows = false;
    if (status != JOSTLE_E_UNAVAILABLE && link->holds_rows) close_rows(link, JOSTLE_E_RESTARTED);
    return status;
}

/* ---- Life */

static void release(struct store_link *link) {
    close_rows(link, JOSTLE_OK);
    exchange_hang_up(link);
    if (link->claims_fd >= 0) close(link->claims_fd);
    segment_release(&link->memory);
}

jostle_status store_link_open(struct store_link *link, const struct store_call *call) {
    struct timeout timeout = timeout_begin();
    link->opener = getpid();
    link->claims_fd = -1;
    link->info.components = link->components;
    link->info.problem = link->error;
    /* Only a daemon that was there at first is waited for. */
    jostle_status status = dial_patiently(&link->path, monotonic_ns() + TIMEOUT_NS, &link->socket);
    if (status != JOSTLE_OK) return status;
    status = seek_daemon(link, call, &timeout);
    if (status != JOSTLE_OK) release(link);
    link->hello.flags |= JOSTLE_STORE_MUST_EXIST;
    link->hello.terms = link->reply.terms;
    link->hello.epochs = link->reply.figures.epochs;
    return status;
}

/* The daemon hangs up once it has freed the claim and, for a store's last handle, saved it. */
void store_link_close(struct store_link *link) {
    if (link->socket >= 0 && getpid() == link->opener && !link->is_silent)
        say_goodbye(link->socket, GOODBYE_NS);
    release(link);
}

/* ---- Calls */

static bool has_lost_daemon(const struct store_link *link, jostle_status status) {
    return status == JOSTLE_E_UNAVAILABLE && !link->is_silent;
}

static jostle_status check_usable(const struct store_link *link) {
    /* It would commit the parent's rows, or take the parent's answers. */
    if (getpid() != link->opener)
        return client_fail(JOSTLE_E_INVALID,
                           "a forked child can only close its parent's handle; open another");
    return link->is_outdated ? fail_outdated() : JOSTLE_OK;
}

/* The reply to a request that was given up comes first, and is of no use any more. False after silence. */
static bool skip_late_reply(struct store_link *link) {
    link->is_silent = false;
    if (link->is_unanswered) (void)exchange_await_reply(link, &(struct store_call){.request = NULL});
    return !link->is_silent;
}

/* Takes the status of the first attempt, and says whether any request may have reached a daemon. */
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

/* A connection that holds a claim is kept through silence. Any other is given up, so that a request which the
 * daemon takes up late holds nothing. */
jostle_status store_link_call(struct store_link *link, const struct store_call *call) {
    jostle_status status = store_link_settle(link);
    if (status != JOSTLE_OK) return status;
    if (!skip_late_reply(link)) return JOSTLE_E_UNAVAILABLE;
    bool was_sent = link->socket >= 0;
    status =
        repeat_until_answered(link, call, was_sent ? exchange(link, call) : JOSTLE_E_UNAVAILABLE, &was_sent);
    if (link->is_silent && !link->has_claim) exchange_hang_up(link);
    return status == JOSTLE_E_UNAVAILABLE && was_sent && call->effect != EFFECT_NONE
               ? explain(JOSTLE_E_IN_DOUBT,
                         "the store has taken all of the change or none, but has not said which")
               : status;
}

jostle_status store_link_ask(struct store_link *link, enum store_message_type type, uint64_t value) {
    const struct store_request request = {.type = type, .value = value};
    return store_link_call(link, &(struct store_call){.request = &request, .size_bytes = sizeof request});
}

jostle_status store_link_offer_memory(struct store_link *link, uint64_t size_bytes) {
    return link->socket >= 0 ? exchange_offer_memory(link, size_bytes) : fail_unanswered(&link->path, 0);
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

/* A daemon saves no commit before it has sent the reply. So once the connection has ended without one, the
 * end has not committed, and can be sent again. */
static jostle_status send_end(struct store_link *link) {
    const struct store_request request = {.type = MESSAGE_STORE_END, .value = link->ended_rows};
    const struct store_call call = {.request = &request, .size_bytes = sizeof request};
    jostle_status status = JOSTLE_E_UNAVAILABLE;
    bool was_sent = false;
    const bool is_sent = link->is_ending && !link->is_end_queued;
    link->is_end_queued = !is_sent && !skip_late_reply(link);
    if (is_sent)
        status = exchange_await_reply(link, &call);
    else if (!link->is_end_queued && link->socket >= 0)
        status = exchange(link, &call);
    else if (!link->has_claim)
        exchange_hang_up(link);
    if (link->holds_rows || link->lost_rows) status = repeat_until_answered(link, &call, status, &was_sent);
    link->is_ending = link->is_silent && link->is_unanswered;
    return link->is_ending ? explain(JOSTLE_E_IN_DOUBT, "the region may yet commit; end it again to find out")
                           : status;
}

jostle_status store_link_end(struct store_link *link, uint32_t row_count) {
    jostle_status status = check_usable(link);
    if (status != JOSTLE_OK) return status;
    link->ended_rows = row_count;
    status = send_end(link);
    if (status == JOSTLE_OK) link->info.ended_commit = link->reply.commit;
    if (status == JOSTLE_OK || status == JOSTLE_E_CONFLICT || status == JOSTLE_E_UNAVAILABLE)
        close_rows(link, JOSTLE_OK);
    return status;
}

jostle_status store_link_settle(struct store_link *link) {
    if (!link->is_ending) return check_usable(link);
    const jostle_status status = store_link_end(link, link->ended_rows);
    if (status == JOSTLE_OK || link->is_ending) return status;
    explain(JOSTLE_E_RESTARTED, "the end that was in doubt has committed nothing; begin again");
    if (link->socket >= 0) say_goodbye(link->socket, GOODBYE_NS);
    close_rows(link, JOSTLE_E_RESTARTED);
    exchange_hang_up(link);
    return JOSTLE_E_RESTARTED;
}

/* While no daemon is there, no frame is solved and no claim is granted either. */
jostle_status store_link_keep_claim(struct store_link *link) {
    struct pollfd watch = {.fd = link->socket, .events = POLLRDHUP};
    if (link->is_ending || getpid() != link->opener || (link->socket >= 0 && poll(&watch, 1, 0) <= 0))
        return JOSTLE_OK;
    exchange_hang_up(link);
    const int socket = dial(&link->path);
    if (socket < 0) return JOSTLE_OK;
    link->socket = socket;
    const jostle_status status = reconnect(link, &(struct timeout){.is_second_half = true});
    return status == JOSTLE_E_UNAVAILABLE ? JOSTLE_OK : status;
}

/* An end that is in doubt cannot be taken back, so its connection is kept for the outcome. */
void store_link_abandon(struct store_link *link) {
    const struct store_request request = {.type = MESSAGE_STORE_ABANDON};
    if (link->is_end_queued) link->is_ending = false;
    const bool is_held =
        link->holds_rows && link->socket >= 0 && getpid() == link->opener && !link->is_ending;
    close_rows(link, JOSTLE_OK);
    if (is_held && !link->is_unanswered)
        (void)exchange(link, &(struct store_call){.request = &request, .size_bytes = sizeof request});
    if (is_held && link->is_unanswered) exchange_hang_up(link);
}
