#include "daemon/engine/frame_runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/input_hash.h"
#include "daemon/engine/physics/geometry/level_set.h"
#include "daemon/engine/record/capture.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"

/* A small frame runs as one task for at least the first of these times. Until the second, it goes on unless a
 * worker is free to help. */
#define MIN_SINGLE_TASK_NS NS_PER_MS
#define MAX_SINGLE_TASK_NS (3 * NS_PER_MS)

/* A frame of up to this many agents is left in passes, which the waking thread can run itself. */
enum { TINY_FRAME_AGENTS = 256 };

enum frame_step {
    STEP_MERGE,
    STEP_LEVELS,
    STEP_CAPTURE,
    STEP_BEGIN_SOLVE,
    STEP_SOLVE,
    STEP_QUERIES,
    STEP_BEGIN_HASH,
    STEP_HASH,
    STEP_SPLIT,
    STEP_DONE
};

/* The state of one frame, which starts zeroed. */
struct frame_run {
    struct frame_input input;
    struct frame_outcome outcome;
    enum frame_step step;
    enum { LEVELS_UNCHECKED, LEVELS_JOINED, LEVELS_INVALID } levels;
    struct solver *solver;
    uint32_t next_member,
        first_agent;        /* the member whose queries come next, and the index of its first agent */
    enum frame_phase phase; /* what the current pass's time counts toward */
    uint64_t start_ns, pass_start_ns, tick;

    enum { SINGLE_TASK_UNDECIDED, SINGLE_TASK_RUNNING, SINGLE_TASK_OVER } single_task;
    uint32_t next_task, task_count; /* of the current pass */
};

struct frame_runner {
    struct frame_source source;
    struct job *job;
    enum runner_state {
        RUNNER_RESTING,
        RUNNER_BETWEEN_FRAMES, /* its pass, if it has one, is an empty task */
        RUNNER_YIELDING,       /* a frame has started, and waits for a pass of one empty task */
        RUNNER_SOLVING,
        RUNNER_COPYING, /* the frame is published, and its results are being copied for the recorders */
    } state;
    struct frame_run run;
    struct error error;
    _Atomic uint64_t first_task_ns; /* of the frame; 0 until then */
    struct level_set *levels;       /* NULL until a frame has a level */
    struct capture capture;
    struct input_hash input_hash;
    struct member_counts member_counts[MAX_MEMBERS];
};

/* ---- The steps of a frame. Each returns the task count of its next pass, or 0 after choosing the next step.
 */

static uint32_t merge(struct frame_runner *runner) {
    const struct frame_source *source = &runner->source;
    const uint32_t task_count =
        source->next_merge_pass ? source->next_merge_pass(source->context, &runner->run.input) : 0;
    if (task_count == 0) runner->run.step = STEP_LEVELS;
    return task_count;
}

static void update_levels(struct frame_runner *runner) {
    const struct frame_input *input = &runner->run.input;
    if (!runner->levels) runner->levels = level_set_create();
    const bool is_updated =
        runner->levels
            ? level_set_update(runner->levels, input->levels, input->level_count, &runner->error)
            : error_set_status(&runner->error, JOSTLE_E_SYSTEM, "there is no memory for the levels");
    runner->run.levels = is_updated ? LEVELS_JOINED : LEVELS_INVALID;
}

/* Has a task only if the levels differ from the last frame's. */
static uint32_t join_levels(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    struct frame_input *input = &run->input;
    if (input->level_count > 0 && run->levels == LEVELS_UNCHECKED &&
        !(runner->levels && level_set_is_current(runner->levels, input->levels, input->level_count)))
        return 1;
    input->frame.levels = input->level_count > 0 && run->levels != LEVELS_INVALID ? runner->levels : NULL;
    run->step = STEP_CAPTURE;
    return 0;
}

static uint32_t capture_inputs(struct frame_runner *runner) {
    runner->run.step = runner->run.input.is_skipped ? STEP_DONE : STEP_BEGIN_SOLVE;
    return capture_plan_inputs(&runner->capture, &runner->run.input);
}

static uint32_t fail(struct frame_runner *runner) {
    runner->run.outcome.error = &runner->error;
    runner->run.outcome.solver = (struct solver_report){0};
    runner->run.step = STEP_DONE;
    return 0;
}

