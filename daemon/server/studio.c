#include "daemon/server/studio.h"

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
#include "daemon/os/log.h"
#include "daemon/os/policy.h"
#include "daemon/server/quota.h"
#include "shm/base/clock.h"
#include "shm/protocol/message.h"

/* Longer than a recorder waits for a stalled pipe, so that it can tell its client why it gave up. */
#define STOP_TIMEOUT_NS (2 * NS_PER_MS * OUTPUT_TIMEOUT_MS)
#define WARN_EVERY_NS NS_PER_S
#define PROGRESS_EVERY_NS (250 * NS_PER_MS)

/* What the codec leaves is mostly noise, so higher levels of zstd gain little. The fast level halves the
 * recorder's time, for a file that is about a quarter larger. */
enum { USUAL_ZSTD_LEVEL = 1, FAST_ZSTD_LEVEL = -40 };

struct booth {
    LIST_ENTRY(booth) link;
    struct studio *studio;
    uid_t user;
    uint64_t world_id;
    struct recorder recorder;
    int control;
    bool sends_progress;
    uint64_t progress_due_ns;
    ZSTD_CCtx *zstd;
};

struct studio {
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    LIST_HEAD(booth_list, booth) booths;
    bool is_abandoned; /* studio_destroy has stopped waiting for the recorders */
    cpu_set_t cpus;
    _Atomic bool is_stopping;
    _Atomic uint64_t warning_due_ns;
};

struct studio *studio_create(const cpu_set_t *cpus) {
    struct studio *studio = malloc(sizeof *studio);
    if (studio)
        *studio = (struct studio){
            .lock = PTHREAD_MUTEX_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER, .cpus = *cpus};
    return studio;
}

void studio_announce_stop(struct studio *studio) { atomic_store(&studio->is_stopping, true); }

