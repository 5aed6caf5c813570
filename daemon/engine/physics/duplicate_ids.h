/* Finds ids that more than one agent has, and rejects every agent that shares one. A ghost is the exception:
 * it is disabled in favour of the other record. crowd.h defines ghost, chunk and band. */
#pragma once
#include "daemon/engine/physics/crowd.h"

enum { CELLS_PER_ID = 4 }; /* the size of input.id_table, in words for each agent */

/* Chooses the number of bands into which the ids will be partitioned. */
void ids_plan(struct crowd *crowd);

/* Records whether a validated chunk's ids strictly increase. If all ids do, no other check is needed. */
void ids_scan_chunk(struct crowd *crowd, uint32_t index);
bool ids_ascend(const struct crowd *crowd);

/* The tasks of PASS_PARTITION_IDS and PASS_CHECK_IDS. */
void ids_partition_chunk(struct crowd *crowd, uint32_t chunk);
void ids_check_band(struct crowd *crowd, uint32_t band);
