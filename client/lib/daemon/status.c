#include "client/lib/daemon/status.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "shm/base/array.h"
#include "shm/base/text.h"

#define SCAN_TIMEOUT_NS (2 * NS_PER_S)
#define SCAN_POLL_NS (10 * NS_PER_MS)

/* ---- One page */

static bool are_worlds_in_order(const struct status_page *page, uint64_t after_id) {
    for (uint32_t i = 0; i < page->world_count; after_id = page->worlds[i++].id)
        if (page->worlds[i].id <= after_id) return false;
    return true;
}

static bool are_stores_in_order(const struct status_page *page, const char *after_name) {
    for (uint32_t i = 0; i < page->store_count; after_name = page->stores[i++].name)
        if (strcmp(page->stores[i].name, after_name) <= 0) return false;
    return true;
}

static void terminate_texts(struct status_page *page) {
    struct daemon_summary *summary = &page->summary;
    make_printable(summary->release, sizeof summary->release);
    make_printable(summary->isa, sizeof summary->isa);
    make_printable(summary->event_loop, sizeof summary->event_loop);
    make_printable(summary->cores, sizeof summary->cores);
    for (struct world_status *row = page->worlds; row < page->worlds + page->world_count; row++)
        row->name[sizeof row->name - 1] = row->last_fault[sizeof row->last_fault - 1] = '\0';
    for (struct store_status *row = page->stores; row < page->stores + page->store_count; row++)
        row->name[sizeof row->name - 1] = row->error[sizeof row->error - 1] = '\0';
}

/* The order of the rows is checked too, since a page that made no progress would be requested for ever. */
static bool read_page(const struct message *message, const struct status_request *request,
                      struct status_page *page) {
    (void)message_read(message, page, sizeof *page);
    if (message->type != MESSAGE_STATUS || page->world_count > WORLDS_PER_PAGE ||
        page->store_count > (page->world_count ? 0 : STORES_PER_PAGE) ||
        message->size_bytes != status_page_bytes(page))
        return false;
    terminate_texts(page);
    return are_worlds_in_order(page, request->after_id) && are_stores_in_order(page, request->after_name);
}

static jostle_status fetch_next_page(int socket, uint64_t deadline_ns, const struct daemon_status *status,
                                     struct status_page *page) {
    struct status_request request = {
        .type = MESSAGE_STATUS_REQUEST, .magic = PROTOCOL_MAGIC, .protocol_version = PROTOCOL_VERSION};
    if (status->world_count) request.after_id = status->worlds[status->world_count - 1].id;
    if (status->store_count)
        memcpy(request.after_name, status->stores[status->store_count - 1].name, sizeof request.after_name);
    (void)message_send(socket, &request, sizeof request); /* if this fails, the receive reports why */
    struct message message;
    const int err = receive_before(socket, deadline_ns, &message);
    if (err) return fail_unanswered(&status->socket, err);
    return read_page(&message, &request, page) ? JOSTLE_OK : client_fail_message(&message);
}

/* ---- All pages */

struct row_bytes {
    struct array worlds, stores;
};

/* The status owns the arrays' memory, even after a failure. */
static bool append_page(struct daemon_status *status, struct row_bytes *rows,
                        const struct status_page *page) {
    const bool is_appended =
        page->world_count
            ? array_append_bytes(&rows->worlds, page->worlds, page->world_count * sizeof *page->worlds)
            : array_append_bytes(&rows->stores, page->stores, page->store_count * sizeof *page->stores);
    status->worlds = rows->worlds.items;
    status->stores = rows->stores.items;
    status->world_count += page->world_count;
    status->store_count += page->store_count;
    return is_appended;
}

/* Half of the time is kept for the pages, so that a long scan never looks like a daemon that hangs. */
static uint64_t scan_deadline_ns(uint64_t deadline_ns) {
    const uint64_t now_ns = monotonic_ns(), half_ns = deadline_ns > now_ns ? (deadline_ns - now_ns) / 2 : 0;
    return now_ns + (half_ns < SCAN_TIMEOUT_NS ? half_ns : SCAN_TIMEOUT_NS);
}

static jostle_status fetch_pages(int socket, uint64_t deadline_ns, struct daemon_status *status) {
    const uint64_t scan_end_ns = scan_deadline_ns(deadline_ns);
    struct row_bytes rows = {0};
    for (;;) {
        struct status_page page = {0};
        const jostle_status result = fetch_next_page(socket, deadline_ns, status, &page);
        if (result != JOSTLE_OK) return result;
        if (page.summary.stores.is_scanning && monotonic_ns() < scan_end_ns) {
            await_readable(socket, monotonic_ns() + SCAN_POLL_NS);
            continue;
        }
        /* An earlier page may lack a store that the scan has found since. */
        page.summary.stores.is_scanning |= status->summary.stores.is_scanning;
        status->summary = page.summary;
        if (page.world_count == 0 && page.store_count == 0) return JOSTLE_OK;
        if (!append_page(status, &rows, &page))
            return client_fail_errno("allocate memory for the daemon's status");
    }
}

jostle_status daemon_status_fetch(const char *socket, struct daemon_status *status) {
    return daemon_status_fetch_before(socket, monotonic_ns() + DAEMON_STATUS_TIMEOUT_NS, status);
}

jostle_status daemon_status_fetch_before(const char *socket, uint64_t deadline_ns,
                                         struct daemon_status *status) {
    struct daemon_status fetched = {0};
    int fd = -1;
    jostle_status result = resolve_socket(socket, &fetched.socket);
    if (result == JOSTLE_OK) result = connect_before(&fetched.socket, deadline_ns, &fd);
    if (result != JOSTLE_OK) return result;

    result = fetch_pages(fd, deadline_ns, &fetched);
    close(fd);
    if (result == JOSTLE_OK)
        *status = fetched;
    else
        daemon_status_free(&fetched);
    return result;
}

void daemon_status_free(struct daemon_status *status) {
    free(status->worlds);
    free(status->stores);
    status->worlds = NULL;
    status->stores = NULL;
    status->world_count = status->store_count = 0;
}
