/* Answers what a peer sends. */
#pragma once
#include "daemon/server/connection.h"

/* May end the connection. The message's descriptors are in connection->received. */
void handle_request(struct connection *connection, const struct message *message);
