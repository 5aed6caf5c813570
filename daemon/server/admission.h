/* Decides whether a hello gets a world, which one, and on what terms.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

struct admission {
    struct welcome welcome;
    struct listing *listing; /* NULL: it gets a new world */
};

/* Changes nothing, but that it terminates the hello's texts. `token_fd` came with the hello, or is -1. */
jostle_status admit(const struct connection *connection, struct hello *hello, int token_fd,
                    struct admission *admission, struct error *error);
