/* A level's copy of a heightfield, and the pyramid of its heights by which sweeps skip most of it. */
#pragma once
#include "daemon/engine/physics/level.h"
#include "daemon/engine/physics/rules.h"

/* A block of rank r is 2^r cells on a side. The pyramid holds those from FIELD_FIRST_RANK to the field's
 * top_rank, where one block covers all. */
enum { FIELD_FIRST_RANK = 2 };

/* Along a side with so many samples. */
static inline uint32_t field_blocks(uint32_t samples, uint32_t rank) { return ((samples - 2) >> rank) + 1; }

static inline struct height_range field_block_heights(const struct field *field, uint32_t rank,
                                                      uint32_t column, uint32_t row) {
    return field->pyramid[field->rank_starts[rank] + row * field_blocks(field->columns, rank) + column];
}

/* These take a checked heightfield. The memory is aligned for floats, and must outlive the field. */
size_t field_bytes(const jostle_heightfield *source);
void field_build(struct field *field, void *memory, const jostle_heightfield *source, bool flips_diagonals,
                 const struct rules *rules);
