/* What the importer does for each mesh format.
 *
 * obj.c reads OBJ by itself. Assimp reads glTF, FBX and Collada, but silently misreads many valid files and
 * accepts many broken ones. So each of these formats has a preprocessor, which validates the file in memory
 * and rewrites it in a form that Assimp reads correctly. Each preprocessor's source lists the faults that it
 * avoids. */
#pragma once
#include "client/ctl/importer/model_file.h"
#include "client/ctl/importer/polygon.h"

struct aiNode;
struct aiScene;

/* obj.c. Writes the file's faces through the writer. With a NULL writer it only validates the text. */
bool read_obj(const struct bytes *text, struct triangle_writer *writer, struct error *error);

/* gltf.c. Both replace the file's bytes. */
bool preprocess_gltf(struct model_file *file, struct error *error);
bool preprocess_glb(struct model_file *file, struct error *error);

/* collada.c. Replaces the file's bytes, and sets its axes and metres_per_unit. */
bool preprocess_collada(struct model_file *file, struct error *error);

/* fbx.c. Edits the bytes in place. */
bool preprocess_fbx(struct bytes *bytes, bool is_binary, struct error *error);

/* assimp_scene.c. Has Assimp load a preprocessed file, and writes every face of every mesh instance. Call it
 * only once in a process: it attaches a global log handler, and does not free the scene. */
bool read_with_assimp(struct model_file *file, struct triangle_writer *writer, struct error *error);

/* ---- fbx_transform.c */

/* Where a node of the scene graph is. Formats other than FBX use only `world`. */
struct node_pose {
    struct transform world;    /* from the node's space to the root's */
    struct transform geometry; /* from the node's meshes to the node; children do not inherit it */
    struct transform rotation; /* the product of the node's and all its ancestors' rotations */
    double scale[3];           /* the node's local scale */
};

/* The names of the FBX properties that make up a node's transform, ending with NULL. */
extern const char *const fbx_transform_properties[];

struct node_pose fbx_node_pose(const struct aiNode *node, const struct node_pose *parent);

/* Sets the file's axes and metres_per_unit from the scene that Assimp has loaded. */
bool fbx_read_settings(const struct aiScene *scene, struct model_file *file, struct error *error);
