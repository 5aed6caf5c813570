/* jostlectl bench */
#include <stdio.h>

#include "client/ctl/bench/report.h"
#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/server.h"
#include "client/ctl/commands.h"

enum { DEFAULT_AGENTS = 100000, LOGGED_STEPS = 4 };

static bool read_scene(const struct arguments *arguments, struct trial *trial, struct error *error) {
    const char *text = arguments_text(arguments, "--scene");
    size_t scene = trial->scene;
    if (text && !argument_choice("--scene", text, scene_names, ALL_SCENE_COUNT, &scene, error)) return false;
    trial->scene = (enum scene_kind)scene;
    return true;
}

static bool time_trial(const struct server *server, void *context, struct error *error) {
    const struct trial *trial = context;
    struct progress progress =
        progress_begin(stderr, trial_label(trial).text, trial->frame_count, LOGGED_STEPS);

    /* A running daemon's memory is other games' too. */
    const struct private_daemon *alone = server->is_private ? &server->own : NULL;
    struct outcome outcome;
    if (!play_trial(server->socket.text, alone, trial, &progress, &outcome, error)) return false;

    putchar('\n');
    report_summary(trial, &outcome);
    report_core_speed(&outcome);
    report_findings(trial, &outcome);
    report_passes(trial, &outcome);
    report_memory(outcome.resident_bytes, trial->agent_count);
    return true;
}

static enum exit_code run_bench(const struct arguments *arguments, struct error *error) {
    struct trial trial = {.scene = SCENE_SWARM, .agent_count = DEFAULT_AGENTS, .frame_count = SCENE_FRAMES};
    trial.has_queries = arguments_text(arguments, "--queries") != NULL;
    if (!read_scene(arguments, &trial, error) || !trial_read(arguments, &trial, error) ||
        !trial_read_solver(arguments, &trial.solver, error) || !trial_check(&trial, error))
        return CODE_USAGE;

    interrupt_catch();
    const bool timed = server_use(arguments_text(arguments, "--socket"),
                                  arguments_text(arguments, "--private") != NULL, time_trial, &trial, error);
    return timed ? CODE_DONE : CODE_FAILED;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "Time a benchmark scene through the daemon",
    .details = "If no daemon is running, it starts a private one. Counts may be written as 100k.\n",
    .flags = {{"--scene", "SCENE",
               "march, clash, swarm, press, siege, churn, sizes, clumps or flyers (default: swarm)", true},
              {"--agents", "N", "how many (default: 100k)", false},
              {"--frames", "N", "of 1/60 s; the last 120 are timed (default: 420)", false},
              {"--substeps", "N", "in a frame, or auto (default: the daemon's setting)", false},
              {"--solver", "NAME", "pbd or avbd (default: the daemon's setting)", false},
              {"--queries", NULL, "have each agent seek its nearest enemy in every frame", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .run = run_bench,
};
