/* Puts the accepted agents in the grid's order: by bucket, and within a bucket by id. That order owes nothing
 * to the game's, so neither does anything that follows. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Plans the grid from the chunks' surveys, and sets the partition's bands up for its buckets. */
void sort_plan(struct crowd *crowd);

void sort_partition_chunk(struct crowd *crowd, uint32_t chunk);

/* Fills in the band's bucket starts and members, or as much of them as one task should. */
void sort_band(struct crowd *crowd, uint32_t band);
