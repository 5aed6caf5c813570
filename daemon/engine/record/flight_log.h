/* The memory of a flight recorder: the encoded blocks of a world's last frames, with references to their
 * levels. It drops the oldest frames in groups, each of which starts with a keyframe.
 *
 * Ownership: it is reference counted, and so are its blocks, so that a snapshot copies only pointers.
 * Threads:   one recorder fills it, and any threads may take snapshots. */
#pragma once
#include "daemon/engine/record/frame_queue.h"
#include "shm/base/array.h"

struct flight_log;

struct flight_block {
    struct flight_block *next;
    _Atomic uint32_t reference_count;
    uint32_t cost_bytes; /* beyond its size */
    bool is_key;
    float dt;                 /* 0 for a gap or a refused frame */
    struct blob_list *levels; /* a reference, or NULL */
    size_t size_bytes;
    unsigned char bytes[];
};

/* Returns NULL without memory. The next two accept NULL. */
struct flight_log *flight_log_create(uint32_t seconds, uint32_t mib);
struct flight_log *flight_log_retain(struct flight_log *log);
void flight_log_release(struct flight_log *log);

uint64_t flight_log_limit_bytes(const struct flight_log *log);

/* ---- For the recorder that fills it */

/* Names the queue that its frames come from. Set it to NULL before closing that queue. */
void flight_log_set_queue(struct flight_log *log, struct frame_queue *queue);

/* Keeps a frame or a gap, and ignores other blocks. `orphan_bytes` is the count of fanout_orphans, which it
 * keeps low. Returns false without memory. */
bool flight_log_add(struct flight_log *log, const void *block, size_t size_bytes, struct blob_list *levels,
                    uint64_t orphan_bytes);

/* Whether the newest group has grown too large to be dropped as one. */
bool flight_log_wants_keyframe(const struct flight_log *log, uint64_t orphan_bytes);

/* ---- For a reader */

/* Waits up to a few seconds for the frames that the world has begun, and then fills an empty array with
 * references to the blocks. Returns false without memory. */
bool flight_log_snapshot(struct flight_log *log, struct array *blocks);
void flight_snapshot_free(struct array *blocks);
