/* One frame of a world, from its cast to the last write of results, as a series of passes. It moves no fence.
 *
 * Threads: as for the solver. */
#pragma once
#include "daemon/engine/sched/pool.h"
#include "daemon/world/capture.h"
#include "daemon/world/cast.h"
#include "shm/protocol/status.h"

enum round_step {
    ROUND_BEGUN,
    ROUND_MERGE,
    ROUND_CAPTURE,
    ROUND_SOLVE,
    ROUND_RESULTS,
    ROUND_EVENTS,
    ROUND_QUERIES,
    ROUND_ENDED
};

struct round {
    const struct cast *cast;
    struct workspace *workspace;
    struct capture *capture;
    struct desks *desks;   /* may be NULL */
    struct desk *desk;     /* NULL, or where the solver is */
    struct solver *solver; /* NULL until solving begins */
    uint32_t agent_count;  /* the frame has no more than these */
    enum round_step step;
    struct solver_frame frame;
    uint32_t next_asker;  /* the role whose queries come next */
    uint32_t asked_count; /* of the queries of the roles before it */
    struct solver_report outcome;
    uint64_t pass_start_ns, pass_ns[TIMED_PASS_COUNT];
    enum timed_pass timed;
};

void round_begin(struct round *round, const struct cast *cast, struct workspace *workspace,
                 struct capture *capture, struct desks *desks, uint64_t now_ns);

/* Follows every round, whether it ended or was abandoned, after which its solver must not be used. */
void round_release(struct round *round);

/* They work as the solver's do. After the last, each role that is still playing has its output, but for the
 * report. */
struct job_work round_passes(struct round *round);

/* All but what the world knows: its tick, members and time. */
struct frame_report round_report(const struct round *round, const struct role *role);
