/* Declares the parts of the mesh importer, a separate program that turns a mesh file into triangles.
 *
 * obj.c reads OBJ by itself. Assimp reads glTF, FBX and Collada, but silently misreads many valid files and
 * accepts many broken ones. So each of these formats has a preprocessor, which validates the file in memory
 * and rewrites it in a form that Assimp reads correctly. Each preprocessor's source lists the faults that it
 * avoids. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "shm/base/error.h"

/* ---- Affine transforms in double precision */

/* The top three rows of a 4 x 4 matrix that multiplies column vectors. The last column is the translation. */
struct transform {
    double rows[3][4];
};

#define IDENTITY_TRANSFORM ((struct transform){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

/* Returns the transform that applies `inner` first and `outer` second. */
static inline struct transform compose(struct transform outer, struct transform inner) {
    struct transform product = {{{0}}};
    for (int row = 0; row < 3; row++) {
        product.rows[row][3] = outer.rows[row][3];
        for (int column = 0; column < 4; column++)
            for (int k = 0; k < 3; k++)
                product.rows[row][column] += outer.rows[row][k] * inner.rows[k][column];
    }
    return product;
}

static inline void transform_point(const struct transform *transform, const double point[3], double out[3]) {
    for (int axis = 0; axis < 3; axis++) {
        const double *row = transform->rows[axis];
        out[axis] = row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
    }
}

/* ---- The file in memory, in model_file.c */

#define WRONG_FORMAT "the contents are not in the format that the file's extension names"
#define TRUNCATED "the file is truncated"

struct bytes {
    char *at; /* followed by a zero byte */
    size_t size;
};

enum model_format { FORMAT_OBJ, FORMAT_GLTF, FORMAT_GLB, FORMAT_FBX, FORMAT_COLLADA };

/* Which of a file's axes point east, north and up: 1 for x, 2 for y and 3 for z. A negative number means that
 * the axis points the opposite way. */
struct file_axes {
    int east, north, up;
};

#define X_UP_AXES ((struct file_axes){-2, -3, 1})
#define Y_UP_AXES ((struct file_axes){1, -3, 2})
#define Z_UP_AXES ((struct file_axes){1, 2, 3})

struct model_file {
    const char *path; /* borrowed */
    enum model_format format;
    struct bytes bytes;
    struct file_axes axes;
    double metres_per_unit;
    char up_override; /* 'y' or 'z' if the scene overrides the file's up axis */
    /* The file has deformations that the importer does not apply. The user gets a note about each. */
    bool has_shape_keys, has_unapplied_skin;
};

/* Reads a file, and takes its format from its extension. An error's text leaves out the path. The caller
 * frees the bytes, even after a failure. */
bool model_file_read(const char *path, struct model_file *file, struct error *error);

/* Returns the transform from the file's units and axes to metres with z up. */
struct transform model_file_to_world(const struct model_file *file);

bool starts_with(const struct bytes *bytes, const char *prefix);

/* Reads the whole of a regular file. Sets errno on failure. The caller frees the bytes in either case. */
bool read_stream(FILE *stream, struct bytes *bytes);

/* Opens a file that a model refers to, such as a glTF buffer. The path is the model's folder followed by the
 * reference, which may be percent-encoded. Returns NULL if there is no such regular file. */
FILE *open_referenced_file(const char *model_path, const char *path);

/* ---- Triangulation, in polygon.c */

enum { MAX_POLYGON_CORNERS = 4096 };

#define TOO_MANY_CORNERS "a face has over %d corners; export the mesh triangulated"

struct polygon {
    uint32_t corner_count; /* at least 3 */
    double corners[MAX_POLYGON_CORNERS][3];
};

/* Writes corner_count - 2 triangles, as indices of corners. Some may have zero area. A polygon that
 * intersects itself gets that many triangles too, but they need not cover it exactly. */
void triangulate(const struct polygon *polygon, uint32_t (*triangles)[3]);

struct triangle_writer {
    FILE *out;
    struct transform transform; /* applied to each corner */
    uint32_t triangle_count;    /* written so far */
};

/* Writes the polygon's triangles as nine floats each. Fails if the total exceeds what a level may hold. */
bool write_polygon(struct triangle_writer *writer, const struct polygon *polygon, struct error *error);

/* ---- The formats */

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

/* ---- FBX node transforms, in fbx_transform.c */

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
