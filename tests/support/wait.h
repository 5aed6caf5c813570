/* Waiting for another process, without depending on how fast it is. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Only a failing test ever waits this long. */
enum { TEST_TIMEOUT_MS = 30000 };

/* Repeats the condition until it holds, and fails the test if it never does. */
#define AWAIT(condition) \
    for (const uint64_t await_end_ns = timeout_end_ns(); !(condition);) nap_or_fail(await_end_ns, #condition)

uint64_t timeout_end_ns(void);
void nap_or_fail(uint64_t end_ns, const char *condition);

bool is_readable(int fd);
void await_fd(int fd);

/* Forks a child that is killed when the test program ends. */
pid_t fork_child(void);

/* Gives the exit status, or 128 plus the signal. */
int await_exit(pid_t child);
