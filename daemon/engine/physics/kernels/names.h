/* This instruction set's kernels. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/kernels.h"
#include "daemon/engine/physics/lanes/lanes.h"

task_function LANES_NAME(admit_chunk), LANES_NAME(survey_chunk), LANES_NAME(fill_batch),
    LANES_NAME(start_characters), LANES_NAME(gather_batch);
task_function LANES_NAME(substep_batch), LANES_NAME(announce_batch), LANES_NAME(write_batch);
task_function LANES_NAME(avbd_sweep_batch);
part_grid_find_function LANES_NAME(find_parts);
extern const struct collider_kernels LANES_NAME(collider_kernels);
map_function LANES_NAME(map_batch);
hunt_function LANES_NAME(hunt_agents);
party_function LANES_NAME(find_nearest);
