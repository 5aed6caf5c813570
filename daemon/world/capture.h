/* Copies a frame for the world's tap, in two passes.
 *
 * What lies in a game's ring is copied before the solver runs, and the solver is given the copy. So a
 * recording holds exactly what was solved, whatever the game writes meanwhile. Results, and the merged
 * records of several members, are written by the daemon alone, so they are copied once the fences have moved
 * and no game waits. So is all of a frame that is only watched, since nobody will solve that again.
 *
 * Threads: as for the solver. */
#pragma once
#include "daemon/engine/record/tap.h"
#include "daemon/world/cast.h"
#include "shm/recording/history.h"

struct copy_span {
    void *to;
    const void *from;
    size_t size_bytes;
};

struct capture {
    struct tap *tap;
    bool has_claim;
    struct take *take;              /* NULL unless this frame is being copied */
    struct recording_frame sources; /* where the solver would have had its arrays */
    uint32_t task_count, span_count;
    struct copy_span spans[ARRAY_COUNT + MAX_MEMBERS];
};

/* Once the cast is settled. Gives the first pass's task count, and points the frame at the copies. Without a
 * lead the frame is not read. */
uint32_t capture_begin(struct capture *capture, const struct cast *cast, bool is_merged,
                       struct solver_frame *frame);

/* The copy of all members' queries, or NULL if they are to be read where they are. */
const jostle_query *capture_queries(const struct capture *capture);

/* What only the frame's end can tell. */
struct frame_ending {
    uint64_t tick, solve_ns;
    const uint64_t *pass_ns;
    const struct solver_report *outcome;
    uint32_t event_room;
};

/* Gives the second pass's task count. The roster must stay pinned until capture_deliver. */
uint32_t capture_end(struct capture *capture, const struct cast *cast, const struct frame_ending *ending);

/* A task may be run twice. */
void capture_run_task(const struct capture *capture, uint32_t task);

/* Follows the second pass. */
void capture_deliver(struct capture *capture, uint64_t tick);
