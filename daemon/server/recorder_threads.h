/* Runs each recording on a thread of its own. A write to a client's descriptor can block for ever, so the
 * threads are detached, and share only this object and their world's frame fan-out with the rest of the
 * daemon.
 *
 * Threads: call these on the event loop's. */
#pragma once
#include <sched.h>

#include "daemon/engine/record/recorder.h"

struct recorder_threads;

/* World ids start at 1. */
enum { EVERY_WORLD = 0 };

/* The threads run on the given CPUs. Returns NULL without memory. */
struct recorder_threads *recorder_threads_create(const cpu_set_t *cpus);

/* Recordings that end from now on report RECORD_INTERRUPTED. */
void recorder_threads_begin_shutdown(struct recorder_threads *threads);

/* Call this once every world has ended. It waits up to four seconds for the recordings to be written. If some
 * take longer, the last of their threads frees the object. */
void recorder_threads_destroy(struct recorder_threads *threads);

/* Counts running recordings. The user may be EVERY_USER, and the world EVERY_WORLD. */
uint32_t recorder_threads_count(struct recorder_threads *threads, uint32_t user, uint64_t world_id);

/* Sums the limits of the flight logs that those of a user are filling or saving. */
uint64_t recorder_threads_log_bytes(struct recorder_threads *threads, uint32_t user);

/* The setup's stop_fd is the control socket, or -1 for a flight recorder, and its callbacks are ignored. On
 * success the new thread owns both descriptors. */
bool recorder_threads_start(struct recorder_threads *threads, const struct recorder_setup *setup,
                            bool sends_progress, uint32_t user, uint64_t world_id, struct error *error);
