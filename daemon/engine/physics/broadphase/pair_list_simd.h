/* The format of a batch's pair lists, and an iterator over them. Each block has a header, followed by rows
 * that hold one neighbour slot for each lane. */
#pragma once
#include "daemon/engine/physics/kernels_simd.h"

/* A header takes a whole row, so that no row lies across two cache lines. */
enum { HEADER_WORDS = LANE_COUNT };

/* The first rows need the full test. All the pairs of the rest are simple. */
INLINE uint32_t header_of(uint32_t row_count, uint32_t full_count) { return full_count << 16 | row_count; }
_Static_assert(MAX_NEIGHBOURS < 1 << 16, "a header holds two counts of rows");

struct block_pairs {
    uint32_t slot;
    const uint32_t *first, *first_simple, *end; /* rows of one neighbour for each lane */
    const uint32_t *region;                     /* that holds them, and its AVBD states */
    float *states;
};

/* Stands before the first block. */
INLINE struct block_pairs first_block(const struct batch *batch) {
    return (struct block_pairs){.slot = batch->first_slot - LANE_COUNT,
                                .end = batch->pairs,
                                .region = batch->pairs,
                                .states = batch->pair_states};
}

INLINE bool next_block(const struct batch *batch, struct block_pairs *pairs) {
    pairs->slot += LANE_COUNT;
    if (pairs->slot >= batch->end_slot) return false;
    if (pairs->slot == batch->spill_slot) {
        pairs->end = pairs->region = batch->spilled_pairs;
        pairs->states = batch->spilled_pair_states;
    }
    const uint32_t header = *pairs->end;
    pairs->first = pairs->end + HEADER_WORDS;
    pairs->first_simple = pairs->first + (size_t)(header >> 16) * LANE_COUNT;
    pairs->end = pairs->first + (size_t)(header & UINT16_MAX) * LANE_COUNT;
    return true;
}

/* Field by field: copied whole, it would be loaded in vectors that must wait for its stores. */
INLINE void copy_block_pairs(struct block_pairs *to, const struct block_pairs *from) {
    to->slot = from->slot;
    to->first = from->first;
    to->first_simple = from->first_simple;
    to->end = from->end;
    to->region = from->region;
    to->states = from->states;
}

/* What AVBD keeps for a pair. Forces are lengths, as they would move the pair's reduced mass in a substep.
 * Both agents keep a copy, and work out the same bits for it. */
enum pair_field {
    PAIR_FORCE, /* before either agent is displaced; negative while the pair is apart */
    PAIR_PENALTY,
    PAIR_HESSIAN, /* the pair's term, along its normal, in the agent's Hessian */
    PAIR_SHARE,
    PAIR_NORMAL,
    PAIR_FIELD_END = PAIR_NORMAL + 3
};
_Static_assert((int)PAIR_FIELD_END == (int)PAIR_STATE_FLOATS, "the layout has room for every field");

INLINE float *pair_state(const struct block_pairs *pairs, const uint32_t *list, uint32_t field) {
    return pairs->states + (list - pairs->region) * PAIR_STATE_FLOATS + (size_t)field * LANE_COUNT;
}

INLINE lanes load_state(const struct block_pairs *pairs, const uint32_t *list, uint32_t field) {
    return lanes_load(pair_state(pairs, list, field));
}

#define MAX_FORCE_FIXED 8388608.0f

/* The augmented Lagrangian's force, once the agents' displacements have undone so much of the pair's
 * depth. */
INLINE lanes pair_force(const struct block_pairs *pairs, const uint32_t *list, lanes undone,
                        float fixed_unit) {
    const lanes force = load_state(pairs, list, PAIR_FORCE) - load_state(pairs, list, PAIR_PENALTY) * undone;
    return lanes_at_most(lanes_positive(force), MAX_FORCE_FIXED * fixed_unit);
}

INLINE lanes3 load_displacements(const struct displacement *displacements, const uint32_t *list) {
    lanes parts[4];
    LOAD_ROWS4(displacements, list, parts);
    return (lanes3){parts[0], parts[1], parts[2]};
}
