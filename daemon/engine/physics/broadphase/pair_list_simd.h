/* The format of a batch's pair lists, and an iterator over them. Each block of LANE_COUNT agents has a
 * header, followed by rows that hold one neighbour's slot for each lane, padded with the null slot. crowd.h
 * defines the terms. */
#pragma once
#include "daemon/engine/physics/kernels_simd.h"

/* The header is padded to a whole row, so that no row straddles two cache lines. */
enum { HEADER_WORDS = LANE_COUNT };

/* The first full_count rows need the 3D capsule test. The remaining rows hold only simple (2D) pairs. */
enum { HEADER_HAS_MATERIALS = 1 << 15, HEADER_ROW_COUNT = HEADER_HAS_MATERIALS - 1 };

INLINE uint32_t header_of(uint32_t row_count, uint32_t full_count, bool has_materials) {
    return full_count << 16 | (has_materials ? HEADER_HAS_MATERIALS : 0U) | row_count;
}
_Static_assert((int)MAX_NEIGHBOURS <= (int)HEADER_ROW_COUNT, "a header holds two counts of rows");

struct block_pairs {
    uint32_t slot;
    bool has_materials; /* an agent of the block, or a neighbour, has FILTER_HAS_MATERIAL */
    const uint32_t *first, *first_simple, *end; /* rows of one neighbour for each lane */
    const uint32_t *region;                     /* the start of the hot or spill list that holds the rows */
    float *states;                              /* the AVBD state that corresponds to `region` */
};

/* Returns an iterator positioned before the first block. Call next_block to advance it. */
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
    pairs->end = pairs->first + (size_t)(header & HEADER_ROW_COUNT) * LANE_COUNT;
    pairs->has_materials = header & HEADER_HAS_MATERIALS;
    return true;
}

/* True if all the pairs are simple, and none has a material. */
INLINE bool has_only_plain_pairs(const struct block_pairs *pairs) {
    return pairs->first_simple == pairs->first && !pairs->has_materials;
}

/* Copies field by field. A struct copy would use vector loads, which stall on the recent scalar stores. */
INLINE void copy_block_pairs(struct block_pairs *to, const struct block_pairs *from) {
    to->slot = from->slot;
    to->has_materials = from->has_materials;
    to->first = from->first;
    to->first_simple = from->first_simple;
    to->end = from->end;
    to->region = from->region;
    to->states = from->states;
}

/* AVBD's state for one pair. A force is expressed as the relative displacement that it causes in one substep.
 * Each agent of the pair has its own copy, and both compute identical forces. */
enum pair_field {
    PAIR_FORCE,   /* at zero displacement; negative while the pair is apart */
    PAIR_PENALTY, /* the stiffness k */
    PAIR_HESSIAN, /* the coefficient of n n^T in the agent's Hessian */
    PAIR_SHARE,   /* the agent's fraction of the correction */
    PAIR_NORMAL,
    PAIR_FIELD_END = PAIR_NORMAL + 3
};
_Static_assert((int)PAIR_FIELD_END == (int)PAIR_STATE_FLOATS, "PAIR_STATE_FLOATS must match enum pair_field");

INLINE float *pair_state(const struct block_pairs *pairs, const uint32_t *row, uint32_t field) {
    return pairs->states + (row - pairs->region) * PAIR_STATE_FLOATS + (size_t)field * LANE_COUNT;
}

INLINE lanes load_state(const struct block_pairs *pairs, const uint32_t *row, uint32_t field) {
    return lanes_load(pair_state(pairs, row, field));
}

#define MAX_FORCE_FIXED 8388608.0f

/* Returns the augmented Lagrangian's force, max(0, f0 - k * separated), where `separated` is how far the
 * agents' displacements have moved them apart along the normal. */
INLINE lanes pair_force(const struct block_pairs *pairs, const uint32_t *row, lanes separated,
                        float fixed_unit) {
    const lanes force = load_state(pairs, row, PAIR_FORCE) - load_state(pairs, row, PAIR_PENALTY) * separated;
    return lanes_at_most(lanes_max_zero(force), MAX_FORCE_FIXED * fixed_unit);
}

INLINE lanes3 load_displacements(const struct displacement *displacements, const uint32_t *row) {
    lanes xyz[4];
    LOAD_ROWS4(displacements, row, xyz);
    return (lanes3){xyz[0], xyz[1], xyz[2]};
}
