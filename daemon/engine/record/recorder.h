/* Writes one recording: takes a world's frames from a queue, encodes them, and writes them to a descriptor.
 * It stops before it fills the file system. The daemon and the embedded library both record through it.
 *
 * A flight recorder writes to a flight log instead. Saving that log is a recording of its own, which takes
 * its frames from there and not from a queue.
 *
 * Threads: any may open it. One thread of its own then runs it, since the descriptor can block for ever. */
#pragma once
#include "daemon/engine/record/flight_log.h"
#include "shm/recording/encoder.h"

enum recorder_event {
    RECORDER_STARTED,   /* the descriptor is usable, and a file has its first block */
    RECORDER_FIRST_GAP, /* frames have been lost for the first time */
    RECORDER_ADVANCED,  /* an entry of the queue has been written */
};

struct recorder_setup {
    /* It reads the fan-out or else `source`, and writes to `destination` or else the descriptor. The recorder
     * takes references to the logs. */
    struct frame_fanout *fanout;
    struct flight_log *source, *destination;
    struct recorded_world world; /* its max_rate limits the frames that are recorded */
    int fd;                      /* borrowed */
    int stop_fd;                 /* borrowed, or -1. The recording stops when it becomes readable. */
    bool is_results_only, is_live;
    uint32_t max_frames; /* 0: no limit */
    size_t queue_bytes;  /* 0: the default */
    /* May be NULL. As in struct recording_sink, but it should prefer speed to size if `prefers_speed`. */
    size_t (*compress)(void *context, bool prefers_speed, void *to, size_t capacity_bytes, const void *from,
                       size_t size_bytes);
    void (*notify)(void *context, enum recorder_event event); /* may be NULL */
    void *context;
};

/* Returns the limit of the flight log that it fills or saves, or 0. */
static inline uint64_t recorder_log_bytes(const struct recorder_setup *setup) {
    return flight_log_limit_bytes(setup->source) + flight_log_limit_bytes(setup->destination);
}

struct recorder {
    struct recorder_setup setup;
    struct frame_queue *queue; /* NULL without a fan-out */
    struct blob_list *levels;  /* borrowed: those of the frame that is being written */
    struct event wake;
    struct output output;
    struct encoder encoder;
    uint64_t frame_count, lost_count;
    uint64_t last_frame_ns;
    bool prefers_speed;
    uint64_t credit_bytes; /* how much may be written before the free space is measured again */
    const char *shortage;  /* NULL, or the lack of space that has stopped the recording */
};

/* The world's next frame will be the recording's first. Returns false, with errno, on failure. */
bool recorder_open(struct recorder *recorder, const struct recorder_setup *setup);

/* Returns when the recording has ended. A bad descriptor is JOSTLE_E_INVALID. A failed write is
 * JOSTLE_E_STORAGE, and the text is then only the cause, such as "No space left on device". */
bool recorder_run(struct recorder *recorder, struct error *error);

void recorder_close(struct recorder *recorder);
