/* jostlectl record */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/cli/progress.h"
#include "client/ctl/cli/timing.h"
#include "client/ctl/monitor/watch.h"
#include "client/ctl/recording/synopsis.h"
#include "client/ctl/recording/target.h"
#include "client/ctl/store/store.h"
#include "client/ctl/term/screen.h"
#include "client/lib/tape.h"

#define SLICE_NS (100 * NS_PER_MS)
#define RETRY_NS (10 * NS_PER_MS)
#define LOG_EVERY_NS (10 * NS_PER_S)

struct session {
    struct socket_path socket;
    struct tape_order order;
    uint64_t end_ns; /* NO_DEADLINE without --seconds */
    struct target_file target;
    struct tape tape;
    struct record_news totals; /* of the daemons before the present one */
    bool has_lost_daemon;
};

static volatile sig_atomic_t is_interrupted;

static void note_signal(int number) { is_interrupted = number; }

/* A signal is the usual way to end, and so no failure. A second one kills. */
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        const bool is_nohup =
            numbers[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler == SIG_IGN;
        if (!is_nohup) (void)sigaction(numbers[i], &action, NULL);
    }
}

static bool is_over(const struct session *session) {
    return is_interrupted || monotonic_ns() >= session->end_ns;
}

static void show_progress(const struct session *session, const struct progress *progress) {
    char text[128];
    (void)snprintf(text, sizeof text, "%s, %s",
                   words_counted(session->totals.frame_count + session->tape.news.frame_count, "frame").text,
                   words_bytes(session->totals.written_bytes + session->tape.news.written_bytes).text);
    progress_say(progress, text);
}

/* Until this daemon's last news. */
static jostle_status follow(struct session *session) {
    const struct progress progress = progress_begin(stderr, "recording (Ctrl-C ends)", 1, 1);
    jostle_status status = JOSTLE_E_TIMEOUT;
    for (uint64_t shown_ns = 0; status == JOSTLE_E_TIMEOUT;) {
        if (progress.rewrites || shown_ns == 0 || monotonic_ns() >= shown_ns + LOG_EVERY_NS) {
            show_progress(session, &progress);
            shown_ns = monotonic_ns();
        }
        if (is_over(session)) tape_stop(&session->tape);
        status = tape_await(&session->tape, RECORD_ENDED, monotonic_ns() + SLICE_NS);
    }
    progress_end(&progress);
    tape_close(&session->tape);
    session->totals.frame_count += session->tape.news.frame_count;
    session->totals.lost_count += session->tape.news.lost_count;
    session->totals.written_bytes += session->tape.news.written_bytes;
    return status;
}

/* A daemon that is killed has written more than it has told, so this takes the totals from the file, and
 * gives that open. NULL if it cannot be read back. */
static struct recording *recount(struct session *session) {
    const char *path = session->target.path;
    struct stat file;
    struct error unused;
    if (strcmp(path, "-") == 0 || stat(path, &file) < 0 || !S_ISREG(file.st_mode)) return NULL;
    struct recording *recording = recording_open(path, &unused);
    if (!recording) return NULL;
    session->totals.frame_count = recording_info(recording)->frame_count;
    session->totals.written_bytes = recording_info(recording)->file_bytes;
    return recording;
}

/* A name outlives its daemon, and a number does not. */
static bool find_again(struct session *session) {
    const struct record_news last = session->tape.news;
    struct tape_order order = session->order;
    order.world = last.name;
    session->has_lost_daemon = true;
    if (order.max_frames) recording_close(recount(session));
    if (!*last.name || (order.max_frames && session->totals.frame_count >= order.max_frames)) return false;
    if (order.max_frames) order.max_frames -= (uint32_t)session->totals.frame_count;
    for (const uint64_t end_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
         monotonic_ns() < end_ns && !is_over(session);) {
        if (tape_start(&session->tape, &session->socket, &order, session->target.fd) == JOSTLE_OK)
            return true;
        timing_sleep_until(monotonic_ns() + RETRY_NS);
    }
    return false;
}

