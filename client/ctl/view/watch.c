/* `jostlectl watch`: shows a running world from above in the terminal.
 *
 * It asks the daemon for a live recording into a pipe, and draws the newest frame. The daemon sends a frame
 * only after the previous one has been read, so a slow or stopped viewer misses frames and never delays the
 * world. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/reader.h"
#include "client/ctl/view/camera.h"
#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/remote_recorder.h"
#include "client/lib/error.h"

/* Pictures per second: the defaults for full-screen and plain output, and the limit. */
enum { LIVE_RATE = 10, PLAIN_RATE = 1, MAX_RATE = 60 };

struct watcher {
    struct socket_path socket;
    uint32_t rate;
    const char *world_argument;       /* the name or number that the user gave */
    char world_name[WIRE_NAME_BYTES]; /* empty for a private world */
    struct remote_recorder session;
    int pipe_fd; /* -1 while disconnected */
    uint64_t reconnect_deadline_ns;
    struct recording_stream stream;
    uint64_t last_frame_ns; /* when the last frame arrived, or else when the command started */
    struct camera camera;
    char title[sizeof(struct escaped) + 128], status[256];
};

/* WATCH_DAEMON_LOST and WATCH_FAILED come with an error message. */
enum watch_event { WATCH_NEW_FRAME, WATCH_NO_FRAME, WATCH_WORLD_CLOSED, WATCH_DAEMON_LOST, WATCH_FAILED };

/* ---- Receiving frames */

static bool is_connected(const struct watcher *watcher) { return watcher->pipe_fd >= 0; }

/* Returns NULL until a frame has arrived. */
static const struct recording_frame *latest_frame(const struct watcher *watcher) {
    return watcher->stream.decoder.has_frame ? &watcher->stream.decoder.frame : NULL;
}

static jostle_status subscribe(struct watcher *watcher, const char *world) {
    const struct record_options request = {
        .world = world, .flags = RECORD_RESULTS_ONLY | RECORD_LIVE, .max_rate = watcher->rate};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return client_fail(JOSTLE_E_SYSTEM, "cannot create a pipe: %s", strerror(errno));
    const jostle_status status =
        remote_recorder_start(&watcher->session, &watcher->socket, &request, ends[1]);
    close(ends[1]);
    if (status != JOSTLE_OK) {
        close(ends[0]);
        return status;
    }
    watcher->pipe_fd = ends[0];
    memcpy(watcher->world_name, watcher->session.latest.name, sizeof watcher->world_name);
    return JOSTLE_OK;
}

static void unsubscribe(struct watcher *watcher) {
    remote_recorder_close(&watcher->session);
    if (is_connected(watcher)) close(watcher->pipe_fd);
    watcher->pipe_fd = -1;
    watcher->stream.block.count = 0; /* discards a partial block, which a crashed daemon may have left */
}

/* The daemon's final status message says why the pipe closed. If the daemon has gone, a shared world can be
 * found again after the restart. A private world cannot, because the next daemon numbers its worlds afresh.
 */
static enum watch_event handle_end_of_stream(struct watcher *watcher, struct error *error) {
    const jostle_status status =
        remote_recorder_wait(&watcher->session, RECORD_ENDED, monotonic_ns() + TIMEOUT_S * NS_PER_S);
    const bool lost_daemon =
        status == JOSTLE_E_UNAVAILABLE || watcher->session.latest.state == RECORD_INTERRUPTED;
    unsubscribe(watcher);
    watcher->reconnect_deadline_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
    if (lost_daemon && *watcher->world_name) return WATCH_NO_FRAME;
    if (lost_daemon) {
        error_set(error, "the daemon went away; after it restarts, `jostlectl status` shows this private "
                         "world's new number");
        return WATCH_DAEMON_LOST;
    }
    if (status == JOSTLE_OK) return WATCH_WORLD_CLOSED;
    error_from_library(error);
    return WATCH_FAILED;
}

static enum watch_event try_reconnect(struct watcher *watcher, struct error *error) {
    if (subscribe(watcher, watcher->world_name) == JOSTLE_OK ||
        monotonic_ns() < watcher->reconnect_deadline_ns)
        return WATCH_NO_FRAME;
    error_set(error, "the daemon went away, and the world did not reopen within %d s", TIMEOUT_S);
    return WATCH_DAEMON_LOST;
}

/* Waits for a frame for up to SCREEN_POLL_NS. */
static enum watch_event receive_frame(struct watcher *watcher, struct error *error) {
    const uint64_t deadline_ns = monotonic_ns() + SCREEN_POLL_NS;
    if (!is_connected(watcher)) {
        sleep_until(deadline_ns);
        return try_reconnect(watcher, error);
    }
    await_readable(watcher->pipe_fd, deadline_ns);

