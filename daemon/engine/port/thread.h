/* Starts threads. */
#pragma once
#include <pthread.h>
#include <stddef.h>

/* The thread inherits the caller's signal mask, CPUs and priority. The name, of up to 15 characters, is for
 * debuggers and profilers. 0 is the system's size of stack. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
                 void *context);
