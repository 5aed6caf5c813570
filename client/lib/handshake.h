/* The messages that take a link from a new socket to a world that is up, at first and after a restart. A send
 * that finds the daemon gone is left for the next receive, which has its reason. */
#pragma once
#include "client/lib/link.h"

void handshake_begin(struct link *link);

/* For a link that is not up yet. */
jostle_status handshake_continue(struct link *link, const struct message *message);
