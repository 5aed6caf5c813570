/* Converts the obstacles, areas and blasts of a scene file into the records that a frame holds.
 *
 * `ground_height` is the height of the ground under the obstacle or blast. It is used only if the file gives
 * the position as [x, y], which means "on the ground". */
#pragma once
#include "config/scene/scene_file.h"
#include "jostle.h"

/* Returns whether the obstacle never moves, appears or disappears. */
bool obstacle_is_fixed(const struct scene_obstacle *obstacle);

bool obstacle_is_present(const struct scene_file *file, uint32_t index, uint32_t frame);

/* Returns an obstacle's pose at the start of a frame, and its velocity during that frame. */
jostle_obstacle obstacle_record(const struct scene_file *file, uint32_t index, double ground_height,
                                uint32_t frame);

/* Returns how far the obstacle extends above and below its centre, given its rotation. */
double obstacle_half_height(const jostle_obstacle *obstacle);

/* Fails if an obstacle would spin too fast, or leave the range of coordinates, within that many frames. */
bool obstacles_check(const struct scene_file *file, uint32_t frame_count, struct error *error);

/* Solids are in this layer. Each cost of an area has one of the other layers, which agents pass through. */
enum { SOLID_LAYER = 1 };

/* Returns the shape that marks out an area. All ground lies between the heights `bottom` and `top`. */
jostle_obstacle area_shape(const struct scene_file *file, uint32_t index, double bottom, double top);

/* Returns the record that gives one of the scene's costs to its layer. */
jostle_area cost_record(const struct scene_file *file, uint32_t cost_index);

jostle_blast blast_record(const struct scene_blast *blast, double ground_height);
