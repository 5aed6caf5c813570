/* Carries copies of a world's frames to its recorders. The world has one fan-out, and each recorder has a
 * bounded queue on it. A full queue loses frames, so it never delays the world or another queue. The queues
 * share one reference-counted copy of each frame.
 *
 * Ownership: the world and each queue hold a reference to the fan-out, so a queue may outlive its world.
 * Threads:   any. The lock is held only to move pointers. */
#pragma once
#include <stdalign.h>

#include "daemon/engine/level_blob.h"
#include "shm/recording/format.h"

struct frame_fanout;
struct frame_queue;

struct frame_copy {
    struct recording_frame frame; /* its arrays are in `bytes` */
    struct blob_list *levels;     /* a reference, or NULL */
    bool is_results_only; /* only live queues want it, so it needs only what FRAME_RESULTS_ONLY stores */

    /* The fan-out manages these. */
    struct frame_copy *next_spare;
    size_t capacity_bytes;
    uint32_t reference_count;

    alignas(64) unsigned char bytes[];
};

/* ---- For the world */

/* Returns NULL without memory. */
struct frame_fanout *fanout_create(void);

/* Discards a frame that is begun. Each queue ends once it is empty. Accepts NULL. */
void fanout_close(struct frame_fanout *fanout);

/* Costs one atomic load. */
bool fanout_has_queues(const struct frame_fanout *fanout);

/* Counts the blobs that the game has destroyed, and that only this world's recorders keep alive. No quota
 * counts those any more, so a queue with a backlog loses frames while there are too many. */
struct byte_counter *fanout_orphans(const struct frame_fanout *fanout);

/* Returns a reference to the levels of the last frame that was queued, or NULL. */
struct blob_list *fanout_last_levels(struct frame_fanout *fanout);

/* Asks each queue whether it wants a frame of that size. Returns memory for the copy, or NULL if none does.
 */
struct frame_copy *fanout_begin_frame(struct frame_fanout *fanout, size_t size_bytes, uint64_t now_ns);

/* Gives the copy up, for lack of memory. Returns NULL. */
struct frame_copy *fanout_lose_frame(struct frame_fanout *fanout);

/* Adds the copy to the queues. It must follow every fanout_begin_frame, even one that returned NULL. */
void fanout_end_frame(struct frame_fanout *fanout, uint64_t tick);

/* ---- For a recorder */

struct queue_options {
    uint64_t interval_ns;  /* between frames; 0: every frame */
    uint32_t max_frames;   /* 0: no limit */
    size_t capacity_bytes; /* 0: 256 MiB. A queue always has space for two frames. */
    bool is_live;          /* it skips frames rather than build a backlog, and gets fewer if they are large */
    /* Is called, under the lock, at the first change after frame_queue_peek has returned QUEUE_EMPTY. */
    void (*wake)(void *context);
    void *context;
};

/* The world must not have closed the fan-out. Returns NULL without memory. */
struct frame_queue *frame_queue_open(struct frame_fanout *fanout, const struct queue_options *options);
void frame_queue_close(struct frame_queue *queue);

/* The queue ends after the frames that it has, and the one that is being solved. */
void frame_queue_stop(struct frame_queue *queue);
bool frame_queue_is_stopped(struct frame_queue *queue);

/* Counts the frames that it has ever taken, including one that is being solved. */
uint64_t frame_queue_accepted_count(struct frame_queue *queue);

struct queue_entry {
    struct recorded_gap lost; /* the frames that were lost before this one; all zero if none were */
    struct frame_copy *copy;  /* NULL if the queue ends with lost frames */
};

enum queue_state { QUEUE_HAS_ENTRY, QUEUE_EMPTY, QUEUE_ENDED };

/* The entry stays at the front until frame_queue_pop. */
enum queue_state frame_queue_peek(struct frame_queue *queue, struct queue_entry *entry);
void frame_queue_pop(struct frame_queue *queue);
