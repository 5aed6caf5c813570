/* Builds the geometry of a test: boxes, which become the frame's obstacles or a level's mesh. Metres, z up.
 */
#pragma once
#include "daemon/engine/physics/geometry/level.h"
#include "tests/support/physics/sim.h"

/* Its id is its index plus 1. */
jostle_obstacle *add_box_obstacle(struct sim *sim, const double centre[3], const float half_extents[3]);

/* From one corner to the opposite one. */
jostle_obstacle *add_block_obstacle(struct sim *sim, double x0, double y0, double z0, double x1, double y1,
                                    double z1);

/* Turns an obstacle about one of the axes through the origin. It must not have been turned before. */
void rotate_obstacle(jostle_obstacle *obstacle, uint32_t axis, double degrees);

/* Replaces the frame's boxes with a level of one mesh, of id 1, whose faces are cut into squares of up to the
 * given side. With `floor`, the level also has a plane at height 0, of id 0. */
void convert_boxes_to_mesh(struct sim *sim, double side, bool floor);

/* Gives the sim a level, which sim_free_with_level frees. */
void sim_set_level(struct sim *sim, jostle_geometry geometry);

/* Frees the sim and its level. */
void sim_free_with_level(struct sim *sim);

/* Rotates a vector by an obstacle's rotation, or back. */
void rotate_by_obstacle(const jostle_obstacle *obstacle, const double in[3], bool back, double out[3]);
