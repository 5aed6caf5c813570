/* Starts the programs under test, and captures and searches their output. */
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

void child_forget(struct child *child) {
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    if (child->out_fd >= 0) close(child->out_fd);
    if (child->error_fd >= 0) close(child->error_fd);
    free(child->out.bytes);
    free(child->err.bytes);
    *child = (struct child){.out_fd = -1, .error_fd = -1};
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

static _Noreturn void exec_line(const struct fixture *fixture, const char *line) {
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

/* Takes ownership of both descriptors. */
static void start(struct fixture *fixture, const char *line, int parent_end, int child_end) {
    struct child *child = &fixture->child;
    child_forget(child);
    /* The child's orphans become children of this process, so that assert_nothing_left can find them. */
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    child->out_fd = parent_end;
    child->error_fd = memfd_create("stderr", MFD_CLOEXEC);
    assert_return_code(child->error_fd, errno);
    child->pid = fork();
    assert_return_code(child->pid, errno);
    if (child->pid == 0) {
        setsid();
        if (isatty(child_end)) ioctl(child_end, TIOCSCTTY, 0);
        dup2(isatty(child_end) ? child_end : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(child_end, STDOUT_FILENO);
        dup2(child->error_fd, STDERR_FILENO);
        exec_line(fixture, line);
    }
    close(child_end);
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
    assert_return_code(master, errno);
    assert_return_code(unlockpt(master), errno);
    set_size(master, columns, rows);
    const int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_return_code(terminal, errno);
    start(fixture, line, master, terminal);
}

void child_resize(const struct child *child, int columns, int rows) {
    set_size(child->out_fd, columns, rows);
}

/* Returns false at the end of the output, which a pseudo-terminal reports as EIO. Linux checks for input
 * before it checks for a closed terminal, so the first EIO can come ahead of bytes that the child wrote
 * between the two checks. A second read returns those bytes. */
static bool read_more(int fd, struct text *text) {
    char *bytes = realloc(text->bytes, text->length + CHUNK_BYTES + 1);
    assert_non_null(bytes);
    text->bytes = bytes;
    ssize_t count = fd >= 0 ? read(fd, bytes + text->length, CHUNK_BYTES) : 0;
    if (count < 0 && errno == EIO) count = read(fd, bytes + text->length, CHUNK_BYTES);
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
        fail_msg("the child exited with %d before printing \"%s\": %s", status, text, child->err.bytes);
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

const char *captured_string(const struct text *output) { return output->bytes; }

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

int run_script(struct fixture *fixture, const char *script) {
    char path[128], line[160], source[PATH_MAX];
    assert_non_null(getcwd(source, sizeof source));
    (void)snprintf(path, sizeof path, "%s/script", fixture->daemon.folder);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fprintf(file, "set -o pipefail; source='%s'; ctl() { bin/jostlectl \"$@\"; }\n%s\n", source,
                  script);
    assert_int_equal(fclose(file), 0);
    (void)snprintf(line, sizeof line, "/bin/bash %s", path);
    return child_run(fixture, line);
}

void assert_prints(struct fixture *fixture, const char *script, const char *expected) {
    const int status = run_script(fixture, script);
    assert_string_equal(fixture->child.err.bytes, "");
    assert_string_equal(fixture->child.out.bytes, expected);
    assert_int_equal(status, 0);
}

void assert_ascii_lines(const struct text *text) {
    for (size_t i = 0; i < text->length; i++)
        if (text->bytes[i] != '\n') assert_in_range(text->bytes[i], ' ', '~');
}

void assert_lacks(const struct text *text, const char *part) {
    if (strstr(text->bytes, part)) fail_msg("\"%s\" is in:\n%s", part, text->bytes);
}

void need_promtool(void) {
    const pid_t probe = fork_child();
    if (probe == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        execlp("promtool", "promtool", "--version", (char *)NULL);
        _exit(127);
    }
    const bool is_found = await_exit(probe) != 127;
    if (!is_found) print_message("promtool is not on PATH; `.ci/promtool.sh FOLDER` fetches it\n");
    skip_unless(is_found, "promtool");
}
