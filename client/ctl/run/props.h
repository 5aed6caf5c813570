/* A scene's obstacles and blasts, as the records that a frame takes. `ground` is the height of the ground
 * under one, and counts only if its position has two numbers. */
#pragma once
#include "config/scene/scene_file.h"
#include "jostle.h"

bool prop_moves(const struct scene_obstacle *obstacle);

/* Its pose at the start of that frame, and its motion during it. */
jostle_obstacle prop_at(const struct scene_file *scene, uint32_t index, double ground, uint32_t frame);

/* How far it reaches above and below its centre. */
double prop_half_height(const jostle_obstacle *obstacle);

/* Refuses one that would spin too fast, or leave the world, within so many frames. */
bool props_check(const struct scene_file *scene, uint32_t frame_count, struct error *error);

jostle_blast prop_blast(const struct scene_blast *blast, double ground);