    /* The pipe may hold several small frames, and only the last is worth drawing. */
    bool has_frame = false;
    enum stream_outcome outcome;
    do {
        outcome = recording_stream_next(&watcher->stream, watcher->pipe_fd, error);
        has_frame |= outcome == STREAM_FRAME;
    } while (outcome == STREAM_FRAME && monotonic_ns() < deadline_ns);
    if (outcome == STREAM_FAILED) return WATCH_FAILED;
    if (!has_frame) return outcome == STREAM_ENDED ? handle_end_of_stream(watcher, error) : WATCH_NO_FRAME;
    watcher->last_frame_ns = monotonic_ns();
    return WATCH_NEW_FRAME;
}

/* Returns the seconds since the last frame, or 0 while the wait is normal. The daemon limits how many agents
 * it sends per second, so the normal wait is longer for a large world. */
static uint64_t stalled_s(const struct watcher *watcher) {
    enum { SENT_AGENTS_PER_S = 200000, GRACE_S = 2 };
    const struct recording_frame *frame = latest_frame(watcher);
    const uint64_t normal_s = frame ? frame->head.agent_count / SENT_AGENTS_PER_S : 0;
    const uint64_t seconds = (monotonic_ns() - watcher->last_frame_ns) / NS_PER_S;
    return seconds < normal_s + GRACE_S ? 0 : seconds;
}

/* ---- The content of a picture */

static void update_title(struct watcher *watcher) {
    const struct recording_frame *frame = latest_frame(watcher);
    const struct escaped name =
        escape_for_terminal(*watcher->world_name ? watcher->world_name : watcher->world_argument);
    char state[96] = "waiting for a frame";
    if (!is_connected(watcher))
        (void)snprintf(state, sizeof state, "the daemon went away; waiting for it to restart");
    else if (frame && stalled_s(watcher))
        (void)snprintf(state, sizeof state, "no frame for %s", format_duration(stalled_s(watcher)).text);
    else if (frame && frame->head.flags & FRAME_REFUSED)
        (void)snprintf(state, sizeof state, "the frame was refused");
    else if (frame)
        (void)snprintf(state, sizeof state, "%s", format_count(frame->head.agent_count, "agent").text);
    (void)snprintf(watcher->title, sizeof watcher->title, " World %s: %s", name.text, state);
}

/* Two rows hold text, and each of the others is two pixels high. */
static double visible_width_m(const struct view *view, struct screen_size size) {
    const double aspect = size.columns / fmax(2.0 * (size.rows - 2), 1.0);
    return fmax(view->extent[0], view->extent[1] * aspect) / view->units_per_metre;
}

static const jostle_geometry *level_at(const void *stream, size_t index) {
    return recording_stream_level(stream, index);
}

/* The result points into the watcher. */
static struct picture_content prepare_picture(struct watcher *watcher, struct screen_size size,
                                              const char *key_help) {
    const struct recording_frame *frame = latest_frame(watcher);
    update_title(watcher);
    if (!frame)
        return (struct picture_content){
            .title = watcher->title, .status = key_help, .view.extent = {1.0, 1.0}};

    camera_follow(&watcher->camera, frame->agents, frame->results, frame->head.agent_count,
                  &watcher->stream.world.settings);
    (void)snprintf(watcher->status, sizeof watcher->status, " tick %s  %.2f ms  %.0f m wide%s",
                   format_number(frame->head.tick).text, (double)frame->head.solve_ns / NS_PER_MS,
                   visible_width_m(&watcher->camera.view, size), key_help);
    return (struct picture_content){.title = watcher->title,
                                    .status = watcher->status,
                                    .view = watcher->camera.view,
                                    .agents = frame->agents,
                                    .results = frame->results,
                                    .count = frame->head.agent_count,
                                    .level_at = level_at,
                                    .levels = &watcher->stream,
                                    .obstacles = frame->obstacles,
                                    .obstacle_count = frame->head.obstacle_count,
                                    .goals = frame->goals,
                                    .goal_count = frame->head.goal_count};
}

/* ---- Full-screen mode */

/* A change in any of these needs a redraw, as does a new frame or a key press. */
struct screen_state {
    struct screen_size size;
    uint32_t open_count;
    uint64_t stalled_s;
    bool is_connected;
};

static bool is_same_state(struct screen_state a, struct screen_state b) {
    return a.size.columns == b.size.columns && a.size.rows == b.size.rows && a.open_count == b.open_count &&
           a.stalled_s == b.stalled_s && a.is_connected == b.is_connected;
}

