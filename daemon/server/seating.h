/* Sees that every member of a named world holds a seat on that world's roll.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* For a client that has just been listed. `token_fd` came with its hello and is borrowed, or is -1. */
jostle_status seating_receive(struct connection *connection, int token_fd, uint32_t seat,
                              struct error *error);

/* Sends it a seat, unless it has one on the present roll. */
jostle_status seating_ensure(struct connection *connection, struct error *error);
