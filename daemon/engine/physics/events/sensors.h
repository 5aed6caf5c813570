/* Decides whether one agent has entered or left one sensor in a frame. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"
#include "daemon/engine/physics/query/query_kinds.h"

struct crossing {
    bool enters, leaves; /* both are set if it has passed through */
    double entry_share,
        exit_share; /* the fractions of the frame at which it was first seen inside, and outside again */
};

/* The agent is taken to move straight from `start` to `end`. Adds the work to `steps`. */
struct crossing sensor_crossing(const struct sensor *sensor, const struct capsule *start,
                                const struct capsule *end, float dt, uint64_t *steps);
