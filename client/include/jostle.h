/* jostle: crowd physics for game processes.
 *
 * A frame is a pure function: the same settings, level and records give the same result bits,
 * whatever the order of the records, the process that sent each, the thread count or the CPU.
 * An agent's position, velocity and carry are its whole state: to roll back, submit them again.
 * So a frame needs the results of the one before, and a game's loop is: begin, fill, submit, do
 * other work, wait, apply.
 *
 * Every length, in speeds and impulses too, is in the world's units; masses are in kilograms and
 * times in seconds. Reserved fields and unknown flags must be zero. Records never change size:
 * more data per agent comes as further arrays. One thread at a time calls the functions of one
 * world; any thread may fill a frame's arrays. A call that fails leaves its outputs as they were.
 *
 * This release has no obstacles, AVBD or named worlds: asking for one is JOSTLE_E_INVALID. */
#ifndef JOSTLE_H
#define JOSTLE_H

#include <stdint.h>

#include "jostle/records.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum jostle_status {
    JOSTLE_OK = 0,
    JOSTLE_E_INVALID = -1,     /* an argument, setting or frame is out of range */
    JOSTLE_E_UNAVAILABLE = -2, /* no daemon answers */
    JOSTLE_E_DENIED = -3,      /* this user may not use that socket or world */
    JOSTLE_E_CAPACITY = -4,    /* over a configured limit */
    JOSTLE_E_MISMATCH = -5,    /* versions differ, or a world's members disagree */
    JOSTLE_E_BUSY = -6,        /* the next slot's frame has not been waited for */
    JOSTLE_E_TIMEOUT = -7,     /* not yet; the call may be repeated */
    JOSTLE_E_EXPIRED = -8,     /* that frame's slot has been used again */
    JOSTLE_E_SYSTEM = -9
} jostle_status;

/* What went wrong in this thread's last failed call, naming the field and the value. */
const char *jostle_last_error(void);

/* ---- Worlds ------------------------------------------------------------------------------- */

/* A capacity or solver setting left zero takes the daemon's configured value. What a world opens
 * with stays fixed for its life, through reloads and restarts. New fields are added at the end. */
typedef struct jostle_options {
    uint32_t size;               /* sizeof(jostle_options) */
    uint32_t simulation_version; /* not 0: refuse any other */
    const char *socket;          /* NULL: $JOSTLE_SOCKET, else the user's daemon, else the system's */
    const char *name;            /* processes that give one name share one world; NULL: a private one */
    const char *preset;          /* named settings from the daemon's configuration */
    uint32_t members;            /* of a named world: its first frame waits for so many */
    uint32_t max_agents;         /* of this process, in one frame */
    uint32_t max_obstacles;
    uint32_t substeps;
    uint32_t solver;       /* JOSTLE_SOLVER_* */
    float gravity;         /* downward acceleration */
    float units_per_metre; /* 0: 1 */
    uint32_t up_axis;      /* JOSTLE_UP_* */
    uint32_t flags;        /* JOSTLE_WORLD_* */
    uint32_t reserved;
} jostle_options;

/* The library owns the struct, and may add fields at its end. */
typedef struct jostle_info {
    uint64_t settings_hash;      /* of all that affects results; lockstep peers compare it */
    uint32_t simulation_version; /* changes whenever any input would give other result bits */
    uint32_t ring_slots;
    const jostle_options *options; /* with every default filled in */
} jostle_info;

typedef struct jostle_world jostle_world;

/* NULL options are all defaults. The strings are copied. A daemon that is there but does not
 * answer gets ten seconds. */
jostle_status jostle_open(const jostle_options *options, jostle_world **world);

/* Abandons frames in flight and unmaps every array. Takes NULL. It waits, for 250 ms at most, until
 * the daemon has freed the world's capacity. In a forked child it lets go of the child's copy, and
 * the parent's world lives on. */
void jostle_close(jostle_world *world);

/* Valid until the world is closed. */
const jostle_info *jostle_get_info(const jostle_world *world);

/* ---- Frames ------------------------------------------------------------------------------- */

/* One slot of the shared-memory ring. The library owns the struct, and may add fields at its end.
 * The counts start at 0 and the arrays hold stale records: write every agent and every handoff
 * that you count. Read the array pointers anew each frame. Once submitted, the arrays may be read
 * but not written. A frame without a level has an endless floor at height 0. */
typedef struct jostle_frame {
    float dt; /* starts at 1/60; a world's members must agree */
    uint32_t agent_count, obstacle_count;
    uint32_t profile_count; /* 0: every agent has the default profile */
    uint32_t max_agents, max_obstacles, max_profiles;
    uint32_t reserved;
    jostle_agent *agents;
    jostle_handoff *handoffs; /* handoffs[i] belongs to agents[i] */
    jostle_obstacle *obstacles;
    jostle_profile *profiles;
} jostle_frame;

enum { JOSTLE_OUTPUT_PARTIAL = 1 << 0 /* a member was late; its agents stood still as obstacles */ };

/* Valid until the frame's slot is begun again. The library may add fields at the end. */
typedef struct jostle_output {
    uint64_t sequence; /* counts this process's frames */
    uint64_t tick;     /* counts the world's frames */
    uint64_t hash;     /* of the ids and states of the whole world's accepted agents */
    uint32_t agent_count, rejected_count;
    uint32_t member_count;
    uint32_t flags;               /* JOSTLE_OUTPUT_* */
    const jostle_result *results; /* results[i] belongs to agents[i] */
    uint64_t solve_ns;            /* time in the daemon, from first read to fence */
    /* Where solve_ns went: reading and sorting agents, finding pairs, substeps, writing results. */
    uint64_t register_ns, gather_ns, substep_ns, writeback_ns;
} jostle_output;

/* Takes the next slot of the ring, which has at least two. Called again before a submit, it
 * gives the same slot, emptied. */
jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame);

/* Hands the begun frame to the daemon and returns at once. Sequences count from 1. A bad count,
 * dt, profile or obstacle is JOSTLE_E_INVALID, and the frame stays begun. A missing daemon is left
 * for jostle_wait to report. `sequence` may be NULL. */
jostle_status jostle_submit(jostle_world *world, uint64_t *sequence);

/* Waits until the fence has reached the sequence; 0 ms polls, -1 has no limit. If the daemon
 * restarts meanwhile, the new one solves the frame: JOSTLE_E_MISMATCH if it would give other bits,
 * JOSTLE_E_CAPACITY if it has no room, JOSTLE_E_UNAVAILABLE if none has come in ten seconds. After
 * those the frame is still in flight, and another wait tries again. Once a frame has been waited
 * for, so have all before it. `output` may be NULL. */
jostle_status jostle_wait(jostle_world *world, uint64_t sequence, int timeout_ms,
                          const jostle_output **output);

/* For an event loop: when it is readable, call jostle_wait with 0 ms, which drains it. The same
 * descriptor serves for the world's life; do not read or close it. It can be readable with no
 * frame solved, as during a restart: wait for the oldest frame in flight, or else the last. */
int jostle_fd(jostle_world *world);

#ifdef __cplusplus
}
#endif
#endif
