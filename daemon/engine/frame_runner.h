/* Runs a world's frames, one after another, as a job on the worker pool. The daemon, the embedded library and
 * replay all solve through it. Each supplies a frame source, which says where the frames come from and where
 * they go.
 *
 * A frame takes these steps:
 *
 *   start -> merge -> join levels -> copy inputs for recorders -> solve -> answer queries
 *         -> hash inputs -> split -> publish -> copy results for recorders -> release
 *
 * Threads: the source's functions are called on any thread, and never two at once, except the tasks of one
 * pass. */
#pragma once
#include "daemon/engine/frame_input.h"
#include "daemon/engine/physics/solver.h"
#include "daemon/engine/sched/pool.h"

/* A frame of up to this many agents runs as one task, and may borrow its solver's memory. */
enum { SMALL_FRAME_AGENTS = 4096 };

/* The stack of any thread that runs frames or builds levels. */
enum { ENGINE_STACK_BYTES = 2 * SOLVER_STACK_BYTES };

struct frame_fanout;
struct frame_runner;

struct frame_outcome {
    const struct error *error;   /* not NULL: the solver rejected the whole frame, which has no results */
    struct solver_report solver; /* all zero unless the frame was solved */
    uint64_t input_hash;         /* 0 unless the frame asked for it */
    uint64_t solve_ns, phase_ns[PHASE_COUNT];
    uint64_t worker_wait_ns; /* the part of solve_ns before the first task began */
};

struct frame_source {
    /* Fills in the next frame, or returns false if none is ready. If there are merge passes, they may
     * complete the input, and only an upper bound on the count of agents is needed here. */
    bool (*start)(void *context, struct frame_input *input);
    /* Returns a solver that is large enough. It is used until `publish` returns. */
    struct solver *(*get_solver)(void *context, const struct frame_input *input);
    /* Hands the outputs to their readers, and returns the frame's tick. */
    uint64_t (*publish)(void *context, const struct frame_outcome *outcome);
    void *context;

    /* The rest are optional. Each series of passes ends when its function returns 0 tasks. */
    uint32_t (*next_merge_pass)(void *context, struct frame_input *input);
    void (*run_merge_task)(void *context, uint32_t task);
    uint32_t (*next_split_pass)(void *context, const struct frame_outcome *outcome);
    void (*run_split_task)(void *context, uint32_t task);
    /* Is called once the frame's arrays are no longer read. */
    void (*release)(void *context);
    /* If set, the thread that calls frame_runner_wake lends neither time nor stack to the frame. */
    bool runs_only_on_workers;
};

/* Returns NULL without memory, or if the pool is full. */
struct frame_runner *frame_runner_create(struct pool *pool, const struct frame_source *source);

/* Has the runner ask its source for a frame. Never blocks. */
void frame_runner_wake(struct frame_runner *runner);

/* Starts no more tasks, even in the middle of a frame, which is then not published. Never blocks. */
void frame_runner_cancel(struct frame_runner *runner);

/* Follows frame_runner_cancel. Waits for the tasks that had started, and ends the queues of the recorders. */
void frame_runner_destroy(struct frame_runner *runner);

/* For helping in a lent pool. */
struct job *frame_runner_job(const struct frame_runner *runner);

/* For opening recorders. */
struct frame_fanout *frame_runner_fanout(const struct frame_runner *runner);

/* Returns the report for a frame with these counts that was solved alone. The caller sets the tick. */
struct frame_report frame_report_of(const struct frame_outcome *outcome, const struct record_counts *counts);
struct frame_report frame_report_of_error(const struct error *error);
