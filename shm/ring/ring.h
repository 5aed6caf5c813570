/* Carries frames, in order, from one game to the daemon, and their results back. Frame n, counted from 1, is
 * in slot (n - 1) mod slot_count.
 *
 * Ownership: borrows its mappings, which must outlive it. Never allocates.
 * Threads:   one producer (the game) and one consumer (the daemon). Neither blocks.
 * Trust:     the game can rewrite any byte at any time, so the consumer copies first and checks the copy, and
 *            keeps its own count rather than read the fence back. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/ring/layout.h"

/* These four records are shared, and grow only at the end. The layout has the size that the client knows. */
struct ring_cursor {
    _Atomic uint64_t submitted;  /* its release publishes the slot's input */
    _Atomic uint32_t wants_wake; /* not 0: send MESSAGE_SOLVED when the fence moves */
    uint32_t reserved;
};

struct ring_fence {
    _Atomic uint64_t solved; /* its release publishes the slot's output, and frees its input */
    _Atomic uint64_t tick;   /* of a named world: its last frame whose reports are all written */
};

struct frame_header {
    float dt;
    uint32_t agent_count, profile_count;
    uint32_t reserved;
    uint32_t obstacle_count, push_count, blast_count, query_count;
    uint64_t level_id; /* 0: none */
};

struct frame_report {
    uint64_t tick, hash;
    uint32_t agent_count, rejected_count;
    uint32_t member_count, flags;
    uint64_t solve_ns, register_ns, gather_ns, substep_ns, writeback_ns;
    int32_t refusal; /* a jostle_status; if not 0: the frame has no results, and the text says why */
    char text[180];
    uint64_t query_ns;
    uint32_t query_count, event_count;
    uint64_t sequence; /* in a named world: set once the slot's output is complete */
};

_Static_assert(sizeof(struct ring_cursor) == 16 && sizeof(struct ring_fence) == 16, "shared layout moved");
_Static_assert(sizeof(struct frame_header) == 40, "shared layout moved");
_Static_assert(sizeof(struct frame_report) == 280 && offsetof(struct frame_report, refusal) == 72,
               "shared layout moved");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "processes cannot share an atomic that takes a lock");

struct ring {
    struct layout layout;
    unsigned char *bases[SEGMENT_COUNT];
};

/* The section's array in the slot of that frame, or NULL if the ring has no such section. */
void *ring_array(const struct ring *ring, enum section_kind kind, uint64_t sequence);

/* ---- The producer's side */

void ring_submit(const struct ring *ring, uint64_t sequence, const struct frame_header *header);
uint64_t ring_solved(const struct ring *ring);

/* What a new daemon must know to go on where the last one stopped. */
struct ring_standing {
    uint64_t solved;
    uint64_t tick;         /* as in the fence */
    uint64_t pending_tick; /* not 0: the next frame's output is complete, and is of this tick */
    bool has_results;      /* the frame solved last was not refused */
};
struct ring_standing ring_standing(const struct ring *ring);

/* Before sleeping, ask for a wake-up and then look at ring_solved once more. */
void ring_ask_for_wake(const struct ring *ring, bool wanted);

/* ---- The consumer's side */

enum ring_outcome { RING_EMPTY, RING_TAKEN, RING_BROKEN /* the cursor is impossible */ };

/* Copies the header of the frame that follows the one solved last. */
enum ring_outcome ring_take(const struct ring *ring, uint64_t solved, struct frame_header *header);

void ring_read_header(const struct ring *ring, uint64_t sequence, struct frame_header *header);

/* A frame ends with these, in this order. A named world takes each step for all its members before the next,
 * so that a crash at any point leaves a frame that is either done for all or can be done again for all. A
 * private one needs only the first and the last, which returns whether the producer wants waking. */
void ring_write_report(const struct ring *ring, uint64_t sequence, const struct frame_report *report);
void ring_mark_output(const struct ring *ring, uint64_t sequence, bool complete);
void ring_commit_tick(const struct ring *ring, uint64_t tick);
bool ring_move_fence(const struct ring *ring, uint64_t sequence);
