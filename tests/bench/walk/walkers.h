/* Plays a course in jostle, as a game would. */
#pragma once
#include "client/ctl/run/model.h"
#include "tests/bench/library.h"
#include "tests/bench/walk/course.h"

struct walkers {
    const struct library *library;
    const struct course *course;
    jostle_world *world;
    jostle_level *level; /* or NULL */
    jostle_profile profile;
    uint32_t frames_done;
    jostle_agent agents[WALK_WALKERS];
    jostle_handoff handoffs[WALK_WALKERS];
};

/* Needs the library and the course to be set, and the rest zero. Close it even after a failure.
 * Substeps and solver may be 0, for the defaults. */
bool walkers_open(struct walkers *walkers, const struct model *model, uint32_t substeps, uint32_t solver,
                  struct error *error);
void walkers_close(const struct walkers *walkers);

bool walkers_play_frame(struct walkers *walkers, struct walk_frame *result, struct error *error);
