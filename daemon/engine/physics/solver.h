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
#include <stddef.h>
#include <stdint.h>

#include "daemon/engine/physics/isa.h"
#include "jostle/gameplay.h"
#include "jostle/records.h"
#include "shm/base/error.h"
#include "shm/validate/settings.h"

enum { SOLVER_STACK_BYTES = 1 << 20 };

struct level;
struct solver;

/* Beside its agents, the most that one frame may hold. Each may be 0, and is within its MAX_* of
 * shm/validate/ranges.h. */
struct solver_extras {
    uint32_t obstacles, pushes, blasts, queries, hits, events;
};

struct solver_setup {
    struct world_settings settings; /* has passed check_world_settings */
    uint32_t max_agents;            /* at most MAX_WORLD_AGENTS */
    struct solver_extras room;
    enum isa isa;    /* an available one */
    uint64_t secret; /* random, so that no game can pick ids that collide in a table; changes no result */
};

/* One block, aligned to 64 bytes, of any content. A frame uses the busy part from its start, in proportion to
 * its agents, so that part gains from huge pages. Only pile-ups touch the rest. */
struct solver_memory {
    size_t busy_bytes, total_bytes;
};
struct solver_memory solver_memory_needed(const struct solver_setup *setup);

/* The solver lives inside the memory, and needs no ending. */
struct solver *solver_init(void *memory, const struct solver_setup *setup);

struct solver_frame {
    float dt;
    uint32_t agent_count, profile_count;
    const jostle_agent *agents;
    const jostle_handoff *handoffs;
    const jostle_profile *profiles;
    jostle_result *results;

    const struct level *level; /* NULL, or built for this world's units and up axis */
    uint32_t obstacle_count, push_count, blast_count, query_count;
    const jostle_obstacle *obstacles;
    const jostle_push *pushes;
    const jostle_blast *blasts;
    const jostle_query *queries;
    jostle_answer *answers; /* one for each query */
    jostle_hit *hits;       /* these two hold as many as the setup has room for */
    jostle_event *events;
    /* NULL, or as many: the indices of each event's agent and its other, which is UINT32_MAX for geometry. */
    uint32_t (*event_agents)[2];
};

/* Queries of one who owns a stretch of the frame's agents. Its counts are within the setup's room. */
struct solver_inquiry {
    uint32_t query_count, hit_room;
    const jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    uint32_t first_agent, agent_count; /* a hit's index counts from the first, and is UINT32_MAX for others */
};

/* Refuses a bad dt, count or profile. May also be called to abandon a frame between two passes. */
bool solver_begin(struct solver *solver, const struct solver_frame *frame, struct error *error);

/* Call once every task of the pass before has returned. Gives the next pass's task count; 0 ends the frame.
 */
uint32_t solver_next_pass(struct solver *solver);

void solver_run_task(struct solver *solver, uint32_t task);

/* Adds passes, to a frame that has ended with results, that answer more queries. */
void solver_inquire(struct solver *solver, const struct solver_inquiry *inquiry);

/* Whether the present pass's cost is bounded by the count of agents alone. Tasks of the others do their work
 * in slices, of some milliseconds at worst, and their pass is offered again until all is done. */
bool solver_pass_is_short(const struct solver *solver);

enum solver_phase { PHASE_REGISTER, PHASE_GATHER, PHASE_SUBSTEP, PHASE_WRITEBACK, PHASE_QUERY, PHASE_COUNT };

/* What the present pass's time counts toward. */
enum solver_phase solver_phase(const struct solver *solver);

struct solver_report {
    /* Not NULL: the frame ended early, with no results, over this bad obstacle, push or blast. */
    const struct error *refusal;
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
