/* The passes that AVBD adds. Its sweeps find how far contacts move each agent in a substep; the substep then
 * treats that as it does PBD's push. */
#pragma once
#include "daemon/physics/kernels.h"

struct avbd_kernels {
    task_function *gather_batch; /* also carries the state of pairs over to the new lists */
    task_function *sweep_batch;
};

const struct avbd_kernels *isa_avbd_kernels(enum isa isa);
