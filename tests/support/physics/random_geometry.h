/* Seeded random geometry, with brute-force distance functions to check the solver against. Those functions
 * work in the game's axes and in double precision, and share no code with the solver. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"

/* Ids are at least 1 and less than this. Several obstacles may share an id. */
enum { RANDOM_GEOMETRY_IDS = 400 };
#define RANDOM_GEOMETRY_DT_S 0.1f
#define RANDOM_GEOMETRY_REACH_M 40.0

/* The units, up axis and location in which geometry is generated. */
struct geometry_space {
    float metre;
    uint32_t up_axis;
    double centre_m[3]; /* east, north and up */
};

/* These cover both up axes, several units, and locations near to and far from the origin. */
enum { GEOMETRY_SPACES = 6 };
extern const struct geometry_space geometry_spaces[GEOMETRY_SPACES];

/* One convex part of the geometry. It is an obstacle or a plane if that pointer is set, and otherwise a
 * triangle. */
struct oracle_part {
    const jostle_obstacle *obstacle;
    const jostle_plane *plane;
    double corners[3][3];
    bool in_heightfield;
    int up; /* the game's up axis */
    uint32_t id, layer;
};

/* A struct static_geometry, with the level and memory that it borrows. */
struct built_geometry {
    struct step_params params;
    struct static_geometry geometry;
    struct level *level;
    struct level_set *levels;
    void *memory;
};

struct random_geometry {
    struct geometry_space space;
    struct built_geometry built;
    const jostle_obstacle *frame_obstacles;
    uint32_t frame_obstacle_count;
    struct oracle_part *parts;
    uint32_t part_count;
};

/* Builds the solver's view of a level and of a frame's obstacles, without the world's endless floor.
 * `geometry` may be NULL. Fails the test if any input is rejected. */
struct built_geometry static_geometry_from(const jostle_geometry *geometry, const jostle_obstacle *obstacles,
                                           uint32_t obstacle_count, float metre, uint32_t up_axis);
void static_geometry_release(struct built_geometry *built);

struct random_geometry *random_geometry_new(const struct geometry_space *space, uint64_t seed);
void random_geometry_free(struct random_geometry *fixture);

double random_double(uint64_t *random, double min, double max);

/* Picks a point in the game's axes and units. It is within RANDOM_GEOMETRY_REACH_M of the centre along each
 * horizontal axis, and within a quarter of that vertically. */
void random_geometry_point(const struct random_geometry *fixture, uint64_t *random, double point[3]);

/* Maps one of the solver's axes, where z is up, to the game's axis. */
int game_axis(const struct random_geometry *fixture, int solver_axis);

/* The signed distance to the part in its pose at the end of the frame. It is negative inside. */
double part_distance(const struct oracle_part *part, const double point[3]);

/* Gives the bounds of an obstacle or triangle along one of the game's axes, `time` seconds into the frame. */
void part_extent(const struct oracle_part *part, double time, int axis, double *low, double *high);

/* The radius of a bounding sphere about an obstacle's centre. */
double part_radius(const struct oracle_part *part);

/* Casts a sphere against the part in its pose at the end of the frame. Returns the distance to first contact,
 * or infinity for a miss. A triangle has no interior, so a cast with radius <= 0 hits one only by crossing
 * it. */
double part_cast_distance(const struct oracle_part *part, const double from[3], const double direction[3],
                          double distance, double radius);