void studio_destroy(struct studio *studio) {
    const struct timespec deadline = timespec_from_ns(monotonic_ns() + STOP_TIMEOUT_NS);
    pthread_mutex_lock(&studio->lock);
    while (!LIST_EMPTY(&studio->booths) &&
           pthread_cond_clockwait(&studio->emptied, &studio->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    const bool is_empty = LIST_EMPTY(&studio->booths);
    studio->is_abandoned = !is_empty;
    pthread_mutex_unlock(&studio->lock);
    if (is_empty)
        free(studio);
    else
        log_line(LEVEL_WARNING, "a recording is incomplete: writes to it blocked during shutdown");
}

uint32_t studio_count(struct studio *studio, uid_t user) {
    uint32_t count = 0;
    pthread_mutex_lock(&studio->lock);
    for (const struct booth *booth = LIST_FIRST(&studio->booths); booth; booth = LIST_NEXT(booth, link))
        count += user == EVERY_USER || booth->user == user;
    pthread_mutex_unlock(&studio->lock);
    return count;
}

uint32_t studio_count_of_world(struct studio *studio, uid_t user, uint64_t world_id) {
    uint32_t count = 0;
    pthread_mutex_lock(&studio->lock);
    for (const struct booth *booth = LIST_FIRST(&studio->booths); booth; booth = LIST_NEXT(booth, link))
        count += (user == EVERY_USER || booth->user == user) && booth->world_id == world_id;
    pthread_mutex_unlock(&studio->lock);
    return count;
}

/* libjostle never prints, so the log is where its user hears of this. */
static void warn_of_losses(const struct booth *booth, const struct record_status *news) {
    const uint64_t now_ns = monotonic_ns();
    const bool has_failed = news->status && booth->recorder.output.is_file;
    if (!(has_failed || news->lost_count) || now_ns < atomic_load(&booth->studio->warning_due_ns)) return;
    atomic_store(&booth->studio->warning_due_ns, now_ns + WARN_EVERY_NS);
    if (has_failed)
        log_line(LEVEL_WARNING, "a recording of world %" PRIu64 " has failed: %s", booth->world_id,
                 news->text);
    else
        log_line(LEVEL_WARNING,
                 "a recording of world %" PRIu64 " lacks %" PRIu64
                 " frames, since its writer could not keep up",
                 booth->world_id, news->lost_count);
}

static void vacate(struct booth *booth) {
    struct studio *studio = booth->studio;
    pthread_mutex_lock(&studio->lock);
    LIST_REMOVE(booth, link);
    ZSTD_freeCCtx(booth->zstd);
    free(booth);
    const bool is_last_user = studio->is_abandoned && LIST_EMPTY(&studio->booths);
    pthread_cond_signal(&studio->emptied);
    pthread_mutex_unlock(&studio->lock);
    if (is_last_user) free(studio);
}

/* A whole recording gets a fair share of the processor, or a game that never rests would starve it into gaps.
 */
static void take_place(const struct booth *booth) {
    (void)sched_setaffinity(0, sizeof booth->studio->cpus, &booth->studio->cpus);
    if (booth->recorder.setup.world.max_rate) give_way_to_frames();
    port_run_as_batch();
}

static struct record_status status_of(const struct booth *booth, enum record_state state) {
    const struct recorder *recorder = &booth->recorder;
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
    struct booth *booth = context;
    if (event == RECORDER_ADVANCED && (!booth->sends_progress || monotonic_ns() < booth->progress_due_ns))
        return;
    const struct record_status status = status_of(booth, RECORD_RUNNING);
    booth->progress_due_ns = monotonic_ns() + PROGRESS_EVERY_NS;
    (void)message_send(booth->control, &status, sizeof status);
}

static size_t compress(void *context, bool is_hurried, void *to, size_t capacity_bytes, const void *from,
                       size_t size_bytes) {
    const struct booth *booth = context;
    const size_t packed_bytes = ZSTD_compressCCtx(booth->zstd, to, capacity_bytes, from, size_bytes,
                                                  is_hurried ? FAST_ZSTD_LEVEL : USUAL_ZSTD_LEVEL);
    return ZSTD_isError(packed_bytes) ? 0 : packed_bytes;
}

static void *booth_main(void *argument) {
    struct booth *booth = argument;
    take_place(booth);
    struct error error;
    const bool is_written = recorder_run(&booth->recorder, &error);
    recorder_close(&booth->recorder);
    close(booth->recorder.setup.fd);
    struct record_status status = status_of(
        booth, is_written && atomic_load(&booth->studio->is_stopping) ? RECORD_INTERRUPTED : RECORD_ENDED);
    if (!is_written) {
        status.status = error.status;
        (void)snprintf(status.text, sizeof status.text, "%s%.220s",
                       error.status == JOSTLE_E_STORAGE ? "cannot write the recording: " : "", error.text);
    }
    warn_of_losses(booth, &status);
    (void)message_send(booth->control, &status, sizeof status);
    close(booth->control);
    vacate(booth);
    return NULL;
}

static int start_thread(struct booth *booth) {
    struct studio *studio = booth->studio;
    pthread_mutex_lock(&studio->lock);
    LIST_INSERT_HEAD(&studio->booths, booth, link);
    pthread_mutex_unlock(&studio->lock);
    pthread_t thread;
    const int err = thread_start(&thread, "recorder", 0, booth_main, booth);
    if (err) {
        recorder_close(&booth->recorder);
        vacate(booth);
    } else {
        (void)pthread_detach(thread);
    }
    return err;
}

bool studio_start(struct studio *studio, const struct recorder_setup *setup, bool sends_progress, uid_t user,
                  uint64_t world_id, struct error *error) {
    struct booth *booth = malloc(sizeof *booth);
    if (booth)
        *booth = (struct booth){.studio = studio,
                                .user = user,
                                .world_id = world_id,
                                .control = setup->stop_fd,
                                .sends_progress = sends_progress,
                                .zstd = ZSTD_createCCtx()};
    struct recorder_setup own = *setup;
    own.compress = compress;
    own.notify = on_event;
    own.context = booth;
    errno = ENOMEM;
    if (!booth || !booth->zstd || !recorder_open(&booth->recorder, &own)) {
        error_set(error, "the daemon cannot begin a recording: %s", strerror(errno));
        if (booth) ZSTD_freeCCtx(booth->zstd);
        free(booth);
        return false;
    }
    const int err = start_thread(booth);
    return !err || error_set(error, "the daemon cannot start a thread to record: %s", strerror(err));
}
