/* Starts threads. */
#pragma once
#include <pthread.h>
#include <stddef.h>

/* The thread inherits the caller's CPUs and priority, and starts with asynchronous signals blocked, so it
 * never receives one that is meant for the game or the event loop. The name, of up to 15 characters, is for
 * debuggers and profilers. A stack_bytes of 0 is the system's default. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
                 void *context);
