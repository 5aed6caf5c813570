/* One frame of a world, from its cast to the last write of results, as a series of passes. It moves no fence.
 *
 * Threads: as for the solver. */
#pragma once
#include "daemon/world/cast.h"
#include "shm/status.h"

enum round_step {
    ROUND_BEGUN,
    ROUND_MERGE,
    ROUND_SOLVE,
    ROUND_RESULTS,
    ROUND_EVENTS,
    ROUND_QUERIES,
    ROUND_ENDED
};

struct round {
    const struct cast *cast;
    const struct workspace *workspace;
    enum round_step step;
    struct solver_frame frame;
    uint32_t next_asker; /* the role whose queries come next */
    struct solver_report outcome;
    uint64_t pass_start_ns, pass_ns[TIMED_PASS_COUNT];
    enum timed_pass timed;
};

void round_begin(struct round *round, const struct cast *cast, const struct workspace *workspace,
                 uint64_t now_ns);

/* As solver_next_pass. After 0 each role that is still playing has its output, but for the report. */
uint32_t round_next_pass(struct round *round);
void round_run_task(const struct round *round, uint32_t task);
bool round_pass_is_short(const struct round *round);

/* All but what the world knows: its tick, members and time. */
struct frame_report round_report(const struct round *round, const struct role *role);