/* Returns WATCH_NO_FRAME when the user quits. */
static enum watch_event draw_until_done(struct screen *screen, struct watcher *watcher, struct error *error) {
    const char *key_help =
        screen->has_keyboard ? "    arrows pan, + - zoom, 0 fits, q quits" : "    Ctrl-C quits";
    for (struct screen_state drawn = {0}; !interrupt_pending();) {
        const enum watch_event event = receive_frame(watcher, error);
        if (event != WATCH_NEW_FRAME && event != WATCH_NO_FRAME) return event;
        bool needs_redraw = event == WATCH_NEW_FRAME;
        for (char key; (key = screen_poll(screen)); needs_redraw = true) {
            if (key == 'q' || key == 'Q') return WATCH_NO_FRAME;
            camera_handle_key(&watcher->camera, key);
        }
        const struct screen_state now = {screen_measure(), screen->open_count, stalled_s(watcher),
                                         is_connected(watcher)};
        if (!needs_redraw && is_same_state(now, drawn)) continue;
        drawn = now;
        const struct picture_content content = prepare_picture(watcher, now.size, key_help);
        if (picture_show(screen, &content)) continue;
        error_set(error, "cannot draw on the terminal");
        return WATCH_FAILED;
    }
    return WATCH_NO_FRAME;
}

static enum watch_event show_live(struct watcher *watcher, struct error *error) {
    interrupt_catch();
    struct screen screen = {0};
    screen_open(&screen);
    const enum watch_event event = draw_until_done(&screen, watcher, error);
    screen_close(&screen);
    return event;
}

/* ---- Plain pictures */

static enum watch_event await_frame(struct watcher *watcher, struct error *error) {
    for (bool has_warned = false;;) {
        const enum watch_event event = receive_frame(watcher, error);
        if (event != WATCH_NO_FRAME) return event;
        if (has_warned || !stalled_s(watcher)) continue;
        (void)fputs("Waiting for the world's next frame.\n", stderr);
        has_warned = true;
    }
}

static enum watch_event print_pictures(struct watcher *watcher, uint32_t count, struct error *error) {
    const struct screen_size size = {.columns = 80, .rows = 24};
    for (uint64_t done = 0; count == 0 || done < count; done++) {
        const enum watch_event event = await_frame(watcher, error);
        if (event != WATCH_NEW_FRAME) return event;
        const struct picture_content content = prepare_picture(watcher, size, "");
        if (!picture_print(stdout, size, &content)) {
            error_set(error, "out of memory");
            return WATCH_FAILED;
        }
        if (fflush(stdout) != 0) break; /* command_finish reports the write error */
    }
    return WATCH_NEW_FRAME;
}

/* ---- The command */

/* Drawing must not take a core from the daemon's workers. A SCHED_BATCH thread does not preempt them when it
 * wakes, and with 10 added to its nice value it gets about a tenth of a contended core. */
static void lower_priority(void) {
    (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    (void)setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
}

static enum exit_code run_watch(const struct arguments *arguments, struct error *error) {
    const bool is_live = !arguments_text(arguments, "--count") && screen_available(STDOUT_FILENO);
    struct watcher watcher = {.rate = is_live ? LIVE_RATE : PLAIN_RATE,
                              .world_argument = arguments_text(arguments, "--world"),
                              .pipe_fd = -1,
                              .last_frame_ns = monotonic_ns()};
    uint32_t count = 1;
    if (!arguments_count(arguments, "--rate", 1, MAX_RATE, &watcher.rate, error) ||
        !arguments_count(arguments, "--count", 0, UINT32_MAX, &count, error))
        return CODE_USAGE;

    jostle_status status = resolve_socket(arguments_text(arguments, "--socket"), &watcher.socket);
    if (status == JOSTLE_OK) status = subscribe(&watcher, watcher.world_argument);
    if (status != JOSTLE_OK) return check_status(status, error);
    lower_priority();
    const enum watch_event event =
        is_live ? show_live(&watcher, error) : print_pictures(&watcher, count, error);
    unsubscribe(&watcher);
    recording_stream_free(&watcher.stream);
    if (event == WATCH_WORLD_CLOSED) puts("The world has closed.");
    if (event == WATCH_DAEMON_LOST) return CODE_NO_DAEMON;
    return event == WATCH_FAILED ? CODE_FAILED : CODE_DONE;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Show a running world from above, live in the terminal",
    .details =
        "Watching never delays the world, and a large world is drawn less often. On a terminal the\n"
        "picture is live until q is pressed or the world closes; arrows pan, + and - zoom, and 0 fits\n"
        "the crowd. Otherwise the command prints one picture and exits.\n",
    .flags = {{"--world", "WORLD", "the world's name, or its number in `jostlectl status`", true},
              {"--rate", "N", "most pictures per second, up to 60 (default: 10 live, else 1)", false},
              {"--count", "N", "print N plain pictures, even on a terminal; 0 means no limit", false},
              SOCKET_FLAG},
    .required_flag_count = 1,
    .run = run_watch,
};
