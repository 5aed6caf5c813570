/* Starts the driver of Recast and Detour on a level. peers/detour_protocol.h defines the structs. */
#pragma once
#include "tests/bench/driver_process.h"
#include "tests/bench/peers/detour_protocol.h"

struct detour {
    struct driver_process driver;
    struct detour_report report;
    uint8_t *has_path; /* for each agent */
};

/* Returns once the navmesh and the paths are ready. `detour` must be zeroed. Call detour_stop even after a
 * failure. */
bool detour_start(struct detour *detour, const struct detour_setup *setup, const float *corners,
                  const struct detour_agent *agents, struct error *error);
void detour_stop(struct detour *detour);
