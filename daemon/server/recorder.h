/* One recording: a feed of a world's frames, and the work of coding, compressing and writing them.
 *
 * Threads: opened on the event loop, then run and closed by a thread of its own. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/record/reserve.h"
#include "daemon/engine/record/tap.h"
#include "shm/protocol/protocol.h"
#include "shm/recording/encoder.h"

struct recorder_setup {
    struct tap *tap;
    struct recorded_world world;
    struct record_request request;
    size_t queue_bytes;
    int file, line;
};

struct recorder {
    struct recorder_setup setup;
    struct feed *feed;
    int bell;
    bool is_told_to_stop;
    struct outlet outlet;
    struct reserve reserve;
    struct ZSTD_CCtx_s *zstd;
    int zstd_level;
    uint64_t last_frame_ns;
    struct encoder encoder;
    struct record_news news;
    uint64_t news_due_ns;
};

/* The world's next frame is its first. False, with errno. The descriptors stay the caller's. */
bool recorder_open(struct recorder *recorder, const struct recorder_setup *setup);

/* Returns when the recording has ended, with its last news, which it has not sent. */
struct record_news recorder_run(struct recorder *recorder);

void recorder_close(struct recorder *recorder);
