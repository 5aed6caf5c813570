/* This instruction set's dispatch table, which isa_kernels returns. */
#include "daemon/engine/physics/kernels_simd.h"

const struct kernels LANES_NAME(kernels) = {
    .validate_chunk = LANES_NAME(validate_chunk),
    .measure_chunk = LANES_NAME(measure_chunk),
    .load_batch = LANES_NAME(load_batch),
    .find_initial_contacts = LANES_NAME(find_initial_contacts),
    .gather_batch = LANES_NAME(gather_batch),
    .substep_batch = LANES_NAME(substep_batch),
    .invalidate_batch = LANES_NAME(invalidate_batch),
    .write_batch = LANES_NAME(write_batch),
    .avbd_iterate_batch = LANES_NAME(avbd_iterate_batch),
    .load_views = LANES_NAME(load_views),
    .avoid_batch = LANES_NAME(avoid_batch),
    .describe_for_events = LANES_NAME(describe_for_events),
    .count_events = LANES_NAME(count_events),
    .write_events = LANES_NAME(write_events),
    .find_changed = LANES_NAME(find_changed),
    .validate_changed = LANES_NAME(validate_changed),
    .review_batch = LANES_NAME(review_batch),
    .search_agents = LANES_NAME(search_agents),
    .find_nearest = LANES_NAME(find_nearest),
};
