/* Answers the queries of kind JOSTLE_QUERY_PATH, in a pass after the other queries. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Keeps a valid path query for that pass, with the range of hits that is reserved for it. Tasks may call this
 * at once. The world must have capacity for goals. */
void path_queries_add(const struct crowd *crowd, const jostle_query *query, uint32_t index,
                      uint32_t first_hit, uint32_t hit_capacity);

/* Plans PASS_PATHS, whose tasks are run by navigation_run_task. */
uint32_t path_queries_plan_stage(struct crowd *crowd);
