/* Draws time against agents as an SVG, with both axes logarithmic. */
#pragma once
#include <stdint.h>
#include <stdio.h>

enum { PLOT_MAX_POINTS = 16, PLOT_MAX_SERIES = 5 };

struct plot_point {
    uint32_t agent_count;
    double ms; /* above 0 */
};

struct series {
    const char *name;
    int style;    /* under PLOT_MAX_SERIES; 0 stands out */
    size_t count; /* at least 1 */
    struct plot_point points[PLOT_MAX_POINTS];
};

/* The title and names must need no escaping. */
void plot_write(FILE *out, const char *title, const struct series *series, size_t series_count);
