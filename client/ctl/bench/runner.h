/* Runs a scene through libjostle as a game would, times its frames, and prints the results. The commands
 * bench, demo and run all use it, as does tests/bench.
 *
 * A function that waits for a frame also fails when a signal asks the program to end (see cli/process.h).
 * The error's text is then meaningless. */
#pragma once
#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "client/ctl/cli/command.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/term/progress.h"
#include "jostle.h"

/* ---- What to run */

enum { MAX_RUN_FRAMES = 10000000 };

struct run_spec {
    enum scene_kind scene;
    const char *name; /* If not NULL, the run is of the scene file with this name, and `scene` is unused. */
    uint32_t agent_count, frame_count;
    /* As in jostle_options, where 0 means the daemon's setting. */
    uint32_t substeps, solver, sweeps;
    bool has_queries; /* Each agent asks for its nearest enemy in every frame. */
    bool needs_sight; /* The queries of battle start from their agents by id, and find only what is in sight.
                       */
    /* If member_count is not 0, that many runners share one world, each with agent_count of the scene's
     * agents. Only swarm and press can be divided in this way. */
    uint32_t member_count, member_index;
};

/* Each of these leaves a value unchanged if its flag was not given. The first reads --agents, --frames
 * and --substeps. */
bool read_run_flags(const struct arguments *arguments, struct run_spec *spec, struct error *error);
bool read_substeps_flag(const struct arguments *arguments, uint32_t *substeps, struct error *error);
bool read_solver_flag(const struct arguments *arguments, uint32_t *solver, struct error *error);

/* Fails if there are more agents than the scene or the queries allow. */
bool run_spec_check(const struct run_spec *spec, struct error *error);

struct run_label {
    char text[96];
};

/* Describes a run, for example as "swarm, 10,000 agents, queries, AVBD". */
struct run_label run_label(const struct run_spec *spec);

/* ---- Running */

/* The daemon's passes, and the time that a frame spends outside the daemon. */
enum pass {
    PASS_REGISTER,
    PASS_GATHER,
    PASS_SUBSTEPS,
    PASS_WRITEBACK,
    PASS_QUERIES,
    PASS_TRANSPORT,
    PASS_COUNT
};

/* runner_open sets one up for a benchmark scene. For a scene file, run/run.c sets the first group of
 * fields. */
struct scene_runner {
    struct run_spec spec;
    jostle_world *world;
    jostle_level *level; /* or NULL */
    jostle_agent *agents;
    jostle_order *orders; /* NULL, or copied to and from each frame like the agents */
    float dt;
    /* Writes the next frame's handoffs, and its profiles, obstacles, blasts and queries if it has any. It may
     * also change the agents, which are copied into the frame afterward. */
    bool (*fill_frame)(const struct scene_runner *runner, jostle_frame *frame, struct error *error);
    void *context; /* for fill_frame */

    const jostle_output *output; /* of the latest frame; NULL before the first */
    uint32_t frames_done;
    struct duration_window frames, passes[PASS_COUNT]; /* how long the latest frames took */
    struct duration_window ticks; /* the same, with filling the frame and applying its results */
};

struct run_result {
    struct run_stats stats;
    double pass_ms[PASS_COUNT], tick_ms; /* medians */
    uint32_t frames_done, frames_timed, solver;
    uint32_t substeps; /* in each frame */
    /* In the last frame: agents on the ground, agents that touched a wall, and queries with a hit. */
    uint32_t grounded_count, wall_contact_count, answered_count;
    uint32_t query_count, event_count, resting_count; /* of the last frame */
    uint64_t hash;
    uint64_t resident_bytes; /* the daemon's, or 0 if unknown */
};

bool runner_open(struct scene_runner *runner, const char *socket, const struct run_spec *spec,
                 struct error *error);
void runner_close(const struct scene_runner *runner);

/* Runs one frame, and applies its results to the agents. */
bool runner_step(struct scene_runner *runner, struct error *error);

/* Runs all the remaining frames. */
bool runner_run(struct scene_runner *runner, struct progress *progress, struct error *error);

/* At least one frame must have run. */
bool runner_measure(const struct scene_runner *runner, struct run_result *result, struct error *error);

/* Opens a runner, runs it, measures it and closes it. If `daemon` is not NULL, its memory is measured too. */
bool run_bench_scene(const char *socket, const struct private_daemon *daemon, const struct run_spec *spec,
                     struct progress *progress, struct run_result *result, struct error *error);

/* Submits the frame that jostle_begin_frame started, and waits for its output. */
bool submit_and_wait(jostle_world *world, const jostle_output **output, struct error *error);

/* ---- Printing results. Each line goes to standard output, and starts with a label. */

/* Prints the agents, frames, time, overlap and hash. */
void report_summary(const struct run_spec *spec, const struct run_result *result);

/* Prints the counts that show that the level and the queries were exercised, if the run has them. */
void report_workload(const struct run_spec *spec, const struct run_result *result);

void report_passes(const struct run_result *result);

/* Prints nothing if resident_bytes is 0. */
void report_memory(uint64_t resident_bytes, uint32_t agent_count);
