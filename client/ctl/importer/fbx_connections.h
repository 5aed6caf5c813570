/* Checks that an FBX's connections put each of its meshes in the scene.
 *
 * Assimp passes over a connection with a missing end, and follows a loop until its stack overflows. */
#pragma once
#include "client/ctl/importer/fbx_record.h"

bool check_fbx_connections(const struct bytes *bytes, bool is_binary, struct error *error);
