#include "client/ctl/importer/skin.h"

#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/placement.h"

static const struct aiNode *find_node(const struct aiNode *node, const char *name) {
    const struct aiNode *found = strcmp(node->mName.data, name) == 0 ? node : NULL;
    for (unsigned i = 0; !found && i < node->mNumChildren; i++) found = find_node(node->mChildren[i], name);
    return found;
}

static bool add_bone(const struct aiMesh *mesh, const struct aiBone *bone, const struct aiNode *root,
                     struct skinned_vertex *vertices, struct error *error) {
    const struct aiNode *joint = find_node(root, bone->mName.data);
    struct placement placement = placement_of(&bone->mOffsetMatrix);
    for (const struct aiNode *node = joint; node; node = node->mParent)
        placement = compose(placement_of(&node->mTransformation), placement);
    for (unsigned i = 0; i < bone->mNumWeights; i++) {
        const struct aiVertexWeight *share = &bone->mWeights[i];
        if (share->mWeight == 0) continue;
        if (!joint || share->mVertexId >= mesh->mNumVertices)
            return error_set(
                error, "a skin names a joint or vertex that is not in the scene; export it without skinning");
        const struct aiVector3D *vertex = &mesh->mVertices[share->mVertexId];
        double placed[3];
        place_point(&placement, (double[]){vertex->x, vertex->y, vertex->z}, placed);
        for (int axis = 0; axis < 3; axis++)
            vertices[share->mVertexId].position[axis] += share->mWeight * placed[axis];
        vertices[share->mVertexId].weight += share->mWeight;
    }
    return true;
}

static bool blend(const struct aiMesh *mesh, const struct aiNode *root, struct skinned_vertex *vertices,
                  struct error *error) {
    for (unsigned i = 0; i < mesh->mNumBones; i++)
        if (!add_bone(mesh, mesh->mBones[i], root, vertices, error)) return false;
    for (unsigned i = 0; i < mesh->mNumVertices; i++) {
        if (!(vertices[i].weight > 0))
            return error_set(error,
                             "a vertex of a skinned mesh follows no joint; export it without skinning");
        for (int axis = 0; axis < 3; axis++) vertices[i].position[axis] /= vertices[i].weight;
    }
    return true;
}

struct skinned_vertex *skin_vertices(const struct aiMesh *mesh, const struct aiNode *root,
                                     struct error *error) {
    struct skinned_vertex *vertices = calloc(mesh->mNumVertices, sizeof *vertices);
    if (vertices ? blend(mesh, root, vertices, error) : error_set(error, "out of memory")) return vertices;
    free(vertices);
    return NULL;
}
