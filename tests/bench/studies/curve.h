/* The curve study: the frame time of the swarm scene against the number of agents, for jostle and each
 * peer. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "tests/bench/comparison.h"

enum { PLOT_MAX_POINTS = 16, PLOT_MAX_SERIES = 5 };

struct plot_point {
    uint32_t agent_count;
    double ms; /* must be positive */
};

struct series {
    const char *name;
    int style;    /* index of the colour; style 0 also has a thicker line */
    size_t count; /* at least 1 */
    struct plot_point points[PLOT_MAX_POINTS];
};

/* Writes an SVG with two logarithmic axes. The title and the names are not escaped. */
void plot_write(FILE *out, const char *title, const struct series *series, size_t series_count);

/* Makes one series for each engine that ran the swarm scene, with jostle first and the points sorted by agent
 * count. Returns the number of series. */
size_t curve_collect(const struct comparison *comparisons, size_t comparison_count,
                     struct series series[1 + PEER_COUNT]);

/* Prints the table, and writes the plot if --plot was given. */
bool curve_report(const struct plan *plan, const struct comparison *comparisons, size_t comparison_count,
                  struct error *error);
