/* Sorts the accepted agents by grid bucket, and within a bucket by id. That order is independent of the
 * order of the game's arrays, and so is every result that follows from it. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Plans the grid from the chunks' surveys, and sets the partition's bands up for its buckets. */
void sort_plan(struct crowd *crowd);

void sort_partition_chunk(struct crowd *crowd, uint32_t chunk);

/* Fills in the band's bucket starts and members, or as much of them as one task should. */
void sort_band(struct crowd *crowd, uint32_t band);
