/* The interface between the library's public functions and whatever solves the frames. libjostle implements
 * it in client/lib/daemon/, by talking to jostled. libjostle-embedded implements it in client/embedded/, with
 * an engine in the game's process. An implementation embeds struct backend and struct jostle_level at the
 * start of its own.
 *
 * Threads: one at a time for each back end.
 * Errors:  a failed call leaves its message in jostle_last_error(). */
#pragma once
#include "client/lib/level_table.h"
#include "shm/ring/ring.h"
#include "shm/validate/settings.h"

#define NO_DEADLINE UINT64_MAX

struct backend {
    struct ring ring;
    struct world_params params; /* with every default filled in */
    uint32_t simulation_version;
    uint64_t settings_hash;
    const char *socket;
    int poll_fd; /* for jostle_fd; -1 on a system without such descriptors */
    struct level_table levels;
};

/* ---- Each back end implements the rest. Only the first two functions, backend_help and backend_sleep wait
 * for anything. */

/* In `options`, an empty name or preset is NULL. `requested` holds the other options, where zero means the
 * default. */
jostle_status backend_open(const jostle_options *options, const struct world_params *requested,
                           struct backend **backend);

/* Frees the levels too. */
void backend_close(struct backend *backend);

/* Any thread may call these three. The first returns a zeroed level, or NULL. */
jostle_level *backend_allocate_level(void);
jostle_status backend_copy_geometry(const jostle_geometry *geometry, jostle_level **level);
void backend_free_level(jostle_level *level);

/* Sends the next of the levels that are LEVEL_NOT_SENT, if it can. */
void backend_start_builds(struct backend *backend);

/* Tells the solver to free a level. Returns false if that must be tried again later. */
bool backend_try_drop_level(struct backend *backend, const jostle_level *level);

/* Is called after the ring's cursor has moved. */
void backend_submit(struct backend *backend, jostle_level *const levels[], uint32_t level_count);

/* Whether a frame will be solved without calls to backend_reconnect_or_upload or backend_help, if its levels
 * are held. */
bool backend_is_ready(const struct backend *backend);

/* Why the back end can fail to be ready, as the end of a message. */
const char *backend_why_not_ready(void);

/* Takes the next step toward being ready and holding the level, which may be NULL. Call it only while a frame
 * or a level is waited for. A level that was built before and is now refused is reported once, and the next
 * call tries it again. */
jostle_status backend_reconnect_or_upload(struct backend *backend, jostle_level *level);

/* Solves on the calling thread, if the back end does that. Returns true if it has seen the frame solved. */
bool backend_help(struct backend *backend, uint64_t sequence, uint64_t deadline_ns);

/* Makes poll_fd readable. */
void backend_signal(struct backend *backend);

/* Handles everything that has arrived, after which poll_fd is not readable. */
jostle_status backend_drain(struct backend *backend);

/* Sleeps until something arrives, a signal comes or the deadline passes. Sets `is_drained` if it has also
 * done the work of backend_drain. */
jostle_status backend_sleep(struct backend *backend, uint64_t deadline_ns, bool *is_drained);

/* As jostle_check_recording. */
jostle_status backend_check_recording(struct backend *backend);

/* Writes the flight recorder's frames to the file, which the caller closes. It blocks. */
jostle_status backend_save_flight_recording(struct backend *backend, int fd);

/* As jostle_set_threads, for a count of at most MAX_THREADS. Any thread may call it. */
enum { MAX_THREADS = 256 };
void backend_set_threads(uint32_t count);

/* As jostle_set_job_system, for a struct that is valid, or all zero for none. Any thread may call it. */
void backend_set_job_system(const jostle_job_system *jobs);
