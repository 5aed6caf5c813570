/* Runs recorders, compresses their output with zstd, and reports their status on their control sockets. */
#include "daemon/server/recorder_threads.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>
#include <zstd.h>

#include "daemon/engine/port/thread.h"
#include "daemon/os/credentials.h"
#include "daemon/os/log.h"
#include "daemon/os/scheduling.h"
#include "shm/base/clock.h"
#include "shm/protocol/message.h"

/* Longer than a recorder waits for a stalled pipe, so that the recorder can still report that error. */
#define STOP_TIMEOUT_NS (2 * NS_PER_MS * OUTPUT_TIMEOUT_MS)
#define WARNING_INTERVAL_NS NS_PER_S
#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)

/* The encoder's output is mostly noise, so higher levels of zstd gain little. The fast level halves the
 * recorder's time, for a file that is about a quarter larger. */
enum { DEFAULT_ZSTD_LEVEL = 1, FAST_ZSTD_LEVEL = -40 };

struct recording {
    LIST_ENTRY(recording) link;
    struct recorder_threads *threads;
    uint32_t user;
    uint64_t world_id, log_bytes;
    struct recorder recorder;
    int control;
    bool sends_progress;
    uint64_t progress_due_ns;
    ZSTD_CCtx *zstd;
};

struct recorder_threads {
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    LIST_HEAD(recording_list, recording) recordings;
    bool is_abandoned; /* recorder_threads_destroy has stopped waiting for the recorders */
    cpu_set_t cpus;
    _Atomic bool is_stopping;
    _Atomic uint64_t warning_due_ns;
};

struct recorder_threads *recorder_threads_create(const cpu_set_t *cpus) {
    struct recorder_threads *threads = malloc(sizeof *threads);
    if (threads)
        *threads = (struct recorder_threads){
            .lock = PTHREAD_MUTEX_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER, .cpus = *cpus};
    return threads;
}

void recorder_threads_begin_shutdown(struct recorder_threads *threads) {
    atomic_store(&threads->is_stopping, true);
}

