/* Reads the triangles of an OBJ, glTF or GLB file, in the file's own axes and units.
 *
 * A program of its own, in importer/, does the work. So jostlectl runs where Assimp is not installed, and a
 * file that crashes Assimp earns an error. */
#pragma once
#include <stdint.h>

#include "shm/problem.h"

struct model {
    uint32_t triangle_count; /* not 0 */
    float *corners;          /* nine floats to a triangle; the caller frees it */
};

/* A problem holds only the reason. */
bool model_read(const char *path, struct model *model, struct problem *problem);
