/* Checks a recorded frame's records before the engine's functions see them. The solver flagged the bad ones,
 * but a forged file need not have those flags. */
#pragma once
#include "daemon/engine/navigation/navmesh/walker_class.h"
#include "shm/recording/format.h"

/* Whether the agent is valid, and is one that steering and impulses move. */
bool is_dynamic_agent(const struct recording_frame *frame, uint32_t index, float metre);

/* The frame must have its inputs, and the settings must be valid. Returns false if the profile or an area is
 * invalid. */
bool read_walker_profile(const struct world_settings *settings, const struct recording_frame *frame,
                         uint32_t index, struct walker_profile *walker);
