/* What a store's session sends to its client.
 *
 * Threads: the session's. */
#pragma once
#include <stdatomic.h>

#include "daemon/store/failure.h"

struct store_line {
    int socket;
    _Atomic bool has_ended; /* the event loop sets it */
    uint64_t progress_ns;   /* when the request came, or the client was last told of any */
};

/* Waits for room in the socket while the connection lasts. The descriptor may be -1. */
void line_send(const struct store_line *line, const void *bytes, size_t size_bytes, int fd);

/* Never waits. A client that has left no room is hung up on. */
void line_send_now(const struct store_line *line, const void *bytes, size_t size_bytes);

/* Takes the line. Ends the connection from any thread, but lets the answer to its present request through. */
void line_disconnect(void *context);

/* Passes on progress a few times a second, unless the total is 0. */
struct onlooker line_onlooker(struct store_line *line);
