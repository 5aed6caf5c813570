/* Plays one round of several sides in turns of TURN_FRAMES, so that all see the same noise from
 * the machine. */
#pragma once
#include "tests/bench/plan.h"

struct side {
    /* Plays one frame. The last TIMED_FRAMES of a round are timed. */
    bool (*step)(void *context, bool is_timed, struct error *error);
    void *context;
};

/* `title` and `round`, which counts from 1, are for the progress bar. */
bool play_in_turns(const struct plan *plan, const char *title, uint32_t round, const struct side *sides,
                   size_t side_count, struct error *error);
