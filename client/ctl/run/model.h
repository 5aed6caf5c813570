/* Reads the triangles of an OBJ, glTF, FBX or Collada file, in metres and with z up.
 *
 * A program of its own, in importer/, does the work. So jostlectl runs where Assimp is not installed, and a
 * file that crashes Assimp earns an error. */
#pragma once
#include <stdint.h>

#include "config/scene/scene_file.h"

enum { MODEL_NOTE_BYTES = 300 };

struct model {
    uint32_t triangle_count;     /* not 0 */
    float *corners;              /* nine floats to a triangle; the caller frees it */
    char note[MODEL_NOTE_BYTES]; /* a sentence on what the file has that was not applied, or empty */
};

/* A problem holds only the reason. */
bool model_read(const char *path, enum mesh_up up, struct model *model, struct error *error);
