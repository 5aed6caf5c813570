/* Decides whether a peer may record a world, and has the studio begin.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* Only a malformed request is a refusal, after which the caller ends the connection. Any other answer goes to
 * the request's line. A stranger's connection is ended here. */
jostle_status on_record(struct connection *connection, const struct message *message, struct error *error);
