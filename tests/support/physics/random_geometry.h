/* Seeded random geometry, and a brute-force account of it in the game's own axes and in double precision,
 * which shares no code with the solver. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"

/* Ids run from 1 to under this. Some are shared. */
enum { RANDOM_GEOMETRY_IDS = 400 };
#define RANDOM_GEOMETRY_DT_S 0.1f
#define RANDOM_GEOMETRY_REACH_M 40.0

struct geometry_setting {
    float metre;
    uint32_t up_axis;
    double centre_m[3]; /* east, north and up */
};

/* Both up axes and other units, near and far from the origin. */
enum { GEOMETRY_SETTINGS = 6 };
extern const struct geometry_setting geometry_settings[GEOMETRY_SETTINGS];

/* One convex part: an obstacle, a plane, or else a triangle. */
struct oracle_part {
    const jostle_obstacle *obstacle;
    const jostle_plane *plane;
    double corners[3][3];
    bool of_field;
    int up; /* the game's up axis */
    uint32_t id, layer;
};

/* A struct static_geometry, with the level and memory that it borrows. */
struct built_geometry {
    struct step_params params;
    struct static_geometry geometry;
    struct level *level;
    void *memory;
};

struct random_geometry {
    struct geometry_setting setting;
    struct built_geometry built;
    const jostle_obstacle *frame_obstacles;
    uint32_t frame_obstacle_count;
    struct oracle_part *parts;
    uint32_t part_count;
};

/* The geometry may be NULL. There is no endless floor. Fails the test if anything is refused. */
struct built_geometry static_geometry_from(const jostle_geometry *geometry, const jostle_obstacle *obstacles,
                                           uint32_t obstacle_count, float metre, uint32_t up_axis);
void static_geometry_release(struct built_geometry *built);

struct random_geometry *random_geometry_new(const struct geometry_setting *setting, uint64_t seed);
void random_geometry_free(struct random_geometry *fixture);

double random_double(uint64_t *random, double min, double max);

/* In the game's axes and units: within the reach of the centre, and within a quarter of that in height. */
void random_geometry_point(const struct random_geometry *fixture, uint64_t *random, double spot[3]);

/* Which of the game's axes is this one of the solver's. */
int game_axis(const struct random_geometry *fixture, int solver_axis);

/* At the end of the frame. Negative inside. */
double part_distance(const struct oracle_part *part, const double point[3]);

/* How far an obstacle or triangle reaches along one of the game's axes, at a time in the frame. */
void part_extent(const struct oracle_part *part, double time, int axis, double *low, double *high);

/* From an obstacle's centre to its farthest point, or more. */
double part_radius(const struct oracle_part *part);

/* How far a point goes until it is within the radius of the part, at the end of the frame; infinite if never.
 * A triangle has no inside, so with a radius that is not above 0 the point must pass through it. */
double part_first_touch(const struct oracle_part *part, const double from[3], const double direction[3],
                        double distance, double radius);