void recorder_threads_destroy(struct recorder_threads *threads) {
    const struct timespec deadline = timespec_from_ns(monotonic_ns() + STOP_TIMEOUT_NS);
    pthread_mutex_lock(&threads->lock);
    while (!LIST_EMPTY(&threads->recordings) &&
           pthread_cond_clockwait(&threads->emptied, &threads->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    const bool is_empty = LIST_EMPTY(&threads->recordings);
    threads->is_abandoned = !is_empty;
    pthread_mutex_unlock(&threads->lock);
    if (is_empty)
        free(threads);
    else
        log_line(LEVEL_WARNING, "a recording is incomplete: writes to it blocked during shutdown");
}

uint32_t recorder_threads_count(struct recorder_threads *threads, uint32_t user, uint64_t world_id) {
    uint32_t count = 0;
    pthread_mutex_lock(&threads->lock);
    for (const struct recording *recording = LIST_FIRST(&threads->recordings); recording;
         recording = LIST_NEXT(recording, link))
        count += user_matches(user, recording->user) &&
                 (world_id == EVERY_WORLD || recording->world_id == world_id);
    pthread_mutex_unlock(&threads->lock);
    return count;
}

uint64_t recorder_threads_log_bytes(struct recorder_threads *threads, uint32_t user) {
    uint64_t bytes = 0;
    pthread_mutex_lock(&threads->lock);
    for (const struct recording *recording = LIST_FIRST(&threads->recordings); recording;
         recording = LIST_NEXT(recording, link))
        if (user_matches(user, recording->user)) bytes += recording->log_bytes;
    pthread_mutex_unlock(&threads->lock);
    return bytes;
}

/* libjostle never prints, so the daemon's log is the only place where a game's developer can see these
 * problems. */
static void warn_of_problems(const struct recording *recording, const struct record_status *status) {
    const uint64_t now_ns = monotonic_ns();
    const bool has_failed = status->status && recording->recorder.output.is_file;
    if (!(has_failed || status->lost_count) || now_ns < atomic_load(&recording->threads->warning_due_ns))
        return;
    atomic_store(&recording->threads->warning_due_ns, now_ns + WARNING_INTERVAL_NS);
    if (has_failed)
        log_line(LEVEL_WARNING, "a recording of world %" PRIu64 " has failed: %s", recording->world_id,
                 status->text);
    else
        log_line(LEVEL_WARNING,
                 "a recording of world %" PRIu64 " lacks %" PRIu64
                 " frames, since its writer could not keep up",
                 recording->world_id, status->lost_count);
}

static void remove_recording(struct recording *recording) {
    struct recorder_threads *threads = recording->threads;
    pthread_mutex_lock(&threads->lock);
    LIST_REMOVE(recording, link);
    ZSTD_freeCCtx(recording->zstd);
    free(recording);
    const bool is_last_user = threads->is_abandoned && LIST_EMPTY(&threads->recordings);
    pthread_cond_signal(&threads->emptied);
    pthread_mutex_unlock(&threads->lock);
    if (is_last_user) free(threads);
}

/* Only a rate-limited recording gets a low priority. A recording of every frame needs a fair share of the
 * processor, or a busy game would starve it and frames would be lost. */
static void set_scheduling(const struct recording *recording) {
    (void)sched_setaffinity(0, sizeof recording->threads->cpus, &recording->threads->cpus);
    if (recording->recorder.setup.world.max_rate) lower_thread_priority();
    port_run_as_batch();
}

static struct record_status status_of(const struct recording *recording, enum record_state state) {
    const struct recorder *recorder = &recording->recorder;
    struct record_status status = {.type = MESSAGE_RECORD_STATUS,
                                   .state = state,
                                   .frame_count = recorder->frame_count,
                                   .lost_count = recorder->lost_count,
                                   .written_bytes = recorder->output.written_bytes};
    memcpy(status.name, recorder->setup.world.name, sizeof status.name);
    return status;
}

/* A game may never read its control socket, which must keep space for the last status. So progress is sent
 * only to a client that has asked for it. */
static void on_event(void *context, enum recorder_event event) {
    struct recording *recording = context;
    if (event == RECORDER_ADVANCED &&
        (!recording->sends_progress || monotonic_ns() < recording->progress_due_ns))
        return;
    const struct record_status status = status_of(recording, RECORD_RUNNING);
    recording->progress_due_ns = monotonic_ns() + PROGRESS_INTERVAL_NS;
    (void)message_send(recording->control, &status, sizeof status);
}

static size_t compress(void *context, bool prefers_speed, void *to, size_t capacity_bytes, const void *from,
                       size_t size_bytes) {
    const struct recording *recording = context;
    const size_t packed_bytes = ZSTD_compressCCtx(recording->zstd, to, capacity_bytes, from, size_bytes,
                                                  prefers_speed ? FAST_ZSTD_LEVEL : DEFAULT_ZSTD_LEVEL);
    return ZSTD_isError(packed_bytes) ? 0 : packed_bytes;
}

static void *thread_main(void *argument) {
    struct recording *recording = argument;
    set_scheduling(recording);
    struct error error;
    const bool is_written = recorder_run(&recording->recorder, &error);
    recorder_close(&recording->recorder);
    const bool is_flight_recorder = recording->control < 0;
    if (!is_flight_recorder) close(recording->recorder.setup.fd);
    struct record_status status =
        status_of(recording, is_written && atomic_load(&recording->threads->is_stopping) ? RECORD_INTERRUPTED
                                                                                         : RECORD_ENDED);
    if (!is_written) {
        status.status = error.status;
        (void)snprintf(status.text, sizeof status.text, "%s%.220s",
                       error.status == JOSTLE_E_STORAGE ? "cannot write the recording: " : "", error.text);
    }
    warn_of_problems(recording, &status);
    if (!is_flight_recorder) {
        (void)message_send(recording->control, &status, sizeof status);
        close(recording->control);
    }
    remove_recording(recording);
    return NULL;
}

static int start_thread(struct recording *recording) {
    struct recorder_threads *threads = recording->threads;
    pthread_mutex_lock(&threads->lock);
    LIST_INSERT_HEAD(&threads->recordings, recording, link);
    pthread_mutex_unlock(&threads->lock);
    pthread_t thread;
    const int err = thread_start(&thread, "recorder", 0, thread_main, recording);
    if (err) {
        recorder_close(&recording->recorder);
        remove_recording(recording);
    } else {
        (void)pthread_detach(thread);
    }
    return err;
}

bool recorder_threads_start(struct recorder_threads *threads, const struct recorder_setup *setup,
                            bool sends_progress, uint32_t user, uint64_t world_id, struct error *error) {
    struct recording *recording = malloc(sizeof *recording);
    if (recording)
        *recording = (struct recording){.threads = threads,
                                        .user = user,
                                        .world_id = world_id,
                                        .log_bytes = recorder_log_bytes(setup),
                                        .control = setup->stop_fd,
                                        .sends_progress = sends_progress,
                                        .zstd = ZSTD_createCCtx()};
    struct recorder_setup own = *setup;
    own.compress = compress;
    own.notify = setup->destination ? NULL : on_event;
    own.context = recording;
    errno = ENOMEM;
    if (!recording || !recording->zstd || !recorder_open(&recording->recorder, &own)) {
        error_set(error, "the daemon cannot begin a recording: %s", strerror(errno));
        if (recording) ZSTD_freeCCtx(recording->zstd);
        free(recording);
        return false;
    }
    const int err = start_thread(recording);
    return !err || error_set(error, "the daemon cannot start a thread to record: %s", strerror(err));
}
