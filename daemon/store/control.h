/* A store's control file: what must be known of the store even if its log is lost. SQLite drops a log from
 * its first bad frame without an error, and applies a log to whatever file lies beside it.
 *
 * Threads: one at a time for each store. */
#pragma once
#include "daemon/store/failure.h"

enum control_state {
    CONTROL_ABSENT,
    CONTROL_CLOSED,          /* the main file is the whole store, and may be replaced by hand */
    CONTROL_CLOSED_WITH_LOG, /* nothing was lost, but the log could not be moved into the main file */
    CONTROL_OPEN,            /* found at opening, this means a crash */
    CONTROL_DAMAGED,         /* the file is there, but neither of its slots is valid */
};

#define NO_STAMP UINT32_MAX

struct control {
    uint64_t sequence; /* counts the writes of this file */
    uint64_t synced_commit;
    uint64_t recovery_count;
    uint32_t state, owner;
    uint32_t is_recovered;               /* and no region has committed since */
    uint32_t oldest_stamp, newest_stamp; /* the log fits a main file with one of the stamps between these */
    uint32_t restored_stamp;             /* of a file that is about to replace the main one, or NO_STAMP */
};

/* Both take the path of the main file. */
bool control_read(const char *path, struct control *control, struct failure *failure);

/* It is on disk when this returns. A write that is cut short leaves the one before it. */
bool control_write(const char *path, struct control *control, struct failure *failure);
