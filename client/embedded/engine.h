/* Solves one world's frames in the game's process, from a ring in private memory. All of the solver runs on
 * the crew, so the game's thread lends it neither time nor stack.
 *
 * Threads: one at a time.
 * Trust:   the library has checked each frame's header. The solver checks the records. */
#pragma once
#include "client/embedded/crew.h"
#include "client/embedded/scribe.h"
#include "client/lib/offers.h"
#include "daemon/engine/physics/solver.h"
#include "daemon/engine/port/arena.h"
#include "daemon/world/sprint.h"
#include "shm/protocol/protocol.h"
#include "shm/ring/ring.h"

struct engine {
    struct ring ring;
    struct bell bell; /* rings when the fence moves, if the game has asked */
    struct crew *crew;
    struct job *job;
    struct solver_setup setup;
    struct arena solver_memory, ring_memory[SEGMENT_COUNT];
    const jostle_level *levels[MAX_RING_SLOTS];
    _Atomic uint64_t submitted; /* its release publishes the frame's level */
    struct scribe *scribe;      /* NULL unless the world is recorded */
    pthread_mutex_t copy_lock;  /* held while a frame is copied for it */

    /* These belong to the thread that owns the job. */
    enum { ENGINE_RESTS, ENGINE_STARTS, ENGINE_SOLVES } state;
    struct solver *solver; /* NULL until the first frame */
    uint64_t solved;
    struct frame_header header;
    bool is_refused;
    struct error refusal;
    struct sprint sprint;
    enum solver_phase phase;
    uint64_t start_ns, pass_start_ns, phase_ns[PHASE_COUNT];
};

/* The terms are settled. */
jostle_status engine_create(const struct world_terms *terms, struct engine **engine);

/* Abandons frames in flight. */
void engine_destroy(struct engine *engine);

/* Sets the ring's next frame going. Its level may be NULL, and must live until it is solved. */
void engine_submit(struct engine *engine, const jostle_level *level);

/* ---- For the engine's own files */

struct job_work engine_work(struct engine *engine);

/* For the frame that the job is at. */
static inline const jostle_level *engine_level(const struct engine *engine) {
    return engine->levels[engine->solved % engine->ring.layout.slot_count];
}

/* Moves the fence past that frame, whose report is written. */
static inline void engine_publish(struct engine *engine) {
    if (ring_move_fence(&engine->ring, ++engine->solved)) bell_ring(&engine->bell);
}

/* The same, and gives the scribe a copy. */
void engine_publish_and_record(struct engine *engine, const struct solver_frame *frame,
                               const struct frame_report *report);
