/* Polls for conditions, descriptors and child processes, with a timeout that fails the test. */
#include "tests/support/wait.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/base/clock.h"
#include "tests/support/test.h"

uint64_t timeout_end_ns(void) { return monotonic_ns() + TEST_TIMEOUT_MS * NS_PER_MS; }

void sleep_or_fail(uint64_t end_ns, const char *condition) {
    if (monotonic_ns() > end_ns) fail_msg("timed out waiting for: %s", condition);
    (void)poll(NULL, 0, 1);
}

bool is_readable(int fd) { return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1; }

void await_fd(int fd) {
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TEST_TIMEOUT_MS), 1);
}

pid_t fork_child(void) {
    (void)fflush(NULL);
    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

int await_exit(pid_t child) {
    int status = 0;
    AWAIT(waitpid(child, &status, WNOHANG) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
