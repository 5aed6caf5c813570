/* import-mesh FILE auto|y|z writes a model's triangles to standard output as nine floats each, in metres with
 * z up. One line on standard error gives the reason for a failure, or a note. Only jostlectl runs it. */
#include <assimp/cimport.h>
#include <assimp/config.h>
#include <assimp/scene.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/ctl/importer/ears.h"
#include "client/ctl/importer/fbx.h"
#include "client/ctl/importer/fbx_pose.h"
#include "client/ctl/importer/file_system.h"
#include "client/ctl/importer/skin.h"
#include "shm/validate/level_ranges.h"

#define LOST_VERTEX "a face names a vertex that is not there"

enum { MAX_CORNERS = 4096 };

struct walk {
    struct model_file file;
    const struct aiScene *model;
    struct placement to_scene; /* from the file's axes and units */
    uint32_t triangle_count;
    bool has_unposed_skin;
    struct error error;
    struct error fbx_error; /* it matters only if Assimp then leaves out a part of a node */
    struct corner corners[MAX_CORNERS];
    uint32_t triangles[MAX_CORNERS][3];
};

/* One copy of a mesh. */
struct instance {
    const struct aiMesh *mesh;
    struct skinned_vertex *skinned; /* NULL, or what stands for the mesh's vertices */
    struct placement placement;
};

static bool write_triangle(struct walk *walk, const uint32_t triangle[3], const struct placement *placement) {
    if (++walk->triangle_count > MAX_LEVEL_TRIANGLES)
        return error_set(&walk->error, "it has over %d triangles", MAX_LEVEL_TRIANGLES);
    float placed[3][3];
    for (int i = 0; i < 3; i++) {
        double point[3];
        place_point(placement, walk->corners[triangle[i]].position, point);
        for (int axis = 0; axis < 3; axis++) placed[i][axis] = (float)point[axis];
    }
    return fwrite(placed, sizeof placed, 1, stdout) == 1 || error_set(&walk->error, "%s", strerror(errno));
}

static struct corner corner_of(const struct instance *instance, unsigned index) {
    const struct aiVector3D *vertex = &instance->mesh->mVertices[index];
    struct corner corner = {.position = {vertex->x, vertex->y, vertex->z}};
    if (instance->skinned) memcpy(corner.position, instance->skinned[index].position, sizeof corner.position);
    return corner;
}

static bool write_face(struct walk *walk, const struct instance *instance, const struct aiFace *face) {
    if (face->mNumIndices < 3) return true; /* a point or a line */
    if (face->mNumIndices > MAX_CORNERS)
        return error_set(&walk->error, "a face has over %d corners; export it triangulated", MAX_CORNERS);
    for (unsigned i = 0; i < face->mNumIndices; i++) {
        if (!instance->mesh->mVertices || face->mIndices[i] >= instance->mesh->mNumVertices)
            return error_set(&walk->error, LOST_VERTEX);
        walk->corners[i] = corner_of(instance, face->mIndices[i]);
    }
    clip_ears(walk->corners, face->mNumIndices, walk->triangles);
    for (unsigned i = 0; i + 2 < face->mNumIndices; i++)
        if (!write_triangle(walk, walk->triangles[i], &instance->placement)) return false;
    return true;
}

/* In glTF and Collada only its joints place a skinned mesh. In FBX its node does, and Assimp's bind matrices
 * leave out that node's transform, so the mesh is taken as it was modelled. */
static bool write_mesh(struct walk *walk, const struct aiMesh *mesh, struct placement placement) {
    struct instance instance = {.mesh = mesh, .placement = placement};
    if (walk->file.format == FORMAT_FBX) {
        walk->has_unposed_skin |= mesh->mNumBones > 0;
    } else if (mesh->mNumBones > 0 && mesh->mVertices) {
        /* Blender counts on the node's transform there, against the specification. */
        if (walk->file.format == FORMAT_COLLADA && !are_alike(&placement, &walk->to_scene))
            return error_set(&walk->error, "a skinned mesh is under a moved node, which exporters mean in "
                                           "different ways; export it without skinning");
        instance.placement = walk->to_scene;
        instance.skinned = skin_vertices(mesh, walk->model->mRootNode, &walk->error);
        if (!instance.skinned) return false;
    }
    walk->file.has_shape_keys |= mesh->mNumAnimMeshes > 0;
    bool ok = true;
    for (unsigned i = 0; ok && i < mesh->mNumFaces; i++) ok = write_face(walk, &instance, &mesh->mFaces[i]);
    free(instance.skinned);
    return ok;
}

static bool is_affine(const struct aiMatrix4x4 *m) {
    return fabsf(m->d1) + fabsf(m->d2) + fabsf(m->d3) + fabsf(m->d4 - 1) < 1e-4f;
}

static bool write_node(struct walk *walk, const struct aiNode *node, const struct pose *parent) {
    struct pose pose = *parent;
    if (walk->file.format == FORMAT_FBX)
        pose = fbx_pose(node, parent);
    else
        pose.world = compose(parent->world, placement_of(&node->mTransformation));
    const struct placement placement = compose(walk->to_scene, compose(pose.world, pose.geometry));
    const uint32_t count_before = walk->triangle_count;
    for (unsigned i = 0; i < node->mNumMeshes; i++)
        if (!write_mesh(walk, walk->model->mMeshes[node->mMeshes[i]], placement)) return false;
    for (unsigned i = 0; i < node->mNumChildren; i++)
        if (!write_node(walk, node->mChildren[i], &pose)) return false;
    return walk->triangle_count == count_before || is_affine(&node->mTransformation) ||
           error_set(&walk->error, "the matrix of node %.60s is not affine; it may be transposed",
                     node->mName.data);
}

