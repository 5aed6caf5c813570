/* Starts and stops a private jostled in a temporary folder, and chooses between it and a running daemon. */
#include "client/ctl/cli/private_daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/command.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "shm/validate/ranges.h"

enum { START_TIMEOUT_S = 20, STOP_TIMEOUT_S = 5, POLL_MS = 2 };

/* ---- The temporary folder */

static bool make_folder_in(const char *parent, struct scratch *scratch) {
    const int length = snprintf(scratch->path, sizeof scratch->path, "%s/jostlectl-XXXXXX", parent);
    return (size_t)length < sizeof scratch->path && mkdtemp(scratch->path);
}

static bool make_folder(struct scratch *scratch, struct error *error) {
    const char *preferred = getenv("TMPDIR");
    if (preferred && *preferred && make_folder_in(preferred, scratch)) return true;
    if (make_folder_in("/tmp", scratch)) return true;
    return error_set(error,
                     "cannot make a folder in /tmp: %s; set TMPDIR to a writable folder with a short path",
                     strerror(errno));
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return;
    /* cppcheck-suppress readdirCalled ; the stream is private, and the process has one thread */
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        unlinkat(dirfd(folder), entry->d_name, 0); /* fails harmlessly on "." and ".." */
    closedir(folder);
    rmdir(path);
}

static _Noreturn void run_cleaner(const char *path, int parent_fd) {
    /* A signal to the parent's process group, or to every process with the parent's name, must miss this
     * child. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "tmp-cleaner");

    char byte;
    while (read(parent_fd, &byte, 1) < 0 && errno == EINTR) continue;
    remove_folder(path);
    _exit(0);
}

static bool start_cleaner(struct scratch *scratch) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return false;
    scratch->cleaner_fd = ends[0];
    scratch->cleaner_pid = fork();
    if (scratch->cleaner_pid <= 0) close(ends[0]);
    if (scratch->cleaner_pid == 0) run_cleaner(scratch->path, ends[1]);
    close(ends[1]);
    return scratch->cleaner_pid > 0;
}

bool scratch_create(struct scratch *scratch, struct error *error) {
    if (!make_folder(scratch, error)) return false;
    if (start_cleaner(scratch)) return true;
    error_set(error, "cannot start a process: %s", strerror(errno));
    rmdir(scratch->path);
    return false;
}

void scratch_remove(const struct scratch *scratch) {
    /* Unlike close, shutdown ends the stream even if a later child has inherited the descriptor. */
    shutdown(scratch->cleaner_fd, SHUT_WR);
    close(scratch->cleaner_fd);
    program_wait(scratch->cleaner_pid);
}

/* ---- The daemon */

static struct socket_path file_in_folder(const struct private_daemon *daemon, const char *name) {
    struct socket_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", daemon->folder.path, name);
    return path;
}

/* The limits are lifted because the user has asked for the size of the only world, and has no way to
 * configure this daemon. */