static enum exit_code record(struct session *session, struct error *error) {
    jostle_status status = tape_start(&session->tape, &session->socket, &session->order, session->target.fd);
    if (status != JOSTLE_OK) return watch_refuse(status, error);
    if (!target_commit(&session->target, error)) {
        tape_close(&session->tape);
        return CODE_FAILED;
    }
    bool lost_daemon;
    do {
        status = follow(session);
        lost_daemon = status == JOSTLE_E_UNAVAILABLE || session->tape.news.state == RECORD_INTERRUPTED;
    } while (lost_daemon && find_again(session));
    if (!lost_daemon) return status == JOSTLE_OK ? CODE_DONE : watch_refuse(status, error);
    error_set(error, "the daemon went away; the file has the frames until then");
    return CODE_NO_DAEMON;
}

static void print_totals(struct session *session) {
    struct recording *recording = session->has_lost_daemon ? recount(session) : NULL;
    const struct record_news *totals = &session->totals;
    FILE *out = strcmp(session->target.path, "-") == 0 ? stderr : stdout;
    (void)fprintf(out, "Recorded %s to %s: %s.\n", words_counted(totals->frame_count, "frame").text,
                  escape_text(session->target.path, screen_has_unicode()).text,
                  words_bytes(totals->written_bytes).text);
    if (recording)
        synopsis_print_losses(recording_info(recording));
    else if (session->has_lost_daemon)
        (void)fputs("The daemon was restarted, so it may have gaps, and more frames than were counted.\n",
                    out);
    else if (totals->lost_count > 0)
        (void)fprintf(out, "The writer could not keep up, so it has gaps of %s in all.\n",
                      words_counted(totals->lost_count, "frame").text);
    recording_close(recording);
}

static enum exit_code run_record(const struct arguments *arguments, struct error *error) {
    struct session session = {
        .order = {.world = arguments_text(arguments, "--world"), .flags = RECORD_PROGRESS}};
    if (arguments_text(arguments, "--results-only")) session.order.flags |= RECORD_RESULTS_ONLY;
    uint32_t seconds = 0;
    if (!arguments_count(arguments, "--frames", 1, UINT32_MAX, &session.order.max_frames, error) ||
        !arguments_count(arguments, "--seconds", 1, UINT32_MAX, &seconds, error) ||
        !arguments_count(arguments, "--rate", 1, 10000, &session.order.max_rate, error))
        return CODE_USAGE;
    const jostle_status status = resolve_socket(arguments_text(arguments, "--socket"), &session.socket);
    if (status != JOSTLE_OK) return watch_refuse(status, error);
    if (!target_open(&session.target, arguments_text(arguments, "--file"),
                     arguments_text(arguments, "--force"), error))
        return CODE_FAILED;
    catch_signals();
    session.end_ns = seconds ? monotonic_ns() + seconds * NS_PER_S : NO_DEADLINE;
    enum exit_code code = record(&session, error);
    if (!target_close(&session.target) && code == CODE_DONE) {
        error_set(error, "cannot write %s: %s", session.target.path, strerror(errno));
        code = CODE_FAILED;
    }
    if (code == CODE_DONE) print_totals(&session);
    return code;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record a running world to a file",
    .details =
        "It ends with the world, at a limit below, or on Ctrl-C. To record a game from its first frame,\n"
        "start it with JOSTLE_RECORD=FILE instead.\n",
    .flags = {{"--world", "WORLD", "its name, or its number in `jostlectl status`", true},
              {"--file", "FILE", "where to write; - is standard output", true},
              {"--frames", "N", "stop after so many", false},
              {"--seconds", "N", "stop after so long", false},
              {"--rate", "N", "keep at most so many frames a second", false},
              {"--results-only", NULL, "keep enough to view, and not to replay", false},
              {"--force", NULL, "replace the file if it exists", false},
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_record,
};
