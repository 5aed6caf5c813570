#include "tests/support/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 24, CHUNK_BYTES = 65536 };

static const struct child no_child = {.out_fd = -1, .error_fd = -1};

void child_forget(struct child *child) {
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    if (child->out_fd >= 0) close(child->out_fd);
    if (child->error_fd >= 0) close(child->error_fd);
    free(child->out.bytes);
    free(child->err.bytes);
    *child = no_child;
}

int child_fixture_set_up(void **state) {
    /* Orphans become ours, so that a test can tell whether there are any. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) return -1;
    static struct fixture fixture;
    fixture = (struct fixture){.child = no_child};
    test_daemon_prepare(&fixture.daemon);
    *state = &fixture;
    return 0;
}

int child_fixture_tear_down(void **state) {
    struct fixture *fixture = *state;
    child_forget(&fixture->child);
    test_daemon_clean(&fixture->daemon);
    return 0;
}

static void set_environment(const struct fixture *fixture) {
    setenv("JOSTLE_SOCKET", fixture->daemon.socket, 1);
    setenv("TMPDIR", fixture->daemon.folder, 1);
    setenv("TERM", "xterm-256color", 1);
    setenv("LC_ALL", "C.UTF-8", 1);
    unsetenv("NO_COLOR");
    unsetenv("COLORTERM");
    for (const char *const *entry = fixture->environment; *entry; entry++) putenv((char *)*entry);
}

static _Noreturn void become(const struct fixture *fixture, const char *line) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int number = 1; number < SIGRTMIN; number++) (void)signal(number, SIG_DFL);
    set_environment(fixture);

    char words[PATH_MAX], *argv[MAX_WORDS] = {0}, *rest = NULL;
    (void)snprintf(words, sizeof words, "%s", line);
    for (int i = 0; i + 1 < MAX_WORDS; i++) argv[i] = strtok_r(i == 0 ? words : NULL, " ", &rest);
    const char *build = getenv("JOSTLE_BUILD");
    if (argv[0] && build && chdir(build) == 0) execv(argv[0], argv);
    perror(line);
    _exit(127);
}

/* Takes over both descriptors. */
static void start(struct fixture *fixture, const char *line, int our_end, int its_end) {
    struct child *child = &fixture->child;
    child_forget(child);
    child->out_fd = our_end;
    child->error_fd = memfd_create("stderr", MFD_CLOEXEC);
    assert_true(child->error_fd >= 0);
    child->pid = fork();
    assert_true(child->pid >= 0);
    if (child->pid == 0) {
        setsid();
        if (isatty(its_end)) ioctl(its_end, TIOCSCTTY, 0);
        dup2(isatty(its_end) ? its_end : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(its_end, STDOUT_FILENO);
        dup2(child->error_fd, STDERR_FILENO);
        become(fixture, line);
    }
    close(its_end);
}

void child_start(struct fixture *fixture, const char *line) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    start(fixture, line, ends[0], ends[1]);
}

void child_start_on_closed_pipe(struct fixture *fixture, const char *line) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    close(ends[0]);
    start(fixture, line, -1, ends[1]);
}

static void set_size(int master, int columns, int rows) {
    const struct winsize size = {.ws_col = (unsigned short)columns, .ws_row = (unsigned short)rows};
    assert_int_equal(ioctl(master, TIOCSWINSZ, &size), 0);
}

void child_start_on_terminal(struct fixture *fixture, const char *line, int columns, int rows) {
    const int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(master >= 0 && unlockpt(master) == 0);
    set_size(master, columns, rows);
    const int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0);
    start(fixture, line, master, terminal);
}

void child_resize(const struct child *child, int columns, int rows) {
    set_size(child->out_fd, columns, rows);
}

/* False at the end, which a terminal tells by an error. */
static bool read_more(int fd, struct text *text) {
    char *bytes = realloc(text->bytes, text->length + CHUNK_BYTES + 1);
    assert_non_null(bytes);
    text->bytes = bytes;
    const ssize_t count = fd >= 0 ? read(fd, bytes + text->length, CHUNK_BYTES) : 0;
    if (count > 0) text->length += (size_t)count;
    bytes[text->length] = '\0';
    return count > 0;
}

void child_await(struct child *child, const char *text) {
    for (;;) {
        const char *found = child->out.bytes ? strstr(child->out.bytes + child->awaited, text) : NULL;
        if (found) {
            child->awaited = (size_t)(found - child->out.bytes) + strlen(text);
            return;
        }
        if (read_more(child->out_fd, &child->out)) continue;
        const int status = child_finish(child);
        fail_msg("it ended with %d before printing \"%s\": %s", status, text, child->err.bytes);
    }
}

int child_finish(struct child *child) {
    while (read_more(child->out_fd, &child->out)) continue;
    int status = 0;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    child->pid = 0;
    lseek(child->error_fd, 0, SEEK_SET);
    while (read_more(child->error_fd, &child->err)) continue;
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int child_run(struct fixture *fixture, const char *line) {
    child_start(fixture, line);
    return child_finish(&fixture->child);
}

static const char *after(const struct text *text, const char *part) {
    const char *found = strstr(text->bytes, part);
    if (!found) fail_msg("no \"%s\" in:\n%s", part, text->bytes);
    return found ? found + strlen(part) : "";
}

void assert_contains(const struct text *text, const char *part) { after(text, part); }

double number_after(const struct text *text, const char *label) {
    const char *start = after(text, label);
    char *end;
    const double number = strtod(start, &end);
    assert_ptr_not_equal(end, start);
    return number;
}

uint64_t hash_after(const struct text *text, const char *label) {
    const uint64_t hash = strtoull(after(text, label), NULL, 16);
    assert_int_not_equal(hash, 0);
    return hash;
}

void assert_nothing_left(const struct fixture *fixture) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);

    char pattern[96];
    (void)snprintf(pattern, sizeof pattern, "%s/jostlectl-*", fixture->daemon.folder);
    glob_t found;
    const int result = glob(pattern, 0, NULL, &found);
    globfree(&found);
    assert_int_equal(result, GLOB_NOMATCH);
}
