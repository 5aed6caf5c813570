/* Reads a heightmap that has no header: an .r16 as Unreal exports it, or a .raw as Unity does. */
#pragma once
#include "client/ctl/run/heightmap.h"
#include "config/scene/scene_file.h"

/* The name tells the two formats apart. Whatever neither the format nor the layout settles is refused, with
 * the scene key that would settle it. A problem holds only the reason. */
bool raw_heightmap_read(FILE *file, const char *name, const struct raw_layout *layout, struct heightmap *map,
                        struct error *error);
