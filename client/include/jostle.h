/* jostle: crowd physics for game processes.
 *
 * A frame is a pure function: the same settings, level and records give the same result bits,
 * whatever the order of the records, the process that sent each, the thread count or the CPU.
 * An agent's position, velocity and carry are its whole state: to roll back, submit them again.
 * So a frame needs the results of the one before, and a game's loop is: begin, fill, submit, do
 * other work, wait, apply.
 *
 * libjostle has the daemon solve the frames. libjostle-embedded solves them in the game's process, to
 * the same bits, and answers JOSTLE_E_UNAVAILABLE to a world's name, a preset and the store.
 *
 * Every length, in speeds and impulses too, is in the world's units; masses are in kilograms and
 * times in seconds. Reserved fields and unknown flags must be zero. Records never change size:
 * more data per agent comes as further arrays. One thread at a time calls the functions of one
 * world; any thread may fill a frame's arrays. A call that fails leaves its outputs as they were. */
#ifndef JOSTLE_H
#define JOSTLE_H

#include <stdint.h>

#include "jostle/gameplay.h"
#include "jostle/geometry.h"
#include "jostle/records.h"
#include "jostle/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What went wrong in this thread's last failed call, naming the field and the value. */
const char *jostle_last_error(void);

/* ---- Worlds ------------------------------------------------------------------------------- */

#define JOSTLE_NO_TIMEOUT UINT32_MAX /* as straggler_timeout_ms: wait without end, as lockstep must */

/* A capacity or solver setting left zero takes the daemon's configured value; in joining a named
 * world, a solver setting takes that world's. What a world opens with stays fixed for its life,
 * through reloads and restarts. New fields are added at the end. */
typedef struct jostle_options {
    uint32_t size;               /* sizeof(jostle_options) */
    uint32_t simulation_version; /* not 0: refuse any other */
    const char *socket;          /* NULL: $JOSTLE_SOCKET, else the user's daemon, else the system's */
    const char *name;            /* processes that give one name share one world; NULL: a private one */
    const char *preset;          /* named settings from the daemon's configuration */
    uint32_t members;            /* of a named world: its first frame waits for so many */
    uint32_t max_agents;         /* of this process, in one frame */
    uint32_t max_obstacles;
    uint32_t substeps;     /* in each frame, or JOSTLE_SUBSTEPS_AUTO */
    uint32_t solver;       /* JOSTLE_SOLVER_* */
    float gravity;         /* downward acceleration */
    float units_per_metre; /* 0: 1 */
    uint32_t up_axis;      /* JOSTLE_UP_* */
    uint32_t flags;        /* JOSTLE_WORLD_* */
    uint32_t reserved;
    uint32_t max_pushes, max_blasts, max_queries; /* like max_obstacles, in one frame */
    uint32_t max_hits;                            /* of all of a frame's queries together */
    uint32_t max_events;
    uint32_t sweeps;    /* in each substep. A PBD world ignores these four, and has them zero. */
    float avbd_penalty; /* that a pair starts with, in its reduced mass over the square of a substep */
    float avbd_alpha;   /* the share of a pair's starting overlap that each substep forgives */
    float avbd_beta;    /* how fast a pair's penalty grows with its error */
    /* Of a named world: how long a frame waits for a late member before it runs as partial. */
    uint32_t straggler_timeout_ms;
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
 * answer, or that dies before it has, gets ten seconds. */
jostle_status jostle_open(const jostle_options *options, jostle_world **world);

/* Abandons frames in flight, unmaps every array and destroys the world's levels. Takes NULL. It
 * waits, for 250 ms at most, until the daemon has freed the world's capacity, and longer for a
 * recording to be written. In a forked child it lets go of the child's copy, and the parent's world
 * lives on. */
void jostle_close(jostle_world *world);

/* Valid until the world is closed. */
const jostle_info *jostle_get_info(const jostle_world *world);

/* A recording that $JOSTLE_RECORD has begun fails no frame, so ask here: JOSTLE_E_STORAGE, from then
 * on, once it is known to have ended or to lack frames. JOSTLE_OK if there is none. Never waits. */
jostle_status jostle_check_recording(jostle_world *world);

/* How many threads libjostle-embedded solves the worlds on that are opened from now on; at most 256.
 * 0, as at first: $JOSTLE_THREADS, else one for each CPU. It changes no result. Any thread may call it.
 * With libjostle it has no effect, since the daemon's configuration decides. */
jostle_status jostle_set_threads(uint32_t count);

/* ---- Levels ------------------------------------------------------------------------------- */

/* Geometry that never changes. It belongs to one world, and its functions count as that world's.
 * The daemon holds one copy for all worlds with the same geometry, units and up axis. */
typedef struct jostle_level jostle_level;

/* The library owns the struct, and may add fields at its end. */
typedef struct jostle_level_info {
    uint64_t hash;           /* of the geometry, units and up axis; lockstep peers compare it */
    uint64_t size_bytes;     /* of the daemon's copy */
    uint32_t triangle_count; /* of its meshes, without the skipped ones */
    uint32_t skipped_count;  /* degenerate triangles */
} jostle_level_info;

/* Copies the geometry and waits until the daemon has checked and built it, which for a large level
 * takes seconds. Frames in flight go on meanwhile. Broken geometry is JOSTLE_E_INVALID, and the
 * error names the element. A daemon that is away is sought as by jostle_wait. */
jostle_status jostle_create_level(jostle_world *world, const jostle_geometry *geometry, jostle_level **level);

/* Takes NULL, and never waits. Submitted frames that name the level are still solved with it, even
 * through a restart: it is freed once they have been waited for. No later submit may name it. */
void jostle_destroy_level(jostle_level *level);

/* Valid until the level is destroyed. */
const jostle_level_info *jostle_get_level_info(const jostle_level *level);

/* ---- Frames ------------------------------------------------------------------------------- */

/* One slot of the shared-memory ring. The library owns the struct, and may add fields at its end.
 * The counts start at 0 and the arrays hold stale records: write every record that you count,
 * handoffs too. Read the array pointers anew each frame. Once submitted, the arrays may be read
 * but not written. A frame without a level has an endless floor at height 0, unless the world has
 * JOSTLE_WORLD_NO_FLOOR. A frame with a level has no such floor; a plane in the level can be one. */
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
    const jostle_level *level; /* of this world; starts NULL, so name it in every frame */
    jostle_query *queries;
    uint32_t query_count, max_queries;
} jostle_frame;

