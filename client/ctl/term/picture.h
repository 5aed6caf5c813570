/* A crowd seen from above, as square pixels: which team stands in each, how densely, and how hard pressed.
 * It knows nothing of terminals, or of where the crowd came from. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"

enum { PICTURE_TEAMS = 4 }; /* further teams look like earlier ones */

/* The ground to show, to the east and north, in the world's units. */
struct view {
    double centre[2];
    double extent[2];      /* above 0 */
    float units_per_metre; /* 0 counts as 1 */
    bool is_y_up;
    bool stays_upright; /* otherwise the picture is turned a quarter if that shows it larger */
};

/* Either way the world is taken as right-handed. */
static inline double view_north(const struct view *view, const double position[3]) {
    return view->is_y_up ? -position[2] : position[1];
}

struct pixel {
    float cover[PICTURE_TEAMS]; /* the share of its area under each team */
    float load;                 /* pressure over mass, weighted by cover */
    bool has_wall;
};

/* What a pixel comes to. */
struct shade {
    float cover; /* from 0 to 1 */
    float heat;  /* from 0, unpressed, toward 1 */
    int team;    /* that covers most of it */
    bool has_wall;
};

struct picture {
    int width, height;
    struct pixel *pixels; /* by rows, from the top */
};

/* False when memory runs out. */
bool picture_create(struct picture *picture, int width, int height);
void picture_free(const struct picture *picture);

/* Takes sizes, masses and teams from the agents, and places and pressures from the results. */
void picture_draw(struct picture *picture, const struct view *view, const jostle_agent *agents,
                  const jostle_result *results, uint32_t count);

/* Between two places in the world, which may be anywhere. */
void picture_draw_wall(struct picture *picture, const struct view *view, const double from[3],
                       const double to[3]);

struct shade picture_shade(const struct picture *picture, int x, int y);
