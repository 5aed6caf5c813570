#include "daemon/server/recorder.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zstd.h>

#include "shm/base/clock.h"
#include "shm/protocol/message.h"

#define NEWS_EVERY_NS (250 * NS_PER_MS)

/* What the planes leave is mostly noise, on which higher levels gain little. The hasty level halves the
 * recorder's time, for a file that is about a quarter larger. */
enum { USUAL_LEVEL = 1, HASTY_LEVEL = -40 };

/* A line that is shut, or has anything to read, asks for the end. */
static void listen_for(struct recorder *recorder, int timeout_ms) {
    struct pollfd watches[] = {
        {.fd = recorder->is_told_to_stop ? -1 : recorder->setup.line, .events = POLLIN},
        {.fd = recorder->bell, .events = POLLIN}};
    if (poll(watches, 2, timeout_ms) <= 0) return;
    eventfd_t rings;
    if (watches[1].revents) (void)eventfd_read(recorder->bell, &rings);
    if (!watches[0].revents) return;
    recorder->is_told_to_stop = true;
    feed_stop(recorder->feed);
}

static void send_news(struct recorder *recorder) {
    recorder->news.written_bytes = recorder->outlet.written_bytes;
    recorder->news_due_ns = monotonic_ns() + NEWS_EVERY_NS;
    (void)message_send(recorder->setup.line, &recorder->news, sizeof recorder->news);
}

/* ---- The encoder's sink */

static bool is_ending(void *context) {
    struct recorder *recorder = context;
    listen_for(recorder, 0);
    return feed_is_ending(recorder->feed);
}

static bool write_block(void *context, const void *bytes, size_t size_bytes) {
    struct recorder *recorder = context;
    return reserve_allows(&recorder->reserve, &recorder->outlet, size_bytes) &&
           outlet_write(&recorder->outlet, bytes, size_bytes);
}

static size_t compress(void *context, void *to, size_t room_bytes, const void *from, size_t size_bytes) {
    const struct recorder *recorder = context;
    const size_t packed_bytes =
        ZSTD_compressCCtx(recorder->zstd, to, room_bytes, from, size_bytes, recorder->zstd_level);
    return ZSTD_isError(packed_bytes) ? 0 : packed_bytes;
}

/* ---- Writing. These give false with errno. */

static bool write_level(struct recorder *recorder, const struct blueprint *level) {
    const uint64_t before_bytes = recorder->outlet.written_bytes;
    if (!encoder_write_level(&recorder->encoder, level->hash, level->blob.base, level->blob.size_bytes))
        return false;
    if (recorder->outlet.written_bytes != before_bytes) blueprint_put_away(level);
    return true;
}

/* A world that hardly rests between frames pays for whatever time the recorder takes. */
static void choose_effort(struct recorder *recorder, const struct recorded_frame *head) {
    recorder->zstd_level =
        head->unix_ns - recorder->last_frame_ns < 2 * head->solve_ns ? HASTY_LEVEL : USUAL_LEVEL;
    recorder->last_frame_ns = head->unix_ns;
}

static bool write_parcel(struct recorder *recorder, const struct parcel *parcel) {
    if (parcel->missed.first_tick) {
        /* A game may never read its line, which must keep room for the last news. */
        const bool is_first_gap = recorder->news.lost_count == 0;
        recorder->news.lost_count += parcel->missed.last_tick - parcel->missed.first_tick + 1;
        if (is_first_gap) send_news(recorder);
        if (!encoder_write_gap(&recorder->encoder, parcel->missed)) return false;
    }
    if (!parcel->take) return true;
    struct recording_frame frame = parcel->take->frame;
    if (recorder->setup.request.flags & RECORD_RESULTS_ONLY) frame.head.flags |= FRAME_RESULTS_ONLY;
    if (frame.head.flags & FRAME_HAS_LEVEL && !write_level(recorder, parcel->take->level)) return false;
    choose_effort(recorder, &frame.head);
    if (!encoder_write_frame(&recorder->encoder, &frame)) return false;
    recorder->news.frame_count++;
    return true;
}

