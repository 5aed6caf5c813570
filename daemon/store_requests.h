/* Takes the messages of a connection that holds a store to its session.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/connection.h"

/* After a refusal the caller ends the connection. */
enum refusal on_store_hello(struct connection *connection, const struct message *message,
                            struct problem *problem);
enum refusal on_store_memory(struct connection *connection, const struct message *message,
                             struct problem *problem);
enum refusal on_store_request(struct connection *connection, const struct message *message,
                              struct problem *problem);
