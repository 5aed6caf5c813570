/* Prepares an FBX for Assimp, and refuses what it would misread or leave out.
 *
 * Assimp reads a number up to its first strange character, ignores an array's stated length and a property's
 * spare values, and drops curved surfaces and a last polygon that has no end. */
#pragma once
#include "client/ctl/importer/screening.h"

/* Edits the bytes in place. Among other things it renames the properties that fbx_pose reads. */
bool preprocess_fbx(struct bytes *bytes, bool is_binary, struct error *error);
