/* Solves one frame as a pure function, cut into passes of independent tasks:
 *
 *     for (uint32_t count = solver_next_pass(solver); count > 0; count = solver_next_pass(solver))
 *         for (uint32_t task = 0; task < count; task++) solver_run_task(solver, task);
 *
 * Ownership: borrows its memory, and a frame's arrays until the frame ends. Never allocates, never waits for
 * I/O.
 *
 * Threads:   the tasks of a pass may run concurrently, in any order. Each takes some tens of
 * microseconds and up to SOLVER_STACK_BYTES of stack. Tasks with adjacent numbers touch adjacent memory.
 *            Every other call needs exclusive access to the solver.
 * Trust:     the game may change a frame's arrays at any time. Inputs are read once, and results never. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/solver_types.h"
#include "shm/base/error.h"

enum { SOLVER_STACK_BYTES = 1 << 20 };

struct solver;

struct solver_memory solver_memory_needed(const struct solver_setup *setup);

/* The solver is stored inside `memory`, and has nothing to destroy. */
struct solver *solver_init(void *memory, const struct solver_setup *setup);

const struct world_settings *solver_settings(const struct solver *solver);

/* Fails on an invalid dt, count or profile. Calling it between two passes abandons the present frame. */
bool solver_begin(struct solver *solver, const struct frame *frame, struct error *error);

/* Returns the next pass's task count, or 0 at the end of the frame. All earlier tasks must have returned. */
uint32_t solver_next_pass(struct solver *solver);

void solver_run_task(struct solver *solver, uint32_t task);

/* Adds passes that answer the queries of one member of a shared world, after a frame has been solved. The
 * member's agents start at first_agent in that frame, and its counts must be within the setup's capacity. */
void solver_add_queries(struct solver *solver, const struct frame *member, uint32_t first_agent);

/* True if the present pass's cost is bounded by the agent count alone. A task of any other pass may run for
 * some milliseconds before it yields, and solver_next_pass repeats that pass until its work is done. */
bool solver_pass_is_short(const struct solver *solver);

/* Returns the phase to which the present pass's time is attributed. */
enum frame_phase solver_phase(const struct solver *solver);

/* Returns NULL unless an invalid record, or a route that is too large for the cache, has ended the frame
 * early. */
const struct error *solver_error(const struct solver *solver);

struct solver_report {
    /* As solver_error. If it is not NULL, there are no results. */
    const struct error *error;
    uint32_t event_count;
    bool events_truncated;
    uint64_t hash;
    uint32_t rejected_count;
    uint32_t regather_count;  /* times that the broad phase was partly repeated */
    uint64_t candidate_count; /* agents examined by the broad phase */
    uint64_t pair_count;      /* pairs evaluated, summed over the substeps */
    uint64_t part_count;      /* geometry primitives and triangles found and tested */
    /* These two, and the counts of work above, depend on what the cache of resting agents held. */
    uint32_t skipped_count; /* resting agents that were left out */
    uint32_t retry_count;   /* times that the frame was solved again with more of them */
    /* These two depend on what the route cache held. */
    uint64_t route_work; /* rectangles, points and nodes visited */
    uint32_t tile_count; /* tiles of navigation mesh built */
};

/* Describes the frame that ended last. */
struct solver_report solver_report(const struct solver *solver);

/* Explains why the last frame's first rejected agent was invalid. Returns false if none was rejected. */
bool solver_explain_rejection(const struct solver *solver, struct error *reason);
