/* Cuts a glTF down to its nodes, skins and the shapes of its meshes, and checks what is left.
 *
 * Assimp takes the default for most values that are of the wrong type, and ignores required extensions. It
 * knows a glTF by parsing it, so it takes a damaged one for another format, and names no place. */
#pragma once
#include "client/ctl/importer/screening.h"

/* Both replace the file's bytes. */
bool preprocess_gltf(struct model_file *file, struct error *error);
bool preprocess_glb(struct model_file *file, struct error *error);
