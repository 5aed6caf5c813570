#include "client/embedded/recording.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "client/lib/record_file.h"
#include "daemon/engine/port/thread.h"
#include "shm/recording/file_name.h"

struct local_recording {
    char *path; /* NULL for a flight recorder, whose descriptor is -1 */
    int fd;
    struct recorder recorder;
    pthread_t thread;
    sem_t started; /* is posted when the recording starts, and when it ends */
    _Atomic bool has_started, has_gap, has_failed;
    struct error error; /* is written before has_failed is set */
};

static void on_event(void *context, enum recorder_event event) {
    struct local_recording *recording = context;
    if (event == RECORDER_FIRST_GAP) recording->has_gap = true;
    if (event != RECORDER_STARTED) return;
    recording->has_started = true;
    (void)sem_post(&recording->started);
}

static void *run(void *context) {
    struct local_recording *recording = context;
    port_run_as_batch();
    recording->has_failed = !recorder_run(&recording->recorder, &recording->error);
    (void)sem_post(&recording->started);
    return NULL;
}

static jostle_status start_thread(struct local_recording *recording) {
    const int err = thread_start(&recording->thread, "jostle-record", 0, run, recording);
    if (err) return client_fail(JOSTLE_E_SYSTEM, "cannot start a thread to record: %s", strerror(err));
    while (sem_wait(&recording->started) < 0 && errno == EINTR) {
    }
    if (recording->has_started) return JOSTLE_OK;
    pthread_join(recording->thread, NULL);
    const struct error *error = &recording->error;
    return client_fail(error->status, RECORD_VARIABLE " names %s, but %s%s", recording->path,
                       error->status == JOSTLE_E_STORAGE ? "cannot write the recording: " : "", error->text);
}

static jostle_status start(struct local_recording *recording, struct recorder_setup setup) {
    jostle_status status = recording->path ? record_file_open(&recording->path, &recording->fd) : JOSTLE_OK;
    if (status != JOSTLE_OK) return status;
    setup.fd = recording->fd;
    setup.notify = on_event;
    setup.context = recording;
    if (!recorder_open(&recording->recorder, &setup)) return client_fail_errno("set up the recording");
    status = start_thread(recording);
    if (status != JOSTLE_OK) recorder_close(&recording->recorder);
    return status;
}

static void free_recording(struct local_recording *recording) {
    if (recording->fd >= 0) close(recording->fd);
    (void)sem_destroy(&recording->started);
    free(recording->path);
    free(recording);
}

/* Takes over the path. */
static jostle_status open_recording(char *path, struct recorder_setup setup,
                                    struct local_recording **recording) {
    struct local_recording *opened = malloc(sizeof *opened);
    if (!opened) {
        free(path);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate the recording");
    }
    *opened = (struct local_recording){.path = path, .fd = -1};
    (void)sem_init(&opened->started, 0, 0);
    const jostle_status status = start(opened, setup);
    if (status == JOSTLE_OK)
        *recording = opened;
    else
        free_recording(opened);
    return status;
}

static struct recorder_setup setup_for(struct frame_fanout *fanout, const struct world_settings *settings) {
    return (struct recorder_setup){
        .fanout = fanout, .world = describe_recorded_world(settings, NULL), .stop_fd = -1};
}

jostle_status local_recording_open(struct frame_fanout *fanout, const struct world_settings *settings,
                                   struct local_recording **recording) {
    char *path = NULL;
    const jostle_status status = record_file_wanted(&path);
    return path ? open_recording(path, setup_for(fanout, settings), recording) : status;
}

jostle_status local_flight_recorder_open(struct frame_fanout *fanout, const struct world_params *params,
                                         struct local_recording **recording) {
    if (params->flight_seconds == 0) return JOSTLE_OK;
    struct recorder_setup setup = setup_for(fanout, &params->settings);
    setup.queue_bytes = (size_t)params->flight_mib << 20;
    setup.destination = flight_log_create(params->flight_seconds, params->flight_mib);
    if (!setup.destination) return client_fail(JOSTLE_E_SYSTEM, "cannot allocate the flight recorder");
    const jostle_status status = open_recording(NULL, setup, recording);
    flight_log_release(setup.destination);
    return status;
}

jostle_status local_flight_recorder_save(const struct local_recording *recording, int fd) {
    const struct recorder_setup *own = &recording->recorder.setup;
    const struct recorder_setup setup = {
        .source = own->destination, .world = own->world, .fd = fd, .stop_fd = -1};
    struct recorder recorder;
    struct error error;
    if (!recorder_open(&recorder, &setup)) return client_fail_errno("set up the recording");
    const bool is_written = recorder_run(&recorder, &error);
    recorder_close(&recorder);
    return is_written ? JOSTLE_OK : client_fail(error.status, "cannot write the recording: %s", error.text);
}

jostle_status local_recording_check(const struct local_recording *recording) {
    if (!recording) return JOSTLE_OK;
    return record_file_status(recording->path, recording->has_failed ? recording->error.text : NULL,
                              recording->has_gap ? WRITER_WAS_BEHIND : NULL);
}

void local_recording_close(struct local_recording *recording) {
    if (!recording) return;
    pthread_join(recording->thread, NULL);
    recorder_close(&recording->recorder);
    free_recording(recording);
}

void local_recording_close_after_fork(const struct local_recording *recording) {
    if (!recording) return;
    event_close(&recording->recorder.wake);
    if (recording->fd >= 0) close(recording->fd);
}
