/* Prepares an FBX for Assimp, refuses what it would leave out, and finds the file's axes and units. */
#pragma once
#include <assimp/scene.h>

#include "client/ctl/run/importer/screening.h"

/* Edits the bytes in place. Among other things it renames the properties that fbx_pose reads. */
bool sift_fbx(struct bytes *bytes, bool is_binary, struct problem *problem);

/* For once Assimp has read it. Sets the file's axes and metres_per_unit. */
bool inspect_fbx(const struct aiScene *model, struct model_file *file, struct problem *problem);
