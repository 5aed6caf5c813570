/* Takes the messages of a connection that holds a store to its session.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* After a refusal the caller ends the connection. */
jostle_status on_store_hello(struct connection *connection, const struct message *message,
                             struct error *error);
jostle_status on_store_memory(struct connection *connection, const struct message *message,
                              struct error *error);
jostle_status on_store_request(struct connection *connection, const struct message *message,
                               struct error *error);