static bool write_feed(struct recorder *recorder) {
    for (;;) {
        struct parcel parcel;
        const enum feed_outcome outcome = feed_peek(recorder->feed, &parcel);
        if (outcome == FEED_ENDED) return encoder_write_end(&recorder->encoder);
        listen_for(recorder, outcome == FEED_EMPTY ? -1 : 0);
        if (outcome == FEED_EMPTY) continue;
        if (!write_parcel(recorder, &parcel)) return false;
        feed_pop(recorder->feed);
        if (recorder->setup.request.flags & RECORD_PROGRESS && monotonic_ns() >= recorder->news_due_ns)
            send_news(recorder);
    }
}

static const char *describe_failure(const struct recorder *recorder, int err) {
    if (recorder->reserve.shortage) return recorder->reserve.shortage;
    return err == ETIMEDOUT ? "its reader has stopped reading" : strerror(err);
}

static jostle_status write_session(struct recorder *recorder, struct error *error) {
    if (!outlet_examine(&recorder->outlet, error)) return JOSTLE_E_INVALID;
    /* The client that waits for this may be the one to read the pipe. */
    if (!recorder->outlet.is_file) send_news(recorder);
    const struct recording_sink sink = {write_block, compress, recorder};
    recorder->zstd = ZSTD_createCCtx();
    errno = ENOMEM;
    if (recorder->zstd && encoder_begin(&recorder->encoder, &sink, &recorder->setup.world, unix_ns())) {
        if (recorder->outlet.is_file) send_news(recorder);
        if (write_feed(recorder)) return JOSTLE_OK;
        if (recorder->reserve.shortage) (void)encoder_write_end(&recorder->encoder);
    }
    error_set(error, "cannot write the recording: %s", describe_failure(recorder, errno));
    return JOSTLE_E_STORAGE;
}

/* ---- Life */

static void ring_bell(void *context) {
    const struct recorder *recorder = context;
    (void)eventfd_write(recorder->bell, 1);
}

bool recorder_open(struct recorder *recorder, const struct recorder_setup *setup) {
    const struct record_request *request = &setup->request;
    *recorder = (struct recorder){.setup = *setup,
                                  .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .zstd_level = USUAL_LEVEL,
                                  .outlet = {.fd = setup->file, .is_ending = is_ending, .context = recorder},
                                  .news = {.type = MESSAGE_RECORD_NEWS, .state = RECORD_RUNNING}};
    if (recorder->bell < 0) return false;
    memcpy(recorder->news.name, setup->world.name, sizeof recorder->news.name);
    const struct feed_terms terms = {.interval_ns = request->max_rate ? NS_PER_S / request->max_rate : 0,
                                     .max_frames = request->max_frames,
                                     .queue_bytes = setup->queue_bytes,
                                     .is_live =
                                         request->flags & RECORD_LIVE && request->flags & RECORD_RESULTS_ONLY,
                                     .wake = ring_bell,
                                     .context = recorder};
    recorder->feed = feed_open(setup->tap, &terms);
    if (recorder->feed) return true;
    close(recorder->bell);
    errno = ENOMEM;
    return false;
}

struct record_news recorder_run(struct recorder *recorder) {
    struct error error = {0};
    const jostle_status refusal = write_session(recorder, &error);
    struct record_news news = recorder->news;
    news.state = RECORD_ENDED;
    news.refusal = refusal;
    news.written_bytes = recorder->outlet.written_bytes;
    (void)snprintf(news.text, sizeof news.text, "%.*s", (int)sizeof news.text - 1, error.text);
    return news;
}

void recorder_close(struct recorder *recorder) {
    feed_close(recorder->feed);
    close(recorder->bell);
    encoder_free(&recorder->encoder);
    ZSTD_freeCCtx(recorder->zstd);
}
