/* Puts the vertices of a skinned mesh where its joints hold them. */
#pragma once
#include <assimp/scene.h>

#include "shm/base/error.h"

struct skinned_vertex {
    double position[3]; /* in the space of the root's parent */
    double weight;
};

/* Gives one for each of the mesh's vertices, or NULL. The caller frees them. */
struct skinned_vertex *skin_vertices(const struct aiMesh *mesh, const struct aiNode *root,
                                     struct error *error);
