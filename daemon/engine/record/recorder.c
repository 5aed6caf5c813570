#include "daemon/engine/record/recorder.h"

#include <errno.h>
#include <string.h>

#include "shm/base/clock.h"

/* A recording leaves this fraction of its file system free, up to the maximum. */
enum { RESERVE_DIVISOR = 20, MAX_RESERVE_BYTES = 1 << 30 };

/* Other writers use space between two measurements, so each measurement grants only a fraction of what is
 * left. */
enum { CREDIT_DIVISOR = 64, MAX_CREDIT_BYTES = 1 << 20 };

/* ---- Free space */

static uint64_t lower_of(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t usable_disk_bytes(const struct free_space *space) {
    if (space->total_bytes == 0) return UINT64_MAX;
    const uint64_t reserve_bytes = lower_of(space->total_bytes / RESERVE_DIVISOR, MAX_RESERVE_BYTES);
    return space->free_bytes > reserve_bytes ? space->free_bytes - reserve_bytes : 0;
}

/* Fails only once, so that the end block can still be written. */
static bool has_space_for(struct recorder *recorder, size_t size_bytes) {
    if (!recorder->output.is_file || recorder->shortage) return true;
    if (size_bytes <= recorder->credit_bytes) {
        recorder->credit_bytes -= size_bytes;
        return true;
    }
    const struct free_space space = output_free_space(&recorder->output);
    const uint64_t disk_bytes = usable_disk_bytes(&space);
    if (size_bytes > disk_bytes)
        recorder->shortage =
            "its file system is nearly full, and recordings leave 5% of it free, up to 1 GiB";
    else if (size_bytes > space.memory_bytes)
        recorder->shortage =
            "a file on tmpfs takes memory, and the cgroup is near its limit; record to a disk";
    else
        recorder->credit_bytes = lower_of(
            (lower_of(disk_bytes, space.memory_bytes) - size_bytes) / CREDIT_DIVISOR, MAX_CREDIT_BYTES);
    return !recorder->shortage;
}

/* ---- Callbacks of the queue, the output and the encoder */

static void wake(void *event) { event_signal(event); }

static void wait_for_change(struct recorder *recorder, uint64_t deadline_ns) {
    if (event_wait(&recorder->wake, recorder->setup.stop_fd, deadline_ns)) {
        recorder->setup.stop_fd = -1;
        if (recorder->queue) frame_queue_stop(recorder->queue);
    }
    if (deadline_ns != 0) event_clear(&recorder->wake);
}

static bool is_stopping(void *context) {
    struct recorder *recorder = context;
    wait_for_change(recorder, 0);
    return recorder->queue ? frame_queue_is_stopped(recorder->queue) : recorder->setup.stop_fd < 0;
}

static uint64_t orphan_bytes(const struct recorder *recorder) {
    return byte_counter_read(fanout_orphans(recorder->setup.fanout));
}

static bool write_block(void *context, const void *bytes, size_t size_bytes) {
    struct recorder *recorder = context;
    if (recorder->setup.destination)
        return flight_log_add(recorder->setup.destination, bytes, size_bytes, recorder->levels,
                              orphan_bytes(recorder));
    return has_space_for(recorder, size_bytes) && output_write(&recorder->output, bytes, size_bytes);
}

static size_t compress(void *context, void *to, size_t capacity_bytes, const void *from, size_t size_bytes) {
    const struct recorder *recorder = context;
    return recorder->setup.compress(recorder->setup.context, recorder->prefers_speed, to, capacity_bytes,
                                    from, size_bytes);
}

/* ---- Writing. These return false with errno, or with a shortage. */

static void notify(const struct recorder *recorder, enum recorder_event event) {
    if (recorder->setup.notify) recorder->setup.notify(recorder->setup.context, event);
}

static bool write_gap(struct recorder *recorder, struct recorded_gap gap) {
    const bool is_first = recorder->lost_count == 0;
    recorder->lost_count += gap.last_tick - gap.first_tick + 1;
    if (is_first) notify(recorder, RECORDER_FIRST_GAP);
    return encoder_write_gap(&recorder->encoder, gap);
}

static struct recorded_level describe_level(const struct level_blob *blob) {
    const struct level_blob *base = blob->base ? blob->base : blob;
    return (struct recorded_level){.hash = blob->hash,
                                   .base_hash = base->hash,
                                   .edits = blob->edits,
                                   .blob = base->memory.base,
                                   .blob_bytes = base->size_bytes};
}

static bool write_levels(struct recorder *recorder, const struct blob_list *list) {
    struct encoder *encoder = &recorder->encoder;
    if (encoder->levels.count > 0 && encoder->set_hash == list->hash) return true;
    struct recorded_level *levels = calloc(list->count, sizeof *levels);
    if (!levels) return false;
    for (uint32_t i = 0; i < list->count; i++) levels[i] = describe_level(list->each[i]);
    const uint64_t base_count = encoder->base_count;
    const bool is_written = encoder_write_levels(encoder, list->hash, levels, list->count);
    const int err = errno;
    for (uint32_t i = 0; i < list->count && encoder->base_count != base_count; i++)
        level_blob_evict(list->each[i]->base ? list->each[i]->base : list->each[i]);
    free(levels);
    errno = err;
    return is_written;
}

static bool write_frame(struct recorder *recorder, const struct frame_copy *copy) {
    struct recording_frame frame = copy->frame;
    if (recorder->setup.is_results_only) frame.head.flags |= FRAME_RESULTS_ONLY;
    recorder->levels = copy->levels;
    if (recorder->setup.destination) {
        if (flight_log_wants_keyframe(recorder->setup.destination, orphan_bytes(recorder)))
            recorder->encoder.frames_to_key = 0;
    } else if (frame.head.flags & FRAME_HAS_LEVEL && !write_levels(recorder, copy->levels)) {
        return false;
    }
    /* If the world is solving for more than half of the time, the recorder competes with it for the
     * processor. */
    recorder->prefers_speed = frame.head.unix_ns - recorder->last_frame_ns < 2 * frame.head.solve_ns;
    recorder->last_frame_ns = frame.head.unix_ns;
    if (!encoder_write_frame(&recorder->encoder, &frame)) return false;
    recorder->frame_count++;
    return true;
}

static bool write_queue(struct recorder *recorder) {
    for (;;) {
        struct queue_entry entry;
        const enum queue_state state = frame_queue_peek(recorder->queue, &entry);
        if (state == QUEUE_ENDED) return encoder_write_end(&recorder->encoder);
        wait_for_change(recorder, state == QUEUE_EMPTY ? UINT64_MAX : 0);
        if (state == QUEUE_EMPTY) continue;
        if (entry.lost.first_tick && !write_gap(recorder, entry.lost)) return false;
        if (entry.copy && !write_frame(recorder, entry.copy)) return false;
        frame_queue_pop(recorder->queue);
        notify(recorder, RECORDER_ADVANCED);
    }
}

static bool write_flight_log(struct recorder *recorder) {
    struct array blocks = {0};
    bool is_written = flight_log_snapshot(recorder->setup.source, &blocks);
    for (size_t i = 0; i < blocks.count && is_written; i++) {
        const struct flight_block *block = ((struct flight_block **)blocks.items)[i];
        is_written = (!block->levels || write_levels(recorder, block->levels)) &&
                     encoder_copy_block(&recorder->encoder, block->bytes, block->size_bytes);
        recorder->frame_count = recorder->encoder.frame_count;
    }
    const int err = errno;
    flight_snapshot_free(&blocks);
    errno = err;
    return is_written && encoder_write_end(&recorder->encoder);
}

/* A file that failed has no end block, which tells its readers so. A file that ran short of space gets one.
 */
static bool write_session(struct recorder *recorder) {
    /* The process that waits to hear of the start may be the one that reads the pipe. */
    if (!recorder->output.is_file) notify(recorder, RECORDER_STARTED);
    const struct recording_sink sink = {write_block, recorder->setup.compress ? compress : NULL, recorder};
    if (!encoder_begin(&recorder->encoder, &sink, &recorder->setup.world, unix_ns())) return false;
    if (recorder->output.is_file) notify(recorder, RECORDER_STARTED);
    if (recorder->queue ? write_queue(recorder) : write_flight_log(recorder)) return true;
    if (recorder->shortage) (void)encoder_write_end(&recorder->encoder);
    return false;
}

static const char *describe_failure(const struct recorder *recorder, int err) {
    if (recorder->shortage) return recorder->shortage;
    return err == ETIMEDOUT ? "its reader has stopped reading" : strerror(err);
}

bool recorder_run(struct recorder *recorder, struct error *error) {
    const bool is_written = (recorder->setup.destination || output_check(&recorder->output, error)) &&
                            (write_session(recorder) || error_set_status(error, JOSTLE_E_STORAGE, "%s",
                                                                         describe_failure(recorder, errno)));
    if (recorder->queue) frame_queue_stop(recorder->queue);
    return is_written;
}

/* ---- Opening and closing */

bool recorder_open(struct recorder *recorder, const struct recorder_setup *setup) {
    *recorder = (struct recorder){
        .setup = *setup, .output = {.fd = setup->fd, .is_stopping = is_stopping, .context = recorder}};
    if (!event_open(&recorder->wake)) return false;
    const struct queue_options options = {.interval_ns =
                                              setup->world.max_rate ? NS_PER_S / setup->world.max_rate : 0,
                                          .max_frames = setup->max_frames,
                                          .capacity_bytes = setup->queue_bytes,
                                          .is_live = setup->is_live && setup->is_results_only,
                                          .wake = wake,
                                          .context = &recorder->wake};
    recorder->queue = setup->fanout ? frame_queue_open(setup->fanout, &options) : NULL;
    if (recorder->queue || !setup->fanout) {
        (void)flight_log_retain(setup->source);
        if (setup->destination) flight_log_set_queue(flight_log_retain(setup->destination), recorder->queue);
        return true;
    }
    event_close(&recorder->wake);
    errno = ENOMEM;
    return false;
}

void recorder_close(struct recorder *recorder) {
    if (recorder->setup.destination) flight_log_set_queue(recorder->setup.destination, NULL);
    flight_log_release(recorder->setup.destination);
    flight_log_release(recorder->setup.source);
    if (recorder->queue) frame_queue_close(recorder->queue);
    event_close(&recorder->wake);
    encoder_free(&recorder->encoder);
}
