/* `jostlectl top`: samples the daemon's status at an interval, and shows each sample either full-screen or as
 * plain text. top_page.c does the layout. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/monitor/describe.h"
#include "client/ctl/monitor/top_page.h"
#include "config/text/keyword.h"
#include "config/text/number.h"

/* Keys are not read during a fetch, so in full-screen mode a daemon that hangs is given only this long. */
#define LIVE_TIMEOUT_NS NS_PER_S

struct top {
    const char *socket;
    uint64_t interval_ns;
    uint32_t count; /* of snapshots to print; 0 means no limit */
    struct status_sample previous, current;
    jostle_status result; /* of fetching the current sample */
    struct error fetch_error;
};

static void take_sample(struct top *top, uint64_t timeout_ns) {
    daemon_status_free(&top->previous.status);
    top->previous = top->current;
    top->current = (struct status_sample){.request_ns = monotonic_ns()};
    top->result =
        daemon_status_fetch_before(top->socket, top->current.request_ns + timeout_ns, &top->current.status);
    top->current.reply_ns = monotonic_ns();
    if (top->result == JOSTLE_OK) return;
    const bool timed_out = top->current.reply_ns >= top->current.request_ns + timeout_ns;
    error_set(&top->fetch_error, "%s", timed_out ? "it does not answer" : jostle_last_error());
}

static bool print_page(FILE *out, struct screen_size size, const struct top *top) {
    return top_page_print(out, size, &top->previous, &top->current,
                          top->result == JOSTLE_OK ? NULL : top->fetch_error.text);
}

/* ---- Full-screen mode */

/* To avoid flicker, each line is erased just before it is rewritten, and the page is flushed in one write. */
static bool draw(const struct top *top, struct screen_size size) {
    char *text = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&text, &length);
    if (!page) return false;
    const bool printed = print_page(page, size, top), composed = fclose(page) == 0 && printed;
    int row = 1;
    for (char *rest = text, *line; composed && (line = strsep(&rest, "\n")) && rest; row++)
        printf("\033[%d;1H\033[K%s", row, line);
    if (row <= size.rows) printf("\033[%d;1H\033[J", row);
    free(text);
    return composed && fflush(stdout) == 0;
}

enum interval_result { INTERVAL_ELAPSED, INTERVAL_QUIT, INTERVAL_FAILED };

static enum interval_result show_for_interval(const struct top *top, struct screen *screen) {
    const uint64_t due_ns = top->current.request_ns + top->interval_ns;
    struct screen_size drawn = {0};
    uint32_t open_count = screen->open_count;
    for (;;) {
        const char key = screen_poll(screen);
        if (key == 'q' || key == 'Q' || interrupt_pending()) return INTERVAL_QUIT;
        const struct screen_size size = screen_measure();
        const bool needs_redraw =
            size.columns != drawn.columns || size.rows != drawn.rows || open_count != screen->open_count;
        if (needs_redraw && !draw(top, size)) return INTERVAL_FAILED;
        drawn = size;
        open_count = screen->open_count;
        const uint64_t now_ns = monotonic_ns();
        if (now_ns >= due_ns) return INTERVAL_ELAPSED;
        sleep_until(due_ns - now_ns < SCREEN_POLL_NS ? due_ns : now_ns + SCREEN_POLL_NS);
    }
}

static enum exit_code show_live(struct top *top, struct error *error) {
    static char buffer[1 << 16];
    (void)setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    interrupt_catch();
    struct screen screen = {0};
    screen_open(&screen);
    enum interval_result result;
    while ((result = show_for_interval(top, &screen)) == INTERVAL_ELAPSED) take_sample(top, LIVE_TIMEOUT_NS);
    screen_close(&screen);
    if (result == INTERVAL_QUIT) return CODE_DONE;
    error_set(error, "cannot draw on the terminal");
    return CODE_FAILED;
}

/* ---- Plain snapshots */

static enum exit_code print_snapshots(struct top *top, struct error *error) {
    for (uint64_t done = 0; top->count == 0 || done < top->count; done++) {
        sleep_until(top->current.request_ns + top->interval_ns);
        take_sample(top, DAEMON_STATUS_TIMEOUT_NS);
        if (done > 0) putchar('\n');
        if (!print_page(stdout, (struct screen_size){INT_MAX, INT_MAX}, top)) {
            error_set(error, "out of memory");
            return CODE_FAILED;
        }
        if (fflush(stdout) != 0) return CODE_DONE; /* command_finish reports the write error */
    }
    return check_status(top->result, error);
}

/* ---- The command */

static bool read_interval(const char *text, uint64_t *interval_ns, struct error *error) {
    if (!text) return true;
    char number[64];
    (void)snprintf(number, sizeof number, "%s", text);
    char *unit = number + strcspn(number, "ms");
    const double per_second = strcmp(unit, "ms") == 0 ? 1000.0 : 1.0;
    if (strcmp(unit, "ms") == 0 || strcmp(unit, "s") == 0) *unit = '\0';
    float amount;
    struct error reason;
    if (*unit || !parse_real(number, 0.00999 * per_second, 3600.0 * per_second, &amount, &reason))
        return error_set(error, "--interval: '%s' is not a time from 10ms to 3600s, such as 2, 0.5 or 250ms",
                         text);
    *interval_ns = (uint64_t)(amount / per_second * NS_PER_S);
    return true;
}

static enum exit_code run_top(const struct arguments *arguments, struct error *error) {
    struct top top = {.socket = arguments_text(arguments, "--socket"), .interval_ns = NS_PER_S, .count = 1};
    if (!read_interval(arguments_text(arguments, "--interval"), &top.interval_ns, error) ||
        !arguments_count(arguments, "--count", 0, UINT32_MAX, &top.count, error))
        return CODE_USAGE;

    take_sample(&top, DAEMON_STATUS_TIMEOUT_NS);
    if (top.result != JOSTLE_OK) return check_status(top.result, error);
    /* Keep to this socket. While the daemon restarts, searching the default paths could find another daemon.
     */
    const struct socket_path socket = top.current.status.socket;
    top.socket = socket.text;

    const bool is_live = !arguments_text(arguments, "--count") && screen_available(STDOUT_FILENO);
    const enum exit_code code = is_live ? show_live(&top, error) : print_snapshots(&top, error);
    daemon_status_free(&top.previous.status);
    daemon_status_free(&top.current.status);
    return code;
}

const struct command top_command = {
    .name = "top",
    .summary = "Monitor each world's frame times, and the state of the stores",
    .details = "On a terminal it is live until q is pressed. Otherwise it prints one snapshot and exits.\n"
               "\n"
               "  MEMB, FPS       members, and frames a second\n"
               "  P50, P99        a frame's time in the daemon, over the last 512 frames\n"
               "  REG ... QUER    mean time in register, gather, substeps, writeback and queries\n"
               "  MWAIT, WWAIT    mean wait for the other members, and for a worker\n"
               "  PART, REJ       partial frames and rejected agents, since the world opened\n"
               "  UNSAVED         age of a store's oldest commit that is not on disk\n"
               "  CONFLICTS       region conflicts in a store, since the daemon started\n",
    .flags = {{"--interval", "TIME", "between updates, as 2 or 250ms (default: 1 second)", false},
              {"--count", "N", "print N plain snapshots, even on a terminal; 0 means no limit", false},
              SOCKET_FLAG},
    .run = run_top,
};
