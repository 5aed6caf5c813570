/* The benchmark's end of the protocol with the driver of Recast and Detour. */
#include "tests/bench/navigation/detour.h"

#include <stdlib.h>

bool detour_start(struct detour *detour, const struct detour_setup *setup, const float *corners,
                  const struct detour_agent *agents, struct error *error) {
    struct driver_process *driver = &detour->driver;
    detour->has_path = calloc(setup->agent_count, sizeof *detour->has_path);
    if (!detour->has_path) return error_set(error, "not enough memory for %u agents", setup->agent_count);
    return driver_start(driver, PEER_DETOUR, NULL, error) &&
           driver_send(driver, setup, sizeof *setup, error) &&
           driver_send(driver, corners, setup->triangle_count * sizeof(float[9]), error) &&
           driver_send(driver, agents, setup->agent_count * sizeof *agents, error) &&
           driver_receive(driver, &detour->report, sizeof detour->report, error) &&
           driver_receive(driver, detour->has_path, setup->agent_count, error);
}

void detour_stop(struct detour *detour) {
    driver_stop(&detour->driver);
    free(detour->has_path);
    detour->has_path = NULL;
}
