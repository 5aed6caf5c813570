/* Finds ids that more than one agent has, and rejects all who share them. */
#pragma once
#include "daemon/physics/crowd.h"

/* Sets the partition's bands up for ids. */
void ids_plan(struct crowd *crowd);

/* Once a chunk is staged. */
void ids_partition_chunk(struct crowd *crowd, uint32_t chunk);

void ids_check_band(struct crowd *crowd, uint32_t band);
