/* The protocol between the benchmark and a peer, which is another physics engine running as a child process.
 *
 * The benchmark runs `PEER SCENE AGENTS FRAMES THREADS` with a socket as standard output. Before each frame
 * the peer waits for one byte on that socket, so that the engines can take turns, and after the frame it
 * writes one message. If standard output is not a socket, as under a profiler, the peer does not wait. Both
 * programs come from one build, so the struct is sent as raw bytes. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/measure.h"
#include "tests/bench/navigation/crossing.h"

enum { PEER_DESCRIPTION_BYTES = 96 };

struct peer_message {
    uint32_t frames_done;
    char description[PEER_DESCRIPTION_BYTES];
    double step_ms;                 /* of this frame */
    double read_ms;                 /* only in camp: to read the bodies that moved */
    struct crossing_stats crossing; /* only in cross and circle */
    /* This is filled in only after the last frame. */
    struct run_stats stats;
};