/* These two copy a record into a begun frame, whose order of pushes and blasts changes no result.
 * Any threads may call them at once, until the frame is submitted or begun again. A bad record is
 * JOSTLE_E_INVALID, and one more than max_pushes or max_blasts is JOSTLE_E_CAPACITY; the frame
 * keeps the others. */
jostle_status jostle_add_push(jostle_frame *frame, const jostle_push *push);
jostle_status jostle_add_blast(jostle_frame *frame, const jostle_blast *blast);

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
    uint64_t query_ns;            /* and answering queries */
    const jostle_answer *answers; /* answers[i] belongs to queries[i] */
    const jostle_hit *hits;       /* each answer says which are its own */
    const jostle_event *events;   /* ordered by id */
    uint32_t query_count, event_count;
} jostle_output;

/* Takes the next slot of the ring, which has at least two. Called again before a submit, it
 * gives the same slot, emptied. */
jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame);

/* Hands the begun frame to the daemon and returns at once. Sequences count from 1. A bad count,
 * dt, profile, obstacle or level is JOSTLE_E_INVALID, and the frame stays begun. A bad query only
 * gets a rejected answer. A missing daemon is left for jostle_wait to report. `sequence` may be
 * NULL. */
jostle_status jostle_submit(jostle_world *world, uint64_t *sequence);

/* Waits until the fence has reached the sequence; 0 ms polls, -1 has no limit. If the daemon
 * restarts meanwhile, the new one solves the frame: JOSTLE_E_MISMATCH if it would give other bits,
 * JOSTLE_E_CAPACITY if it has no room, JOSTLE_E_UNAVAILABLE if none has come in ten seconds. After
 * those the frame is still in flight, and another wait tries again. Once a frame has been waited
 * for, so have all before it. `output` may be NULL. */
jostle_status jostle_wait(jostle_world *world, uint64_t sequence, int timeout_ms,
                          const jostle_output **output);

/* Says why agents[index] was rejected in a frame whose output is still valid. The reason is NULL if
 * it was not rejected, and is valid until the next such call for this world. */
jostle_status jostle_explain_rejection(jostle_world *world, uint64_t sequence, uint32_t index,
                                       const char **reason);

/* For an event loop: when it is readable, call jostle_wait with 0 ms, which drains it. The same
 * descriptor serves for the world's life; do not read or close it. It can be readable with no
 * frame solved, as during a restart: wait for the oldest frame in flight, or else the last. */
int jostle_fd(jostle_world *world);

#ifdef __cplusplus
}
#endif
#endif
