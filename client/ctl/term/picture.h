/* Draws a top-down picture of a crowd as terminal text, for `jostlectl demo` and `jostlectl watch`.
 *
 * Agents and walls are first rasterised into square pixels. A character cell is twice as tall as it is wide,
 * so each cell then shows two pixels: as a half block in two colours, or as one letter where the terminal
 * lacks Unicode or colour. */
#pragma once
#include <stdio.h>

#include "client/ctl/term/screen.h"
#include "jostle/geometry.h"
#include "jostle/navigation.h"
#include "jostle/records.h"

/* The rectangle of ground to show, as (east, north) in world units. */
struct view {
    double centre[2];
    double extent[2];      /* full width and height, both positive */
    float units_per_metre; /* 0 means 1 */
    bool is_y_up;
    bool keeps_north_up; /* otherwise the picture is rotated by 90° if that gives a larger scale */
};

/* East is +x. North is +y, or -z when y is up, which assumes a right-handed world. */
static inline double view_north(const struct view *view, const double position[3]) {
    return view->is_y_up ? -position[2] : position[1];
}

/* Everything that one picture shows. The pointers are borrowed. */
struct picture_content {
    const char *title, *status; /* the top and bottom lines; untrusted text in them must be escaped */
    struct view view;
    const jostle_agent *agents;   /* for radius, mass and team */
    const jostle_result *results; /* for position and pressure */
    uint32_t count;
    /* May be NULL. Returns each level in turn, which must have been validated, and then NULL. */
    const jostle_geometry *(*level_at)(const void *levels, size_t index);
    const void *levels;
    const jostle_obstacle *obstacles; /* need not be valid */
    uint32_t obstacle_count;
    const jostle_goal *goals; /* need not be valid */
    uint32_t goal_count;
};

/* Redraws the whole screen at its current size. Returns false if memory runs out or the write fails. */
bool picture_show(const struct screen *screen, const struct picture_content *content);

/* Prints the picture as plain lines, without escape sequences. Returns false if memory runs out. */
bool picture_print(FILE *out, struct screen_size size, const struct picture_content *content);

/* ---- The rasteriser, which the unit tests call directly */

struct raster {
    int width, height;
    struct pixel *pixels; /* row by row, from the top */
};

/* The appearance of one pixel. */
struct shade {
    float coverage; /* the fraction of its area under agents, from 0 to 1 */
    float pressure; /* normalised: 0 for none, approaching 1 */
    int team;       /* the team that covers the most area */
    bool has_wall, has_sensor, has_goal;
};

/* Returns false if memory runs out. After a success the caller frees `pixels`. */
bool raster_draw(struct raster *raster, int width, int height, const struct picture_content *content);

struct shade raster_shade(const struct raster *raster, int x, int y);
