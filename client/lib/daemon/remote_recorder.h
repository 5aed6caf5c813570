/* Asks the daemon to record a world to a descriptor, and follows the recording's status.
 *
 * Errors: a failed call leaves its message in jostle_last_error(). */
#pragma once
#include "client/lib/daemon/connect.h"

struct remote_recorder {
    int control;                 /* readable when a status has arrived. Closing it stops the recording. */
    struct record_status latest; /* its texts are terminated */
};

struct record_options {
    const char *world;   /* a name, or a number as in `jostlectl status` */
    uint32_t flags;      /* RECORD_* */
    uint32_t max_rate;   /* in frames a second; 0: every frame */
    uint32_t max_frames; /* 0: no limit */
    uint64_t world_key;  /* if not 0, this names the world instead */
};

/* Returns once the recording has started. The descriptor is a file, a pipe or a stream socket, and is
 * borrowed: close a pipe's writing end afterwards, or its reader will never see the end. Returns
 * JOSTLE_E_NOT_FOUND if there is no such world, and JOSTLE_E_DENIED if it is another user's. After a failure
 * there is nothing to close. */
jostle_status remote_recorder_start(struct remote_recorder *recorder, const struct socket_path *path,
                                    const struct record_options *options, int fd);

/* Receives statuses until the state is at least the given one. Returns JOSTLE_E_TIMEOUT at the deadline,
 * JOSTLE_E_UNAVAILABLE if the daemon has gone, and the recording's own error if it has ended with one. */
jostle_status remote_recorder_wait(struct remote_recorder *recorder, enum record_state state,
                                   uint64_t deadline_ns);

/* The daemon writes the frames that it has, and then sends the last status. */
void remote_recorder_stop(const struct remote_recorder *recorder);

/* Accepts a recorder whose control socket is -1. */
void remote_recorder_close(struct remote_recorder *recorder);

/* As backend_save_flight_recording. */
jostle_status remote_flight_recorder_save(const struct socket_path *socket, uint64_t world_key, int fd);

/* ---- The recording that JOSTLE_RECORD asks for. The library opens the file, and passes it to each daemon
 * that the world has in turn. The game may not know that it is recorded, so once the world is open no failure
 * here fails a frame. `is_opener` is false in a forked child, which must leave the control socket to its
 * parent. */

struct env_recording {
    char *path; /* NULL: the world is not recorded, and the other fields are unused */
    int file;   /* -1 until the first welcome */
    struct remote_recorder recorder;
    struct error failure; /* why a daemon has refused or ended the recording; empty if none has */
    const char *loss;     /* why frames are missing, or NULL */
};

/* Reads the environment. */
jostle_status env_recording_init(struct env_recording *recording);

/* Call it between each welcome and the attach message. It can fail only for the first daemon. */
jostle_status env_recording_request(struct env_recording *recording, int socket);

/* Waits, once the world is open, until the recording has started. */
jostle_status env_recording_confirm(struct env_recording *recording);

/* As jostle_check_recording. */
jostle_status env_recording_check(struct env_recording *recording, bool is_opener);

/* The opener waits a few seconds for the file to be complete. */
void env_recording_end(struct env_recording *recording, bool is_opener);
