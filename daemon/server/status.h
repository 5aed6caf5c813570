/* Describes the daemon, its worlds and its stores, a page at a time.
 *
 * Threads: the event loop's. It never waits for the disk.
 * Trust:   the summary is for every caller. A row is left out unless the caller may see it. */
#pragma once
#include "daemon/os/credentials.h"
#include "daemon/server/server.h"
#include "shm/protocol/protocol.h"

/* The request's name must be terminated. */
void status_fill_page(struct server *server, const struct credentials *caller,
                      const struct status_request *request, struct status_page *page);
