/* import-mesh FILE writes a model's triangles to standard output as nine floats each, or else one line of
 * reason to standard error. Only jostlectl runs it. */
#include <assimp/cimport.h>
#include <assimp/scene.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/ctl/run/importer/ears.h"
#include "client/ctl/run/importer/file_system.h"
#include "shm/level_ranges.h"

#define LOST_VERTEX "a face names a vertex that is not there"

enum { MAX_CORNERS = 4096 };

/* The top three rows of a matrix. */
struct placement {
    double rows[3][4];
};

struct walk {
    const struct aiScene *model;
    uint32_t triangle_count;
    struct problem problem;
    struct corner corners[MAX_CORNERS];
    uint32_t triangles[MAX_CORNERS][3];
};

static struct placement compose(const struct placement *parent, const struct aiMatrix4x4 *m) {
    const double own[3][4] = {
        {m->a1, m->a2, m->a3, m->a4}, {m->b1, m->b2, m->b3, m->b4}, {m->c1, m->c2, m->c3, m->c4}};
    struct placement both = {{{0}}};
    for (int row = 0; row < 3; row++) {
        both.rows[row][3] = parent->rows[row][3];
        for (int column = 0; column < 4; column++)
            for (int k = 0; k < 3; k++) both.rows[row][column] += parent->rows[row][k] * own[k][column];
    }
    return both;
}

static bool write_triangle(struct walk *walk, const uint32_t triangle[3], const struct placement *placement) {
    if (++walk->triangle_count > MAX_LEVEL_TRIANGLES)
        return refuse(&walk->problem, "it has over %d triangles", MAX_LEVEL_TRIANGLES);
    float placed[3][3];
    for (int i = 0; i < 3; i++) {
        for (int axis = 0; axis < 3; axis++) {
            const double *row = placement->rows[axis], *at = walk->corners[triangle[i]].position;
            placed[i][axis] = (float)(row[0] * at[0] + row[1] * at[1] + row[2] * at[2] + row[3]);
        }
    }
    return fwrite(placed, sizeof placed, 1, stdout) == 1 || refuse(&walk->problem, "%s", strerror(errno));
}

static bool write_face(struct walk *walk, const struct aiMesh *mesh, const struct aiFace *face,
                       const struct placement *placement) {
    if (face->mNumIndices < 3) return true; /* a point or a line */
    if (face->mNumIndices > MAX_CORNERS)
        return refuse(&walk->problem, "a face has over %d corners; export it triangulated", MAX_CORNERS);
    for (unsigned i = 0; i < face->mNumIndices; i++) {
        if (!mesh->mVertices || face->mIndices[i] >= mesh->mNumVertices)
            return refuse(&walk->problem, LOST_VERTEX);
        const struct aiVector3D *vertex = &mesh->mVertices[face->mIndices[i]];
        walk->corners[i] = (struct corner){.position = {vertex->x, vertex->y, vertex->z}};
    }
    clip_ears(walk->corners, face->mNumIndices, walk->triangles);
    for (unsigned i = 0; i + 2 < face->mNumIndices; i++)
        if (!write_triangle(walk, walk->triangles[i], placement)) return false;
    return true;
}

static bool write_node(struct walk *walk, const struct aiNode *node, const struct placement *parent) {
    const struct placement placement = compose(parent, &node->mTransformation);
    for (unsigned i = 0; i < node->mNumMeshes; i++) {
        const struct aiMesh *mesh = walk->model->mMeshes[node->mMeshes[i]];
        for (unsigned k = 0; k < mesh->mNumFaces; k++)
            if (!write_face(walk, mesh, &mesh->mFaces[k], &placement)) return false;
    }
    for (unsigned i = 0; i < node->mNumChildren; i++)
        if (!write_node(walk, node->mChildren[i], &placement)) return false;
    return true;
}

/* Assimp only logs it when it drops faces, which would leave a hole in a wall, and when neither of its glTF
 * readers takes a file, which it then tries as every other format. */
static void watch_log(const char *message, char *problem) {
    if (strstr(message, "out-of-range indices")) refuse((struct problem *)problem, LOST_VERTEX);
    if (strstr(message, "File extension not known"))
        refuse((struct problem *)problem, "its asset.version names no glTF version that is known");
}

static bool import(const char *path, struct bytes *bytes, struct walk *walk) {
    static const struct placement unmoved = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    if (!screen_file(path, bytes, &walk->problem)) return false;
    struct file_system files = file_system_for(path, bytes);
    aiAttachLogStream(&(struct aiLogStream){.callback = watch_log, .user = (char *)&walk->problem});
    walk->model = aiImportFileEx(path, 0, &files.io);
    if (*walk->problem.text) return false;
    if (!walk->model) return refuse(&walk->problem, "%s", aiGetErrorString());
    if (walk->model->mRootNode && !write_node(walk, walk->model->mRootNode, &unmoved)) return false;
    return fflush(stdout) == 0 || refuse(&walk->problem, "%s", strerror(errno));
}

int main(int argc, char **argv) {
    static struct walk walk;
    if (argc != 2) {
        (void)fputs("This program is a part of jostlectl run.\n", stderr);
        return 2;
    }
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct bytes bytes = {0};
    const bool ok = import(argv[1], &bytes, &walk);
    if (!ok) (void)fprintf(stderr, "%s\n", walk.problem.text);
    free(bytes.at);
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE); /* freeing a large model takes seconds */
}
