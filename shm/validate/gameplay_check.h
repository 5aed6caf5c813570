/* The ranges of pushes and blasts. The library checks each as it is appended, and the solver checks its own
 * copy again. Lengths are in metres. */
#pragma once
#include "jostle/gameplay.h"
#include "shm/base/error.h"

#define MAX_IMPULSE 1e15f /* takes the heaviest agent to the highest speed */
#define MIN_BLAST_RADIUS_M 1e-3f
#define MAX_BLAST_RADIUS_M 1e7f

/* A refusal starts with the field's name, as in "impulse[2] is nan; ...". */
bool check_push(const jostle_push *push, float units_per_metre, struct error *error);
bool check_blast(const jostle_blast *blast, float units_per_metre, struct error *error);
