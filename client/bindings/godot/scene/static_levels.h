/* Builds the levels of a world from the static bodies, and builds again those whose shapes have changed. */
#pragma once
#include "client/bindings/godot/library.h"
#include "client/bindings/godot/scene/bodies.h"
#include "shm/base/error.h"

/* The world owns the levels. Zero this when it closes. */
struct static_levels {
    jostle_level *levels[LEVEL_COUNT]; /* NULL where there are no shapes */
    jostle_level *floor;               /* a plane at height 0, once one has been needed */
};

bool static_levels_build(struct static_levels *levels, struct bodies *bodies, const struct library *library,
                         jostle_world *world, struct error *error);

/* Replaces the frame's levels. The floor is a plane on layer 1, since the world's own ignores masks, and is
 * lost once there is a level. */
bool static_levels_add_to_frame(struct static_levels *levels, bool has_floor, const struct library *library,
                                jostle_world *world, jostle_frame *frame, struct error *error);
