#include "client/embedded/scribe.h"

#include <errno.h>
#include <unistd.h>

#include "client/embedded/crew.h"
#include "client/lib/error.h"
#include "client/lib/record_file.h"
#include "shm/base/clock.h"
#include "shm/recording/name.h"

/* ---- Writing, which is never on the game's thread: it may raise SIGPIPE or SIGXFSZ. */

static bool write_block(void *context, const void *bytes, size_t size_bytes) {
    struct scribe *scribe = context;
    return reserve_allows(&scribe->reserve, &scribe->outlet, size_bytes) &&
           outlet_write(&scribe->outlet, bytes, size_bytes);
}

static void *begin_file(void *context) {
    struct scribe *scribe = context;
    const struct recording_sink sink = {.write = write_block, .context = scribe};
    scribe->err = encoder_begin(&scribe->encoder, &sink, &scribe->world, unix_ns()) ? 0 : errno;
    return NULL;
}

static bool write_parcel(struct scribe *scribe, const struct parcel *parcel) {
    struct encoder *encoder = &scribe->encoder;
    if (parcel->missed.first_tick) scribe->has_gap = true;
    if (parcel->missed.first_tick && !encoder_write_gap(encoder, parcel->missed)) return false;
    if (!parcel->take) return true;
    const struct blueprint *level = parcel->take->level;
    return (!level || encoder_write_level(encoder, level->hash, level->blob.base, level->blob.size_bytes)) &&
           encoder_write_frame(encoder, &parcel->take->frame);
}

/* A file that has failed lacks its end block, which is how its readers know. One that stops at the reserve of
 * free space is whole. */
static void write_feed(struct scribe *scribe) {
    for (;;) {
        struct parcel parcel;
        const enum feed_outcome outcome = feed_peek(scribe->feed, &parcel);
        if (outcome == FEED_ENDED) break;
        if (outcome == FEED_EMPTY) {
            bell_await(&scribe->bell, UINT64_MAX);
            bell_clear(&scribe->bell);
        } else if (write_parcel(scribe, &parcel)) {
            feed_pop(scribe->feed);
        } else {
            scribe->err = errno;
            if (scribe->reserve.shortage) break;
            return;
        }
    }
    (void)encoder_write_end(&scribe->encoder);
}

static void *write_recording(void *context) {
    struct scribe *scribe = context;
    system_stay_behind();
    if (!scribe->outlet.is_file) begin_file(scribe);
    if (!scribe->err) write_feed(scribe);
    feed_stop(scribe->feed);
    return NULL;
}

/* ---- Life */

/* NULL while it is being written. */
static const char *describe_failure(const struct scribe *scribe) {
    const int err = scribe->err;
    if (!err) return NULL;
    return scribe->reserve.shortage ? scribe->reserve.shortage : strerror(err);
}

static bool is_ending(void *context) {
    const struct scribe *scribe = context;
    return feed_is_ending(scribe->feed);
}

static void wake(void *bell) { bell_ring(bell); }

static jostle_status open_feed(struct scribe *scribe) {
    scribe->has_bell = bell_open(&scribe->bell);
    if (scribe->has_bell) scribe->tap = tap_create();
    if (scribe->tap)
        scribe->feed = feed_open(scribe->tap, &(struct feed_terms){.wake = wake, .context = &scribe->bell});
    return scribe->feed ? JOSTLE_OK : client_fail_errno("set up the recording");
}

/* A file is begun now, so that a full disk fails the open. The game itself may be the one to read a pipe. */
static jostle_status start_writing(struct scribe *scribe) {
    struct error error;
    if (!outlet_examine(&scribe->outlet, &error))
        return client_fail(JOSTLE_E_INVALID, RECORD_VARIABLE " names %s, but %s", scribe->path, error.text);
    int err = scribe->outlet.is_file ? crew_run_aside(begin_file, scribe) : 0;
    if (scribe->err)
        return client_fail(JOSTLE_E_STORAGE, RECORD_VARIABLE " names %s, but cannot write the recording: %s",
                           scribe->path, describe_failure(scribe));
    if (!err) err = crew_start_aside(write_recording, scribe, &scribe->thread);
    if (err) return client_fail(JOSTLE_E_SYSTEM, "cannot start a thread to record: %s", strerror(err));
    scribe->has_thread = true;
    system_name_thread(scribe->thread, "jostle-record");
    return JOSTLE_OK;
}

jostle_status scribe_open(const struct world_settings *settings, struct scribe **scribe) {
    char *path = NULL;
    *scribe = NULL;
    jostle_status status = record_file_wanted(&path);
    if (!path) return status;
    struct scribe *made = malloc(sizeof *made);
    if (!made) {
        free(path);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate the recording");
    }
    *made = (struct scribe){.path = path,
                            .outlet = {.fd = -1, .is_ending = is_ending, .context = made},
                            .world = describe_recorded_world(settings, NULL)};
    status = open_feed(made);
    if (status == JOSTLE_OK) status = record_file_open(&made->path, &made->outlet.fd);
    if (status == JOSTLE_OK) status = start_writing(made);
    if (status == JOSTLE_OK)
        *scribe = made;
    else
        scribe_close(made);
    return status;
}

jostle_status scribe_check(const struct scribe *scribe) {
    if (!scribe) return JOSTLE_OK;
    return record_file_judge(scribe->path, describe_failure(scribe),
                             scribe->has_gap ? WRITER_WAS_BEHIND : NULL);
}

void scribe_close(struct scribe *scribe) {
    if (!scribe) return;
    tap_close(scribe->tap);
    if (scribe->has_thread) pthread_join(scribe->thread, NULL);
    if (scribe->feed) feed_close(scribe->feed);
    if (scribe->has_bell) bell_close(&scribe->bell);
    if (scribe->outlet.fd >= 0) close(scribe->outlet.fd);
    encoder_free(&scribe->encoder);
    free(scribe->path);
    free(scribe);
}

void scribe_disown(const struct scribe *scribe) {
    if (!scribe) return;
    bell_close(&scribe->bell);
    close(scribe->outlet.fd);
}
