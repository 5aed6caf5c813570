/* Copies a frame for the world's recorders, in two parallel passes.
 *
 * The first pass copies whatever lies in a game's ring, and the solver then reads that copy. A recording
 * therefore holds exactly what was solved, even if the game writes to its ring meanwhile. The second pass
 * copies what only this process writes: the results, and the merged records of a shared world. It runs after
 * the fences have moved, so no game waits for it. By then a game may be editing its inputs for the next
 * frame.
 *
 * Threads: the tasks of a pass may run at once. Every other call needs the capture to itself. */
#pragma once
#include "daemon/engine/frame_input.h"
#include "daemon/engine/record/frame_queue.h"
#include "shm/validate/ranges.h"

struct copy_span {
    void *to;
    const void *from;
    size_t size_bytes;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): each row adds a term to a sum. */
#define SPANS_OF_ARRAY(id, name, record, access, scope, ...) \
    IF_INPUT_##access(+(SCOPE_##scope == SCOPE_MEMBER ? MAX_MEMBERS : 1))
enum { MAX_COPY_SPANS = 2 /* for the results and the next orders */ FRAME_ARRAYS(SPANS_OF_ARRAY) };

struct capture {
    struct frame_fanout *fanout;
    bool is_begun;           /* the fan-out has been asked about this frame */
    struct frame_copy *copy; /* NULL unless this frame is being copied */
    uint32_t task_count, span_count;
    struct copy_span spans[MAX_COPY_SPANS];
};

/* Plans the first pass, returns its task count, and points the input at the copies. */
uint32_t capture_plan_inputs(struct capture *capture, struct frame_input *input);

/* Plans the second pass, and returns its task count. `outcome` has the fields that only the frame's end can
 * give: the tick, hash, times and counts of rejected agents and events, or the flag FRAME_REFUSED. */
uint32_t capture_plan_results(struct capture *capture, const struct frame_input *input,
                              const struct recorded_frame *outcome);

/* A task may be run twice. */
void capture_run_task(const struct capture *capture, uint32_t task);

/* Queues the copy, after the second pass. */
void capture_end(struct capture *capture, uint64_t tick);
