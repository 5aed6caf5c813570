/* Shows one moment of a crowd on an open screen, between a title line and a status line. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/picture.h"
#include "client/ctl/screen.h"

struct moment {
    const char *title, *status; /* printable ASCII */
    struct view view;
    const jostle_agent *agents;
    const jostle_result *results;
    uint32_t count;
};

/* Redraws all of the screen, at its present size. False when memory runs out or the terminal is gone. */
bool display_show(const struct screen *screen, const struct moment *moment);
