/* The interface between the library's public functions and whatever solves the frames. libjostle implements
 * it in client/lib/daemon/, by talking to jostled. libjostle-embedded implements it in client/embedded/, with
 * an engine in the game's process. An implementation embeds the two structs below at the start of its own.
 *
 * Threads: one at a time for each back end.
 * Errors:  a failed call leaves its message in jostle_last_error(). */
#pragma once
#include "jostle.h"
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
    jostle_level *levels;
    uint64_t last_level_id;
};

struct jostle_level {
    jostle_level *next;
    struct backend *backend;
    uint64_t id;
    uint64_t last_sequence; /* of the last submitted frame that names it */
    bool is_destroyed;      /* by the game; it stays in the list until its frames are solved */
    jostle_level_info info;
};

/* Gives the level an id, and adds it to the list. */
void backend_add_level(struct backend *backend, jostle_level *level);

/* Frees the destroyed levels that no unsolved frame names. */
void backend_collect_levels(struct backend *backend);

/* ---- Each back end implements the rest. Only the first three functions and backend_sleep may block. */

/* In `options`, an empty name or preset is NULL. `requested` holds the other options, where zero means the
 * default. */
jostle_status backend_open(const jostle_options *options, const struct world_params *requested,
                           struct backend **backend);

/* Frees the levels too. */
void backend_close(struct backend *backend);

jostle_status backend_create_level(struct backend *backend, const jostle_geometry *geometry,
                                   jostle_level **level);

/* Returns false if the level cannot be freed yet. */
bool backend_try_free_level(struct backend *backend, jostle_level *level);

/* Is called after the ring's cursor has moved. The frame's level may be NULL. */
void backend_submit(struct backend *backend, jostle_level *level);

/* Whether a frame with this level, which may be NULL, will be solved without calls to
 * backend_reconnect_or_upload. */
bool backend_is_ready(const struct backend *backend, const jostle_level *level);

/* Takes the next step toward being ready, such as reconnecting or uploading the level. Call it only while a
 * frame is waited for. A level that is refused is reported once, and the next call tries it again. */
jostle_status backend_reconnect_or_upload(struct backend *backend, jostle_level *level);

/* Makes poll_fd readable. */
void backend_signal(struct backend *backend);

/* Handles everything that has arrived, after which poll_fd is not readable. */
jostle_status backend_drain(struct backend *backend);

/* Sleeps until something arrives, a signal comes or the deadline passes. Sets `is_drained` if it has also
 * done the work of backend_drain. */
jostle_status backend_sleep(struct backend *backend, uint64_t deadline_ns, bool *is_drained);

/* As jostle_check_recording. */
jostle_status backend_check_recording(struct backend *backend);

/* As jostle_set_threads, for a count of at most MAX_THREADS. Any thread may call it. */
enum { MAX_THREADS = 256 };
void backend_set_threads(uint32_t count);
