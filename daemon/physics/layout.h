/* Lays a frame's arrays out in the solver's memory. */
#pragma once
#include "daemon/physics/crowd.h"

/* For any frame of up to so many agents. */
struct solver_memory layout_size(uint32_t max_agents);

/* Packs the arrays by the frame's own count, so that a small frame in a large world touches little memory. */
void layout_arrays(struct crowd *crowd, char *memory, uint32_t max_agents);

/* Once the grid is planned: cuts its tiers into batches. */
void layout_batches(struct crowd *crowd);