/* Assimp only logs it when it drops faces or a whole object, which would leave a hole in a wall, and when
 * neither of its glTF readers takes a file, which it then tries as every other format. */
static void watch_log(const char *message, char *context) {
    static const struct {
        const char *logged, *reason;
    } signs[] = {
        {"out-of-range indices", LOST_VERTEX},
        {"not compatible with the TRIANGLES mode", "a list of triangles has corners left over"},
        {"File extension not known", "its asset.version names no glTF version that is known"},
        {"Unable to resolve reference to instanced node",
         "it instances a node that is nested in a library; export it without instances"},
        {"Unable to find geometry",
         "a controller has no mesh of its own; export it without skinning and shape keys"},
        {"will hide previous value: lcl ", "a node has two transforms; export it again"},
        {"resulted in overflow", "a number has too many digits; export it again"},
    };
    struct walk *walk = (struct walk *)(void *)context;
    const char *fbx_error = strncmp(message, "Error", strlen("Error")) == 0 ? strstr(message, "FBX-") : NULL;
    if (fbx_error)
        error_set(&walk->fbx_error, "Assimp cannot read a node or mesh (%.*s)", (int)strcspn(fbx_error, "\n"),
                  fbx_error);
    if (*walk->fbx_error.text && strstr(message, "source object for") && strstr(message, "Model link"))
        walk->error = walk->fbx_error;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(message, signs[i].logged)) error_set(&walk->error, "%s", signs[i].reason);
}

static bool load(struct walk *walk) {
    struct file_system files = file_system_for(walk->file.path, &walk->file.bytes);
    aiAttachLogStream(&(struct aiLogStream){.callback = watch_log, .user = (char *)walk});
    struct aiPropertyStore *options = aiCreatePropertyStore();
    static const char *const unread[] = {AI_CONFIG_IMPORT_FBX_READ_MATERIALS,
                                         AI_CONFIG_IMPORT_FBX_READ_TEXTURES,
                                         AI_CONFIG_IMPORT_FBX_READ_CAMERAS, AI_CONFIG_IMPORT_FBX_READ_LIGHTS,
                                         AI_CONFIG_IMPORT_FBX_READ_ANIMATIONS};
    for (size_t i = 0; i < sizeof unread / sizeof *unread; i++)
        aiSetImportPropertyInteger(options, unread[i], 0);
    walk->model = aiImportFileExWithProperties(walk->file.path, 0, &files.io, options);
    aiReleasePropertyStore(options);
    if (*walk->error.text) return false;
    if (!walk->model) return error_set(&walk->error, "%s", aiGetErrorString());
    /* For a Collada file with no meshes, Assimp makes up one that shows its nodes. */
    if (!walk->model->mRootNode || walk->model->mFlags & AI_SCENE_FLAGS_INCOMPLETE)
        return error_set(&walk->error, "it has no faces");
    /* These formats' roots have no transform. Each version of Assimp puts its own part of the conversion
     * there. */
    if (walk->file.format == FORMAT_FBX || walk->file.format == FORMAT_COLLADA)
        aiIdentityMatrix4(&walk->model->mRootNode->mTransformation);
    return walk->file.format != FORMAT_FBX || inspect_fbx(walk->model, &walk->file, &walk->error);
}

static struct placement conversion_of(const struct model_file *file, const char *up) {
    const struct file_axes axes = strcmp(up, "y") == 0   ? Y_UP_AXES
                                  : strcmp(up, "z") == 0 ? Z_UP_AXES
                                                         : file->axes;
    const int sources[3] = {axes.east, axes.north, axes.up};
    struct placement conversion = {{{0}}};
    for (int row = 0; row < 3; row++)
        conversion.rows[row][abs(sources[row]) - 1] = copysign(file->metres_per_unit, sources[row]);
    return conversion;
}

static bool import(const char *path, const char *up, struct walk *walk) {
    if (!screen_file(path, &walk->file, &walk->error) || !load(walk)) return false;
    walk->to_scene = conversion_of(&walk->file, up);
    if (!write_node(walk, walk->model->mRootNode, &ROOT_POSE)) return false;
    return fflush(stdout) == 0 || error_set(&walk->error, "%s", strerror(errno));
}

int main(int argc, char **argv) {
    static struct walk walk;
    if (argc != 3) {
        (void)fputs("This program is a part of jostlectl run.\n", stderr);
        return 2;
    }
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const bool ok = import(argv[1], argv[2], &walk);
    if (!ok)
        (void)fprintf(stderr, "%s\n", walk.error.text);
    else if (walk.has_unposed_skin || walk.file.has_shape_keys)
        (void)fprintf(stderr, "Its %s not applied, so it has the shape in which it was modelled.\n",
                      !walk.file.has_shape_keys ? "skinning is"
                      : walk.has_unposed_skin   ? "skinning and shape keys are"
                                                : "shape keys are");
    free(walk.file.bytes.at);
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE); /* freeing a large model takes seconds */
}
