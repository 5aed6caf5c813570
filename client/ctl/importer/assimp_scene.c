/* Loads a preprocessed glTF, FBX or Collada file with Assimp, walks its scene graph, and writes the faces of
 * each mesh instance in world space. */
#include <assimp/cfileio.h>
#include <assimp/cimport.h>
#include <assimp/config.h>
#include <assimp/scene.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/importer.h"

#define MISSING_VERTEX "a face refers to a vertex that does not exist"

struct import {
    struct model_file *file;
    const struct aiScene *scene;
    struct transform to_world; /* from the file's axes and units */
    struct triangle_writer *writer;
    struct error *error;
    struct error fbx_error; /* the last that Assimp logged; fatal only if Assimp then drops part of a node */
    struct polygon polygon;
};

/* ---- Assimp's file callbacks. They supply the preprocessed bytes in place of the file on disk, and decode
 * the percent-encoded references of a glTF, which Assimp does not. */

static FILE *stream_of(const struct aiFile *file) { return (FILE *)(void *)file->UserData; }

static size_t on_read(struct aiFile *file, char *buffer, size_t size, size_t count) {
    return fread(buffer, size, count, stream_of(file));
}

static size_t on_tell(struct aiFile *file) { return (size_t)ftell(stream_of(file)); }

static enum aiReturn on_seek(struct aiFile *file, size_t offset, enum aiOrigin origin) {
    const int whence = origin == aiOrigin_SET ? SEEK_SET : origin == aiOrigin_CUR ? SEEK_CUR : SEEK_END;
    return fseek(stream_of(file), (long)offset, whence) == 0 ? aiReturn_SUCCESS : aiReturn_FAILURE;
}

static size_t on_size(struct aiFile *file) {
    const size_t position = on_tell(file);
    const size_t size = on_seek(file, 0, aiOrigin_END) == aiReturn_SUCCESS ? on_tell(file) : 0;
    return on_seek(file, position, aiOrigin_SET) == aiReturn_SUCCESS ? size : 0;
}

static struct aiFile *on_open(struct aiFileIO *io, const char *path, const char *mode) {
    (void)mode;
    const struct model_file *model = (const void *)io->UserData;
    struct aiFile *file = malloc(sizeof *file);
    if (!file) return NULL;
    FILE *stream = strcmp(path, model->path) == 0 ? fmemopen(model->bytes.at, model->bytes.size, "r")
                                                  : open_referenced_file(model->path, path);
    *file = (struct aiFile){.ReadProc = on_read,
                            .TellProc = on_tell,
                            .FileSizeProc = on_size,
                            .SeekProc = on_seek,
                            .UserData = (char *)stream};
    if (stream) return file;
    free(file);
    return NULL;
}

static void on_close(struct aiFileIO *io, struct aiFile *file) {
    (void)io;
    (void)fclose(stream_of(file));
    free(file);
}

/* ---- Loading */

/* Turns some of Assimp's log messages into errors. Assimp only logs it when it drops faces or a whole object,
 * which would leave a hole in a wall. It also only logs that neither of its glTF readers accepts a file, and
 * then tries the file as every other format. */
static void on_log(const char *message, char *context) {
    static const struct {
        const char *logged, *reason;
    } fatal[] = {
        {"out-of-range indices", MISSING_VERTEX},
        {"not compatible with the TRIANGLES mode", "a triangle list's length is not a multiple of three"},
        {"File extension not known", "asset.version is not a known glTF version"},
        {"Unable to resolve reference to instanced node",
         "the file instances a node that is nested in a library; export it without instances"},
        {"Unable to find geometry",
         "a controller has no mesh of its own; export the file without skinning and shape keys"},
        {"will hide previous value: lcl ", "a node has two transforms; export the file again"},
        {"resulted in overflow", "a number has too many digits; export the file again"},
    };
    struct import *import = (struct import *)(void *)context;
    const char *fbx_error = strncmp(message, "Error", strlen("Error")) == 0 ? strstr(message, "FBX-") : NULL;
    if (fbx_error)
        error_set(&import->fbx_error, "Assimp cannot read a node or mesh (%.*s)",
                  (int)strcspn(fbx_error, "\n"), fbx_error);
    if (*import->fbx_error.text && strstr(message, "source object for") && strstr(message, "Model link"))
        *import->error = import->fbx_error;
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (strstr(message, fatal[i].logged)) error_set(import->error, "%s", fatal[i].reason);
}

