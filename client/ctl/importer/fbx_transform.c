/* Computes the transforms of an FBX file's nodes by the rules of Autodesk's FBX SDK, and reads the file's
 * units and axes.
 *
 * Assimp's own transforms are wrong: it ignores InheritType and RotationActive, applies the node's rotation
 * order to the geometric rotation, and drops scales within 0.03% of 1. So fbx.c changes the first letter of
 * each transform property to lower case. Assimp does not recognise the changed names, and passes the
 * properties on as the node's metadata, where this file reads them. */
#include <assimp/cimport.h>
#include <assimp/scene.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/importer.h"
#include "client/ctl/run/rotation.h"

const char *const fbx_transform_properties[] = {"Lcl Translation",      "Lcl Rotation",
                                                "Lcl Scaling",          "RotationOrder",
                                                "PreRotation",          "PostRotation",
                                                "RotationOffset",       "RotationPivot",
                                                "ScalingOffset",        "ScalingPivot",
                                                "GeometricTranslation", "GeometricRotation",
                                                "GeometricScaling",     NULL};

/* The values of InheritType, under the SDK's names. Each gives the order of a matrix product, where R and S
 * are the parent's rotation and scale, and r and s are the child's. */
enum { INHERIT_RrSs, INHERIT_RSrs, INHERIT_Rrs };

/* ---- Metadata */

struct vector {
    double xyz[3];
};

static const struct aiMetadataEntry *find_entry(const struct aiMetadata *metadata, const char *name) {
    for (unsigned i = 0; metadata && i < metadata->mNumProperties; i++)
        if (strcmp(metadata->mKeys[i].data, name) == 0) return &metadata->mValues[i];
    return NULL;
}

static double get_number(const struct aiMetadata *metadata, const char *name, double fallback) {
    const struct aiMetadataEntry *entry = find_entry(metadata, name);
    if (!entry) return fallback;
    if (entry->mType == AI_BOOL) return *(const bool *)entry->mData;
    if (entry->mType == AI_INT32) return *(const int32_t *)entry->mData;
    if (entry->mType == AI_FLOAT) return *(const float *)entry->mData;
    return entry->mType == AI_DOUBLE ? *(const double *)entry->mData : fallback;
}

static struct vector get_vector(const struct aiNode *node, const char *name, double fallback) {
    const struct aiMetadataEntry *entry = find_entry(node->mMetaData, name);
    if (!entry || entry->mType != AI_AIVECTOR3D) return (struct vector){{fallback, fallback, fallback}};
    const struct aiVector3D *value = entry->mData;
    return (struct vector){{value->x, value->y, value->z}};
}

/* ---- Node transforms */

static struct transform translation(const struct aiNode *node, const char *name, double sign) {
    const struct vector offset = get_vector(node, name, 0);
    struct transform result = IDENTITY_TRANSFORM;
    for (int axis = 0; axis < 3; axis++) result.rows[axis][3] = sign * offset.xyz[axis];
    return result;
}

static struct transform scaling(const double factors[3]) {
    return (struct transform){{{factors[0]}, {0, factors[1]}, {0, 0, factors[2]}}};
}

/* Reads Euler angles in degrees. With the order "xyz", the rotation about x is applied first. */
static struct transform rotation(const struct aiNode *node, const char *name, const char *order) {
    const struct vector degrees = get_vector(node, name, 0);
    struct transform result = IDENTITY_TRANSFORM;
    for (; *order; order++) {
        const int axis = *order - 'x', u = (axis + 1) % 3, v = (axis + 2) % 3;
        const struct direction direction =
            isfinite(degrees.xyz[axis]) ? direction_at(degrees.xyz[axis]) : (struct direction){NAN, NAN};
        struct transform about_axis = IDENTITY_TRANSFORM;
        about_axis.rows[u][u] = about_axis.rows[v][v] = direction.x;
        about_axis.rows[v][u] = direction.y;
        about_axis.rows[u][v] = -direction.y;
        result = compose(about_axis, result);
    }
    return result;
}

/* The inverse of a rotation matrix is its transpose. */
static struct transform inverse_rotation(struct transform forward) {
    struct transform inverse = {{{0}}};
    for (int i = 0; i < 9; i++) inverse.rows[i / 3][i % 3] = forward.rows[i % 3][i / 3];
    return inverse;
}

static struct transform product(const struct transform *factors, size_t count) {
    struct transform result = IDENTITY_TRANSFORM;
    for (size_t i = 0; i < count; i++) result = compose(result, factors[i]);
    return result;
}

#define PRODUCT(...)                                 \
    product((const struct transform[]){__VA_ARGS__}, \
            sizeof((const struct transform[]){__VA_ARGS__}) / sizeof(struct transform))

