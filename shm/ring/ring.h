/* The ring of slots that carries frames, in order, from one game to the solver, and their results back.
 * Frames are numbered by a sequence that starts at 1, and frame n is in slot (n - 1) mod slot_count. Its
 * input arrays may be those of an earlier slot, so that a game can go on with them instead of copying them.
 *
 * The ring lies in two segments. The input segment holds the cursor, which counts the submitted frames, and
 * each slot's header and input arrays. The output segment holds the fence, which counts the solved frames,
 * and each slot's report and output arrays. Both sides compute the same layout from the slot count and the
 * capacities.
 *
 * Ownership: borrows its mappings, which must outlive it. Never allocates.
 * Threads:   one producer (the game) and one consumer (the solver). Neither blocks.
 * Trust:     the game can rewrite any byte at any time, so the consumer copies first and checks the copy, and
 *            keeps its own count of solved frames rather than read the fence back. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>

#include "shm/ring/frame_arrays.h"

/* Processors fetch cache lines in pairs, so data that different threads write is kept two lines apart. */
enum { MIN_RING_SLOTS = 2, MAX_RING_SLOTS = 64, RING_ALIGNMENT = 128 };

/* A frame names this many levels in jostle_frame.levels, and one more in jostle_frame.level. */
enum { MAX_LISTED_LEVELS = 1024, MAX_FRAME_LEVELS = MAX_LISTED_LEVELS + 1 };

enum ring_segment { RING_INPUT, RING_OUTPUT, RING_SEGMENT_COUNT };

struct frame_header {
    uint64_t game_tick;
    uint32_t flags;       /* JOSTLE_FRAME_* */
    uint32_t level_count; /* in ring_level_ids */
    float dt;
    struct record_counts counts; /* those of output arrays are ignored */
    uint32_t input_lag; /* its input arrays are this many slots before its own, modulo the slot count */
};

struct frame_report {
    uint64_t sequence; /* in a shared world: equals the frame's sequence once the slot's output is complete */
    uint64_t tick, hash, input_hash;
    uint64_t solve_ns, phase_ns[PHASE_COUNT];
    struct record_counts counts;
    uint32_t rejected_count, resting_count, member_count;
    uint32_t flags; /* JOSTLE_OUTPUT_* */
    int32_t status; /* a jostle_status. After an error the frame has no results, and the text says why. */
    char text[180];
};

struct ring_input {
    _Atomic uint64_t submitted;  /* the cursor; its release publishes the slot's input */
    _Atomic uint32_t wants_wake; /* not 0: the game wants to be woken when the fence moves */
    struct {
        alignas(RING_ALIGNMENT) struct frame_header header;
    } slots[];
};

struct ring_output {
    _Atomic uint64_t solved; /* the fence; its release publishes the slot's output, and frees its input */
    _Atomic uint64_t tick;   /* in a shared world: the last frame whose reports are written for all members */
    struct {
        alignas(RING_ALIGNMENT) struct frame_report report;
    } slots[];
};
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "processes cannot share an atomic that takes a lock");

struct ring_region {
    uint64_t offset, slot_stride;
};

struct ring {
    uint32_t slot_count;
    struct record_counts capacity;
    struct ring_region arrays[ARRAY_COUNT];
    struct ring_region level_ids; /* in the input segment */
    struct ring_region changes;   /* in the output segment; see struct frame */
    uint64_t segment_bytes[RING_SEGMENT_COUNT];
    unsigned char *bases[RING_SEGMENT_COUNT];
};

/* Computes everything but the bases, which the caller sets once it has mapped the segments. */
struct ring ring_layout(uint32_t slot_count, const struct record_counts *capacity);

static inline struct ring_input *ring_input(const struct ring *ring) {
    return (void *)ring->bases[RING_INPUT];
}
static inline struct ring_output *ring_output(const struct ring *ring) {
    return (void *)ring->bases[RING_OUTPUT];
}

static inline uint32_t ring_slot(const struct ring *ring, uint64_t sequence) {
    return (uint32_t)((sequence - 1) % ring->slot_count);
}

static inline struct frame_report *ring_report(const struct ring *ring, uint64_t sequence) {
    return &ring_output(ring)->slots[ring_slot(ring, sequence)].report;
}

/* Returns the array in a sequence's own slot, or NULL if its capacity is 0. */
void *ring_array(const struct ring *ring, enum frame_array array, uint64_t sequence);

/* Returns the ids of a frame's levels, which are always in its own slot. */
volatile uint64_t *ring_level_ids(const struct ring *ring, uint64_t sequence);

/* Returns a private copy of the frame's header. */
struct frame_header ring_read_header(const struct ring *ring, uint64_t sequence);

/* Points a frame at the arrays of its slot. */
struct frame ring_frame(const struct ring *ring, const struct frame_header *header, uint64_t sequence);

/* ---- The producer's side */

void ring_submit(const struct ring *ring, uint64_t sequence, const struct frame_header *header);
uint64_t ring_solved(const struct ring *ring);

/* Before sleeping, ask for a wake-up and then look at ring_solved once more. */
void ring_ask_for_wake(const struct ring *ring, bool wanted);

/* What a restarted daemon must know to continue where the previous one stopped. */
struct ring_progress {
    uint64_t solved, tick;
    uint64_t unpublished_tick; /* not 0: the next frame's output is already complete, and has this tick */
    uint32_t has_results;      /* 1 if the last solved frame did not fail */
    uint32_t padding;
};
struct ring_progress ring_progress(const struct ring *ring);

/* ---- The consumer's side */

enum ring_outcome { RING_EMPTY, RING_HAS_FRAME, RING_CORRUPT /* the cursor has an impossible value */ };

/* Copies the header of the frame after `solved`, if the game has submitted it. */
enum ring_outcome ring_peek(const struct ring *ring, uint64_t solved, struct frame_header *header);

/* After its report is written, a frame ends with these steps, in this order. A shared world takes each step
 * for all members before the next step. After a crash at any point the frame is therefore either complete for
 * all members, or can be solved again for all. A private world needs only the last step, which returns
 * whether the game wants to be woken. */
void ring_set_output_complete(const struct ring *ring, uint64_t sequence, bool is_complete);
void ring_commit_tick(const struct ring *ring, uint64_t tick);
bool ring_move_fence(const struct ring *ring, uint64_t sequence);
