/* Works out where an FBX node is, by the rules of the FBX SDK.
 *
 * Assimp ignores InheritType and RotationActive, turns geometry in the node's rotation order, and drops
 * scales within 0.03% of 1. So the properties of a transform are renamed in the file, and Assimp, which then
 * does not know them, hands them on as a node's metadata. */
#pragma once
#include <assimp/scene.h>

#include "client/ctl/importer/placement.h"

/* As the file spells them; ends with NULL. To rename one, put its first letter in lower case. */
extern const char *const fbx_pose_properties[];

struct pose {
    struct placement world;
    struct placement geometry; /* from the node's meshes to the node; its children do not inherit it */
    struct placement rotation; /* of the node and all its ancestors */
    double scale[3];           /* its own */
};

#define ROOT_POSE ((struct pose){UNMOVED, UNMOVED, UNMOVED, {1, 1, 1}})

struct pose fbx_pose(const struct aiNode *node, const struct pose *parent);

double metadata_number(const struct aiMetadata *metadata, const char *name, double otherwise);
