#include "client/ctl/cli/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/program.h"
#include "client/ctl/cli/timing.h"
#include "client/lib/status.h"
#include "shm/validate/ranges.h"

enum { START_LIMIT_S = 20, STOP_LIMIT_S = 5, POLL_MS = 2 };

static struct socket_path file_in_folder(const struct private_daemon *daemon, const char *name) {
    struct socket_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", daemon->folder.path, name);
    return path;
}

/* The user has chosen the size of the one world, and could not raise a limit of this daemon's. */
static bool write_configuration(const char *path, struct error *error) {
    FILE *file = fopen(path, "we");
    if (file) (void)fprintf(file, "capacity:\n  agents: %d\n  world_mib: unlimited\n", MAX_WORLD_AGENTS);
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

/* The log is about to be removed, and its end is what explains a failure. */
static bool refuse_with_log(const struct private_daemon *daemon, int status, struct error *error) {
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
    program_refuse_ending("the private jostled", status, &ending);
    return error_set(error, "%s%s%s", ending.text, *tail ? "; its log ends:\n" : "", tail);
}

static bool answers(struct private_daemon *daemon) {
    struct daemon_status status;
    if (daemon_status_fetch(daemon->socket.text, &status) != JOSTLE_OK) return false;
    daemon->summary = status.summary;
    daemon_status_free(&status);
    return true;
}

static void pause_briefly(void) { timing_sleep_until(monotonic_ns() + POLL_MS * NS_PER_MS); }

static int kill_and_wait(pid_t pid) {
    kill(pid, SIGKILL);
    return program_wait(pid);
}

/* A daemon that fails here is reaped. */
static bool await_answer(struct private_daemon *daemon, struct error *error) {
    const uint64_t deadline_ns = monotonic_ns() + START_LIMIT_S * NS_PER_S;
    while (!answers(daemon)) {
        int status = 0;
        if (waitpid(daemon->pid, &status, WNOHANG) != 0) return refuse_with_log(daemon, status, error);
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
    if (launch(daemon, program ? program : found.text, error) && await_answer(daemon, error)) return true;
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
    const uint64_t deadline_ns = monotonic_ns() + STOP_LIMIT_S * NS_PER_S;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (monotonic_ns() > deadline_ns) return kill_and_wait(pid);
        pause_briefly();
    }
    return status;
}

bool private_daemon_stop(const struct private_daemon *daemon, struct error *error) {
    if (daemon->pid == 0) return false; /* it could not be revived, and the problem says why */
    const int status = terminate(daemon->pid);
    const bool clean = status == 0 || refuse_with_log(daemon, status, error);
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
