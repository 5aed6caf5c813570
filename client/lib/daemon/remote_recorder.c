#include "client/lib/daemon/remote_recorder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "client/lib/record_file.h"
#include "shm/base/clock.h"
#include "shm/recording/file_name.h"

/* This and receive_until return 0 or -errno. */
static int send_request(struct remote_recorder *recorder, int socket, const struct record_options *options,
                        int fd) {
    struct record_request request = {.type = MESSAGE_RECORD,
                                     .magic = PROTOCOL_MAGIC,
                                     .protocol_version = PROTOCOL_VERSION,
                                     .flags = options->flags,
                                     .max_rate = options->max_rate,
                                     .max_frames = options->max_frames,
                                     .world_key = options->world_key};
    (void)snprintf(request.world, sizeof request.world, "%s", options->world ? options->world : "");
    int ends[2];
    *recorder = (struct remote_recorder){.control = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -errno;
    const int err = message_send_fds(socket, &request, sizeof request, (const int[]){fd, ends[1]}, 2);
    close(ends[1]);
    recorder->control = ends[0];
    if (err) remote_recorder_close(recorder);
    return err;
}

static int receive_until(struct remote_recorder *recorder, enum record_state state, uint64_t deadline_ns) {
    struct record_status *latest = &recorder->latest;
    while (latest->state < state) {
        struct message message;
        const int err = receive_before(recorder->control, deadline_ns, &message);
        if (err) return err;
        if (message.type != MESSAGE_RECORD_STATUS || !message_read(&message, latest, sizeof *latest))
            return -EPROTO;
        latest->name[sizeof latest->name - 1] = latest->text[sizeof latest->text - 1] = '\0';
    }
    return 0;
}

jostle_status remote_recorder_wait(struct remote_recorder *recorder, enum record_state state,
                                   uint64_t deadline_ns) {
    const struct record_status *latest = &recorder->latest;
    const int err = receive_until(recorder, state, deadline_ns);
    if (err == -ETIMEDOUT) return client_fail(JOSTLE_E_TIMEOUT, "the daemon is still writing");
    if (err) return client_fail(JOSTLE_E_UNAVAILABLE, "the daemon went away");
    return latest->status ? client_fail_remote(latest->status, latest->text, sizeof latest->text) : JOSTLE_OK;
}

/* A daemon that accepts the request closes the connection without a reply. */
static jostle_status await_acceptance(int socket, const struct socket_path *path, uint64_t deadline_ns) {
    struct message message;
    const int err = receive_before(socket, deadline_ns, &message);
    if (!err) return client_fail_message(&message);
    return err == -ETIMEDOUT ? fail_unanswered(path, err) : JOSTLE_OK;
}

jostle_status remote_recorder_start(struct remote_recorder *recorder, const struct socket_path *path,
                                    const struct record_options *options, int fd) {
    const uint64_t deadline_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
    *recorder = (struct remote_recorder){.control = -1};
    if (strlen(options->world) >= WIRE_NAME_BYTES)
        return client_fail(JOSTLE_E_NOT_FOUND, "no world has a name of over %d bytes", WIRE_NAME_BYTES - 1);
    int socket = -1;
    jostle_status status = connect_before(path, deadline_ns, &socket);
    if (status != JOSTLE_OK) return status;
    const int err = send_request(recorder, socket, options, fd);
    if (err == -EPIPE || err == -ECONNRESET)
        status = fail_unanswered(path, err);
    else if (err)
        status = client_fail(JOSTLE_E_SYSTEM, "cannot pass the file to the daemon: %s", strerror(-err));
    if (status == JOSTLE_OK) (void)shutdown(socket, SHUT_WR);
    if (status == JOSTLE_OK) status = await_acceptance(socket, path, deadline_ns);
    close(socket);
    if (status == JOSTLE_OK) status = remote_recorder_wait(recorder, RECORD_RUNNING, deadline_ns);
    if (status != JOSTLE_OK) remote_recorder_close(recorder);
    return status;
}

void remote_recorder_stop(const struct remote_recorder *recorder) {
    (void)shutdown(recorder->control, SHUT_WR);
}

void remote_recorder_close(struct remote_recorder *recorder) {
    if (recorder->control >= 0) close(recorder->control);
    recorder->control = -1;
}

jostle_status remote_flight_recorder_save(const struct socket_path *socket, uint64_t world_key, int fd) {
    struct remote_recorder recorder;
    jostle_status status = remote_recorder_start(
        &recorder, socket, &(struct record_options){"", RECORD_FLIGHT, .world_key = world_key}, fd);
    if (status == JOSTLE_OK) status = remote_recorder_wait(&recorder, RECORD_ENDED, UINT64_MAX);
    remote_recorder_close(&recorder);
    return status;
}

/* ---- JOSTLE_RECORD */

#define FINISH_TIMEOUT_NS (5 * NS_PER_S)

jostle_status env_recording_init(struct env_recording *recording) {
    *recording = (struct env_recording){.file = -1, .recorder.control = -1};
    return record_file_wanted(&recording->path);
}

static jostle_status request(struct env_recording *recording, int socket) {
    const jostle_status status =
        recording->file < 0 ? record_file_open(&recording->path, &recording->file) : JOSTLE_OK;
    if (status != JOSTLE_OK) return status;
    const int err = send_request(&recording->recorder, socket, &(struct record_options){0}, recording->file);
    /* If the daemon has already gone, the world reconnects and asks the next one. */
    if (!err || err == -EPIPE || err == -ECONNRESET) return JOSTLE_OK;
    return client_fail(JOSTLE_E_SYSTEM, "cannot pass the recording to the daemon: %s", strerror(-err));
}

static void poll_status(struct env_recording *recording) {
    if (recording->recorder.control < 0) return;
    const struct record_status *latest = &recording->recorder.latest;
    const int err = receive_until(&recording->recorder, RECORD_ENDED, monotonic_ns());
    if (latest->status) error_set(&recording->failure, "%s", latest->text);
    if (latest->lost_count) recording->loss = WRITER_WAS_BEHIND;
    if (err && err != -ETIMEDOUT && latest->state == RECORD_RUNNING)
        recording->loss = "a daemon died, with any frames that it had not written";
}

jostle_status env_recording_request(struct env_recording *recording, int socket) {
    if (!recording->path) return JOSTLE_OK;
    const bool is_first = recording->file < 0;
    poll_status(recording);
    remote_recorder_close(&recording->recorder);
    const jostle_status status = request(recording, socket);
    if (status != JOSTLE_OK) error_set(&recording->failure, "%s", jostle_last_error());
    return is_first ? status : JOSTLE_OK;
}

jostle_status env_recording_confirm(struct env_recording *recording) {
    if (!recording->path || recording->recorder.control < 0) return JOSTLE_OK;
    const jostle_status status =
        remote_recorder_wait(&recording->recorder, RECORD_RUNNING, monotonic_ns() + TIMEOUT_S * NS_PER_S);
    if (!recording->recorder.latest.status) return JOSTLE_OK;
    remote_recorder_close(&recording->recorder);
    return client_fail(status, RECORD_VARIABLE " names %s, but %s", recording->path,
                       recording->recorder.latest.text);
}

jostle_status env_recording_check(struct env_recording *recording, bool is_opener) {
    if (!recording->path) return JOSTLE_OK;
    if (is_opener) poll_status(recording);
    return record_file_status(recording->path, *recording->failure.text ? recording->failure.text : NULL,
                              recording->loss);
}

void env_recording_end(struct env_recording *recording, bool is_opener) {
    if (!recording->path) return;
    if (is_opener && recording->recorder.control >= 0) {
        remote_recorder_stop(&recording->recorder);
        (void)receive_until(&recording->recorder, RECORD_ENDED, monotonic_ns() + FINISH_TIMEOUT_NS);
    }
    remote_recorder_close(&recording->recorder);
    if (recording->file >= 0) close(recording->file);
    free(recording->path);
}
