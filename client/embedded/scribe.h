/* Writes a world's frames to the file that JOSTLE_RECORD names, from a thread of its own.
 *
 * Threads: the game's opens and closes it, and whichever solves the world feeds its tap. */
#pragma once
#include "client/embedded/system.h"
#include "daemon/engine/record/reserve.h"
#include "daemon/engine/record/tap.h"
#include "jostle.h"
#include "shm/recording/encoder.h"

struct scribe {
    struct tap *tap;
    struct feed *feed;
    struct bell bell;
    char *path;
    struct outlet outlet;
    struct reserve reserve; /* the writer's, until `error` is set */
    struct recorded_world world;
    struct encoder encoder;
    bool has_bell, has_thread;
    pthread_t thread;
    _Atomic int err; /* the errno that has ended the writing */
    _Atomic bool has_gap;
};

/* Gives NULL if nothing is to be recorded. */
jostle_status scribe_open(const struct world_settings *settings, struct scribe **scribe);

/* As jostle_check_recording. Takes NULL. */
jostle_status scribe_check(const struct scribe *scribe);

/* Waits until the frames that it has are written. Takes NULL. */
void scribe_close(struct scribe *scribe);

/* For a forked child, which has no such thread, and in which the tap may be locked for good. Takes NULL. */
void scribe_disown(const struct scribe *scribe);
