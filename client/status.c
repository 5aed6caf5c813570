#include "client/status.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/error.h"
#include "shm/text.h"

static void read_summary(const struct message *message, const struct status_reply *reply,
                         struct daemon_summary *summary) {
    message_read_at(message, reply->summary_offset, reply->summary_bytes, summary, sizeof *summary);
    make_printable(summary->release, sizeof summary->release);
    make_printable(summary->isa, sizeof summary->isa);
    make_printable(summary->event_loop, sizeof summary->event_loop);
    make_printable(summary->cores, sizeof summary->cores);
}

static uint64_t last_id(const struct daemon_status *status) {
    return status->row_count ? status->rows[status->row_count - 1].id : 0;
}

static jostle_status append_rows(const struct message *message, const struct status_reply *reply,
                                 struct daemon_status *status) {
    if (reply->row_count > message->size_bytes) return client_fail_message(message);
    struct world_row *rows = reallocarray(status->rows, status->row_count + reply->row_count, sizeof *rows);
    if (!rows) return client_fail_errno("hold the daemon's status");
    status->rows = rows;
    for (uint64_t i = 0; i < reply->row_count; i++) {
        struct world_row *row = &rows[status->row_count];
        message_read_at(message, reply->row_offset + i * reply->row_bytes, reply->row_bytes, row,
                        sizeof *row);
        if (row->id <= last_id(status)) return client_fail_message(message);
        row->name[sizeof row->name - 1] = row->last_fault[sizeof row->last_fault - 1] = '\0';
        status->row_count++;
    }
    return JOSTLE_OK;
}

static jostle_status fetch_pages(int socket, uint64_t deadline_ns, struct daemon_status *status) {
    for (;;) {
        const struct status_request request = {
            .type = MESSAGE_STATUS_REQUEST, .magic = PROTOCOL_MAGIC, .after_id = last_id(status)};
        (void)message_send(socket, &request, sizeof request); /* the receive tells why it failed */
        struct message message;
        const int error = receive_before(socket, deadline_ns, &message);
        if (error) return fail_unanswered(&status->socket, error);
        if (message.type != MESSAGE_STATUS) return client_fail_message(&message);

        struct status_reply reply;
        message_read(&message, &reply, sizeof reply);
        read_summary(&message, &reply, &status->summary);
        if (reply.row_count == 0) return JOSTLE_OK;
        const jostle_status result = append_rows(&message, &reply, status);
        if (result != JOSTLE_OK) return result;
    }
}

jostle_status daemon_status_fetch(const char *socket, struct daemon_status *status) {
    return daemon_status_fetch_before(socket, monotonic_ns() + DAEMON_STATUS_PATIENCE_NS, status);
}

jostle_status daemon_status_fetch_before(const char *socket, uint64_t deadline_ns,
                                         struct daemon_status *status) {
    struct daemon_status fetched = {0};
    int fd = -1;
    jostle_status result = resolve_socket(socket, &fetched.socket);
    if (result == JOSTLE_OK) result = dial_patiently(&fetched.socket, deadline_ns, &fd);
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
    free(status->rows);
    status->rows = NULL;
    status->row_count = 0;
}
