/* Describes the daemon and its worlds, a page at a time. */
#pragma once
#include "daemon/server.h"
#include "shm/protocol.h"

enum { ROWS_PER_PAGE = 8 };

struct status_page {
    struct status_reply reply;
    struct daemon_summary summary;
    struct world_row rows[ROWS_PER_PAGE];
};
_Static_assert(sizeof(struct status_page) <= MAX_MESSAGE_BYTES, "a page must fit in a message");

/* Gives how many bytes of the page to send. */
size_t status_fill_page(struct server *server, uint64_t after_id, struct status_page *page);
