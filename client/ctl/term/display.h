/* Shows one moment of a crowd on an open screen, between a title line and a status line. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "client/ctl/term/picture.h"
#include "client/ctl/term/screen.h"
#include "jostle/geometry.h"

struct moment {
    const char *title, *status; /* printable, as from escape_text */
    struct view view;
    const jostle_agent *agents;
    const jostle_result *results;
    uint32_t count;
    const jostle_geometry *level; /* may be NULL */
    const jostle_obstacle *obstacles;
    uint32_t obstacle_count;
};

/* Redraws all of the screen, at its present size. False when memory runs out or the terminal is gone. */
bool display_show(const struct screen *screen, const struct moment *moment);

/* Prints the same as plain lines. False when memory runs out. */
bool display_print(FILE *out, struct screen_size size, const struct moment *moment);
