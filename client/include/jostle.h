/* jostle: crowd physics for game processes.
 *
 * A game opens a world, and then loops: begin a frame, fill it with agents, submit it, do other work, wait
 * for the results, and apply them to the agents for the next frame.
 * Shared worlds: processes that open the same name share one world, and are called its members. Each submits
 * its own agents, and they are all solved together.
 *
 * Determinism: the same settings, level and records give bit-identical results, whatever the order of the
 * records, the process that sent each one, the thread count or the CPU. The solver keeps nothing between
 * frames that could change a result. An agent's position, velocity, carry and order are its whole state, so
 * to roll back, submit old values.
 *
 * Libraries: libjostle sends frames to the daemon. libjostle-embedded solves them in the game's process, with
 * identical results. It returns JOSTLE_E_UNAVAILABLE for shared worlds, presets and the world store.
 *
 * Units: lengths, including those in speeds and impulses, are in the world's units. Masses are in kilograms,
 * and times in seconds.
 *
 * Compatibility: reserved fields and unknown flags must be zero. Records never change size; later versions
 * add per-agent data as new arrays.
 *
 * Threads: only one thread at a time may call a world's functions. Any threads may fill a frame's arrays.
 *
 * Errors: a call that fails returns a negative jostle_status, and leaves its outputs unchanged. */
#ifndef JOSTLE_H
#define JOSTLE_H

#include <stdint.h>

#include "jostle/gameplay.h"
#include "jostle/geometry.h"
#include "jostle/navigation.h"
#include "jostle/records.h"
#include "jostle/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Describes this thread's last failed call. For bad input, the message names the field and its value. */
const char *jostle_last_error(void);

/* ---- Worlds ------------------------------------------------------------------------------- */

#define JOSTLE_NO_TIMEOUT UINT32_MAX /* for straggler_timeout_ms: always wait, as lockstep requires */

/* The options for jostle_open. A capacity or solver setting left at zero takes the daemon's configured value,
 * except that a process that joins a shared world takes that world's solver settings. A world keeps its
 * settings until it is closed, even if the daemon reloads or restarts. Later versions may add fields at the
 * end. */
typedef struct jostle_options {
    uint32_t size;               /* sizeof(jostle_options) */
    uint32_t simulation_version; /* if not 0, the open fails unless the solver has this version */
    const char *socket;          /* if NULL: $JOSTLE_SOCKET, else the user's daemon, else the system's */
    const char *name;            /* joins or creates the shared world of this name; NULL is private */
    const char *preset;          /* a named group of settings in the daemon's configuration */
    uint32_t members;            /* a shared world's first frame waits for this many members */
    uint32_t max_agents;         /* each max_ field is a capacity for one frame of this process */
    uint32_t max_obstacles;
    uint32_t substeps;     /* per frame, or JOSTLE_SUBSTEPS_AUTO */
    uint32_t solver;       /* JOSTLE_SOLVER_* */
    float gravity;         /* downward acceleration */
    float units_per_metre; /* 0 means 1; for example, 100 for centimetres */
    uint32_t up_axis;      /* JOSTLE_UP_* */
    uint32_t flags;        /* JOSTLE_WORLD_* */
    uint32_t reserved;
    uint32_t max_pushes, max_blasts, max_queries;
    uint32_t max_hits; /* shared by all of a frame's queries */
    uint32_t max_events;
    /* These four are for the AVBD solver. A PBD world ignores them, and reports them as 0. */
    uint32_t sweeps;    /* solver iterations per substep */
    float avbd_penalty; /* a contact's initial stiffness, in units of reduced mass / (substep time)^2 */
    float avbd_alpha;   /* the fraction of a contact's initial overlap that a substep leaves uncorrected */
    float avbd_beta;    /* how fast a contact's stiffness grows with its constraint error */
    /* How long a shared world's frame waits for a late member. It then runs, with JOSTLE_OUTPUT_PARTIAL. */
    uint32_t straggler_timeout_ms;
    uint32_t max_goals; /* with the default, 0, the world has no goals, orders or path queries */
    uint32_t max_areas;
    /* The most memory that cached routes may take, if max_goals is not 0. It never changes a result. */
    uint32_t route_cache_mib;
    uint32_t max_hostilities;
    /* If not 0, a flight recorder keeps the frames of this many seconds for jostle_save_flight_recording. It
     * keeps fewer if they take more than flight_mib, usually 256 by default. A shared world has one recorder,
     * with the values of the first member that asks. */
    uint32_t flight_seconds, flight_mib;
} jostle_options;

/* The settings in effect. The library owns the struct, and later versions may add fields at its end. */
typedef struct jostle_info {
    uint64_t settings_hash;        /* of all settings that affect results; lockstep peers compare it */
    uint32_t simulation_version;   /* changes in any release that changes the result of some input */
    uint32_t ring_slots;           /* how many frames can be in flight at once; at least 2 */
    const jostle_options *options; /* with every default filled in */
} jostle_info;

