/* One process's part in a world: its ring and its levels.
 *
 * Threads: made on the event loop. While it is in a roster, it belongs to whichever thread runs the world.
 * Trust:   none in the ring. A bad frame gets a refusal in its report, and a bad cursor ends the member. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "daemon/level/client_levels.h"
#include "daemon/os/janitor.h"
#include "shm/protocol/protocol.h"
#include "shm/ring/ring.h"
#include "shm/ring/segment.h"

/* These are called on whichever thread is solving, and must not block. */
struct member_listener {
    void (*solved)(void *context); /* the fence has moved, and the game asked to hear of it */
    void (*broken)(void *context); /* the cursor was impossible, and no more frames will be taken */
    void *context;
};

struct member_setup {
    struct ring_shape shape;
    struct layout layout; /* came from layout_check with that shape */
    struct ring_standing standing;
    struct holdings *holdings; /* borrowed */
    uint64_t last_level_id;    /* a frame waits for a level with an id up to this */
    uint32_t pid;
    uint32_t wanted_members; /* that the world's first frame waits for */
    struct member_listener listener;
};

struct member {
    struct ring_shape shape;
    struct ring ring;
    struct segment segments[SEGMENT_COUNT];
    struct holdings *holdings;
    uint64_t last_level_id;
    uint32_t pid, wanted_members;
    struct member_listener listener;

    uint64_t solved, pending_tick;
    bool has_results; /* its last frame was not refused */
    bool established; /* some frame of its was not, and so it has a say when members disagree */
    bool lagging;     /* it has missed a frame, and is not waited for until it submits again */
    bool broken;

    struct chore *farewell; /* the roster's */
};

/* The descriptors have passed segment_check, and are borrowed. NULL if the system has not the memory. */
struct member *member_create(const struct member_setup *setup, const int segment_fds[SEGMENT_COUNT],
                             struct error *error);

/* Takes long for a large ring. Takes NULL. */
void member_destroy(struct member *member);

enum member_state { MEMBER_IDLE, MEMBER_AWAITS_LEVEL, MEMBER_READY };

/* Unless it is idle, copies the header of its next frame. */
enum member_state member_look(struct member *member, struct frame_header *header);

/* Whether the header is fit for the ring. The solver checks the records. */
bool member_check_header(const struct member *member, const struct frame_header *header, struct error *error);

/* The queries of its next frame, whose agents the solver has from `first_agent` on. */
struct solver_inquiry member_inquiry(const struct member *member, const struct frame_header *header,
                                     uint32_t first_agent);

/* Moves its fence past the next frame, whose report has been written. */
void member_advance(struct member *member);
