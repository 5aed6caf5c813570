/* What a daemon tells of itself. These records cross the socket, so fields are only ever added at the end. */
#pragma once
#include <stdint.h>

#include "shm/extras.h"

struct usage {
    uint32_t used, limit;
};

struct daemon_summary {
    char release[32];
    uint32_t protocol_version, simulation_version;
    uint32_t pid; /* as the daemon's own PID namespace has it */
    uint32_t worker_count;
    uint64_t uptime_ns;
    char isa[16];
    char event_loop[16]; /* "io_uring" or "epoll" */
    char cores[128];     /* such as "2-5,8": the workers' own if pinned, else those they may run on */
    uint32_t pinned;     /* 0 or 1 */
    uint32_t reserved;
    struct usage agents; /* summed max_agents of the open worlds */
    struct usage worlds;
    struct usage clients; /* connections that hold a world */
    struct usage extras[EXTRA_COUNT];
    uint64_t level_bytes, level_bytes_limit; /* a level that worlds share counts once */
    uint32_t level_count;
    uint32_t reserved_2;
};

struct world_row {
    uint64_t id;       /* counts the worlds that this daemon has opened, from 1 */
    uint32_t pid, uid; /* of the game; pid is 0 if the daemon's PID namespace cannot see it */
    uint32_t max_agents;
    uint32_t agent_count; /* of the last frame */
    uint32_t rejected_count;
    uint32_t substeps;
    uint64_t frame_count; /* solved by this daemon */
    uint64_t solve_ns;    /* of the last frame */
    uint32_t level_count;
    uint32_t reserved;
};

_Static_assert(sizeof(struct daemon_summary) == 320, "wire layout moved");
_Static_assert(sizeof(struct world_row) == 56, "wire layout moved");
