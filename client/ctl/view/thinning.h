/* Chooses the frames that get a snapshot, when they do not all fit in the page. In order of priority, it
 * keeps:
 *
 *   - the pinned frames: the slowest, the one with the highest pressure, the first and the last;
 *   - the next slowest frames, up to an eighth of the snapshots;
 *   - the slowest frame in each window of consecutive frames, where the windows are as short as space allows.
 *
 * Ownership: borrows the timeline. Free it with thinning_free, even after a failure. */
#pragma once
#include "client/ctl/view/timeline.h"

enum { MAX_SNAPSHOTS = 30000, SEGMENT_COUNT = 8, MAX_PINNED = 4 };

/* The state is all that a snapshot needs but its attributes, routes and levels. */
struct snapshot_size {
    uint64_t state_bytes, attribute_bytes;
};

/* Packs a frame on trial. It returns false if memory runs out, and leaves the size unchanged if the frame is
 * damaged. */
struct frame_measurer {
    bool (*measure)(void *context, size_t frame, struct snapshot_size *size);
    void *context;
};

enum frame_priority { PRIORITY_ORDINARY, PRIORITY_SLOW, PRIORITY_PINNED, PRIORITY_COUNT };

struct thinning {
    const struct timeline *timeline;
    uint8_t *priorities; /* an enum frame_priority for each frame */
    struct pinned_frame {
        size_t frame;
        uint64_t size_bytes;
    } pinned[MAX_PINNED];
    size_t pinned_count;
    uint64_t slowest_bytes; /* the size of the slowest frame, even if it does not fit */

    double bytes_per_weight[SEGMENT_COUNT];
    double correction, horizon_bytes; /* the ratio of real sizes to estimates, over about that many bytes */

    /* Of the frames from `next` on. */
    size_t next, preferred_count; /* a preferred frame is slow or pinned */
    double remaining_bytes[PRIORITY_COUNT];
    double window_end;
    size_t chosen_count;
};

/* Some frame must be undamaged. No frame is pinned if none fits. Returns false if memory runs out. */
bool thinning_begin(struct thinning *thinning, const struct timeline *timeline,
                    struct frame_measurer measurer, uint64_t free_bytes);
void thinning_free(struct thinning *thinning);

struct chosen_frame {
    size_t frame;
    bool is_pinned;
    uint64_t pinned_bytes;   /* nothing may use this much of the free space, which later frames need */
    uint64_t reserved_bytes; /* the frame should be omitted unless it leaves this much free */
};

/* Returns false at the end. Frames come in order. */
bool thinning_next(struct thinning *thinning, uint64_t free_bytes, struct chosen_frame *chosen);

/* Corrects the estimates by what a snapshot really took, with its routes and levels. */
void thinning_observe(struct thinning *thinning, size_t frame, uint64_t used_bytes);