/* Copies the solver's error, if it has one. */
static bool has_solver_failed(struct frame_runner *runner) {
    const struct error *error = solver_error(runner->run.solver);
    if (error) runner->error = *error;
    return error != NULL;
}

static uint32_t begin_solve(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    if (run->levels == LEVELS_INVALID) return fail(runner);
    struct frame frame = run->input.frame;
    frame.counts.queries = 0; /* they are answered later, for one member at a time */
    frame.members = runner->member_counts;
    frame.member_count = run->input.member_count;
    for (uint32_t i = 0; i < frame.member_count; i++) {
        const struct record_counts *own = &run->input.members[i].frame.counts;
        runner->member_counts[i] = (struct member_counts){own->agents, own->goals};
    }
    run->solver = runner->source.get_solver(runner->source.context, &run->input);
    run->step = STEP_SOLVE;
    return solver_begin(run->solver, &frame, &runner->error) ? 0 : fail(runner);
}

static uint32_t solve(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    const uint32_t task_count = solver_next_pass(run->solver);
    if (task_count > 0) return task_count;
    if (has_solver_failed(runner)) return fail(runner);
    run->outcome.solver = solver_report(run->solver);
    run->step = STEP_QUERIES;
    return 0;
}

static uint32_t answer_queries(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    uint32_t task_count = solver_next_pass(run->solver);
    while (task_count == 0 && !solver_error(run->solver) && run->next_member < run->input.member_count) {
        const struct frame *own = &run->input.members[run->next_member++].frame;
        const uint32_t first_agent = run->first_agent;
        run->first_agent += own->counts.agents;
        if (own->counts.queries == 0) continue;
        solver_add_queries(run->solver, own, first_agent);
        task_count = solver_next_pass(run->solver);
    }
    if (task_count > 0) return task_count;
    if (has_solver_failed(runner)) return fail(runner);
    run->step = run->input.frame.flags & JOSTLE_FRAME_HASH_INPUTS ? STEP_BEGIN_HASH : STEP_SPLIT;
    return 0;
}

static uint32_t begin_hash(struct frame_runner *runner) {
    runner->run.step = STEP_HASH;
    return input_hash_begin(&runner->input_hash, &runner->run.input, solver_settings(runner->run.solver));
}

static uint32_t end_hash(struct frame_runner *runner) {
    runner->run.outcome.input_hash = input_hash_result(&runner->input_hash);
    runner->run.step = STEP_SPLIT;
    return 0;
}

static uint32_t split(struct frame_runner *runner) {
    const struct frame_source *source = &runner->source;
    const uint32_t task_count =
        source->next_split_pass ? source->next_split_pass(source->context, &runner->run.outcome) : 0;
    if (task_count == 0) runner->run.step = STEP_DONE;
    return task_count;
}

/* ---- The passes of a frame */

static bool is_solver_pass(const struct frame_run *run) {
    return run->step == STEP_SOLVE || run->step == STEP_QUERIES;
}

static void plan_next_pass(struct frame_runner *runner) {
    static uint32_t (*const steps[STEP_DONE])(struct frame_runner *) = {[STEP_MERGE] = merge,
                                                                        [STEP_LEVELS] = join_levels,
                                                                        [STEP_CAPTURE] = capture_inputs,
                                                                        [STEP_BEGIN_SOLVE] = begin_solve,
                                                                        [STEP_SOLVE] = solve,
                                                                        [STEP_QUERIES] = answer_queries,
                                                                        [STEP_BEGIN_HASH] = begin_hash,
                                                                        [STEP_HASH] = end_hash,
                                                                        [STEP_SPLIT] = split};
    struct frame_run *run = &runner->run;
    run->next_task = run->task_count = 0;
    while (run->task_count == 0 && run->step != STEP_DONE) run->task_count = steps[run->step](runner);

    const uint64_t now_ns = monotonic_ns();
    run->outcome.phase_ns[run->phase] += now_ns - run->pass_start_ns;
    run->pass_start_ns = now_ns;
    if (is_solver_pass(run))
        run->phase = solver_phase(run->solver);
    else
        run->phase = run->step < STEP_SOLVE ? PHASE_REGISTER : PHASE_WRITEBACK;
}

