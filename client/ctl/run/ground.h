/* Finds the heights that a scene file leaves out, by casting rays down through the daemon. */
#pragma once
#include "client/ctl/run/loaded_scene.h"

/* Puts the obstacles, blasts, agents and goals on the ground. The rays use a world of their own, so that the
 * scene's first frame is also the first frame of its world and its recording. */
bool scene_find_ground(const char *socket, struct loaded_scene *scene, struct error *error);
