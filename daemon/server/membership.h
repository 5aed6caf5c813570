/* Takes a client into a world, by its hello and its attach message, and out again.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* After a refusal the caller ends the connection. */
jostle_status on_hello(struct connection *connection, const struct message *message, struct error *error);
jostle_status on_attach(struct connection *connection, const struct message *message, struct error *error);

/* For a client that is ending. The janitor gets the connection's last chore once its ring is left alone. */
void membership_end(struct connection *connection, const char *reason);
