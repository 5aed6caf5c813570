#include "tests/bench/scaling/serial.h"

#include <stdlib.h>

#include "client/ctl/cli/interrupt.h"
#include "daemon/engine/physics/solver.h"
#include "daemon/engine/port/arena.h"

struct crowd {
    jostle_agent *agents;
    jostle_handoff *handoffs;
    jostle_result *results;
};

struct stopwatch {
    struct laps frames, serial;
    uint32_t pass_count;
};

static bool time_frame(struct solver *solver, const struct solver_frame *frame, struct stopwatch *watch,
                       struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    if (!solver_begin(solver, frame, error)) return false;
    uint64_t parallel_ns = 0;
    watch->pass_count = 0;
    for (uint32_t count; (count = solver_next_pass(solver)) > 0; watch->pass_count++) {
        const uint64_t pass_start_ns = monotonic_ns();
        for (uint32_t task = 0; task < count; task++) solver_run_task(solver, task);
        if (count > 1) parallel_ns += monotonic_ns() - pass_start_ns;
    }
    const uint64_t frame_ns = monotonic_ns() - start_ns;
    laps_add(&watch->frames, frame_ns);
    laps_add(&watch->serial, frame_ns - parallel_ns);
    return true;
}

static bool play_alone(const struct trial *trial, const struct crowd *crowd, struct solver *solver,
                       struct stopwatch *watch, struct error *error) {
    const struct solver_frame frame = {.dt = SCENE_DT_S,
                                       .agent_count = trial->agent_count,
                                       .agents = crowd->agents,
                                       .handoffs = crowd->handoffs,
                                       .results = crowd->results};
    scene_place(trial->scene, crowd->agents, trial->agent_count);
    for (uint32_t done = 1; done <= trial->frame_count; done++) {
        scene_steer(trial->scene, crowd->agents, crowd->handoffs, trial->agent_count);
        if (interrupt_pending() || !time_frame(solver, &frame, watch, error)) return false;
        jostle_apply(crowd->agents, crowd->results, trial->agent_count);
        scene_advance(trial->scene, crowd->agents, trial->agent_count, done);
    }
    return true;
}

static struct world_settings settings_of(const struct outcome *outcome) {
    struct world_settings settings = {.substeps = outcome->substeps,
                                      .solver = outcome->solver,
                                      .gravity = DEFAULT_GRAVITY,
                                      .units_per_metre = 1.0f};
    if (outcome->solver == JOSTLE_SOLVER_AVBD)
        settings.avbd = (struct avbd_settings){DEFAULT_SWEEPS, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_ALPHA,
                                               DEFAULT_AVBD_BETA};
    return settings;
}

static bool solve_alone(const struct trial *trial, const struct outcome *in_daemon, const struct crowd *crowd,
                        struct stopwatch *watch, struct error *error) {
    struct solver_setup setup = {
        .settings = settings_of(in_daemon), .max_agents = trial->agent_count, .secret = in_daemon->hash};
    if (!isa_choose("auto", &setup.isa, error)) return false;
    const struct solver_memory memory = solver_memory_needed(&setup);
    struct arena arena;
    if (!arena_reserve(&arena, memory.total_bytes, memory.busy_bytes, error)) return false;
    struct solver *solver = solver_init(arena.base, &setup);
    const bool played = play_alone(trial, crowd, solver, watch, error) &&
                        (solver_report(solver).hash == in_daemon->hash ||
                         error_set(error, "the solver alone and the daemon ended in different hashes"));
    arena_release(&arena);
    return played;
}

/* Aligned as in a ring, since the solver writes those faster. */
static void *lines_for(uint32_t count) { return aligned_alloc(64, (size_t)count * 64); }

bool serial_part_measure(const struct trial *trial, const struct outcome *in_daemon, struct serial_part *part,
                         struct error *error) {
    const uint32_t count = trial->agent_count;
    const struct crowd crowd = {lines_for(count), lines_for((count + 1) / 2), lines_for(count)};
    struct stopwatch watch = {0};
    const bool played = crowd.agents && crowd.handoffs && crowd.results
                            ? solve_alone(trial, in_daemon, &crowd, &watch, error)
                            : error_set(error, "not enough memory for %u agents", count);
    free(crowd.agents);
    free(crowd.handoffs);
    free(crowd.results);
    if (!played) return false;
    const double frame_ms = laps_percentile_ms(&watch.frames, 50),
                 serial_ms = laps_percentile_ms(&watch.serial, 50);
    *part = (struct serial_part){frame_ms, serial_ms, 100.0 * serial_ms / frame_ms, watch.pass_count};
    return true;
}
