/* Has the daemon record a world into a descriptor, and follows how that goes.
 *
 * Errors: as in jostle.h, a failed call leaves its words in jostle_last_error(). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle.h"
#include "shm/protocol/protocol.h"
#include "shm/protocol/socket_path.h"

struct tape {
    int line;                /* readable when there is news. Closing it stops the recording. */
    struct record_news news; /* the latest; its texts are terminated */
};

struct tape_order {
    const char *world;   /* a name, or else a number as in `jostlectl status` */
    uint32_t flags;      /* RECORD_* */
    uint32_t max_rate;   /* of frames a second; 0: every frame */
    uint32_t max_frames; /* 0: no limit */
};

/* Returns once the recording has begun. The descriptor is of a file, a pipe or a stream socket, and is
 * borrowed: close a pipe's writing end afterwards, to see the stream end. JOSTLE_E_NOT_FOUND if there is no
 * such world, JOSTLE_E_DENIED if it is another user's, JOSTLE_E_MISMATCH if the daemon is too old. After a
 * failure there is nothing to close. */
jostle_status tape_start(struct tape *tape, const struct socket_path *path, const struct tape_order *order,
                         int fd);

/* Sends the request on a connection, and does not wait. Returns 0 or -errno. */
int tape_request(struct tape *tape, int socket, const struct tape_order *order, int fd);

/* Takes in news until the state is at least the given one, or the deadline. Returns 0 or -errno. */
int tape_listen(struct tape *tape, enum record_state state, uint64_t deadline_ns);

/* The same, with words: JOSTLE_E_TIMEOUT at the deadline, JOSTLE_E_UNAVAILABLE if the daemon has gone, and
 * the recording's own failure if it has ended with one. */
jostle_status tape_await(struct tape *tape, enum record_state state, uint64_t deadline_ns);

/* The daemon writes what it has, and then sends its last news. */
void tape_stop(const struct tape *tape);

/* Takes one whose line is -1. */
void tape_close(struct tape *tape);
