/* Calls a handler for as long as its descriptor is readable, one call each a round. A handler must not block,
 * may be called with nothing to read, and may watch or forget any descriptor.
 *
 * Threads: one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "config/daemon/config.h"
#include "shm/base/error.h"

struct loop;
typedef void loop_handler(void *context);

/* With EVENT_LOOP_AUTO, any failure of io_uring leads to epoll. */
struct loop *loop_create(enum event_loop_choice choice, struct error *error);
void loop_destroy(struct loop *loop);
const char *loop_name(const struct loop *loop);

/* Sets errno on failure. */
bool loop_watch(struct loop *loop, int fd, loop_handler *handler, void *context);

/* The handler is not called again. Takes any descriptor, or -1. */
void loop_forget(struct loop *loop, int fd);

/* One round, which waits until something is readable. False if the kernel fails it. */
bool loop_turn(struct loop *loop, struct error *error);

/* Turns until loop_stop. */
bool loop_run(struct loop *loop, struct error *error);
void loop_stop(struct loop *loop);

/* Has the loop offer its CPU to other threads after each round. */
void loop_set_yielding(struct loop *loop, bool yielding);

/* A timer is a watched descriptor, or -1 with errno. Its handler must set it again, if only to 0, which is
 * never. */
int loop_add_timer(struct loop *loop, loop_handler *handler, void *context);
void loop_set_timer(int timer, uint64_t at_ns);

/* Forgets and closes a timer or another descriptor. Takes -1. */
void loop_close(struct loop *loop, int fd);
