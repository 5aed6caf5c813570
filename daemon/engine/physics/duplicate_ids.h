/* Finds ids that more than one agent has, and rejects every agent that shares one. A ghost is the
 * exception: it is disabled in favour of the other record. */
#pragma once
#include "daemon/engine/physics/crowd.h"

enum { CELLS_PER_ID = 4 }; /* the size of input.id_table, in words for each agent */

/* Sets the partition's bands up for ids. */
void ids_plan(struct crowd *crowd);

/* Once a chunk is staged. Ids that rise through the game's array cannot repeat, so they need no other check.
 */
void ids_scan_chunk(struct crowd *crowd, uint32_t index);
bool ids_ascend(const struct crowd *crowd);

void ids_partition_chunk(struct crowd *crowd, uint32_t chunk);

void ids_check_band(struct crowd *crowd, uint32_t band);
