#include "client/ctl/importer/fbx.h"

#include <assimp/cimport.h>
#include <stdlib.h>

#include "client/ctl/importer/fbx_pose.h"

/* 0 if it is none of the three. */
static int signed_axis(const struct aiMetadata *settings, const char *axis_name, const char *sign_name) {
    const double axis = metadata_number(settings, axis_name, -1);
    if (axis < 0 || axis > 2) return 0;
    return metadata_number(settings, sign_name, 1) < 0 ? -(int)axis - 1 : (int)axis + 1;
}

static bool read_settings(const struct aiMetadata *settings, struct model_file *file, struct error *error) {
    file->axes = (struct file_axes){.east = signed_axis(settings, "CoordAxis", "CoordAxisSign"),
                                    .north = -signed_axis(settings, "FrontAxis", "FrontAxisSign"),
                                    .up = signed_axis(settings, "UpAxis", "UpAxisSign")};
    if (abs(file->axes.east * file->axes.north * file->axes.up) != 1 * 2 * 3)
        return error_set(error, "its GlobalSettings do not name three different axes; export it again");
    const double centimetres = metadata_number(settings, "UnitScaleFactor", 0);
    file->metres_per_unit = centimetres / 100;
    return centimetres > 0 || error_set(error, "its UnitScaleFactor is %g; export it again", centimetres);
}

/* What Assimp still knows of a transform comes from the file's template of a node. */
static bool is_unmoved(const struct aiNode *node) {
    struct aiMatrix4x4 identity;
    aiIdentityMatrix4(&identity);
    bool unmoved = aiMatrix4AreEqual(&node->mTransformation, &identity);
    for (unsigned i = 0; unmoved && i < node->mNumChildren; i++) unmoved = is_unmoved(node->mChildren[i]);
    return unmoved;
}

bool inspect_fbx(const struct aiScene *model, struct model_file *file, struct error *error) {
    return read_settings(model->mMetaData, file, error) &&
           (is_unmoved(model->mRootNode) ||
            error_set(error, "its Definitions give all nodes a transform; export it again"));
}
