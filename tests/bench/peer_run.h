/* A peer that plays a scene in a process of its own, by the protocol of peers/protocol.h. */
#pragma once
#include <sys/types.h>

#include "tests/bench/plan.h"

/* All zero if there is no process. */
struct peer_run {
    enum peer_kind kind;
    pid_t pid;
    int fd;
    uint32_t frame_count;
    struct peer_message latest;
};

bool peer_start(struct peer_run *run, enum peer_kind kind, const struct run_spec *spec, uint32_t thread_count,
                struct error *error);

/* Advances the peer until it has played `until` frames in total. The process is reaped after its last frame
 * or a failure. `progress` may be NULL. */
bool peer_play(struct peer_run *run, uint32_t until, struct progress *progress, struct error *error);

/* Does nothing if the process has already been reaped. */
void peer_kill(struct peer_run *run);
