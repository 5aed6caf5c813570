/* Defers fatal signals, and finds, starts and reaps child processes. */
#include "client/ctl/cli/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127 };

static volatile sig_atomic_t deferred_signal;

static void defer_signal(int number) {
    if (!deferred_signal) deferred_signal = number;
}

void interrupt_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    const struct sigaction action = {.sa_handler = defer_signal};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool interrupt_pending(void) { return deferred_signal != 0; }

void interrupt_deliver(void) {
    if (!deferred_signal) return;
    (void)signal(deferred_signal, SIG_DFL);
    (void)raise(deferred_signal);
}

void sleep_until(uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

static bool find_in(const char *folder, size_t folder_length, const char *name, struct program_path *path) {
    const int length = snprintf(path->text, sizeof path->text, "%.*s/%s", (int)folder_length, folder, name);
    struct stat file;
    return (size_t)length < sizeof path->text && stat(path->text, &file) == 0 && S_ISREG(file.st_mode) &&
           access(path->text, X_OK) == 0;
}

bool program_find_beside(const char *relative, struct program_path *path) {
    char self[PATH_MAX];
    const ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;
    return slash && find_in(self, (size_t)(slash - self), relative, path);
}

bool program_find_on_path(const char *name, struct program_path *path) {
    const char *folder = getenv("PATH");
    while (folder && *folder) {
        const size_t length = strcspn(folder, ":");
        if (length > 0 && find_in(folder, length, name, path)) return true;
        folder += length + (folder[length] == ':');
    }
    return false;
}

pid_t program_fork(void) {
    const pid_t parent = getpid(), child = fork();
    if (child != 0) return child;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_NOT_STARTED); /* the parent died before the prctl */
    return 0;
}

static _Noreturn void exec_child(const char *const *argv, int out_fd, int error_fd) {
    /* The child is in a background process group, where writing to the terminal could stop it. */
    (void)signal(SIGTTOU, SIG_IGN);
    /* If this process belongs to a systemd service, the child must not send that service's notifications. */
    unsetenv("NOTIFY_SOCKET");

    if (dup2(out_fd, STDOUT_FILENO) >= 0 && dup2(error_fd, STDERR_FILENO) >= 0)
        execv(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(EXIT_NOT_STARTED);
}

bool program_start(const char *const *argv, int out_fd, int error_fd, pid_t *pid, struct error *error) {
    const pid_t child = program_fork();
    if (child < 0) return error_set(error, "cannot start %s: %s", argv[0], strerror(errno));
    if (child == 0) exec_child(argv, out_fd, error_fd);
    *pid = child;
    return true;
}

int program_wait(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    return status;
}

bool program_exit_error(const char *name, int status, struct error *error) {
    if (WIFSIGNALED(status))
        return error_set(error, "%s died of signal %d (%s)", name, WTERMSIG(status),
                         strsignal(WTERMSIG(status)));
    return error_set(error, "%s exited with status %d", name, WEXITSTATUS(status));
}
