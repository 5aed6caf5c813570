/* Takes a client's level from its offer, by way of a builder, to the answer.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* A refusal from these two ends the connection. A level that is merely broken, or over a limit, gets its
 * refusal in the answer. */
jostle_status on_level_offer(struct connection *connection, const struct message *message,
                             struct error *error);
jostle_status on_level_drop(struct connection *connection, const struct message *message,
                            struct error *error);

/* For a connection that is ending, whether or not it awaits an answer. */
void abandon_level_order(struct connection *connection);
