#include "shm/ring/ring.h"

#include <string.h>

static enum ring_segment segment_of(enum frame_array array) {
    return array_is_input(array) ? RING_INPUT : RING_OUTPUT;
}

static struct ring_region add_region(struct ring *ring, enum ring_segment segment, uint64_t size_bytes) {
    const struct ring_region region = {ring->segment_bytes[segment],
                                       (size_bytes + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT};
    ring->segment_bytes[segment] += ring->slot_count * region.slot_stride;
    return region;
}

struct ring ring_layout(uint32_t slot_count, const struct record_counts *capacity) {
    struct ring ring = {.slot_count = slot_count, .capacity = *capacity};
    ring.segment_bytes[RING_INPUT] =
        sizeof(struct ring_input) + slot_count * sizeof *ring_input(&ring)->slots;
    ring.segment_bytes[RING_OUTPUT] =
        sizeof(struct ring_output) + slot_count * sizeof *ring_output(&ring)->slots;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        ring.arrays[array] = add_region(&ring, segment_of(array), array_bytes(capacity, array));
    ring.level_ids = add_region(&ring, RING_INPUT, MAX_FRAME_LEVELS * sizeof(uint64_t));
    ring.changes = add_region(&ring, RING_OUTPUT, capacity->agents);
    return ring;
}

static void *region_in_slot(const struct ring *ring, enum ring_segment segment, struct ring_region region,
                            uint64_t sequence) {
    if (region.slot_stride == 0) return NULL;
    return ring->bases[segment] + region.offset + ring_slot(ring, sequence) * region.slot_stride;
}

void *ring_array(const struct ring *ring, enum frame_array array, uint64_t sequence) {
    return region_in_slot(ring, segment_of(array), ring->arrays[array], sequence);
}

volatile uint64_t *ring_level_ids(const struct ring *ring, uint64_t sequence) {
    return region_in_slot(ring, RING_INPUT, ring->level_ids, sequence);
}

struct frame_header ring_read_header(const struct ring *ring, uint64_t sequence) {
    /* Without volatile, the compiler could drop the copy and read a checked field from shared memory again.
     */
    const volatile uint32_t *shared = (void *)&ring_input(ring)->slots[ring_slot(ring, sequence)].header;
    struct frame_header header;
    uint32_t words[sizeof header / sizeof(uint32_t)] = {0};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = shared[i];
    memcpy(&header, words, sizeof header);
    return header;
}

struct frame ring_frame(const struct ring *ring, const struct frame_header *header, uint64_t sequence) {
    struct frame frame = {.dt = header->dt,
                          .flags = header->flags,
                          .game_tick = header->game_tick,
                          .sequence = sequence,
                          .result_copies = ring->slot_count};
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        frame.counts.of[array] = array_is_input(array) ? header->counts.of[array] : ring->capacity.of[array];
    const uint64_t input_sequence = sequence + ring->slot_count - header->input_lag % ring->slot_count;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        frame.arrays[array] = ring_array(ring, array, array_is_input(array) ? input_sequence : sequence);
    frame.changes = region_in_slot(ring, RING_OUTPUT, ring->changes, sequence);
    return frame;
}

/* ---- The producer's side */

void ring_submit(const struct ring *ring, uint64_t sequence, const struct frame_header *header) {
    ring_input(ring)->slots[ring_slot(ring, sequence)].header = *header;
    atomic_store_explicit(&ring_input(ring)->submitted, sequence, memory_order_release);
}

/* The fence and wants_wake are sequentially consistent. Each side stores one and then loads the other, so
 * either the producer sees the new fence or the consumer sees the request, and no wake-up is lost. */
uint64_t ring_solved(const struct ring *ring) { return atomic_load(&ring_output(ring)->solved); }

void ring_ask_for_wake(const struct ring *ring, bool wanted) {
    atomic_store(&ring_input(ring)->wants_wake, wanted);
}

struct ring_progress ring_progress(const struct ring *ring) {
    struct ring_progress progress = {.solved = ring_solved(ring),
                                     .tick = atomic_load(&ring_output(ring)->tick)};
    const struct frame_report *next = ring_report(ring, progress.solved + 1);
    if (next->sequence == progress.solved + 1) progress.unpublished_tick = next->tick;
    progress.has_results = progress.solved > 0 && ring_report(ring, progress.solved)->status == 0;
    return progress;
}

/* ---- The consumer's side */

enum ring_outcome ring_peek(const struct ring *ring, uint64_t solved, struct frame_header *header) {
    /* If the cursor is behind the fence, the unsigned difference is huge. */
    const uint64_t backlog =
        atomic_load_explicit(&ring_input(ring)->submitted, memory_order_acquire) - solved;
    if (backlog == 0) return RING_EMPTY;
    if (backlog > ring->slot_count) return RING_CORRUPT;
    *header = ring_read_header(ring, solved + 1);
    return RING_HAS_FRAME;
}

/* The game reads the report's sequence only after this process has died, so only the compiler must keep the
 * order of writes. */
void ring_set_output_complete(const struct ring *ring, uint64_t sequence, bool is_complete) {
    atomic_signal_fence(memory_order_seq_cst);
    ring_report(ring, sequence)->sequence = is_complete ? sequence : 0;
    atomic_signal_fence(memory_order_seq_cst);
}

void ring_commit_tick(const struct ring *ring, uint64_t tick) {
    atomic_store(&ring_output(ring)->tick, tick);
}

bool ring_move_fence(const struct ring *ring, uint64_t sequence) {
    atomic_store(&ring_output(ring)->solved, sequence);
    return atomic_load(&ring_input(ring)->wants_wake) != 0;
}
