#include "client/ctl/importer/fbx_pose.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "client/ctl/run/turn.h"

const char *const fbx_pose_properties[] = {"Lcl Translation",      "Lcl Rotation",
                                           "Lcl Scaling",          "RotationOrder",
                                           "PreRotation",          "PostRotation",
                                           "RotationOffset",       "RotationPivot",
                                           "ScalingOffset",        "ScalingPivot",
                                           "GeometricTranslation", "GeometricRotation",
                                           "GeometricScaling",     NULL};

/* InheritType's values. In the SDK's names, capitals stand for the parent's rotation and scale. */
enum { INHERIT_RrSs, INHERIT_RSrs, INHERIT_Rrs };

struct triple {
    double at[3];
};

static const struct aiMetadataEntry *find_entry(const struct aiMetadata *metadata, const char *name) {
    for (unsigned i = 0; metadata && i < metadata->mNumProperties; i++)
        if (strcmp(metadata->mKeys[i].data, name) == 0) return &metadata->mValues[i];
    return NULL;
}

double metadata_number(const struct aiMetadata *metadata, const char *name, double otherwise) {
    const struct aiMetadataEntry *entry = find_entry(metadata, name);
    if (!entry) return otherwise;
    if (entry->mType == AI_BOOL) return *(const bool *)entry->mData;
    if (entry->mType == AI_INT32) return *(const int32_t *)entry->mData;
    if (entry->mType == AI_FLOAT) return *(const float *)entry->mData;
    return entry->mType == AI_DOUBLE ? *(const double *)entry->mData : otherwise;
}

static struct triple triple_of(const struct aiNode *node, const char *name, double otherwise) {
    const struct aiMetadataEntry *entry = find_entry(node->mMetaData, name);
    if (!entry || entry->mType != AI_AIVECTOR3D) return (struct triple){{otherwise, otherwise, otherwise}};
    const struct aiVector3D *vector = entry->mData;
    return (struct triple){{vector->x, vector->y, vector->z}};
}

static struct placement translation(const struct aiNode *node, const char *name, double sign) {
    const struct triple offset = triple_of(node, name, 0);
    struct placement moved = UNMOVED;
    for (int axis = 0; axis < 3; axis++) moved.rows[axis][3] = sign * offset.at[axis];
    return moved;
}

static struct placement scaling(const double factors[3]) {
    return (struct placement){{{factors[0]}, {0, factors[1]}, {0, 0, factors[2]}}};
}

/* The axes are named in the order in which they are turned about. */
static struct placement rotation(const struct aiNode *node, const char *name, const char *axes) {
    const struct triple degrees = triple_of(node, name, 0);
    struct placement all = UNMOVED;
    for (; *axes; axes++) {
        const int axis = *axes - 'x', u = (axis + 1) % 3, v = (axis + 2) % 3;
        const struct heading heading =
            isfinite(degrees.at[axis]) ? heading_at(degrees.at[axis]) : (struct heading){NAN, NAN};
        struct placement one = UNMOVED;
        one.rows[u][u] = one.rows[v][v] = heading.x;
        one.rows[v][u] = heading.y;
        one.rows[u][v] = -heading.y;
        all = compose(one, all);
    }
    return all;
}

static struct placement transposed(struct placement placement) {
    struct placement transpose = {{{0}}};
    for (int i = 0; i < 9; i++) transpose.rows[i / 3][i % 3] = placement.rows[i % 3][i / 3];
    return transpose;
}

static struct placement product(const struct placement *factors, size_t count) {
    struct placement all = UNMOVED;
    for (size_t i = 0; i < count; i++) all = compose(all, factors[i]);
    return all;
}

#define PRODUCT(...)                                 \
    product((const struct placement[]){__VA_ARGS__}, \
            sizeof((const struct placement[]){__VA_ARGS__}) / sizeof(struct placement))

static struct placement local_rotation(const struct aiNode *node) {
    static const char *const orders[] = {"xyz", "xzy", "yzx", "yxz", "zxy", "zyx"};
    if (metadata_number(node->mMetaData, "RotationActive", 0) == 0 ||
        metadata_number(node->mMetaData, "RotationSpaceForLimitOnly", 0) != 0)
        return rotation(node, "lcl Rotation", "xyz");
    const double order = metadata_number(node->mMetaData, "rotationOrder", 0);
    return PRODUCT(rotation(node, "preRotation", "xyz"),
                   rotation(node, "lcl Rotation", orders[order >= 0 && order < 6 ? (int)order : 0]),
                   transposed(rotation(node, "postRotation", "xyz")));
}

/* The node turns before it takes its ancestors' scale, and with INHERIT_Rrs leaves out its parent's own. */
static void inherit_scale_apart(struct pose *pose, const struct pose *parent, bool has_parents_scale) {
    struct placement inherited = compose(transposed(parent->rotation), parent->world);
    if (!has_parents_scale)
        inherited = compose(
            inherited, scaling((double[]){1 / parent->scale[0], 1 / parent->scale[1], 1 / parent->scale[2]}));
    const struct placement linear = PRODUCT(pose->rotation, inherited, scaling(pose->scale));
    for (int row = 0; row < 3; row++) memcpy(pose->world.rows[row], linear.rows[row], 3 * sizeof(double));
}

struct pose fbx_pose(const struct aiNode *node, const struct pose *parent) {
    const struct triple scale = triple_of(node, "lcl Scaling", 1),
                        geometry_scale = triple_of(node, "geometricScaling", 1);
    const struct placement turn = local_rotation(node);
    struct pose pose = {
        .world = PRODUCT(parent->world, translation(node, "lcl Translation", 1),
                         translation(node, "rotationOffset", 1), translation(node, "rotationPivot", 1), turn,
                         translation(node, "rotationPivot", -1), translation(node, "scalingOffset", 1),
                         translation(node, "scalingPivot", 1), scaling(scale.at),
                         translation(node, "scalingPivot", -1)),
        .geometry = PRODUCT(translation(node, "geometricTranslation", 1),
                            rotation(node, "geometricRotation", "xyz"), scaling(geometry_scale.at)),
        .rotation = compose(parent->rotation, turn),
        .scale = {scale.at[0], scale.at[1], scale.at[2]}};
    const double inheritance = metadata_number(node->mMetaData, "InheritType", INHERIT_RrSs);
    if (inheritance != INHERIT_RSrs) inherit_scale_apart(&pose, parent, inheritance != INHERIT_Rrs);
    return pose;
}
