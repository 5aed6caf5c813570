/* The status that a daemon reports. Every user receives the summary, so it must hold nothing that identifies
 * a world or a store. A row is sent only to users who may see its world or store. */
#pragma once
#include <stdint.h>

#include "shm/ring/ring.h"

struct usage {
    uint32_t used, limit;
};

/* Sums over the stores of all users. */
struct store_sums {
    struct usage stores;
    uint32_t open_count;
    uint32_t unwritable_count, damaged_count, incomplete_count, recovered_count;
    uint32_t is_scanning; /* 1 while a new daemon has not yet read every store's file */
    uint64_t entity_count, file_bytes, memory_bytes;
    uint64_t unsaved_age_ns; /* the maximum over all stores */
    uint64_t conflict_count, recovery_count;
};

struct daemon_summary {
    char release[32];
    uint32_t protocol_version, simulation_version;
    uint32_t pid; /* in the daemon's own PID namespace */
    uint32_t worker_count;
    uint64_t uptime_ns;
    char isa[16];
    char event_loop[16];    /* "io_uring" or "epoll" */
    char cores[128];        /* the CPUs that the workers run on, such as "2-5,8" */
    uint32_t pinned;        /* 0 or 1 */
    uint32_t has_every_row; /* 1 if the caller is root or the daemon's user */
    struct usage agents;    /* summed max_agents of the open worlds */
    struct usage worlds;
    struct usage clients; /* connections to a world or a store */
    struct usage
        arrays[OPTIONAL_ARRAY_COUNT];        /* summed capacities of the open worlds, for each frame array */
    uint64_t level_bytes, level_bytes_limit; /* a level that worlds share counts once */
    uint32_t level_count;
    uint32_t reserved;
    uint64_t refused_count; /* connections that the daemon ended with an error */
    struct store_sums stores;
};

/* Sums over all the frames of a world that this daemon has completed. */
struct world_totals {
    uint64_t solve_ns, pass_ns[PHASE_COUNT];
    uint64_t member_wait_ns; /* from the first member's submit until the frame could start */
    uint64_t worker_wait_ns; /* from then until a worker started it; included in solve_ns */
    uint64_t partial_count;  /* frames that were solved without a late member */
    uint64_t refused_count;  /* frames in which a member's whole input was invalid */
    uint64_t rejected_count; /* agents that were left out because their records were invalid */
};

struct world_status {
    uint64_t id;          /* counts the worlds that this daemon has opened, from 1 */
    uint32_t pid;         /* of its oldest member, or 0 outside the daemon's PID namespace */
    uint32_t uid;         /* of its creator */
    uint32_t max_agents;  /* summed over its members, as is level_count */
    uint32_t agent_count; /* of the last frame */
    uint32_t rejected_count;
    uint32_t substeps;    /* the world's setting, which may be JOSTLE_SUBSTEPS_AUTO */
    uint64_t frame_count; /* solved by this daemon */
    uint64_t solve_ns;    /* of the last frame */
    uint32_t level_count;
    float dt; /* of the last frame that was solved; 0 before the first */

    char name[64]; /* any bytes, with a terminator; empty for a private world */
    uint32_t member_count;
    uint32_t solver;
    uint32_t straggler_timeout_ms; /* 0: off */
    uint32_t awaited_count;        /* members that a submitted frame is waiting for now */
    uint32_t awaited_pid;          /* of one of them, or 0 */
    uint32_t reserved_2;
    uint64_t tick;
    uint64_t p50_ns, p99_ns; /* of solve_ns, over the last 512 frames */
    struct world_totals totals;
    char last_fault[160]; /* why an agent was last rejected, or a frame refused; empty if none was */
};

struct store_status {
    char name[64];  /* any bytes, with a terminator */
    uint32_t owner; /* UINT32_MAX if the owner cannot be read */
    uint32_t flags; /* as in jostle_store_info */
    uint32_t handle_count, region_count;
    uint64_t entity_count, commit, saved_commit; /* 0 if it is unreadable */
    uint64_t file_bytes, memory_bytes;
    uint64_t unsaved_age_ns; /* of the oldest commit that is not on disk; 0 if there is none */
    uint64_t conflict_count; /* conflicts in beginning or ending a region, since this daemon started */
    uint64_t recovery_count; /* recoveries from a crash, since the store was created */
    uint32_t is_unreadable;  /* 1 if the store cannot be opened; JOSTLE_STORE_UNWRITABLE is then set too */
    uint32_t reserved;
    char error[512]; /* why the store accepts no commits; otherwise empty */
};
