/* jostlectl record: asks the daemon to record a running world to a file. If the daemon restarts, the
 * recording of a shared world resumes in the same file. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/recording/summary.h"
#include "client/ctl/term/progress.h"
#include "client/ctl/term/screen.h"
#include "client/lib/daemon/remote_recorder.h"

#define POLL_NS (100 * NS_PER_MS)
#define RETRY_NS (10 * NS_PER_MS)
#define LOG_EVERY_NS (10 * NS_PER_S)

struct session {
    struct socket_path socket;
    struct record_options options;
    uint64_t end_ns; /* NO_DEADLINE without --seconds */
    struct atomic_file file;
    struct remote_recorder recorder;
    struct record_status totals; /* from earlier daemons, without the current one */
    bool has_started, has_lost_daemon;
};

static volatile sig_atomic_t is_interrupted;

static void note_signal(int number) { is_interrupted = number; }

/* A signal is the usual way to end a recording, so it is not a failure. A second signal kills the process. */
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

static bool should_stop(const struct session *session) {
    return is_interrupted || monotonic_ns() >= session->end_ns;
}

static void show_progress(const struct session *session, const struct progress *progress) {
    char text[128];
    (void)snprintf(
        text, sizeof text, "%s, %s",
        format_count(session->totals.frame_count + session->recorder.latest.frame_count, "frame").text,
        format_bytes(session->totals.written_bytes + session->recorder.latest.written_bytes).text);
    progress_say(progress, text);
}

/* Shows progress until the current daemon has sent its last status. */
static jostle_status wait_for_end(struct session *session) {
    const struct progress progress = progress_begin(
        stderr, session->options.flags & RECORD_FLIGHT ? "saving" : "recording (Ctrl-C ends)", 1, 1);
    jostle_status status = JOSTLE_E_TIMEOUT;
    for (uint64_t shown_ns = 0; status == JOSTLE_E_TIMEOUT;) {
        if (progress.rewrites || shown_ns == 0 || monotonic_ns() >= shown_ns + LOG_EVERY_NS) {
            show_progress(session, &progress);
            shown_ns = monotonic_ns();
        }
        if (should_stop(session)) remote_recorder_stop(&session->recorder);
        status = remote_recorder_wait(&session->recorder, RECORD_ENDED, monotonic_ns() + POLL_NS);
    }
    progress_end(&progress);
    remote_recorder_close(&session->recorder);
    session->totals.frame_count += session->recorder.latest.frame_count;
    session->totals.lost_count += session->recorder.latest.lost_count;
    session->totals.written_bytes += session->recorder.latest.written_bytes;
    return status;
}

/* A daemon that was killed may have written more than it reported, so the totals are read from the file.
 * Returns the open recording, or NULL if it cannot be read back. */
static struct recording *read_back_totals(struct session *session) {
    const char *path = session->file.path;
    struct stat file;
    struct error unused;
    if (strcmp(path, "-") == 0 || stat(path, &file) < 0 || !S_ISREG(file.st_mode)) return NULL;
    struct recording *recording = recording_open(path, &unused);
    if (!recording) return NULL;
    session->totals.frame_count = recording_info(recording)->frame_count;
    session->totals.written_bytes = recording_info(recording)->file_bytes;
    return recording;
}

/* Only a shared world can be found again after a restart, because the new daemon gives the worlds new
 * numbers.
 */
static bool resume_after_restart(struct session *session) {
    const struct record_status last = session->recorder.latest;
    struct record_options options = session->options;
    options.world = last.name;
    session->has_lost_daemon = true;
    if (options.max_frames) recording_close(read_back_totals(session));
    if (!*last.name || options.flags & RECORD_FLIGHT ||
        (options.max_frames && session->totals.frame_count >= options.max_frames))
        return false;
    if (options.max_frames) options.max_frames -= (uint32_t)session->totals.frame_count;
    for (const uint64_t end_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
         monotonic_ns() < end_ns && !should_stop(session);) {
        if (remote_recorder_start(&session->recorder, &session->socket, &options, session->file.fd) ==
            JOSTLE_OK)
            return true;
        sleep_until(monotonic_ns() + RETRY_NS);
    }
    return false;
}

