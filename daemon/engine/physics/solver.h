/* Solves one frame as a pure function, cut into passes of independent tasks:
 *
 *     for (uint32_t count = solver_next_pass(solver); count > 0; count = solver_next_pass(solver))
 *         for (uint32_t task = 0; task < count; task++) solver_run_task(solver, task);
 *
 * Ownership: borrows its memory, and a frame's arrays until the frame ends. Never allocates, never blocks.
 * Threads:   the tasks of a pass may run in any order, on any threads, at once; each takes some tens of
 *            microseconds and up to SOLVER_STACK_BYTES of stack. Tasks with near numbers touch near
 *            memory. Every other call needs the solver to itself.
 * Trust:     a frame's arrays may change at any moment. Each input is read once and results are never read.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/solver_types.h"
#include "shm/base/error.h"

enum { SOLVER_STACK_BYTES = 1 << 20 };

struct solver;

struct solver_memory solver_memory_needed(const struct solver_setup *setup);

/* The solver lives inside the memory, and needs no ending. */
struct solver *solver_init(void *memory, const struct solver_setup *setup);

/* Refuses a bad dt, count or profile. May also be called to abandon a frame between two passes. */
bool solver_begin(struct solver *solver, const struct frame *frame, struct error *error);

/* Call once every task of the pass before has returned. Gives the next pass's task count; 0 ends the frame.
 */
uint32_t solver_next_pass(struct solver *solver);

void solver_run_task(struct solver *solver, uint32_t task);

/* Adds passes that answer one member's queries, to a frame that has ended with results. The member's agents
 * start at first_agent in that frame, and its counts must be within the setup's capacity. */
void solver_add_queries(struct solver *solver, const struct frame *member, uint32_t first_agent);

/* Whether the present pass's cost is bounded by the count of agents alone. Tasks of the others do their work
 * in slices, of some milliseconds at worst, and their pass is offered again until all is done. */
bool solver_pass_is_short(const struct solver *solver);

/* What the present pass's time counts toward. */
enum frame_phase solver_phase(const struct solver *solver);

struct solver_report {
    /* Not NULL: the frame ended early, with no results, over this bad obstacle, push or blast. */
    const struct error *error;
    uint32_t event_count;
    bool events_truncated;
    uint64_t hash;
    uint32_t rejected_count;
    uint32_t regather_count;  /* substeps before which some pairs were gathered again */
    uint64_t candidate_count; /* work done: agents looked at while gathering */
    uint64_t pair_count;      /* work done: pairs evaluated, over all substeps */
    uint64_t part_count;      /* work done: parts of geometry found and tested */
};

/* Of the frame that ended last. */
struct solver_report solver_report(const struct solver *solver);

/* Says why that frame's first rejected agent was. False if none was. */
bool solver_explain_rejection(const struct solver *solver, struct error *reason);