/* The rotation order and the pre- and post-rotations count only while RotationActive is set. */
static struct transform local_rotation(const struct aiNode *node) {
    static const char *const orders[] = {"xyz", "xzy", "yzx", "yxz", "zxy", "zyx"};
    if (get_number(node->mMetaData, "RotationActive", 0) == 0 ||
        get_number(node->mMetaData, "RotationSpaceForLimitOnly", 0) != 0)
        return rotation(node, "lcl Rotation", "xyz");
    const double order = get_number(node->mMetaData, "rotationOrder", 0);
    return PRODUCT(rotation(node, "preRotation", "xyz"),
                   rotation(node, "lcl Rotation", orders[order >= 0 && order < 6 ? (int)order : 0]),
                   inverse_rotation(rotation(node, "postRotation", "xyz")));
}

/* Replaces the linear part of the world transform, R S r s, with R r S s. For INHERIT_Rrs, the parent's own
 * scale is also divided out of S. */
static void reorder_scale(struct node_pose *pose, const struct node_pose *parent, bool keeps_parent_scale) {
    struct transform inherited = compose(inverse_rotation(parent->rotation), parent->world);
    if (!keeps_parent_scale)
        inherited = compose(
            inherited, scaling((double[]){1 / parent->scale[0], 1 / parent->scale[1], 1 / parent->scale[2]}));
    const struct transform linear = PRODUCT(pose->rotation, inherited, scaling(pose->scale));
    for (int row = 0; row < 3; row++) memcpy(pose->world.rows[row], linear.rows[row], 3 * sizeof(double));
}

struct node_pose fbx_node_pose(const struct aiNode *node, const struct node_pose *parent) {
    const struct vector scale = get_vector(node, "lcl Scaling", 1);
    const struct vector geometry_scale = get_vector(node, "geometricScaling", 1);
    const struct transform local = local_rotation(node);
    struct node_pose pose = {
        .world = PRODUCT(parent->world, translation(node, "lcl Translation", 1),
                         translation(node, "rotationOffset", 1), translation(node, "rotationPivot", 1), local,
                         translation(node, "rotationPivot", -1), translation(node, "scalingOffset", 1),
                         translation(node, "scalingPivot", 1), scaling(scale.xyz),
                         translation(node, "scalingPivot", -1)),
        .geometry = PRODUCT(translation(node, "geometricTranslation", 1),
                            rotation(node, "geometricRotation", "xyz"), scaling(geometry_scale.xyz)),
        .rotation = compose(parent->rotation, local),
        .scale = {scale.xyz[0], scale.xyz[1], scale.xyz[2]}};
    const double inheritance = get_number(node->mMetaData, "InheritType", INHERIT_RrSs);
    if (inheritance != INHERIT_RSrs) reorder_scale(&pose, parent, inheritance != INHERIT_Rrs);
    return pose;
}

/* ---- Units and axes */

/* Returns an axis as struct file_axes numbers them, or 0 if the setting is missing or invalid. */
static int signed_axis(const struct aiMetadata *settings, const char *axis_name, const char *sign_name) {
    const double axis = get_number(settings, axis_name, -1);
    if (axis < 0 || axis > 2) return 0;
    return get_number(settings, sign_name, 1) < 0 ? -(int)axis - 1 : (int)axis + 1;
}

/* The nodes' own properties are hidden from Assimp, so any transform that it finds comes from the file's
 * defaults for nodes, which fbx_node_pose cannot see. */
static bool has_only_identity_transforms(const struct aiNode *node) {
    struct aiMatrix4x4 identity;
    aiIdentityMatrix4(&identity);
    bool is_identity = aiMatrix4AreEqual(&node->mTransformation, &identity);
    for (unsigned i = 0; is_identity && i < node->mNumChildren; i++)
        is_identity = has_only_identity_transforms(node->mChildren[i]);
    return is_identity;
}

bool fbx_read_settings(const struct aiScene *scene, struct model_file *file, struct error *error) {
    const struct aiMetadata *settings = scene->mMetaData;
    file->axes = (struct file_axes){.east = signed_axis(settings, "CoordAxis", "CoordAxisSign"),
                                    .north = -signed_axis(settings, "FrontAxis", "FrontAxisSign"),
                                    .up = signed_axis(settings, "UpAxis", "UpAxisSign")};
    if (abs(file->axes.east * file->axes.north * file->axes.up) != 1 * 2 * 3)
        return error_set(error, "the GlobalSettings do not name three different axes; export the file again");
    const double centimetres = get_number(settings, "UnitScaleFactor", 0);
    if (!(centimetres > 0))
        return error_set(error, "UnitScaleFactor is %g; export the file again", centimetres);
    file->metres_per_unit = centimetres / 100;
    return has_only_identity_transforms(scene->mRootNode) ||
           error_set(error, "the Definitions give all nodes a transform; export the file again");
}
