/* What a run of a scene is judged by, in any engine. A time counts only beside the overlap and the core
 * speed that it bought. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/cli/timing.h"

struct figures {
    double median_ms, p99_ms;
    struct overlap overlap;
    double core_speed;
};

/* Takes the agents as the last frame left them. False when memory runs out. */
bool figures_measure(const struct laps *frames, const jostle_agent *agents, uint32_t count,
                     struct figures *figures);
