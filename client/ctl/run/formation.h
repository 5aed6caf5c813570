/* Where the members of a group stand. */
#pragma once
#include "config/scene/scene_file.h"

struct offset {
    double x, y;
};

/* Writes each member's offset from the group's position. The seed sets the jitter. */
void formation_lay_out(const struct scene_group *group, uint64_t seed, struct offset *offsets);
