/* jostlectl demo */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "client/ctl/bench/report.h"
#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/server.h"
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/display.h"

enum { DEFAULT_AGENTS = 10000, DEFAULT_FRAMES = 12 * SCENE_FRAMES_PER_S, LOGGED_STEPS = 6 };
enum { FRAMES_PER_PICTURE = 2 };
enum { TEAM_WEST = 1, TEAM_EAST = 2 };

/* Of a longer front only the middle is shown, or the armies would be two thin lines. */
#define LONGEST_FRONT_M 300.0

/* Allies are as solid as enemies in the default profile, so teams change only the colours. */
static void assign_teams(struct play *play) {
    for (uint32_t i = 0; i < play->trial.agent_count; i++)
        play->agents[i].team = play->agents[i].position[0] < 0.0 ? TEAM_WEST : TEAM_EAST;
}

/* The armies close in, and spill out at the flanks. */
static struct view battlefield(const struct play *play) {
    double reach[2] = {1.0, 1.0};
    for (uint32_t i = 0; i < play->trial.agent_count; i++)
        for (int axis = 0; axis < 2; axis++)
            reach[axis] = fmax(reach[axis], fabs(play->agents[i].position[axis]));
    return (struct view){.extent = {2.05 * reach[0], fmin(2.4 * reach[1], LONGEST_FRONT_M)}};
}

static bool show(const struct screen *screen, const struct play *play, const struct view *view,
                 struct error *error) {
    char title[128], status[128];
    (void)snprintf(title, sizeof title, " jostle: %s in two armies, %s",
                   words_counted(play->trial.agent_count, "agent").text,
                   screen->style.colours == COLOURS_NONE ? "x and o; # and @ are hard pressed"
                                                         : "brighter where pressed harder");
    (void)snprintf(status, sizeof status, " %.1f of %.1f s   %.2f ms per frame   %s stops",
                   (double)play->frames_done / SCENE_FRAMES_PER_S,
                   (double)play->trial.frame_count / SCENE_FRAMES_PER_S,
                   laps_percentile_ms(&play->frames, 50), screen->has_keyboard ? "q" : "Ctrl-C");
    const struct moment moment = {.title = title,
                                  .status = status,
                                  .view = *view,
                                  .agents = play->agents,
                                  .results = play->output->results,
                                  .count = play->trial.agent_count};
    return display_show(screen, &moment) || error_set(error, "cannot draw on the terminal");
}

/* A little lateness is made up. After more, as after Ctrl-Z, the battle resumes instead of racing. */
static void keep_pace(uint64_t *due_ns) {
    *due_ns += NS_PER_S / SCENE_FRAMES_PER_S;
    const uint64_t now_ns = monotonic_ns();
    if (now_ns > *due_ns + 100 * NS_PER_MS) *due_ns = now_ns;
    timing_sleep_until(*due_ns);
}

static bool play_on_screen(struct screen *screen, struct play *play, struct error *error) {
    const struct view view = battlefield(play);
    uint64_t due_ns = monotonic_ns();
    while (play->frames_done < play->trial.frame_count) {
        const bool picture_due = play->frames_done % FRAMES_PER_PICTURE == 0;
        if (!play_frame(play, error) || (picture_due && !show(screen, play, &view, error))) return false;
        const char key = screen_poll(screen);
        if (key == 'q' || key == 'Q') break;
        keep_pace(&due_ns);
    }
    return true;
}

static bool play_live(struct play *play, struct error *error) {
    struct screen screen = {0};
    screen_open(&screen);
    const bool played = play_on_screen(&screen, play, error);
    screen_close(&screen);
    return played;
}

static bool play_plainly(struct play *play, struct error *error) {
    struct progress progress =
        progress_begin(stdout, trial_label(&play->trial).text, play->trial.frame_count, LOGGED_STEPS);
    return play_to_end(play, &progress, error);
}

static bool clash(const struct server *server, void *context, struct error *error) {
    const struct trial *trial = context;
    struct play play;
    if (!play_open(&play, server->socket.text, trial, error)) return false;
    assign_teams(&play);

    struct outcome outcome;
    const bool played =
        screen_available(STDOUT_FILENO) ? play_live(&play, error) : play_plainly(&play, error);
    const bool measured = played && play_measure(&play, &outcome, error);
    play_close(&play);
    if (!measured) return false;

    putchar('\n');
    report_summary(trial, &outcome);
    return true;
}

static enum exit_code run_demo(const struct arguments *arguments, struct error *error) {
    struct trial trial = {.scene = SCENE_CLASH, .agent_count = DEFAULT_AGENTS, .frame_count = DEFAULT_FRAMES};
    if (!trial_read(arguments, &trial, error)) return CODE_USAGE;

    interrupt_catch();
    const bool played = server_use(arguments_text(arguments, "--socket"),
                                   arguments_text(arguments, "--private") != NULL, clash, &trial, error);
    return played ? CODE_DONE : CODE_FAILED;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Clash two armies, live in the terminal",
    .details = "If no daemon is running, it starts a private one. Counts may be written as 100k.\n",
    .flags = {{"--agents", "N", "in both armies together (default: 10k)", true},
              {"--frames", "N", "of 1/60 s (default: 720)", false},
              {"--substeps", "N", "in a frame, or auto (default: the daemon's setting)", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .run = run_demo,
};
