/* Answers the queries of kind JOSTLE_QUERY_PATH, in a pass after the other queries. */
#pragma once
#include "daemon/engine/navigation/path_query.h"
#include "daemon/engine/physics/crowd.h"

/* Keeps a valid query for that pass. Tasks may call this at once. The world must have capacity for goals. */
void path_queries_add(const struct crowd *crowd, const struct path_query *path);

/* Plans PASS_PATHS, whose tasks are run by navigation_run_task. */
uint32_t path_queries_plan_stage(struct crowd *crowd);
