/* A sweep's way over one heightfield. */
#pragma once
#include "daemon/engine/physics/sweep_tally.h"

void sweep_field(struct sweep_tally *tally, const struct field *field);
