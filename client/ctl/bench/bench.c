/* jostlectl bench: times one of the benchmark scenes through a daemon. */
#include <stdio.h>

#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"

enum { DEFAULT_AGENTS = 100000, PROGRESS_LOG_LINES = 4 };

static bool read_scene_flag(const struct arguments *arguments, struct run_spec *spec, struct error *error) {
    const char *text = arguments_text(arguments, "--scene");
    size_t scene = spec->scene;
    if (text && !argument_choice("--scene", text, scene_names, ALL_SCENE_COUNT, &scene, error)) return false;
    spec->scene = (enum scene_kind)scene;
    return true;
}

static bool run_and_report(const struct command_daemon *server, void *context, struct error *error) {
    const struct run_spec *spec = context;
    struct progress progress =
        progress_begin(stderr, run_label(spec).text, spec->frame_count, PROGRESS_LOG_LINES);

    /* Memory is measured only for a private daemon, since a shared one's includes other games' worlds. */
    const struct private_daemon *daemon = server->is_private ? &server->own : NULL;
    struct run_result result;
    if (!run_bench_scene(server->socket.text, daemon, spec, &progress, &result, error)) return false;

    putchar('\n');
    report_summary(spec, &result);
    printf("  core speed  %.3f m/s\n", result.stats.core_speed);
    report_workload(spec, &result);
    report_passes(&result);
    report_memory(result.resident_bytes, spec->agent_count);
    return true;
}

static enum exit_code run_bench(const struct arguments *arguments, struct error *error) {
    struct run_spec spec = {.scene = SCENE_SWARM,
                            .agent_count = DEFAULT_AGENTS,
                            .frame_count = SCENE_FRAMES,
                            .has_queries = arguments_text(arguments, "--queries") != NULL};
    if (!read_scene_flag(arguments, &spec, error) || !read_run_flags(arguments, &spec, error) ||
        !read_solver_flag(arguments, &spec.solver, error) || !run_spec_check(&spec, error))
        return CODE_USAGE;

    interrupt_catch();
    const bool ok = with_daemon(arguments_text(arguments, "--socket"),
                                arguments_text(arguments, "--private") != NULL, run_and_report, &spec, error);
    return ok ? CODE_DONE : CODE_FAILED;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "Time a benchmark scene through the daemon",
    .details = "If no daemon is running, a private one is started. Counts may be written as 100k.\n",
    .flags = {{"--scene", "SCENE",
               "march, clash, swarm, press, camp, siege, town-camp, patrol, battle,\n"
               "churn, sizes, clumps, flyers, allies, friction, events, heights,\n"
               "unordered or y-up (default: swarm)",
               true},
              {"--agents", "N", "number of agents (default: 100k)", false},
              {"--frames", "N", "frames to run; the last 120 are timed (default: 420)", false},
              {"--substeps", "N", "substeps per frame, or auto (default: the daemon's setting)", false},
              {"--solver", "NAME", "pbd or avbd (default: the daemon's setting)", false},
              {"--queries", NULL, "have each agent look for its nearest enemy in every frame", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .run = run_bench,
};
