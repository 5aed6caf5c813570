#include "daemon/engine/physics/kernels/names.h"

const struct kernels LANES_NAME(kernels) = {
    .admit_chunk = LANES_NAME(admit_chunk),
    .survey_chunk = LANES_NAME(survey_chunk),
    .fill_batch = LANES_NAME(fill_batch),
    .start_characters = LANES_NAME(start_characters),
    .gather_batch = LANES_NAME(gather_batch),
    .substep_batch = LANES_NAME(substep_batch),
    .announce_batch = LANES_NAME(announce_batch),
    .write_batch = LANES_NAME(write_batch),
    .avbd_sweep_batch = LANES_NAME(avbd_sweep_batch),
    .map_batch = LANES_NAME(map_batch),
    .hunt_agents = LANES_NAME(hunt_agents),
    .find_nearest = LANES_NAME(find_nearest),
};