static bool load_scene(struct import *import) {
    static const char *const disabled[] = {
        AI_CONFIG_IMPORT_FBX_READ_MATERIALS, AI_CONFIG_IMPORT_FBX_READ_TEXTURES,
        AI_CONFIG_IMPORT_FBX_READ_CAMERAS, AI_CONFIG_IMPORT_FBX_READ_LIGHTS,
        AI_CONFIG_IMPORT_FBX_READ_ANIMATIONS};
    struct model_file *file = import->file;
    struct aiFileIO io = {.OpenProc = on_open, .CloseProc = on_close, .UserData = (char *)file};
    struct aiPropertyStore *options = aiCreatePropertyStore();
    for (size_t i = 0; i < sizeof disabled / sizeof *disabled; i++)
        aiSetImportPropertyInteger(options, disabled[i], 0);
    *import->error->text = '\0';
    aiAttachLogStream(&(struct aiLogStream){.callback = on_log, .user = (char *)import});
    const struct aiScene *scene = import->scene = aiImportFileExWithProperties(file->path, 0, &io, options);
    aiReleasePropertyStore(options);
    if (*import->error->text) return false;
    if (!scene) return error_set(import->error, "%s", aiGetErrorString());

    /* For a Collada file without meshes, Assimp invents one that shows the nodes, and sets this flag. */
    if (!scene->mRootNode || scene->mFlags & AI_SCENE_FLAGS_INCOMPLETE)
        return error_set(import->error, "the file has no faces");

    /* In these formats the root has no transform. Assimp puts part of the conversion of units and axes there,
     * but which part depends on its version, so to_world does the whole conversion instead. */
    if (file->format == FORMAT_FBX || file->format == FORMAT_COLLADA)
        aiIdentityMatrix4(&scene->mRootNode->mTransformation);
    return file->format != FORMAT_FBX || fbx_read_settings(scene, file, import->error);
}

/* ---- Linear blend skinning: a vertex is the weighted mean of the positions that its joints give it. */

struct skinned_vertex {
    double position[3];
    double weight;
};

static struct transform transform_of(const struct aiMatrix4x4 *m) {
    return (struct transform){
        {{m->a1, m->a2, m->a3, m->a4}, {m->b1, m->b2, m->b3, m->b4}, {m->c1, m->c2, m->c3, m->c4}}};
}

static const struct aiNode *find_node(const struct aiNode *node, const char *name) {
    const struct aiNode *found = strcmp(node->mName.data, name) == 0 ? node : NULL;
    for (unsigned i = 0; !found && i < node->mNumChildren; i++) found = find_node(node->mChildren[i], name);
    return found;
}

static bool add_bone(const struct import *import, const struct aiMesh *mesh, const struct aiBone *bone,
                     struct skinned_vertex *skinned) {
    const struct aiNode *joint = find_node(import->scene->mRootNode, bone->mName.data);
    struct transform transform = transform_of(&bone->mOffsetMatrix);
    for (const struct aiNode *node = joint; node; node = node->mParent)
        transform = compose(transform_of(&node->mTransformation), transform);
    for (unsigned i = 0; i < bone->mNumWeights; i++) {
        const struct aiVertexWeight *influence = &bone->mWeights[i];
        if (influence->mWeight == 0) continue;
        if (!joint || influence->mVertexId >= mesh->mNumVertices)
            return error_set(import->error, "a skin refers to a joint or vertex that is not in the scene; "
                                            "export the file without skinning");
        const struct aiVector3D *vertex = &mesh->mVertices[influence->mVertexId];
        double moved[3];
        transform_point(&transform, (double[]){vertex->x, vertex->y, vertex->z}, moved);
        for (int axis = 0; axis < 3; axis++)
            skinned[influence->mVertexId].position[axis] += influence->mWeight * moved[axis];
        skinned[influence->mVertexId].weight += influence->mWeight;
    }
    return true;
}

/* `skinned` starts as zeros, with one item for each vertex of the mesh. */
static bool apply_skin(const struct import *import, const struct aiMesh *mesh,
                       struct skinned_vertex *skinned) {
    for (unsigned i = 0; i < mesh->mNumBones; i++)
        if (!add_bone(import, mesh, mesh->mBones[i], skinned)) return false;
    for (unsigned i = 0; i < mesh->mNumVertices; i++) {
        if (!(skinned[i].weight > 0))
            return error_set(import->error,
                             "a vertex of a skinned mesh has no joint; export the file without skinning");
        for (int axis = 0; axis < 3; axis++) skinned[i].position[axis] /= skinned[i].weight;
    }
    return true;
}

/* ---- The scene graph */

