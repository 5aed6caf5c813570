/* Cuts a Collada file down to its nodes, skins and the shapes of its meshes, and checks what is left.
 *
 * Assimp mixes up the faces of a mesh whose instances differ in some of their materials, and passes over
 * skews, broken references and the units of inner elements. */
#pragma once
#include "client/ctl/importer/screening.h"

/* Replaces the file's bytes, and sets its axes and metres_per_unit. */
bool preprocess_collada(struct model_file *file, struct error *error);