static void run_frame_task(struct frame_runner *runner, uint32_t task) {
    const struct frame_run *run = &runner->run;
    if (is_solver_pass(run))
        solver_run_task(run->solver, task);
    else if (run->step == STEP_MERGE)
        runner->source.run_merge_task(runner->source.context, task);
    else if (run->step == STEP_LEVELS)
        update_levels(runner);
    else if (run->step == STEP_HASH)
        input_hash_run_task(&runner->input_hash, task);
    else if (run->step == STEP_SPLIT)
        runner->source.run_split_task(runner->source.context, task);
    else
        capture_run_task(&runner->capture, task);
}

/* ---- Small frames. All passes of a small frame run inside one task. Sharing them would cost a second worker
 * nearly as much time as it saves the first, and switching to other worlds between them would evict the frame
 * from the cache. If the frame proves slow, the rest of it goes to the pool pass by pass. */

static void run_as_single_task(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    const uint64_t start_ns = monotonic_ns();
    plan_next_pass(runner);
    while (run->task_count > 0) {
        const uint64_t spent_ns = monotonic_ns() - start_ns;
        if (spent_ns >= MAX_SINGLE_TASK_NS ||
            (spent_ns >= MIN_SINGLE_TASK_NS && job_could_have_help(runner->job)))
            return;
        run_frame_task(runner, run->next_task++);
        if (run->next_task == run->task_count) plan_next_pass(runner);
    }
}

static uint32_t next_frame_pass(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    const uint32_t agent_count = run->input.frame.counts.agents;
    if (run->single_task == SINGLE_TASK_UNDECIDED && agent_count > TINY_FRAME_AGENTS &&
        agent_count <= SMALL_FRAME_AGENTS) {
        run->single_task = SINGLE_TASK_RUNNING;
        return 1;
    }
    if (run->single_task != SINGLE_TASK_RUNNING) plan_next_pass(runner);
    run->single_task = SINGLE_TASK_OVER;
    return run->task_count - run->next_task;
}

/* ---- From frame to frame */

static bool start_frame(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    *run = (struct frame_run){0};
    if (!runner->source.start(runner->source.context, &run->input)) return false;
    run->start_ns = run->pass_start_ns = monotonic_ns();
    atomic_store_explicit(&runner->first_task_ns, 0, memory_order_relaxed);
    return true;
}

static void release_frame(struct frame_runner *runner) {
    capture_end(&runner->capture, runner->run.tick);
    if (runner->source.release) runner->source.release(runner->source.context);
    runner->state = RUNNER_BETWEEN_FRAMES;
}

static struct recorded_frame recorded_outcome(const struct frame_run *run) {
    const struct frame_outcome *outcome = &run->outcome;
    struct recorded_frame head = {.tick = run->tick,
                                  .solve_ns = outcome->solve_ns,
                                  .hash = outcome->solver.hash,
                                  .rejected_count = outcome->solver.rejected_count,
                                  .event_count = outcome->solver.event_count};
    if (outcome->error || run->input.is_skipped)
        head.flags = FRAME_REFUSED;
    else
        memcpy(head.pass_ns, outcome->phase_ns, sizeof head.pass_ns);
    return head;
}

/* Returns the task count of the pass that copies the results, or 0 if the frame is released already. */
static uint32_t publish_frame(struct frame_runner *runner) {
    struct frame_run *run = &runner->run;
    const uint64_t first_task_ns = atomic_load(&runner->first_task_ns);
    run->outcome.solve_ns = run->pass_start_ns - run->start_ns;
    run->outcome.worker_wait_ns = first_task_ns ? first_task_ns - run->start_ns : 0;
    run->tick = runner->source.publish(runner->source.context, &run->outcome);

    const struct recorded_frame outcome = recorded_outcome(run);
    const uint32_t task_count = capture_plan_results(&runner->capture, &run->input, &outcome);
    runner->state = RUNNER_COPYING;
    if (task_count > 1) return task_count;
    if (task_count == 1) capture_run_task(&runner->capture, 0);
    release_frame(runner);
    return 0;
}

/* ---- The job */

