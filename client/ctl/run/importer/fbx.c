#include "client/ctl/run/importer/fbx.h"

#include <assimp/cimport.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/run/importer/fbx_pose.h"

/* ---- The file's bytes */

static const char *const curved_classes[] = {"NurbsSurface", "TrimNurbsSurface", "Nurbs", "Patch"};

/* Bytes that may hold zeros. */
struct pattern {
    char at[48];
    size_t size;
};

/* A binary file has a string's length before it. */
static struct pattern string_after(const char *before, const char *string, bool is_binary) {
    struct pattern pattern;
    const int size = is_binary ? snprintf(pattern.at, sizeof pattern.at, "%sS%c%c%c%c%s", before,
                                          (int)strlen(string), 0, 0, 0, string)
                               : snprintf(pattern.at, sizeof pattern.at, "%s\"%s\"", before, string);
    pattern.size = (size_t)size;
    return pattern;
}

static char *find(const struct bytes *bytes, const char *from, struct pattern pattern) {
    return memmem(from, bytes->size - (size_t)(from - bytes->at), pattern.at, pattern.size);
}

/* The same text may follow as the property's type, which must stay. */
static bool follows_property_key(const char *at, bool is_binary) {
    if (is_binary) return at[-2] == 1 && at[-1] == 'P';
    while (isspace((unsigned char)at[-1])) at--;
    return at[-2] == 'P' && at[-1] == ':';
}

static void rename_property(const struct bytes *bytes, const char *objects, const char *name,
                            bool is_binary) {
    const struct pattern pattern = string_after("", name, is_binary);
    for (char *at = find(bytes, objects, pattern); at; at = find(bytes, at + pattern.size, pattern))
        if (follows_property_key(at, is_binary)) at[is_binary ? 5 : 1] = (char)tolower((unsigned char)*name);
}

/* Assimp reads a number of over 31 characters as 0. */
static void shorten_numbers(char *text) {
    static const char numeric[] = "0123456789+-.eE";
    for (text += strcspn(text, numeric); *text; text += strcspn(text, numeric)) {
        const size_t length = strspn(text, numeric);
        char shorter[32], *end = text;
        const double value = length >= sizeof shorter ? strtod(text, &end) : 0;
        if (end == text + length) {
            memset(text, ' ', length);
            const int shorter_length = snprintf(shorter, sizeof shorter, "%.17g", value);
            memcpy(text, shorter, (size_t)shorter_length);
        }
        text += length;
    }
}

bool sift_fbx(struct bytes *bytes, bool is_binary, struct problem *problem) {
    const char *key = is_binary ? "\7Objects" : "Objects:";
    const char *objects = memmem(bytes->at, bytes->size, key, strlen(key));
    if (!objects) return refuse(problem, "it is cut short, or is not an FBX of 2011 or later");
    /* A geometry's class follows its name. */
    for (size_t i = 0; i < sizeof curved_classes / sizeof *curved_classes; i++)
        if (find(bytes, objects,
                 string_after(is_binary ? "\1Geometry" : "\", ", curved_classes[i], is_binary)))
            return refuse(problem,
                          "it has a curved surface; export it as polygons, and not as NURBS or patches");
    if (!is_binary) shorten_numbers(bytes->at);
    for (const char *const *name = fbx_pose_properties; *name; name++)
        rename_property(bytes, objects, *name, is_binary);
    return true;
}

/* ---- Axes and units */

/* 0 if it is none of the three. */
static int signed_axis(const struct aiMetadata *settings, const char *axis_name, const char *sign_name) {
    const double axis = metadata_number(settings, axis_name, -1);
    if (axis < 0 || axis > 2) return 0;
    return metadata_number(settings, sign_name, 1) < 0 ? -(int)axis - 1 : (int)axis + 1;
}

static bool read_settings(const struct aiMetadata *settings, struct model_file *file,
                          struct problem *problem) {
    file->axes = (struct file_axes){.east = signed_axis(settings, "CoordAxis", "CoordAxisSign"),
                                    .north = -signed_axis(settings, "FrontAxis", "FrontAxisSign"),
                                    .up = signed_axis(settings, "UpAxis", "UpAxisSign")};
    if (abs(file->axes.east * file->axes.north * file->axes.up) != 1 * 2 * 3)
        return refuse(problem, "its GlobalSettings do not name three different axes; export it again");
    const double centimetres = metadata_number(settings, "UnitScaleFactor", 0);
    file->metres_per_unit = centimetres / 100;
    return centimetres > 0 || refuse(problem, "its UnitScaleFactor is %g; export it again", centimetres);
}

/* What Assimp still knows of a transform comes from the file's template of a node. */
static bool is_unmoved(const struct aiNode *node) {
    struct aiMatrix4x4 identity;
    aiIdentityMatrix4(&identity);
    bool unmoved = aiMatrix4AreEqual(&node->mTransformation, &identity);
    for (unsigned i = 0; unmoved && i < node->mNumChildren; i++) unmoved = is_unmoved(node->mChildren[i]);
    return unmoved;
}

bool inspect_fbx(const struct aiScene *model, struct model_file *file, struct problem *problem) {
    return read_settings(model->mMetaData, file, problem) &&
           (is_unmoved(model->mRootNode) ||
            refuse(problem, "its Definitions give all nodes a transform; export it again"));
}
