/* The time merely to copy a frame's records, which no solver can beat by much. */
#pragma once
#include <stdbool.h>

#include "jostle/records.h"
#include "shm/base/error.h"

enum { FRAME_BYTES_PER_AGENT = sizeof(jostle_agent) + sizeof(jostle_handoff) + sizeof(jostle_result) };

/* The threads copy a share each, at once, over and over. Gives the median of the slowest. */
bool floor_measure(uint32_t agent_count, uint32_t thread_count, double *ms, struct error *error);
