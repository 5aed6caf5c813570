/* Advances a crowd by one step: reads the scene, solves a frame, applies its results and emits the signals.
 */
#pragma once
#include "client/bindings/godot/crowd/crowd.h"

/* A failure leaves the agents as they were, and stops the crowd. A signal's handler may have freed the crowd
 * by the time that this returns. */
void crowd_step(struct crowd *crowd, float dt);

/* Forgets the blasts and queries. */
void requests_free(struct requests *requests);
