/* The format of a block's side rows, which events.h describes. A row keeps its strongest contact in three
 * words a lane, because every substep reads and writes all the rows. */
#pragma once
#include "daemon/engine/physics/events/events.h"
#include "daemon/engine/physics/kernels_simd.h"

enum { SIDE_ROW_WORDS = SIDE_FIELD_COUNT * LANE_COUNT };

struct side_rows {
    uint32_t *first;
    uint32_t count;
};

INLINE struct side_rows side_rows_of(const struct crowd *crowd, uint32_t slot) {
    const struct event_batch *batch = &crowd->events.batches[slot / TASK_SLOTS];
    const uint16_t *firsts = &batch->first_rows[slot % TASK_SLOTS / LANE_COUNT];
    return (struct side_rows){batch->side_rows + (size_t)firsts[0] * SIDE_ROW_WORDS,
                              (uint32_t)(firsts[1] - firsts[0])};
}

INLINE uint32_t *side_row(const struct side_rows *rows, uint32_t index) {
    return rows->first + (size_t)index * SIDE_ROW_WORDS;
}

INLINE uint32_t *side_field(uint32_t *row, enum side_field field) { return row + (size_t)field * LANE_COUNT; }
INLINE words load_side(uint32_t *row, enum side_field field) { return words_load(side_field(row, field)); }
INLINE void store_side(uint32_t *row, enum side_field field, words value) {
    words_store(side_field(row, field), value);
}

/* Keeps the high half of each float, which is within 1% of it. That is enough for a contact's strength, and
 * for the distance that the agent had moved in the frame. */
INLINE words pack_halves(lanes high, lanes low) {
    return (lanes_bits(high) & 0xffff0000U) | lanes_bits(low) >> 16;
}
INLINE lanes high_half(words packed) { return words_as_lanes(packed & 0xffff0000U); }
INLINE lanes low_half(words packed) { return words_as_lanes(packed << 16); }

/* A horizontal unit vector is stored as its smaller component. The lowest bit says whether that is x, and the
 * next holds the sign of the other component. */
INLINE words pack_normal(lanes3 normal) {
    const words is_x = lanes_less(lanes_abs(normal.x), lanes_abs(normal.y));
    const words smaller = lanes_bits(lanes_select(is_x, normal.x, normal.y)),
                larger = lanes_bits(lanes_select(is_x, normal.y, normal.x));
    return (smaller & ~3U) | (larger >> 30 & 2U) | (is_x & 1U);
}

INLINE lanes3 unpack_normal(words packed) {
    const lanes smaller = words_as_lanes(packed & ~3U);
    const lanes larger =
        words_as_lanes(lanes_bits(lanes_sqrt(1.0f - smaller * smaller)) | (packed & 2U) << 30);
    const words is_x = words_have(packed, 1U);
    return (lanes3){lanes_select(is_x, smaller, larger), lanes_select(is_x, larger, smaller), lanes_zero()};
}
