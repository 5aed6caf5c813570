/* Finds the axes and units of an FBX that Assimp has read, and checks that its nodes were left to fbx_pose.
 */
#pragma once
#include <assimp/scene.h>

#include "client/ctl/importer/screening.h"

/* Sets the file's axes and metres_per_unit. */
bool inspect_fbx(const struct aiScene *model, struct model_file *file, struct error *error);