/* If `skinned` is not NULL, its positions replace the mesh's own. */
static bool write_faces(struct import *import, const struct aiMesh *mesh,
                        const struct skinned_vertex *skinned) {
    struct polygon *polygon = &import->polygon;
    for (unsigned i = 0; i < mesh->mNumFaces; i++) {
        const struct aiFace *face = &mesh->mFaces[i];
        if (face->mNumIndices < 3) continue; /* a point or a line */
        if (face->mNumIndices > MAX_POLYGON_CORNERS)
            return error_set(import->error, TOO_MANY_CORNERS, MAX_POLYGON_CORNERS);
        polygon->corner_count = face->mNumIndices;
        for (unsigned k = 0; k < face->mNumIndices; k++) {
            const unsigned index = face->mIndices[k];
            if (!mesh->mVertices || index >= mesh->mNumVertices)
                return error_set(import->error, MISSING_VERTEX);
            const struct aiVector3D *vertex = &mesh->mVertices[index];
            const double unskinned[3] = {vertex->x, vertex->y, vertex->z};
            memcpy(polygon->corners[k], skinned ? skinned[index].position : unskinned, sizeof unskinned);
        }
        if (!write_polygon(import->writer, polygon, import->error)) return false;
    }
    return true;
}

static bool are_nearly_equal(const struct transform *a, const struct transform *b) {
    double difference = 0;
    for (int i = 0; i < 12; i++) difference += fabs(a->rows[i / 4][i % 4] - b->rows[i / 4][i % 4]);
    return difference < 1e-5;
}

/* In glTF and Collada, a skinned mesh is positioned by its joints alone. In FBX its node counts too, but
 * Assimp's bind matrices leave out that node's transform, so an FBX mesh is written without its skinning. */
static bool write_mesh(struct import *import, const struct aiMesh *mesh, struct transform node_to_world) {
    struct model_file *file = import->file;
    file->has_shape_keys |= mesh->mNumAnimMeshes > 0;
    file->has_unapplied_skin |= file->format == FORMAT_FBX && mesh->mNumBones > 0;
    const bool is_skinned = file->format != FORMAT_FBX && mesh->mNumBones > 0 && mesh->mVertices;
    import->writer->transform = is_skinned ? import->to_world : node_to_world;
    if (!is_skinned) return write_faces(import, mesh, NULL);

    /* Blender's Collada exporter expects the node's transform to apply, and the specification does not. */
    if (file->format == FORMAT_COLLADA && !are_nearly_equal(&node_to_world, &import->to_world))
        return error_set(import->error, "a skinned mesh is under a moved node, which exporters interpret in "
                                        "different ways; export the file without skinning");
    struct skinned_vertex *skinned = calloc(mesh->mNumVertices, sizeof *skinned);
    if (!skinned) return error_set(import->error, "out of memory");
    const bool ok = apply_skin(import, mesh, skinned) && write_faces(import, mesh, skinned);
    free(skinned);
    return ok;
}

static bool is_affine(const struct aiMatrix4x4 *m) {
    return fabsf(m->d1) + fabsf(m->d2) + fabsf(m->d3) + fabsf(m->d4 - 1) < 1e-4f;
}

static bool write_node(struct import *import, const struct aiNode *node, const struct node_pose *parent) {
    struct node_pose pose = *parent;
    if (import->file->format == FORMAT_FBX)
        pose = fbx_node_pose(node, parent);
    else
        pose.world = compose(parent->world, transform_of(&node->mTransformation));
    const struct transform node_to_world = compose(import->to_world, compose(pose.world, pose.geometry));
    const uint32_t count_before = import->writer->triangle_count;
    for (unsigned i = 0; i < node->mNumMeshes; i++)
        if (!write_mesh(import, import->scene->mMeshes[node->mMeshes[i]], node_to_world)) return false;
    for (unsigned i = 0; i < node->mNumChildren; i++)
        if (!write_node(import, node->mChildren[i], &pose)) return false;

    /* A bad matrix is harmless if no triangle depends on it. */
    return import->writer->triangle_count == count_before || is_affine(&node->mTransformation) ||
           error_set(import->error, "the matrix of node %.60s is not affine; it may be transposed",
                     node->mName.data);
}

bool read_with_assimp(struct model_file *file, struct triangle_writer *writer, struct error *error) {
    static struct import import; /* The log handler keeps a pointer to it. */
    import.file = file, import.writer = writer, import.error = error;
    if (!load_scene(&import)) return false;
    import.to_world = model_file_to_world(file);
    const struct node_pose origin = {IDENTITY_TRANSFORM, IDENTITY_TRANSFORM, IDENTITY_TRANSFORM, {1, 1, 1}};
    return write_node(&import, import.scene->mRootNode, &origin);
}
