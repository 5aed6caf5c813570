/* Carries copies of a world's frames to those who record it. Each has a feed, which is a bounded queue: one
 * that is full misses frames, and never holds up the world or another feed. All share one copy of a frame.
 *
 * Ownership: the world and each feed hold the tap, so a feed may outlive its world.
 * Threads:   any. The lock is held only to move pointers. */
#pragma once
#include <stdalign.h>

#include "daemon/level/blueprint.h"
#include "shm/recording/format.h"

struct feed;
struct tap;

/* The copy of one frame. */
struct take {
    struct recording_frame frame; /* its arrays are in `bytes` */
    struct blueprint *level;      /* held; may be NULL */
    bool is_only_watched; /* by live feeds, which read only its members, obstacles, agents and results */

    /* The tap's own. */
    struct take *next_spare;
    size_t room_bytes;
    uint32_t holder_count;

    alignas(64) unsigned char bytes[];
};

/* Points its arrays into its bytes, and gives their size. Without a take it only measures. */
size_t take_lay_out(const struct recording_frame *sources, struct take *take);

/* ---- For the world */

/* NULL if there is no memory. */
struct tap *tap_create(void);

/* Gives up any frame that is claimed, and ends every feed once that is empty. Takes NULL. */
void tap_close(struct tap *tap);

/* Costs one load. */
bool tap_has_feeds(const struct tap *tap);

/* Asks each feed whether it wants a frame of that size. NULL if none can have it. */
struct take *tap_claim(struct tap *tap, size_t size_bytes, uint64_t now_ns);

/* Follows each claim, even one that gave NULL. */
void tap_deliver(struct tap *tap, uint64_t tick);

/* ---- For a recorder */

struct feed_terms {
    uint64_t interval_ns; /* between frames; 0: every frame */
    uint32_t max_frames;  /* 0: no limit */
    size_t queue_bytes;   /* the most that it holds, unless that is less than two frames; 0: 256 MiB */
    bool is_live;         /* it gets fresh frames rather than a backlog, and fewer if they are large */
    /* Called under the lock, when there is news after FEED_EMPTY. */
    void (*wake)(void *context);
    void *context;
};

/* The world must still hold the tap. NULL if there is no memory. */
struct feed *feed_open(struct tap *tap, const struct feed_terms *terms);
void feed_close(struct feed *feed);

/* It ends after the frames that it has, and the one that is being solved. */
void feed_stop(struct feed *feed);

/* Whether no more frames will be claimed for it. */
bool feed_is_ending(struct feed *feed);

struct parcel {
    struct recorded_gap missed; /* before the take; all zero if none were */
    struct take *take;          /* NULL after a last gap */
};

enum feed_outcome { FEED_PARCEL, FEED_EMPTY, FEED_ENDED };

/* The parcel stays first in the feed until feed_pop. */
enum feed_outcome feed_peek(struct feed *feed, struct parcel *parcel);
void feed_pop(struct feed *feed);
