/* The part of a frame that no second worker could share, timed by solving it on this thread alone. */
#pragma once
#include "client/ctl/bench/play.h"

/* Medians of the timed frames. */
struct serial_part {
    double frame_ms;
    double serial_ms; /* in solver_begin, solver_next_pass and the passes of a single task */
    double percent;
    uint32_t pass_count; /* of the last frame */
};

/* Takes the settings from the daemon's run of the same trial, and fails unless it ends in the same hash. */
bool serial_part_measure(const struct trial *trial, const struct outcome *in_daemon, struct serial_part *part,
                         struct error *error);
