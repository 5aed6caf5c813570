/* Where a region's arrays lie in its segment: the agents, then for each component its values and its presence
 * bytes, every array at a multiple of 64. Both sides work this out for themselves. */
#pragma once
#include <stdint.h>

#include "jostle/store_records.h"

#define MAX_REGION_BYTES (UINT64_C(4) << 30)

struct column_place {
    uint64_t values_offset, present_offset;
};

/* Returns the size of the whole. The places may be NULL. */
uint64_t lay_out_rows(uint32_t max_entities, const jostle_component *components, uint32_t component_count,
                      struct column_place *places);
