/* Cuts an OBJ down to the positions of its vertices and the corners of its faces.
 *
 * Assimp passes over a vertex that is indented or has a number such as .5, and every later face then joins
 * the wrong ones. Its errors name no line, and materials could only add to them. */
#pragma once
#include "client/ctl/importer/screening.h"

/* Replaces the bytes. */
bool preprocess_obj(struct bytes *bytes, struct error *error);
