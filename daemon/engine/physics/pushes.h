/* Sums a frame's pushes for each id, as integers wide enough for any number of them.
 *
 * Threads: every chunk is copied, then every chunk is merged, then anyone may look up. */
#pragma once
#include "daemon/engine/physics/carve.h"
#include "daemon/engine/physics/crowd.h"

struct pushes {
    struct tally *tallies;   /* one for each push; the first of an id to reach the table holds its sum */
    _Atomic uint32_t *cells; /* open addressing: one more than a tally's index, or 0 */
    uint32_t cell_count;
    _Atomic uint32_t first_bad; /* UINT32_MAX while there is none */
};

/* Makes ready for so many pushes. */
void pushes_carve(struct pushes *pushes, struct carver *carver, uint32_t count);
uint32_t pushes_chunk_count(uint32_t count);

void pushes_copy_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk);
void pushes_merge_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk);

/* In place of merging, where there is a first_bad. */
void pushes_refuse(const struct pushes *pushes, struct crowd *crowd);

/* Starts loading the sums of agents that are about to be looked up. */
void pushes_prefetch(const struct pushes *pushes, const struct crowd *crowd, const struct staged *staged,
                     uint32_t count);

/* Adds an id's sum to an impulse in the game's axes. Returns whether it has one. */
bool pushes_add(const struct pushes *pushes, const struct crowd *crowd, uint64_t id, double impulse[3]);