typedef struct jostle_world jostle_world;

/* Opens a world. NULL options select every default, and the strings in the options are copied. If a daemon is
 * present but does not answer, or dies before answering, the call keeps trying for ten seconds. */
jostle_status jostle_open(const jostle_options *options, jostle_world **world);

/* Closes a world: abandons its frames in flight, unmaps all its arrays and destroys its levels. Accepts NULL.
 * Waits up to 250 ms for the daemon to free the world's capacity, and longer if a recording is being written.
 * In a forked child it releases only the child's copy, and the parent's world stays open. */
void jostle_close(jostle_world *world);

/* The returned struct is valid until the world is closed. */
const jostle_info *jostle_get_info(const jostle_world *world);

/* Checks the recording that $JOSTLE_RECORD started, since a failed recording never fails a frame. Returns
 * JOSTLE_E_STORAGE once the recording is known to have stopped or lost frames, and on every later call.
 * Otherwise, or if there is no recording, returns JOSTLE_OK. Never blocks. */
jostle_status jostle_check_recording(jostle_world *world);

/* Writes what the flight recorder holds as a recording, up to the last frame that has been waited for, and
 * blocks until that is done. It never replaces a file: if `path` is in use, it adds a number to the name.
 * `saved` may be NULL, and otherwise gets the name, which is valid until the next save or the world's close.
 * The recorder goes on as before. It loses its frames if the daemon restarts. */
jostle_status jostle_save_flight_recording(jostle_world *world, const char *path, const char **saved);

/* Sets the number of worker threads, at most 256, for worlds that libjostle-embedded opens from now on. The
 * default, 0, uses $JOSTLE_THREADS or else one thread per CPU. The count never changes results. Any thread
 * may call this. It has no effect in libjostle, where the daemon's configuration decides. */
jostle_status jostle_set_threads(uint32_t count);

/* A task solves until no world has work for it, and then returns. It needs 16 KiB of the caller's stack, and
 * works in any floating-point mode, which it leaves unchanged. */
typedef void (*jostle_task)(void *argument);

/* A game's own scheduler. Later versions may add fields at the end. */
typedef struct jostle_job_system {
    uint32_t size;         /* sizeof(jostle_job_system) */
    uint32_t worker_count; /* from 1 to 256: the most tasks that are queued or solving at once */
    /* Queues one call of task(argument) and returns nonzero, or returns 0 to refuse. It may instead make that
     * call itself. It must not wait for room in a queue, or call any other function of jostle. It is called
     * from jostle_submit, jostle_wait and tasks, on their threads, and so by several threads at once. */
    int (*enqueue)(jostle_task task, void *argument, void *context);
    void *context;
} jostle_job_system;

/* Makes the worlds that libjostle-embedded opens from now on solve in the game's job system, and start no
 * worker threads. NULL goes back to threads. The struct is copied, and never changes results. Any thread may
 * call this. It has no effect in libjostle.
 *
 * In such a world jostle_wait solves too, so a frame ends even if no task runs. Once the last such world is
 * closed, `enqueue` is not called again. Run the tasks that are still queued, which return at once, before
 * unloading the library. */
jostle_status jostle_set_job_system(const jostle_job_system *jobs);

/* ---- Levels ------------------------------------------------------------------------------- */

/* A level is static geometry: a whole map, or one piece of it. It never changes. It belongs to one world, and
 * the world's one-thread-at-a-time rule covers calls on its levels. The daemon keeps a single copy for all
 * worlds with the same geometry, units and up axis. */
typedef struct jostle_level jostle_level;

/* The library owns the struct, and later versions may add fields at its end. */
typedef struct jostle_level_info {
    uint64_t hash;           /* of the geometry as patched, units and up axis; lockstep peers compare it */
    uint64_t size_bytes;     /* the memory that it uses; for a patched level, what it did not share */
    uint32_t triangle_count; /* in its meshes, not counting skipped ones */
    uint32_t skipped_count;  /* degenerate triangles, which were left out */
} jostle_level_info;

/* Copies the geometry, and blocks until it is validated and built, which takes seconds for a large level.
 * Frames in flight continue meanwhile. Invalid geometry gives JOSTLE_E_INVALID, with a message that names the
 * element. If the daemon has gone, the call reconnects as jostle_wait does. */
jostle_status jostle_create_level(jostle_world *world, const jostle_geometry *geometry, jostle_level **level);

/* Does the first half of jostle_create_level: copies the geometry, and returns a level that is not built yet.
 * Any thread may call this while the world is open, even during other calls on the world. The build begins at
 * the world's next submit or wait, and runs beside its frames. Levels are built in the order of the calls. */
