/* Starts the builds of a world's levels, and frees those that are no longer needed. */
#pragma once
#include "client/lib/backend.h"

/* Takes the arrivals, and starts any build that is due. Never blocks. */
void levels_advance(struct backend *backend);

/* Frees the destroyed levels that nothing needs any more. */
void levels_collect(struct backend *backend);

/* The solver must have let go of them. */
void levels_free_all(struct backend *backend);
