/* Builds a test's geometry from boxes, which either stay as the frame's obstacles or are converted to a
 * level's mesh. Lengths are in metres, and z is up. */
#pragma once
#include "daemon/engine/physics/geometry/level.h"
#include "tests/support/physics/sim.h"

/* Adds a box to the frame's obstacles. Its id is its index plus 1. */
jostle_obstacle *add_box_obstacle(struct sim *sim, const double centre[3], const float half_extents[3]);

/* Adds an axis-aligned box, given its low and high corners. */
jostle_obstacle *add_block_obstacle(struct sim *sim, double x0, double y0, double z0, double x1, double y1,
                                    double z1);

/* Rotates an obstacle about a coordinate axis through the origin. The obstacle must not be rotated
 * already. */
void rotate_obstacle(jostle_obstacle *obstacle, uint32_t axis, double degrees);

/* Replaces the frame's boxes with a level that holds one mesh, with id 1. Each box face is divided into quads
 * no longer than `side`. If `floor` is set, the level also gets a plane at height 0, with id 0. */
void convert_boxes_to_mesh(struct sim *sim, double side, bool floor);

/* Gives the sim a level, which sim_free_with_level frees. */
void sim_set_level(struct sim *sim, jostle_geometry geometry);

/* Frees the sim and its level. */
void sim_free_with_level(struct sim *sim);

/* Rotates a vector by an obstacle's rotation, or by its inverse. */
void rotate_by_obstacle(const jostle_obstacle *obstacle, const double in[3], bool inverse, double out[3]);