jostle_status jostle_start_level(jostle_world *world, const jostle_geometry *geometry, jostle_level **level);

/* Waits until a level is built. A timeout of 0 polls, and -1 waits without limit. A frame may name the level
 * once this has returned JOSTLE_OK. After JOSTLE_E_TIMEOUT or a failure to reconnect, it may be called again.
 * Any other error is final, and the level can only be destroyed. */
jostle_status jostle_wait_level(jostle_level *level, int timeout_ms);

/* Makes a new level in which the patches have replaced some heights, later ones over earlier ones. It shares
 * all else with the old level, which stays as it was. Either may be destroyed first. The call blocks, for a
 * time that depends on the size of the patches and not on that of the level. */
jostle_status jostle_patch_level(const jostle_level *level, const jostle_patch *patches, uint32_t patch_count,
                                 jostle_level **patched);

/* Destroys a level, which no later submit may use. Accepts NULL, and never blocks. Frames already submitted
 * are still solved with the level, even across a daemon restart, and it is freed once they have been waited
 * for. */
void jostle_destroy_level(jostle_level *level);

/* The returned struct is valid until the level is destroyed. It is all zero until the level is built. */
const jostle_level_info *jostle_get_level_info(const jostle_level *level);

/* ---- Frames ------------------------------------------------------------------------------- */

/* The inputs of one frame. The arrays are in one slot of a ring buffer that is shared with the solver. The
 * library owns the struct, and later versions may add fields at its end.
 *
 * After jostle_begin_frame the counts are 0 and the arrays hold stale data, so write every record that you
 * count, including each agent's handoff. Read the array pointers again in every frame. After a submit, the
 * arrays may be read but not written.
 *
 * The world's geometry is the union of `level` and `levels`, and of those that other members name. Without
 * any level it has an infinite floor at height 0, unless the world has JOSTLE_WORLD_NO_FLOOR. With a level it
 * has no such floor; add a plane to the level if you need one. */
typedef struct jostle_frame {
    float dt; /* the time step, initially 1/60; all members of a shared world must use the same */
    uint32_t agent_count, obstacle_count;
    uint32_t profile_count;                           /* if 0, every agent has the default profile */
    uint32_t max_agents, max_obstacles, max_profiles; /* the capacities of the arrays */
    uint32_t reserved;
    jostle_agent *agents;
    jostle_handoff *handoffs; /* handoffs[i] belongs to agents[i] */
    jostle_obstacle *obstacles;
    jostle_profile *profiles;
    const jostle_level *level; /* one of this world's levels; jostle_begin_frame leaves it NULL */
    jostle_query *queries;
    uint32_t query_count, max_queries;
    jostle_goal *goals;
    /* orders[i] belongs to agents[i]. They are read only if goal_count is not 0. NULL if max_goals is 0. */
    jostle_order *orders;
    uint32_t goal_count, max_goals;
    jostle_area *areas;
    uint32_t area_count, max_areas;
    const jostle_level **levels; /* more of this world's levels, in any order; NULL entries are skipped */
    uint32_t level_count, max_levels;
    jostle_hostility *hostilities;
    uint32_t hostility_count, max_hostilities;
    /* The game's own number for this step, counting from 1. It changes no result. Recordings keep it, so that
     * `jostlectl diff` can compare peers that roll back. It is 0, for none, whenever a frame is begun. */
    uint64_t game_tick;
    uint32_t flags; /* JOSTLE_FRAME_* */
    uint32_t reserved_2;
} jostle_frame;

/* These copy a push or a blast into a frame that is begun. The order of the calls does not affect the
 * results. Several threads may call them at once, until the frame is submitted or begun again. A bad record
 * gives JOSTLE_E_INVALID, and exceeding max_pushes or max_blasts gives JOSTLE_E_CAPACITY. Either way, the
 * frame keeps its other records. */
jostle_status jostle_add_push(jostle_frame *frame, const jostle_push *push);
jostle_status jostle_add_blast(jostle_frame *frame, const jostle_blast *blast);

/* Appends a query to the frame's array, raises query_count, and stores the index of its answer in `index`
 * unless that is NULL. It reserves all of the query's hits, so its answer does not depend on the order of the
 * calls. It gives JOSTLE_E_CAPACITY if max_queries or max_hits is used up, and is otherwise as above. Queries
 * may also be appended by hand, but not during these calls, and query_count must not be lowered. */
jostle_status jostle_add_query(jostle_frame *frame, const jostle_query *query, uint32_t *index);

/* The outputs of a solved frame. They are valid until a later frame is begun in the frame's slot. The library
 * owns the struct, and later versions may add fields at its end. */
