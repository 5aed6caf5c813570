/* Builds the levels of a recording's frames for the engine. It keeps the last frame's, so that the next frame
 * costs only what it changes. It starts zeroed. */
#pragma once
#include "client/ctl/recording/reader.h"
#include "daemon/engine/physics/geometry/level.h"

struct built_levels {
    uint64_t hash;       /* of the frame's set */
    struct array levels; /* of pointers to struct level; empty if the frame has none */
    struct array kept;   /* all that it has built */
};

/* After an error it has no levels. */
bool built_levels_load(struct built_levels *built, struct recording *recording,
                       const struct recorded_frame *head, struct error *error);

void built_levels_free(struct built_levels *built);
