/* Records an embedded world to the file that JOSTLE_RECORD names, on a thread of its own. The game's thread
 * never writes the file, because a write can block, or raise SIGPIPE or SIGXFSZ.
 *
 * Threads: the game's. Every function accepts NULL for a world that is not recorded. */
#pragma once
#include "daemon/engine/record/recorder.h"
#include "jostle.h"

struct local_recording;

/* Sets `recording` to NULL if nothing is to be recorded. It waits until a file has its first block, so that a
 * full disk fails the open. */
jostle_status local_recording_open(struct frame_fanout *fanout, const struct world_settings *settings,
                                   struct local_recording **recording);

/* The same, for the flight recorder that the parameters may ask for. */
jostle_status local_flight_recorder_open(struct frame_fanout *fanout, const struct world_params *params,
                                         struct local_recording **recording);

/* As backend_save_flight_recording. */
jostle_status local_flight_recorder_save(const struct local_recording *recording, int fd);

/* As jostle_check_recording. */
jostle_status local_recording_check(const struct local_recording *recording);

/* Waits until the queued frames are written. The fan-out must have been closed. */
void local_recording_close(struct local_recording *recording);

/* For a forked child, which lacks the thread and may have inherited the queue's lock. It only closes
 * descriptors. */
void local_recording_close_after_fork(const struct local_recording *recording);
