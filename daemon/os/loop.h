/* The event loop, on io_uring or epoll. Each iteration calls the handler of every readable descriptor once. A
 * handler must not block, may find nothing to read, and may watch or forget any descriptor.
 *
 * Threads: one, except that any thread may call loop_set_timer. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "config/daemon/config.h"
#include "shm/base/error.h"

struct loop;
typedef void loop_handler(void *context);

/* EVENT_LOOP_AUTO falls back to epoll if io_uring is unavailable, as it is in many containers. */
struct loop *loop_create(enum event_loop_choice choice, struct error *error);
void loop_destroy(struct loop *loop);
const char *loop_name(const struct loop *loop);

/* Sets errno on failure. */
bool loop_watch(struct loop *loop, int fd, loop_handler *handler, void *context);

/* The handler is not called again. Accepts a descriptor that is not watched, or -1. */
void loop_forget(struct loop *loop, int fd);

/* Forgets and closes a descriptor. Accepts -1. */
void loop_close(struct loop *loop, int fd);

/* Waits until some descriptor is readable, and runs one iteration. Fails only if a system call does. */
bool loop_run_once(struct loop *loop, struct error *error);

/* Runs iterations until loop_stop is called. */
bool loop_run(struct loop *loop, struct error *error);
void loop_stop(struct loop *loop);

/* Makes loop_run call sched_yield after each iteration. */
void loop_set_yielding(struct loop *loop, bool yielding);

/* Returns a watched timerfd, or -1 with errno. The handler must call loop_set_timer, or it is called again.
 */
int loop_add_timer(struct loop *loop, loop_handler *handler, void *context);

/* The time is on the monotonic clock. 0 stops the timer. */
void loop_set_timer(int timer, uint64_t at_ns);
