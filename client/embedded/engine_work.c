/* Takes an engine's frames through the solver, one after another, as a job of the crew's pool. */
#include <stdio.h>
#include <string.h>

#include "client/embedded/engine.h"
#include "daemon/world/ring_frame.h"
#include "shm/base/clock.h"

/* ---- The solver's passes, timed */

static struct solver_frame next_frame(const struct engine *engine) {
    const struct ring *ring = &engine->ring;
    const uint64_t sequence = engine->solved + 1;
    struct solver_frame frame = ring_frame(ring, &engine->header, sequence);
    const jostle_level *level = engine_level(engine);
    frame.level = level ? level->built : NULL;
    frame.query_count = engine->header.query_count;
    frame.queries = ring_array(ring, SECTION_QUERIES, sequence);
    frame.answers = ring_array(ring, SECTION_ANSWERS, sequence);
    frame.hits = ring_array(ring, SECTION_HITS, sequence);
    return frame;
}

static uint32_t next_solver_pass(void *context) {
    struct engine *engine = context;
    const uint32_t task_count = engine->is_refused ? 0 : solver_next_pass(engine->solver);
    const uint64_t now_ns = monotonic_ns();
    engine->phase_ns[engine->phase] += now_ns - engine->pass_start_ns;
    engine->pass_start_ns = now_ns;
    if (task_count > 0) engine->phase = solver_phase(engine->solver);
    return task_count;
}

static void run_solver_task(void *context, uint32_t task) {
    const struct engine *engine = context;
    solver_run_task(engine->solver, task);
}

/* ---- A frame's start and end */

static void start_frame(struct engine *engine) {
    engine->start_ns = engine->pass_start_ns = monotonic_ns();
    engine->phase = PHASE_REGISTER;
    memset(engine->phase_ns, 0, sizeof engine->phase_ns);
    ring_read_header(&engine->ring, engine->solved + 1, &engine->header);
    if (!engine->solver) engine->solver = solver_init(engine->solver_memory.base, &engine->setup);
    const struct solver_frame frame = next_frame(engine);
    engine->is_refused = !solver_begin(engine->solver, &frame, &engine->refusal);
    engine->sprint = (struct sprint){
        .passes = {.next_pass = next_solver_pass, .run_task = run_solver_task, .context = engine},
        .agent_count = frame.agent_count,
        .job = engine->job};
}

static struct frame_report refusal_report(const struct error *error) {
    struct frame_report report = {.refusal = JOSTLE_E_INVALID};
    (void)snprintf(report.text, sizeof report.text, "%.*s", (int)sizeof report.text - 1, error->text);
    return report;
}

static struct frame_report make_report(const struct engine *engine) {
    if (engine->is_refused) return refusal_report(&engine->refusal);
    const struct solver_report outcome = solver_report(engine->solver);
    if (outcome.refusal) return refusal_report(outcome.refusal);
    return (struct frame_report){.tick = engine->solved + 1,
                                 .hash = outcome.hash,
                                 .agent_count = engine->header.agent_count,
                                 .rejected_count = outcome.rejected_count,
                                 .member_count = 1,
                                 .flags = outcome.events_truncated ? JOSTLE_OUTPUT_EVENTS_TRUNCATED : 0,
                                 .solve_ns = engine->pass_start_ns - engine->start_ns,
                                 .register_ns = engine->phase_ns[PHASE_REGISTER],
                                 .gather_ns = engine->phase_ns[PHASE_GATHER],
                                 .substep_ns = engine->phase_ns[PHASE_SUBSTEP],
                                 .writeback_ns = engine->phase_ns[PHASE_WRITEBACK],
                                 .query_ns = engine->phase_ns[PHASE_QUERY],
                                 .query_count = engine->header.query_count,
                                 .event_count = outcome.event_count};
}

static void finish_frame(struct engine *engine) {
    const struct frame_report report = make_report(engine);
    ring_write_report(&engine->ring, engine->solved + 1, &report);
    if (!engine->scribe) {
        engine_publish(engine);
        return;
    }
    const struct solver_frame frame = next_frame(engine);
    engine_publish_and_record(engine, &frame, &report);
}

/* ---- The job */

/* At rest it is the game's thread that asks. So a frame's first pass is one task, which starts it. */
static uint32_t next_pass(void *context) {
    struct engine *engine = context;
    if (engine->state != ENGINE_RESTS) {
        engine->state = ENGINE_SOLVES;
        const uint32_t task_count = sprint_next_pass(&engine->sprint);
        if (task_count > 0) return task_count;
        finish_frame(engine);
    }
    const bool is_due = atomic_load_explicit(&engine->submitted, memory_order_acquire) > engine->solved;
    engine->state = is_due ? ENGINE_STARTS : ENGINE_RESTS;
    return is_due;
}

static void run_task(void *context, uint32_t task) {
    struct engine *engine = context;
    if (engine->state == ENGINE_STARTS)
        start_frame(engine);
    else
        sprint_run_task(&engine->sprint, task);
}

/* The game's thread would run a short pass itself. */
static bool is_never_short(void *context) {
    (void)context;
    return false;
}

struct job_work engine_work(struct engine *engine) {
    return (struct job_work){next_pass, run_task, engine, is_never_short};
}
