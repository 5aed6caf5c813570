/* Starts and stops the server, which serves worlds, stores, recordings and status to the daemon's clients.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/state.h"

bool server_start(struct server *server, const struct server_setup *setup, struct error *error);

/* Call this after the configuration has changed. Open worlds keep what they have, even beyond a lowered
 * limit. */
void server_apply_config(struct server *server);

/* Drops every connection. Unfinished frames stay in their rings for the next daemon. Returns false if a store
 * has commits that could not be saved. */
bool server_stop(struct server *server);
