/* The keys of a scene file, and their defaults. */
#pragma once
#include "config/scene/scene_file.h"
#include "config/yaml/setting.h"

extern const struct setting scene_settings[];

/* Sets the top-level defaults in a zeroed scene. */
void scene_defaults(struct scene_file *scene);