static enum exit_code record(struct session *session, struct error *error) {
    jostle_status status =
        remote_recorder_start(&session->recorder, &session->socket, &session->options, session->file.fd);
    if (status != JOSTLE_OK) return check_status(status, error);
    if (!atomic_file_rename_into_place(&session->file, error)) {
        remote_recorder_close(&session->recorder);
        return CODE_FAILED;
    }
    session->has_started = true;
    bool lost_daemon;
    do {
        status = wait_for_end(session);
        lost_daemon = status == JOSTLE_E_UNAVAILABLE || session->recorder.latest.state == RECORD_INTERRUPTED;
    } while (lost_daemon && resume_after_restart(session));
    if (!lost_daemon) return check_status(status, error);
    error_set(error, "the daemon went away; the file has the frames recorded until then");
    return CODE_NO_DAEMON;
}

static void print_totals(struct session *session) {
    struct recording *recording = session->has_lost_daemon ? read_back_totals(session) : NULL;
    const struct record_status *totals = &session->totals;
    FILE *out = strcmp(session->file.path, "-") == 0 ? stderr : stdout;
    (void)fprintf(out, "Recorded %s to %s: %s.\n", format_count(totals->frame_count, "frame").text,
                  escape_for_terminal(session->file.path).text, format_bytes(totals->written_bytes).text);
    if (recording)
        summary_print_losses(recording_info(recording));
    else if (session->has_lost_daemon)
        (void)fputs(
            "The daemon was restarted, so the file may have gaps, and more frames than were counted.\n", out);
    else if (totals->lost_count > 0)
        (void)fprintf(out, "The writer could not keep up, so the file has gaps of %s in all.\n",
                      format_count(totals->lost_count, "frame").text);
    recording_close(recording);
}

static bool read_flight_flag(const struct arguments *arguments, struct record_options *options,
                             struct error *error) {
    static const char *const others[] = {"--frames", "--seconds", "--rate", "--results-only"};
    if (!arguments_text(arguments, "--flight")) return true;
    options->flags |= RECORD_FLIGHT;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (arguments_text(arguments, others[i]))
            return error_set(error, "--flight saves the frames as they were kept, so it cannot have %s",
                             others[i]);
    return true;
}

static enum exit_code run_record(const struct arguments *arguments, struct error *error) {
    struct session session = {
        .options = {.world = arguments_text(arguments, "--world"), .flags = RECORD_PROGRESS}};
    if (arguments_text(arguments, "--results-only")) session.options.flags |= RECORD_RESULTS_ONLY;
    uint32_t seconds = 0;
    if (!arguments_count(arguments, "--frames", 1, UINT32_MAX, &session.options.max_frames, error) ||
        !arguments_count(arguments, "--seconds", 1, UINT32_MAX, &seconds, error) ||
        !arguments_count(arguments, "--rate", 1, 10000, &session.options.max_rate, error) ||
        !read_flight_flag(arguments, &session.options, error))
        return CODE_USAGE;
    const jostle_status status = resolve_socket(arguments_text(arguments, "--socket"), &session.socket);
    if (status != JOSTLE_OK) return check_status(status, error);
    const unsigned flags =
        ATOMIC_FILE_STREAM | (arguments_text(arguments, "--force") ? ATOMIC_FILE_REPLACE : 0);
    if (!atomic_file_open(&session.file, arguments_text(arguments, "--file"), flags, error))
        return CODE_FAILED;
    catch_signals();
    session.end_ns = seconds ? monotonic_ns() + seconds * NS_PER_S : NO_DEADLINE;
    enum exit_code code = record(&session, error);
    struct error unused;
    if (!session.has_started)
        atomic_file_discard(&session.file);
    else if (!atomic_file_close(&session.file, code == CODE_DONE ? error : &unused) && code == CODE_DONE)
        code = CODE_FAILED;
    if (code == CODE_DONE) print_totals(&session);
    return code;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record a running world to a file",
    .details =
        "Stops when the world closes, at a limit below, or on Ctrl-C. To record a game from its first\n"
        "frame, start the game with JOSTLE_RECORD=FILE instead.\n",
    .flags = {{"--world", "WORLD", "a world's name, or its number in `jostlectl status`", true},
              {"--file", "FILE", "where to write; - is standard output", true},
              {"--frames", "N", "stop after N frames", false},
              {"--seconds", "N", "stop after N seconds", false},
              {"--rate", "N", "keep at most N frames a second", false},
              {"--results-only", NULL, "omit the inputs: `jostlectl view` works, and replay does not", false},
              {"--flight", NULL, "save the past frames that the world's flight recorder holds", false},
              {"--force", NULL, "replace the file if it exists", false},
              SOCKET_FLAG},
    .required_flag_count = 2,
    .run = run_record,
};