typedef struct jostle_output {
    uint64_t sequence; /* the frame's number among those that this process submitted */
    uint64_t tick;     /* the frame's number in the world, which is the same for all members */
    uint64_t hash;     /* of the id and state of every accepted agent, including other members' agents */
    uint32_t agent_count, rejected_count;
    uint32_t member_count;        /* 1 in a private world */
    uint32_t flags;               /* JOSTLE_OUTPUT_* */
    const jostle_result *results; /* results[i] belongs to agents[i] */
    uint64_t solve_ns;            /* the time from first reading the frame to publishing its results */
    /* The parts of solve_ns: reading and sorting agents, finding pairs, the substeps, and writing results. */
    uint64_t register_ns, gather_ns, substep_ns, writeback_ns;
    uint64_t query_ns;            /* the part spent answering queries */
    const jostle_answer *answers; /* answers[i] belongs to queries[i] */
    const jostle_hit *hits;       /* each answer gives its range of this array */
    const jostle_event *events;   /* those of blasts and sensors by id, and then contacts by id */
    uint32_t query_count, event_count;
    /* The frame's orders with their memory updated, to submit in the next frame. NULL if max_goals is 0.
     * A frame without goals returns its own array, which jostle_continue_frame makes writable again. */
    const jostle_order *orders;
    /* How many of the world's agents were at rest and so skipped. It can differ between machines. */
    uint32_t resting_count;
    uint32_t reserved;
    const void *changes; /* opaque; for jostle_next_moved */
    /* With JOSTLE_FRAME_HASH_INPUTS: a hash of all that the frame's results depend on, whatever the order of
     * the records. It leaves out queries and game_tick. Otherwise 0. */
    uint64_t input_hash;
} jostle_output;

/* Returns the first index from `from` on whose agent may have moved, or output->agent_count if there is none.
 * Every other agent has the position, velocity and carry that it was given, and has not gained
 * JOSTLE_RESULT_ARRIVED, or lost or found its route, in this frame. Any threads may call this at once. */
uint32_t jostle_next_moved(const jostle_output *output, uint32_t from);

/* Returns an empty frame to fill, in the next slot of the ring. Calling it again before a submit empties and
 * returns the same slot. Gives JOSTLE_E_BUSY if the slot's previous frame has not been waited for. */
jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame);

/* Begins a frame that goes on from the last one submitted, so that the game writes only what it changes. It
 * has that frame's dt, flags, levels, agents, handoffs, orders, profiles, obstacles, goals, areas and
 * hostilities. The results are applied, the orders have their new memory, and the impulses are zero; if that
 * frame failed, they are as they were. It has no queries, pushes or blasts. Before the first submit, this is
 * jostle_begin_frame.
 *
 * If a level has been destroyed, replace it. Calling jostle_begin_frame before the submit discards all
 * that was kept. In a shared world, this copies every record.
 *
 * Gives JOSTLE_E_BUSY if the last frame has not been waited for, and JOSTLE_E_INVALID if a frame is begun. */
jostle_status jostle_continue_frame(jostle_world *world, jostle_frame **frame);

/* Starts solving the begun frame, and returns at once. Stores the frame's number, counting from 1, in
 * `sequence` unless that is NULL. A bad count, dt, profile, obstacle, goal, area, hostility or level gives
 * JOSTLE_E_INVALID, and a level that is not built gives JOSTLE_E_BUSY. The frame then stays begun, so that it
 * can be corrected. A bad query only gets a rejected answer. A missing daemon is not an error here;
 * jostle_wait reports it. */
jostle_status jostle_submit(jostle_world *world, uint64_t *sequence);

/* Waits until the frame numbered `sequence` is solved. A timeout of 0 polls, and -1 waits without limit.
 * `output` may be NULL. A successful wait also counts as waiting for every earlier frame.
 *
 * If the daemon restarts, the library reconnects and the new daemon solves the frame. The wait fails with
 * JOSTLE_E_MISMATCH if that daemon would give different results, JOSTLE_E_CAPACITY if it has no capacity for
 * the world, or JOSTLE_E_UNAVAILABLE if no daemon appears within ten seconds. After these errors the frame is
 * still in flight, and another wait tries again. */
jostle_status jostle_wait(jostle_world *world, uint64_t sequence, int timeout_ms,
                          const jostle_output **output);

/* Explains why agents[index] was rejected, in a frame whose output is still valid and that has not been
 * continued. Sets `reason` to NULL if the agent was not rejected. The string is valid until the next call of
 * this function for the same world. */
jostle_status jostle_explain_rejection(jostle_world *world, uint64_t sequence, uint32_t index,
                                       const char **reason);

/* Returns a descriptor for an event loop. It stays the same for the world's lifetime; do not read or close
 * it. When it is readable, call jostle_wait with a timeout of 0, which clears it. It can be readable although
 * no frame is solved, for example during a daemon restart. So always make that call: for the oldest frame in
 * flight, or if there is none, for the last frame submitted. */
int jostle_fd(jostle_world *world);

#ifdef __cplusplus
}
#endif
#endif
