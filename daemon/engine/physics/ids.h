/* Finds ids that more than one agent has, and rejects all who share them. */
#pragma once
#include "daemon/engine/physics/crowd.h"

enum { CELLS_PER_ID = 4 }; /* words that the check borrows from busy_pairs */

/* Sets the partition's bands up for ids. */
void ids_plan(struct crowd *crowd);

/* Once a chunk is staged. Ids that rise through the game's array cannot repeat, so they need no other check.
 */
void ids_survey_chunk(struct crowd *crowd, uint32_t index);
bool ids_rise(const struct crowd *crowd);

void ids_partition_chunk(struct crowd *crowd, uint32_t chunk);

void ids_check_band(struct crowd *crowd, uint32_t band);
