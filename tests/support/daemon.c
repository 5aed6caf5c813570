/* Starts, signals and cleans up after a jostled that belongs to one test. */
#include "tests/support/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"
#include "tests/support/wait.h"

enum { MAX_ARGUMENTS = 32, PATH_BYTES = 128 };

void test_daemon_prepare(struct test_daemon *daemon) {
    /* This ignores $TMPDIR, which may be too long for a socket's path. */
    *daemon = (struct test_daemon){.folder = "/tmp/jostle-test-XXXXXX"};
    assert_non_null(mkdtemp(daemon->folder));
    (void)snprintf(daemon->socket, sizeof daemon->socket, "%s/jostle.sock", daemon->folder);
}

static const char *path_in(const struct test_daemon *daemon, const char *name, char path[PATH_BYTES]) {
    (void)snprintf(path, PATH_BYTES, "%s/%s", daemon->folder, name);
    return path;
}

static int create_file(const char *path) {
    (void)unlink(path);
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    assert_return_code(fd, errno);
    return fd;
}

/* Whichever options a test omits, the daemon must not find the system's default socket, stores or systemd. */
static void set_environment(const struct test_daemon *daemon, const char *const *entries) {
    static const char *const unwanted[] = {"JOSTLE_SOCKET",  "NOTIFY_SOCKET",  "WATCHDOG_USEC",
                                           "WATCHDOG_PID",   "LISTEN_FDS",     "LISTEN_PID",
                                           "JOURNAL_STREAM", "STATE_DIRECTORY"};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++) unsetenv(unwanted[i]);
    setenv("XDG_RUNTIME_DIR", daemon->folder, 1);
    setenv("XDG_STATE_HOME", daemon->folder, 1);
    setenv("TMPDIR", daemon->folder, 1);
    for (; entries && *entries; entries++) putenv((char *)*entries);
}

static void exec_daemon(const struct test_daemon *daemon, const struct test_daemon_options *options, int log,
                        const char *const *arguments) {
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    set_environment(daemon, options->environment);
    if (options->before_exec) options->before_exec(options->context);
    execv(arguments[0], (char *const *)arguments);
    perror(arguments[0]);
    _exit(127);
}

void test_daemon_write_config(const struct test_daemon *daemon, const char *yaml) {
    char path[PATH_BYTES];
    const int file = create_file(path_in(daemon, "jostle.yaml", path));
    assert_int_equal(write(file, yaml, strlen(yaml)), strlen(yaml));
    close(file);
}

static void spawn(struct test_daemon *daemon, const struct test_daemon_options *options) {
    if (!daemon->folder[0]) test_daemon_prepare(daemon);
    assert_int_equal(daemon->pid, 0);
    char program[PATH_MAX], config[PATH_BYTES], log_path[PATH_BYTES];
    const char *build = getenv("JOSTLE_BUILD");
    (void)snprintf(program, sizeof program, "%s/%s", build ? build : "build",
                   options->program ? options->program : "bin/jostled");

    const char *arguments[MAX_ARGUMENTS] = {program};
    size_t count = 1;
    if (!options->no_socket_argument) {
        arguments[count++] = "--socket";
        arguments[count++] = daemon->socket;
    }
    if (options->yaml) {
        test_daemon_write_config(daemon, options->yaml);
        arguments[count++] = "--config";
        arguments[count++] = path_in(daemon, "jostle.yaml", config);
    }
    for (const char *const *word = options->arguments; word && *word; word++) {
        assert_in_range(count, 1, MAX_ARGUMENTS - 2);
        arguments[count++] = *word;
    }
    const int log = create_file(path_in(daemon, "log", log_path));
    daemon->pid = fork_child();
    if (daemon->pid == 0) exec_daemon(daemon, options, log, arguments);
    close(log);
}

void test_daemon_start(struct test_daemon *daemon, const struct test_daemon_options *options) {
    const struct test_daemon_options none = {0};
    spawn(daemon, options ? options : &none);
    test_daemon_await_log(daemon, "ready at ");
}

static int reap(struct test_daemon *daemon) {
    const int status = await_exit(daemon->pid);
    daemon->pid = 0;
    return status;
}

int test_daemon_run(struct test_daemon *daemon, const struct test_daemon_options *options) {
    const struct test_daemon_options none = {0};
    spawn(daemon, options ? options : &none);
    return reap(daemon);
}

static void send_signal(const struct test_daemon *daemon, int number) {
    assert_true(daemon->pid > 0);
    assert_int_equal(kill(daemon->pid, number), 0);
}

int test_daemon_terminate(struct test_daemon *daemon) {
    send_signal(daemon, SIGCONT);
    send_signal(daemon, SIGTERM);
    return reap(daemon);
}

void test_daemon_stop(struct test_daemon *daemon) {
    const int status = test_daemon_terminate(daemon);
    if (status != 0) fail_msg("jostled exited with status %d:\n%s", status, test_daemon_log(daemon));
}

void test_daemon_kill(struct test_daemon *daemon) {
    send_signal(daemon, SIGKILL);
    assert_int_equal(reap(daemon), 128 + SIGKILL);
}

void test_daemon_pause(const struct test_daemon *daemon) {
    send_signal(daemon, SIGSTOP);
    assert_int_equal(waitpid(daemon->pid, NULL, WUNTRACED), daemon->pid);
}

void test_daemon_resume(const struct test_daemon *daemon) { send_signal(daemon, SIGCONT); }

const char *test_daemon_log(struct test_daemon *daemon) {
    char path[PATH_BYTES];
    struct stat file = {0};
    const int fd = open(path_in(daemon, "log", path), O_RDONLY | O_CLOEXEC);
    assert_return_code(fd, errno);
    assert_return_code(fstat(fd, &file), errno);
    free(daemon->log);
    daemon->log = calloc((size_t)file.st_size + 1, 1);
    assert_non_null(daemon->log);
    assert_int_equal(read(fd, daemon->log, (size_t)file.st_size), file.st_size);
    close(fd);
    return daemon->log;
}

static bool has_logged(struct test_daemon *daemon, const char *text) {
    const bool has_ended = daemon->pid == 0 || waitpid(daemon->pid, NULL, WNOHANG) != 0;
    if (has_ended) daemon->pid = 0;
    if (strstr(test_daemon_log(daemon), text)) return true;
    if (has_ended) fail_msg("jostled exited without logging \"%s\":\n%s", text, daemon->log);
    return false;
}

void test_daemon_await_log(struct test_daemon *daemon, const char *text) { AWAIT(has_logged(daemon, text)); }

const char *test_daemon_reload(struct test_daemon *daemon, const char *yaml) {
    if (yaml) test_daemon_write_config(daemon, yaml);
    const size_t before = strlen(test_daemon_log(daemon));
    send_signal(daemon, SIGHUP);
    AWAIT(strstr(test_daemon_log(daemon) + before, "reloaded the settings") ||
          strstr(daemon->log + before, "kept the old settings"));
    return daemon->log + before;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place) {
    (void)file, (void)type, (void)place;
    return remove(path);
}

void test_daemon_clean(struct test_daemon *daemon) {
    if (daemon->pid) test_daemon_stop(daemon);
    if (daemon->folder[0]) assert_int_equal(nftw(daemon->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    free(daemon->log);
    *daemon = (struct test_daemon){0};
}
