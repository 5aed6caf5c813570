/* Puts a stage's obstacles, blasts and agents on the ground.
 *
 * It finds the ground with the daemon's own rays, in a world of its own, so that the scene's first frame is
 * the first of its world. */
#pragma once
#include "client/ctl/run/stage.h"

bool survey_stage(const char *socket, struct stage *stage, struct error *error);
