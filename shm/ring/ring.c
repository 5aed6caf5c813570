#include "shm/ring/ring.h"

#include <string.h>

void *ring_array(const struct ring *ring, enum section_kind kind, uint64_t sequence) {
    const struct section *section = layout_section(&ring->layout, kind);
    if (!section->kind) return NULL;
    const uint64_t slot = (sequence - 1) % ring->layout.slot_count;
    return ring->bases[section->segment] + section->offset + slot * section->slot_stride;
}

static struct ring_cursor *cursor_of(const struct ring *ring) { return ring_array(ring, SECTION_CURSOR, 1); }
static struct ring_fence *fence_of(const struct ring *ring) { return ring_array(ring, SECTION_FENCE, 1); }

/* How much of a growing record both sides know. */
static size_t common_bytes(const struct ring *ring, enum section_kind kind, size_t own_bytes) {
    const size_t laid_out_bytes = layout_section(&ring->layout, kind)->record_bytes;
    return laid_out_bytes < own_bytes ? laid_out_bytes : own_bytes;
}

void ring_submit(const struct ring *ring, uint64_t sequence, const struct frame_header *header) {
    memcpy(ring_array(ring, SECTION_FRAME_HEADER, sequence), header,
           common_bytes(ring, SECTION_FRAME_HEADER, sizeof *header));
    atomic_store_explicit(&cursor_of(ring)->submitted, sequence, memory_order_release);
}

/* The fence and wants_wake are sequentially consistent. Each side stores one and then loads the other, so
 * either the producer sees the fence or the consumer sees the wish, and no wake-up is lost. */
uint64_t ring_solved(const struct ring *ring) { return atomic_load(&fence_of(ring)->solved); }

void ring_ask_for_wake(const struct ring *ring, bool wanted) {
    atomic_store(&cursor_of(ring)->wants_wake, wanted);
}

struct ring_standing ring_standing(const struct ring *ring) {
    struct ring_standing standing = {.solved = ring_solved(ring), .tick = atomic_load(&fence_of(ring)->tick)};
    const struct frame_report *next = ring_array(ring, SECTION_REPORT, standing.solved + 1);
    if (next->sequence == standing.solved + 1) standing.pending_tick = next->tick;
    if (standing.solved == 0) return standing;
    const struct frame_report *last = ring_array(ring, SECTION_REPORT, standing.solved);
    standing.has_results = last->refusal == 0;
    return standing;
}

void ring_write_report(const struct ring *ring, uint64_t sequence, const struct frame_report *report) {
    memcpy(ring_array(ring, SECTION_REPORT, sequence), report,
           common_bytes(ring, SECTION_REPORT, sizeof *report));
}

/* Only a later daemon's client reads the mark, so it is enough that the compiler keeps it in its place. */
void ring_mark_output(const struct ring *ring, uint64_t sequence, bool complete) {
    struct frame_report *report = ring_array(ring, SECTION_REPORT, sequence);
    if (common_bytes(ring, SECTION_REPORT, sizeof *report) <
        offsetof(struct frame_report, sequence) + sizeof sequence)
        return;
    atomic_signal_fence(memory_order_seq_cst);
    report->sequence = complete ? sequence : 0;
    atomic_signal_fence(memory_order_seq_cst);
}

void ring_commit_tick(const struct ring *ring, uint64_t tick) {
    if (common_bytes(ring, SECTION_FENCE, sizeof(struct ring_fence)) > offsetof(struct ring_fence, tick))
        atomic_store(&fence_of(ring)->tick, tick);
}

bool ring_move_fence(const struct ring *ring, uint64_t sequence) {
    atomic_store(&fence_of(ring)->solved, sequence);
    return atomic_load(&cursor_of(ring)->wants_wake) != 0;
}

enum ring_outcome ring_take(const struct ring *ring, uint64_t solved, struct frame_header *header) {
    /* A cursor behind the fence wraps round to a huge backlog. */
    const uint64_t backlog = atomic_load_explicit(&cursor_of(ring)->submitted, memory_order_acquire) - solved;
    if (backlog == 0) return RING_EMPTY;
    if (backlog > ring->layout.slot_count) return RING_BROKEN;
    ring_read_header(ring, solved + 1, header);
    return RING_TAKEN;
}

void ring_read_header(const struct ring *ring, uint64_t sequence, struct frame_header *header) {
    /* Volatile, or the compiler might drop the copy and read a checked field a second time. */
    const volatile uint32_t *shared = ring_array(ring, SECTION_FRAME_HEADER, sequence);
    uint32_t words[sizeof *header / sizeof(uint32_t)] = {0};
    const size_t word_count = common_bytes(ring, SECTION_FRAME_HEADER, sizeof *header) / sizeof *words;
    for (size_t i = 0; i < word_count; i++) words[i] = shared[i];
    memcpy(header, words, sizeof *header);
}
