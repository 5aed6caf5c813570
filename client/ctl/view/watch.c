/* jostlectl watch */
#include <math.h>
#include <unistd.h>

#include "client/ctl/cli/escape.h"
#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/display.h"
#include "client/ctl/view/follower.h"
#include "client/ctl/view/framing.h"
#include "daemon/os/policy.h"
#include "shm/base/clock.h"

enum { LIVE_RATE = 10, PLAIN_RATE = 1, HIGHEST_RATE = 60, PATIENT_S = 2, SHOWN_AGENTS_PER_S = 200000 };

/* How long a key or a new size goes unnoticed. */
#define GLANCE_NS (50 * NS_PER_MS)

static const struct screen_size plain_size = {.columns = 80, .rows = 24};

struct watcher {
    struct follower follower;
    struct framing framing;
    const char *world;  /* as the user gave it */
    uint64_t framed_ns; /* when the last frame came, or else when it began */
    char title[sizeof(struct escaped) + 128], status[256];
};

static enum follow_outcome take_frame(struct watcher *watcher, struct error *error) {
    const enum follow_outcome outcome = follower_next(&watcher->follower, GLANCE_NS, error);
    if (outcome == FOLLOW_FRAME) watcher->framed_ns = monotonic_ns();
    return outcome;
}

/* 0 until it is worth a mention. The daemon sends the frames of a large world seldom. */
static uint64_t idle_s(const struct watcher *watcher) {
    const struct recording_frame *frame = follower_frame(&watcher->follower);
    const uint64_t usual_s = frame ? frame->head.agent_count / SHOWN_AGENTS_PER_S : 0;
    const uint64_t seconds = (monotonic_ns() - watcher->framed_ns) / NS_PER_S;
    return seconds < usual_s + PATIENT_S ? 0 : seconds;
}

/* ---- One picture */

static void write_title(struct watcher *watcher) {
    const struct follower *follower = &watcher->follower;
    const struct recording_frame *frame = follower_frame(follower);
    const struct escaped name =
        escape_text(*follower->name ? follower->name : watcher->world, screen_has_unicode());
    char state[96] = "waiting for a frame";
    if (!follower_has_daemon(follower))
        (void)snprintf(state, sizeof state, "the daemon went away; waiting for the next");
    else if (frame && idle_s(watcher))
        (void)snprintf(state, sizeof state, "no frame for %s", words_duration(idle_s(watcher)).text);
    else if (frame && frame->head.flags & FRAME_REFUSED)
        (void)snprintf(state, sizeof state, "the frame was refused");
    else if (frame)
        (void)snprintf(state, sizeof state, "%s", words_counted(frame->head.agent_count, "agent").text);
    (void)snprintf(watcher->title, sizeof watcher->title, " World %s: %s", name.text, state);
}

static double metres_across(const struct view *view, struct screen_size size) {
    const double aspect = size.columns / fmax(2.0 * (size.rows - 2), 1.0);
    return fmax(view->extent[0], view->extent[1] * aspect) / view->units_per_metre;
}

/* Borrows from the watcher. */
static struct moment compose(struct watcher *watcher, struct screen_size size, const char *keys) {
    const struct recording_stream *stream = &watcher->follower.stream;
    const struct recording_frame *frame = follower_frame(&watcher->follower);
    write_title(watcher);
    if (!frame) return (struct moment){.title = watcher->title, .status = keys, .view.extent = {1.0, 1.0}};

    framing_follow(&watcher->framing, frame, &stream->world.settings);
    (void)snprintf(watcher->status, sizeof watcher->status, " tick %s  %.2f ms  %.0f m wide%s",
                   words_grouped(frame->head.tick).text, (double)frame->head.solve_ns / NS_PER_MS,
                   metres_across(&watcher->framing.view, size), keys);
    return (struct moment){.title = watcher->title,
                           .status = watcher->status,
                           .view = watcher->framing.view,
                           .agents = frame->agents,
                           .results = frame->results,
                           .count = frame->head.agent_count,
                           .level = recording_stream_level(stream),
                           .obstacles = frame->obstacles,
                           .obstacle_count = frame->head.obstacle_count};
}

/* ---- On a terminal */

/* What a picture depends on, other than its frame and its framing. */
struct setting {
    struct screen_size size;
    uint32_t opening;
    uint64_t idle_s;
    bool has_daemon;
};

static bool is_same(struct setting a, struct setting b) {
    return a.size.columns == b.size.columns && a.size.rows == b.size.rows && a.opening == b.opening &&
           a.idle_s == b.idle_s && a.has_daemon == b.has_daemon;
}

