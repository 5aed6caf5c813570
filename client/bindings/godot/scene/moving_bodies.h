/* Turns the bodies that move into one step's obstacles, sensors and kinematic agents. Godot moves a body
 * before the step, so each goes from where it ended the last step to where it is now. */
#pragma once
#include "client/bindings/godot/scene/bodies.h"

/* A character's agent has no profile yet. Its id is the negative of its body's. */
struct character {
    jostle_agent agent;
    uint32_t layer;
};

/* Replaces the contents of an array of jostle_obstacle, and of one of struct character. */
void collect_moving_bodies(struct bodies *bodies, float dt, struct array *obstacles,
                           struct array *characters);

/* Replaces the contents of an array of jostle_obstacle with the solid ones, at rest where their bodies were
 * last read. It does not affect the next step. */
void collect_still_obstacles(struct bodies *bodies, struct array *obstacles);