static uint32_t next_pass(void *context) {
    struct frame_runner *runner = context;
    if (runner->state == RUNNER_RESTING && runner->source.runs_only_on_workers) {
        runner->state = RUNNER_BETWEEN_FRAMES;
        return 1;
    }
    if (runner->state == RUNNER_COPYING) release_frame(runner);
    if (runner->state == RUNNER_YIELDING) runner->state = RUNNER_SOLVING;
    for (bool has_started = false;; has_started = true) {
        if (runner->state == RUNNER_SOLVING) {
            uint32_t task_count = next_frame_pass(runner);
            if (task_count == 0) task_count = publish_frame(runner);
            if (task_count > 0) return task_count;
        }
        /* Empty and invalid frames have no tasks, and a game that kept sending them could hold this thread
         * for ever. So after one such frame the next yields to the pool, which may choose another job. */
        runner->state = !start_frame(runner) ? RUNNER_RESTING
                        : has_started        ? RUNNER_YIELDING
                                             : RUNNER_SOLVING;
        if (runner->state != RUNNER_SOLVING) return runner->state == RUNNER_YIELDING;
    }
}

static void run_task(void *context, uint32_t task) {
    struct frame_runner *runner = context;
    if (atomic_load_explicit(&runner->first_task_ns, memory_order_relaxed) == 0)
        atomic_store_explicit(&runner->first_task_ns, monotonic_ns(), memory_order_relaxed);
    if (runner->state == RUNNER_COPYING) capture_run_task(&runner->capture, task);
    if (runner->state != RUNNER_SOLVING) return;
    if (runner->run.single_task == SINGLE_TASK_RUNNING)
        run_as_single_task(runner);
    else
        run_frame_task(runner, runner->run.next_task + task);
}

static bool is_short(void *context) {
    const struct frame_runner *runner = context;
    const struct frame_run *run = &runner->run;
    if (runner->source.runs_only_on_workers || run->single_task == SINGLE_TASK_RUNNING) return false;
    return is_solver_pass(run) ? solver_pass_is_short(run->solver) : run->step != STEP_LEVELS;
}

/* ---- The interface */

struct frame_runner *frame_runner_create(struct pool *pool, const struct frame_source *source) {
    struct frame_runner *runner = calloc(1, sizeof *runner);
    if (!runner) return NULL;
    runner->source = *source;
    runner->capture.fanout = fanout_create();
    if (runner->capture.fanout)
        runner->job = pool_add_job(pool, (struct job_work){next_pass, run_task, runner, is_short});
    if (runner->job) return runner;
    fanout_close(runner->capture.fanout);
    free(runner);
    return NULL;
}

void frame_runner_wake(struct frame_runner *runner) { job_wake(runner->job); }

void frame_runner_cancel(struct frame_runner *runner) { job_cancel(runner->job); }

void frame_runner_destroy(struct frame_runner *runner) {
    job_remove(runner->job);
    /* If a game crashes on the results of its last frame, its recording must still have that frame. */
    if (runner->state == RUNNER_COPYING) {
        for (uint32_t task = 0; task < runner->capture.task_count; task++)
            capture_run_task(&runner->capture, task);
        release_frame(runner);
    }
    fanout_close(runner->capture.fanout);
    level_set_destroy(runner->levels);
    free(runner);
}

struct job *frame_runner_job(const struct frame_runner *runner) {
    return runner->job;
}

struct frame_fanout *frame_runner_fanout(const struct frame_runner *runner) {
    return runner->capture.fanout;
}

struct frame_report frame_report_of(const struct frame_outcome *outcome, const struct record_counts *counts) {
    if (outcome->error) return frame_report_of_error(outcome->error);
    struct frame_report report = {.hash = outcome->solver.hash,
                                  .input_hash = outcome->input_hash,
                                  .solve_ns = outcome->solve_ns,
                                  .counts = *counts,
                                  .rejected_count = outcome->solver.rejected_count,
                                  .resting_count = outcome->solver.skipped_count,
                                  .member_count = 1,
                                  .flags =
                                      outcome->solver.events_truncated ? JOSTLE_OUTPUT_EVENTS_TRUNCATED : 0};
    report.counts.events = outcome->solver.event_count;
    memcpy(report.phase_ns, outcome->phase_ns, sizeof report.phase_ns);
    return report;
}

struct frame_report frame_report_of_error(const struct error *error) {
    struct frame_report report = {.status = error->status};
    (void)snprintf(report.text, sizeof report.text, "%.*s", (int)sizeof report.text - 1, error->text);
    return report;
}
