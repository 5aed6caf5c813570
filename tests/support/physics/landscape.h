/* Seeded random geometry, and a brute-force account of it in the game's own axes and in double precision,
 * which shares no code with the solver. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"

/* Ids run from 1 to under this. Some are shared. */
enum { LANDSCAPE_IDS = 400 };
#define LANDSCAPE_DT_S 0.1f
#define LANDSCAPE_REACH_M 40.0

struct landscape_setting {
    float metre;
    uint32_t up_axis;
    double centre_m[3]; /* east, north and up */
};

/* Both up axes and other units, near and far from the origin. */
enum { LANDSCAPE_SETTINGS = 6 };
extern const struct landscape_setting landscape_settings[LANDSCAPE_SETTINGS];

/* One convex part: an obstacle, a plane, or else a triangle. */
struct landscape_part {
    const jostle_obstacle *obstacle;
    const jostle_plane *plane;
    double corners[3][3];
    bool of_field;
    int up; /* the game's up axis */
    uint32_t id, layer;
};

/* A scenery with all that it borrows. */
struct built_static_geometry {
    struct step_params params;
    struct static_geometry geometry;
    struct level *level;
    void *memory;
};

struct landscape {
    struct landscape_setting setting;
    struct built_static_geometry built;
    const jostle_obstacle *frame_obstacles;
    uint32_t frame_obstacle_count;
    struct landscape_part *parts;
    uint32_t part_count;
};

/* The geometry may be NULL. There is no endless floor. Fails the test if anything is refused. */
struct built_static_geometry static_geometry_from(const jostle_geometry *geometry,
                                                  const jostle_obstacle *obstacles, uint32_t obstacle_count,
                                                  float metre, uint32_t up_axis);
void static_geometry_release(struct built_static_geometry *built);

struct landscape *landscape_new(const struct landscape_setting *setting, uint64_t seed);
void landscape_free(struct landscape *landscape);

double landscape_between(uint64_t *random, double min, double max);

/* In the game's axes and units: within the reach of the centre, and within a quarter of that in height. */
void landscape_spot(const struct landscape *landscape, uint64_t *random, double spot[3]);

/* Which of the game's axes is this one of the solver's. */
int landscape_axis(const struct landscape *landscape, int solver_axis);

/* At the end of the frame. Negative inside. */
double part_distance(const struct landscape_part *part, const double point[3]);

/* How far an obstacle or triangle reaches along one of the game's axes, at a time in the frame. */
void part_extent(const struct landscape_part *part, double time, int axis, double *low, double *high);

/* From an obstacle's centre to its farthest point, or more. */
double part_radius(const struct landscape_part *part);

/* How far a point goes until it is within the radius of the part, at the end of the frame; infinite if never.
 * A triangle has no inside, so with a radius that is not above 0 the point must pass through it. */
double part_first_touch(const struct landscape_part *part, const double from[3], const double direction[3],
                        double distance, double radius);
