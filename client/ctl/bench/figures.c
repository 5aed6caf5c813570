#include "client/ctl/bench/figures.h"

bool figures_measure(const struct laps *frames, const jostle_agent *agents, uint32_t count,
                     struct figures *figures) {
    if (!measure_overlap(agents, count, &figures->overlap)) return false;
    figures->median_ms = laps_percentile_ms(frames, 50);
    figures->p99_ms = laps_percentile_ms(frames, 99);
    figures->core_speed = measure_core_speed(agents, count);
    return true;
}
