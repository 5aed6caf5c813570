/* The other engines that the benchmark can time, and the running of their drivers. */
#pragma once
#include <stdbool.h>

#include "client/ctl/bench/trial.h"
#include "client/ctl/cli/program.h"
#include "client/ctl/cli/progress.h"
#include "tests/bench/peers/protocol.h"

enum peer_kind { PEER_BOX2D3, PEER_BOX3D, PEER_BOX2D2, PEER_BULLET, PEER_COUNT };

struct peer_entry {
    const char *name; /* of its executable, and on the command line */
    const char *title;
    const char *how_to_get;
    bool is_slow; /* too slow for large crowds, unless asked for by name */
};

extern const struct peer_entry peer_entries[PEER_COUNT];

/* False if its driver has not been built. */
bool peer_find(enum peer_kind kind, struct program_path *path);

/* A driver's process. All zero: there is none. */
struct peer_run {
    enum peer_kind kind;
    pid_t pid;
    int fd;
    uint32_t frame_count;
    struct peer_message latest;
};

bool peer_start(struct peer_run *run, enum peer_kind kind, const struct trial *trial, uint32_t thread_count,
                struct error *error);

/* Lets it play until it has done that many frames. After its last one, or a failure, the process is gone.
 * The progress may be NULL. */
bool peer_play(struct peer_run *run, uint32_t until, struct progress *progress, struct error *error);

/* Ends the process, if there is one. */
void peer_abandon(struct peer_run *run);
