/* One process's part in a world: its ring and its levels.
 *
 * Threads: the event loop creates it. While it is in a member list, it belongs to the thread that runs the
 * world. Trust:   none in the ring. An invalid frame gets an error in its report, and a corrupt cursor ends
 * the member. */
#pragma once
#include "daemon/level/client_levels.h"
#include "shm/ring/segment.h"

/* These are called on whichever thread is running the world, and must not block. */
struct member_listener {
    void (*solved)(void *context);  /* the fence has moved, and the game asked to be woken */
    void (*corrupt)(void *context); /* the cursor was impossible, and no more frames will be read */
    void *context;
};

struct member {
    /* The creator sets these. */
    struct ring ring;
    struct ring_progress progress;
    struct client_levels *levels; /* borrowed */
    uint64_t last_level_id;       /* a frame that names a missing level with an id up to this waits for it */
    uint32_t pid;
    uint32_t wanted_members; /* that the world's first frame waits for */
    struct member_listener listener;

    struct segment segments[RING_SEGMENT_COUNT];
    bool is_established; /* it has had a valid frame, so its dt and level prevail over a new member's */
    bool is_lagging;     /* it has missed a frame, and is not waited for until it submits again */
    bool is_corrupt;
    struct work_item *on_removed; /* the member list manages this */
};

/* Copies the setup and maps its ring. The descriptors have passed segment_check, and are borrowed. Returns
 * NULL without memory. */
struct member *member_create(const struct member *setup, const int segment_fds[RING_SEGMENT_COUNT],
                             struct error *error);

/* This is slow for a large ring. Accepts NULL. */
void member_destroy(struct member *member);

enum member_readiness { MEMBER_IDLE, MEMBER_AWAITS_LEVEL, MEMBER_READY };

/* Copies the header of the member's next frame, unless the member is idle. */
enum member_readiness member_poll(struct member *member, struct frame_header *header);

/* Checks dt, and that the counts fit the ring. The records are checked later. */
bool member_check_header(const struct member *member, const struct frame_header *header, struct error *error);

/* Moves the fence past the next frame, whose report has been written. */
void member_advance(struct member *member);
