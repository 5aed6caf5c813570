/* Hands each member its share of a merged frame's results and events. Each half is one pass, and the second
 * is planned again until it has no tasks. */
#pragma once
#include "daemon/world/cast.h"

uint32_t split_plan_results(const struct cast *cast);
void split_results(const struct cast *cast, const struct workspace *workspace, uint32_t task);

/* A member gets the events in which either party is its own. */
uint32_t split_plan_events(const struct cast *cast, uint32_t event_count);
void split_events(const struct cast *cast, const struct workspace *workspace, uint32_t event_count,
                  uint32_t task);