static bool write_configuration(const char *path, struct error *error) {
    FILE *file = fopen(path, "we");
    if (file) (void)fprintf(file, "capacity:\n  agents: %d\n  world_mib: unlimited\n", MAX_AGENTS);
    if (file && fclose(file) == 0) return true;
    return error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool launch(struct private_daemon *daemon, const char *program, struct error *error) {
    const struct socket_path configuration = file_in_folder(daemon, "jostle.yaml");
    if (!write_configuration(configuration.text, error)) return false;

    const struct socket_path log = file_in_folder(daemon, "log");
    const int log_fd = open(log.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log_fd < 0) return error_set(error, "cannot write %s: %s", log.text, strerror(errno));

    const char *const argv[] = {program,
                                "--config",
                                configuration.text,
                                "--socket",
                                daemon->socket.text,
                                "--state-dir",
                                daemon->folder.path,
                                NULL};
    const bool started = program_start(argv, log_fd, log_fd, &daemon->pid, error);
    close(log_fd);
    return started;
}

/* Puts the end of the daemon's log into the error, since the log explains the failure and is about to be
 * removed. */
static bool exit_error_with_log(const struct private_daemon *daemon, int status, struct error *error) {
    char tail[400] = "";
    FILE *log = fopen(file_in_folder(daemon, "log").text, "re");
    if (log) {
        (void)fseek(log, 1 - (long)sizeof tail, SEEK_END); /* fails on a shorter log, which is read whole */
        size_t length = fread(tail, 1, sizeof tail - 1, log);
        while (length > 0 && tail[length - 1] == '\n') length--;
        tail[length] = '\0';
        (void)fclose(log);
    }
    struct error ending;
    program_exit_error("the private jostled", status, &ending);
    return error_set(error, "%s%s%s", ending.text, *tail ? "; its log ends:\n" : "", tail);
}

static bool fetch_summary(struct private_daemon *daemon) {
    struct daemon_status status;
    if (daemon_status_fetch(daemon->socket.text, &status) != JOSTLE_OK) return false;
    daemon->summary = status.summary;
    daemon_status_free(&status);
    return true;
}

static void pause_briefly(void) { sleep_until(monotonic_ns() + POLL_MS * NS_PER_MS); }

static int kill_and_wait(pid_t pid) {
    kill(pid, SIGKILL);
    return program_wait(pid);
}

/* After a failure, the daemon has been reaped. */
static bool wait_until_ready(struct private_daemon *daemon, struct error *error) {
    const uint64_t deadline_ns = monotonic_ns() + START_TIMEOUT_S * NS_PER_S;
    while (!fetch_summary(daemon)) {
        int status = 0;
        if (waitpid(daemon->pid, &status, WNOHANG) != 0) return exit_error_with_log(daemon, status, error);
        if (interrupt_pending() || monotonic_ns() > deadline_ns) {
            kill_and_wait(daemon->pid);
            return error_set(error, "the private jostled does not answer: %s", jostle_last_error());
        }
        pause_briefly();
    }
    return true;
}

bool private_daemon_start(struct private_daemon *daemon, const char *program, struct error *error) {
    struct program_path found;
    if (!program && !program_find_beside("jostled", &found) && !program_find_on_path("jostled", &found))
        return error_set(error, "cannot find jostled beside this program or on PATH; build it with `make`");

    if (!scratch_create(&daemon->folder, error)) return false;
    daemon->socket = file_in_folder(daemon, "jostle.sock");
    if (launch(daemon, program ? program : found.text, error) && wait_until_ready(daemon, error)) return true;
    scratch_remove(&daemon->folder);
    return false;
}

void private_daemon_kill(const struct private_daemon *daemon) { kill_and_wait(daemon->pid); }

bool private_daemon_revive(struct private_daemon *daemon, const char *program, struct error *error) {
    if (launch(daemon, program, error)) return true;
    scratch_remove(&daemon->folder);
    daemon->pid = 0;
    return false;
}

static int terminate(pid_t pid) {
    kill(pid, SIGTERM);
    const uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_S * NS_PER_S;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (monotonic_ns() > deadline_ns) return kill_and_wait(pid);
        pause_briefly();
    }
    return status;
}

bool private_daemon_stop(const struct private_daemon *daemon, struct error *error) {
    if (daemon->pid == 0) return false; /* private_daemon_revive has failed, and has set the error */
    const int status = terminate(daemon->pid);
    const bool clean = status == 0 || exit_error_with_log(daemon, status, error);
    scratch_remove(&daemon->folder);
    return clean;
}

uint64_t private_daemon_cpu_ns(const struct private_daemon *daemon) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(daemon->pid, &clock) != 0 || clock_gettime(clock, &used) < 0) return 0;
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

uint64_t private_daemon_resident_bytes(const struct private_daemon *daemon) {
    char path[40], line[128];
    (void)snprintf(path, sizeof path, "/proc/%d/status", (int)daemon->pid);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    uint64_t kibibytes = 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "VmRSS:", 6) == 0) kibibytes = strtoull(line + 6, NULL, 10);
    (void)fclose(file);
    return kibibytes * 1024;
}

/* ---- Choosing a daemon */

static bool start_private(struct command_daemon *server, struct error *error) {
    if (!private_daemon_start(&server->own, NULL, error)) return false;
    server->is_private = true;
    server->socket = server->own.socket;
    server->summary = server->own.summary;
    return true;
}

static bool find_or_start(struct command_daemon *server, const char *socket, struct error *error) {
    if (resolve_socket(socket, &server->socket) != JOSTLE_OK) return error_from_library(error);

    struct daemon_status status;
    const jostle_status result = daemon_status_fetch(server->socket.text, &status);
    if (result == JOSTLE_E_UNAVAILABLE) {
        printf("No daemon answers at %s.\n", server->socket.text);
        return start_private(server, error);
    }
    if (result != JOSTLE_OK)
        return error_set(error, "%s\nWith --private this command starts a daemon of its own.",
                         jostle_last_error());
    server->summary = status.summary;
    daemon_status_free(&status);
    return true;
}

static void announce(const struct command_daemon *server) {
    if (server->is_private)
        printf("Started a private jostled");
    else
        printf("Using the jostled at %s", server->socket.text);
    printf(": %s, %s.\n", format_count(server->summary.worker_count, "worker").text, server->summary.isa);
    (void)fflush(stdout);
}

bool with_daemon(const char *socket, bool force_private,
                 bool (*work)(const struct command_daemon *server, void *context, struct error *error),
                 void *context, struct error *error) {
    struct command_daemon server = {0};
    if (!(force_private ? start_private(&server, error) : find_or_start(&server, socket, error)))
        return false;
    announce(&server);
    const bool worked = work(&server, context, error);

    /* If the daemon has crashed, that error replaces the error of `work`, which is only a symptom. */
    const bool stopped = !server.is_private || private_daemon_stop(&server.own, error);
    return worked && stopped;
}
