/* The statistics by which a run is compared, whichever physics engine ran it. A time means something only
 * together with the overlap and the core speed, because a solver can be fast by being soft or unstable. */
#pragma once
#include "client/ctl/bench/measure.h"
#include "client/ctl/cli/timing.h"

struct run_stats {
    double median_ms, p99_ms;
    struct overlap overlap;
    double core_speed;
};

/* The agents are as the last frame left them. Returns false if memory runs out. */
static inline bool measure_run(const struct duration_window *frame_times, const jostle_agent *agents,
                               uint32_t count, struct run_stats *out) {
    out->median_ms = duration_window_percentile_ms(frame_times, 50);
    out->p99_ms = duration_window_percentile_ms(frame_times, 99);
    out->core_speed = measure_core_speed(agents, count);
    return measure_overlap(agents, count, &out->overlap);
}
