/* Decides whether a hello is admitted, to which world, and with what parameters.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/state.h"

struct admission {
    struct world_entry *entry;  /* NULL: the client gets a new world */
    struct world_params params; /* with every default filled in */
};

/* Changes nothing in the server. The hello's strings must be terminated. `token_fd` is the rejoin token that
 * came with the hello, or -1. */
bool admit(const struct connection *connection, const struct hello *hello, int token_fd,
           struct admission *admission, struct error *error);
