/* Waits for other processes by polling for a condition, so that no test depends on how fast they run. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Only a failing test ever waits this long. */
enum { TEST_TIMEOUT_MS = 30000 };

/* Evaluates the condition every millisecond until it is true. Fails the test after TEST_TIMEOUT_MS. */
#define AWAIT(condition)                                                \
    for (const uint64_t await_end_ns = timeout_end_ns(); !(condition);) \
    sleep_or_fail(await_end_ns, #condition)

/* The parts of AWAIT: the deadline of a wait that starts now, and one pause of that wait. */
uint64_t timeout_end_ns(void);
void sleep_or_fail(uint64_t end_ns, const char *condition);

bool is_readable(int fd);
void await_fd(int fd);

/* Forks a child that is killed when the test program ends. */
pid_t fork_child(void);

/* Waits for the child. Returns its exit status, or 128 plus the signal that killed it. */
int await_exit(pid_t child);