/* FOLLOW_WAITS when the user ends it. */
static enum follow_outcome show_on(struct screen *screen, struct watcher *watcher, struct error *error) {
    const char *keys = screen->has_keyboard ? "    arrows pan, + - zoom, 0 fits, q ends" : "    Ctrl-C ends";
    for (struct setting drawn = {0}; !interrupt_pending();) {
        const enum follow_outcome outcome = take_frame(watcher, error);
        if (outcome != FOLLOW_FRAME && outcome != FOLLOW_WAITS) return outcome;
        bool is_stale = outcome == FOLLOW_FRAME;
        for (char key; (key = screen_poll(screen)); is_stale = true) {
            if (key == 'q' || key == 'Q') return FOLLOW_WAITS;
            framing_steer(&watcher->framing, key);
        }
        const struct setting now = {screen_measure(), screen->opening, idle_s(watcher),
                                    follower_has_daemon(&watcher->follower)};
        if (!is_stale && is_same(now, drawn)) continue;
        drawn = now;
        const struct moment moment = compose(watcher, now.size, keys);
        if (display_show(screen, &moment)) continue;
        error_set(error, "cannot draw on the terminal");
        return FOLLOW_FAILED;
    }
    return FOLLOW_WAITS;
}

static enum follow_outcome show_live(struct watcher *watcher, struct error *error) {
    interrupt_catch();
    struct screen screen = {0};
    screen_open(&screen);
    const enum follow_outcome outcome = show_on(&screen, watcher, error);
    screen_close(&screen);
    return outcome;
}

/* ---- Elsewhere */

static enum follow_outcome await_frame(struct watcher *watcher, struct error *error) {
    for (bool has_told = false;;) {
        const enum follow_outcome outcome = take_frame(watcher, error);
        if (outcome != FOLLOW_WAITS) return outcome;
        if (has_told || !idle_s(watcher)) continue;
        (void)fputs("Waiting for the world's next frame.\n", stderr);
        has_told = true;
    }
}

static enum follow_outcome print_pictures(struct watcher *watcher, uint32_t count, struct error *error) {
    for (uint64_t done = 0; count == 0 || done < count; done++) {
        const enum follow_outcome outcome = await_frame(watcher, error);
        if (outcome != FOLLOW_FRAME) return outcome;
        const struct moment moment = compose(watcher, plain_size, "");
        if (!display_print(stdout, plain_size, &moment)) {
            error_set(error, "out of memory");
            return FOLLOW_FAILED;
        }
        if (fflush(stdout) != 0) break; /* command_finish tells of it */
    }
    return FOLLOW_FRAME;
}

/* ---- The command */

static enum exit_code run_watch(const struct arguments *arguments, struct error *error) {
    const bool is_live = !arguments_text(arguments, "--count") && screen_available(STDOUT_FILENO);
    uint32_t rate = is_live ? LIVE_RATE : PLAIN_RATE, count = 1;
    if (!arguments_count(arguments, "--rate", 1, HIGHEST_RATE, &rate, error) ||
        !arguments_count(arguments, "--count", 0, UINT32_MAX, &count, error))
        return CODE_USAGE;

    struct watcher watcher = {.world = arguments_text(arguments, "--world"), .framed_ns = monotonic_ns()};
    const enum exit_code code =
        follower_open(&watcher.follower, arguments_text(arguments, "--socket"), watcher.world, rate, error);
    if (code != CODE_DONE) return code;
    give_way_to_frames();
    become_batch();
    const enum follow_outcome outcome =
        is_live ? show_live(&watcher, error) : print_pictures(&watcher, count, error);
    follower_close(&watcher.follower);
    if (outcome == FOLLOW_CLOSED) puts("The world has closed.");
    if (outcome == FOLLOW_LOST) return CODE_NO_DAEMON;
    return outcome == FOLLOW_FAILED ? CODE_FAILED : CODE_DONE;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Show a running world from above, live in the terminal",
    .details = "The world never waits for it, and a large one is drawn less often. On a terminal it is live "
               "until q is\n"
               "pressed or the world closes; arrows pan, + and - zoom, and 0 fits the crowd. Elsewhere it "
               "prints one\n"
               "picture and ends.\n",
    .flags = {{"--world", "WORLD", "its name, or its number in `jostlectl status`", true},
              {"--rate", "N", "pictures a second at most, up to 60 (default: 10 live, else 1)", false},
              {"--count", "N", "print N plain pictures, even on a terminal; 0 has no end", false},
              SOCKET_FLAG},
    .required_operands = 1,
    .run = run_watch,
};
