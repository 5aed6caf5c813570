/* How the benchmark talks to a peer's executable.
 *
 * It runs `PEER SCENE AGENTS FRAMES THREADS` with a socket for standard output. The peer waits for a byte
 * from it before each frame, so that the sides can take turns, and writes one message after. With no socket,
 * as under a profiler, it does not wait. Both come from one build, so the struct travels as it is. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/figures.h"

enum { PEER_DESCRIPTION_BYTES = 96 };

struct peer_message {
    uint32_t frames_done;
    /* These are filled in only after the last frame. */
    char description[PEER_DESCRIPTION_BYTES];
    struct figures figures;
};
