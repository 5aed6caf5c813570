/* A scene's keys, with their defaults and limits. */
#pragma once
#include "config/scene/scene_file.h"
#include "config/yaml/setting.h"

extern const struct setting scene_settings[];

/* For a scene that is all zero. */
void scene_defaults(struct scene_file *scene);
