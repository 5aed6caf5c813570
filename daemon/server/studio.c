#include "daemon/server/studio.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/os/policy.h"
#include "daemon/server/quota.h"
#include "shm/base/clock.h"
#include "shm/protocol/message.h"

/* Longer than a recorder waits for a stalled pipe, so that it can tell its client why it gave up. */
#define STOP_TIMEOUT_NS (2 * NS_PER_MS * OUTLET_TIMEOUT_MS)
#define WARN_EVERY_NS NS_PER_S

struct booth {
    LIST_ENTRY(booth) link;
    struct studio *studio;
    uid_t user;
    uint64_t world_id;
    struct recorder recorder;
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
static void warn_of_losses(const struct booth *booth, const struct record_news *news) {
    const uint64_t now_ns = monotonic_ns();
    const bool has_failed = news->refusal && booth->recorder.outlet.is_file;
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
    free(booth);
    const bool is_last_user = studio->is_abandoned && LIST_EMPTY(&studio->booths);
    pthread_cond_signal(&studio->emptied);
    pthread_mutex_unlock(&studio->lock);
    if (is_last_user) free(studio);
}

/* A whole recording gets a fair share of the processor, or a game that never rests would starve it into gaps.
 */
static void take_place(const struct booth *booth) {
    (void)pthread_setname_np(pthread_self(), "recorder");
    (void)sched_setaffinity(0, sizeof booth->studio->cpus, &booth->studio->cpus);
    if (booth->recorder.setup.request.max_rate) give_way_to_frames();
    become_batch();
}

static void *booth_main(void *argument) {
    struct booth *booth = argument;
    const struct recorder_setup *setup = &booth->recorder.setup;
    take_place(booth);
    struct record_news news = recorder_run(&booth->recorder);
    recorder_close(&booth->recorder);
    close(setup->file);
    warn_of_losses(booth, &news);
    if (!news.refusal && atomic_load(&booth->studio->is_stopping)) news.state = RECORD_INTERRUPTED;
    (void)message_send(setup->line, &news, sizeof news);
    close(setup->line);
    vacate(booth);
    return NULL;
}

static int start_thread(struct booth *booth) {
    struct studio *studio = booth->studio;
    pthread_mutex_lock(&studio->lock);
    LIST_INSERT_HEAD(&studio->booths, booth, link);
    pthread_mutex_unlock(&studio->lock);
    pthread_t thread;
    const int err = pthread_create(&thread, NULL, booth_main, booth);
    if (err) {
        recorder_close(&booth->recorder);
        vacate(booth);
    } else {
        (void)pthread_detach(thread);
    }
    return err;
}

bool studio_start(struct studio *studio, const struct recorder_setup *setup, uid_t user, uint64_t world_id,
                  struct error *error) {
    struct booth *booth = malloc(sizeof *booth);
    if (booth) *booth = (struct booth){.studio = studio, .user = user, .world_id = world_id};
    if (!booth || !recorder_open(&booth->recorder, setup)) {
        error_set(error, "the daemon cannot begin a recording: %s", strerror(errno));
        free(booth);
        return false;
    }
    const int err = start_thread(booth);
    return !err || error_set(error, "the daemon cannot start a thread to record: %s", strerror(err));
}
