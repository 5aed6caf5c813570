/* jostlectl demo: runs the benchmark scene clash in real time, and draws it in the terminal. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/picture.h"

enum { DEFAULT_AGENTS = 10000, DEFAULT_FRAMES = 12 * SCENE_FRAMES_PER_S, PROGRESS_LOG_LINES = 6 };
enum { FRAMES_PER_PICTURE = 2, MAX_CATCH_UP_MS = 100 };

/* If the front is longer, only its middle is shown. Otherwise the armies would be two thin lines. */
#define MAX_SHOWN_FRONT_M 300.0

/* The view has a wider margin along the front, because the armies spread sideways when they meet. */
static struct view choose_view(const struct scene_runner *runner) {
    double extent[2] = {1.0, 1.0};
    for (uint32_t i = 0; i < runner->spec.agent_count; i++)
        for (int axis = 0; axis < 2; axis++)
            extent[axis] = fmax(extent[axis], fabs(runner->agents[i].position[axis]));
    return (struct view){.extent = {2.05 * extent[0], fmin(2.4 * extent[1], MAX_SHOWN_FRONT_M)}};
}

static bool draw(const struct screen *screen, const struct scene_runner *runner, const struct view *view,
                 struct error *error) {
    char title[128], status[128];
    (void)snprintf(title, sizeof title, " jostle: %s in two armies, %s",
                   format_count(runner->spec.agent_count, "agent").text,
                   screen->style.colours == COLOURS_NONE ? "x and o; # and @ are hard pressed"
                                                         : "brighter where pressed harder");
    (void)snprintf(status, sizeof status, " %.1f of %.1f s   %.2f ms per frame   %s stops",
                   (double)runner->frames_done / SCENE_FRAMES_PER_S,
                   (double)runner->spec.frame_count / SCENE_FRAMES_PER_S,
                   duration_window_percentile_ms(&runner->frames, 50), screen->has_keyboard ? "q" : "Ctrl-C");
    const struct picture_content content = {.title = title,
                                            .status = status,
                                            .view = *view,
                                            .agents = runner->agents,
                                            .results = runner->output->results,
                                            .count = runner->spec.agent_count};
    return picture_show(screen, &content) || error_set(error, "cannot draw on the terminal");
}

/* The demo catches up after a short delay. After a long one, such as Ctrl-Z, it resumes at normal speed. */
static void wait_for_next_frame(uint64_t *deadline_ns) {
    *deadline_ns += NS_PER_S / SCENE_FRAMES_PER_S;
    const uint64_t now_ns = monotonic_ns();
    if (now_ns > *deadline_ns + MAX_CATCH_UP_MS * NS_PER_MS) *deadline_ns = now_ns;
    sleep_until(*deadline_ns);
}

static bool run_on_screen(struct scene_runner *runner, struct error *error) {
    const struct view view = choose_view(runner);
    struct screen screen = {0};
    screen_open(&screen);
    bool ok = true;
    for (uint64_t deadline_ns = monotonic_ns(); runner->frames_done < runner->spec.frame_count;) {
        const bool should_draw = runner->frames_done % FRAMES_PER_PICTURE == 0;
        ok = runner_step(runner, error) && (!should_draw || draw(&screen, runner, &view, error));
        if (!ok) break;
        const char key = screen_poll(&screen);
        if (key == 'q' || key == 'Q') break;
        wait_for_next_frame(&deadline_ns);
    }
    screen_close(&screen);
    return ok;
}

static bool run_without_screen(struct scene_runner *runner, struct error *error) {
    struct progress progress =
        progress_begin(stdout, run_label(&runner->spec).text, runner->spec.frame_count, PROGRESS_LOG_LINES);
    return runner_run(runner, &progress, error);
}

static bool run_and_report(const struct command_daemon *server, void *context, struct error *error) {
    const struct run_spec *spec = context;
    struct scene_runner runner;
    if (!runner_open(&runner, server->socket.text, spec, error)) return false;

    /* In the default profile allies collide like enemies, so the teams change only the colours. */
    scene_assign_teams(spec->scene, runner.agents, spec->agent_count);
    struct run_result result;
    const bool ok = (screen_available(STDOUT_FILENO) ? run_on_screen : run_without_screen)(&runner, error) &&
                    runner_measure(&runner, &result, error);
    runner_close(&runner);
    if (!ok) return false;

    putchar('\n');
    report_summary(spec, &result);
    return true;
}

static enum exit_code run_demo(const struct arguments *arguments, struct error *error) {
    struct run_spec spec = {
        .scene = SCENE_CLASH, .agent_count = DEFAULT_AGENTS, .frame_count = DEFAULT_FRAMES};
    if (!read_run_flags(arguments, &spec, error)) return CODE_USAGE;

    interrupt_catch();
    const bool ok = with_daemon(arguments_text(arguments, "--socket"),
                                arguments_text(arguments, "--private") != NULL, run_and_report, &spec, error);
    return ok ? CODE_DONE : CODE_FAILED;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Clash two armies, live in the terminal",
    .details = "If no daemon is running, a private one is started. Counts may be written as 100k.\n",
    .flags = {{"--agents", "N", "agents in both armies together (default: 10k)", true},
              {"--frames", "N", "frames of 1/60 s (default: 720)", false},
              {"--substeps", "N", "substeps per frame, or auto (default: the daemon's setting)", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .run = run_demo,
};
