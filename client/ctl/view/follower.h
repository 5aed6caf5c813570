/* Gets the freshest frames of a running world, through restarts of its daemon. The daemon offers a frame only
 * when the last has been taken, so a follower that is slow or stopped misses frames and holds nothing up. */
#pragma once
#include "client/ctl/cli/command.h"
#include "client/ctl/recording/stream.h"
#include "client/lib/tape.h"

struct follower {
    struct socket_path socket;
    uint32_t rate;
    char name[WIRE_NAME_BYTES]; /* empty for a private world */
    struct tape tape;
    int pipe;                /* -1 while there is no daemon */
    uint64_t given_up_at_ns; /* while there is no daemon */
    struct recording_stream stream;
};

enum follow_outcome { FOLLOW_FRAME, FOLLOW_WAITS, FOLLOW_CLOSED, FOLLOW_LOST, FOLLOW_FAILED };

/* The socket may be NULL. After a failure there is nothing to close. */
enum exit_code follower_open(struct follower *follower, const char *socket, const char *world, uint32_t rate,
                             struct error *error);
void follower_close(struct follower *follower);

/* Waits for so long at most. FOLLOW_LOST and FOLLOW_FAILED fill in the problem. */
enum follow_outcome follower_next(struct follower *follower, uint64_t timeout_ns, struct error *error);

/* The latest, or NULL if none has come. */
static inline const struct recording_frame *follower_frame(const struct follower *follower) {
    return follower->stream.decoder.has_frame ? &follower->stream.decoder.frame : NULL;
}

static inline bool follower_has_daemon(const struct follower *follower) { return follower->pipe >= 0; }
