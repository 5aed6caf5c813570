/* Opens a crowd's world, keeps its levels and capacities up to date, and solves frames in it. */
#pragma once
#include "client/bindings/godot/crowd/crowd.h"
#include "shm/ring/frame_arrays.h"

/* Starts keeping track of the scene's bodies if need be, and returns the crowd's World3D. */
bool crowd_track_bodies(struct crowd *crowd, variant *world_3d, struct error *error);

/* Whether the settings choose the daemon. */
bool crowd_uses_daemon(const struct crowd *crowd);

/* Gives the frame that holds the agents, or else a new one. It has the levels and crowd->obstacles, and
 * capacity for `needed`. A world that is too small is replaced, which changes no result. */
bool crowd_begin_frame(struct crowd *crowd, struct record_counts needed, jostle_frame **frame,
                       struct error *error);

bool crowd_solve_frame(struct crowd *crowd, const jostle_output **output, struct error *error);

/* Follows a solved frame that held the agents, and applies its results to them. */
void crowd_continue_frame(struct crowd *crowd);

/* The next frame opens another. */
void crowd_close_world(struct crowd *crowd);
