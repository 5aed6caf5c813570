/* Reads a model's file, and mends or refuses what Assimp would misread without a word. */
#pragma once
#include <stddef.h>

#include "shm/base/error.h"

struct bytes {
    char *at; /* followed by a zero */
    size_t size;
};

enum model_format { FORMAT_OBJ, FORMAT_GLTF, FORMAT_FBX, FORMAT_COLLADA };

/* Which of a file's axes point east, north and up: 1 for x, 2 for y and 3 for z, negated for the opposite. */
struct file_axes {
    int east, north, up;
};

#define X_UP_AXES ((struct file_axes){-2, -3, 1})
#define Y_UP_AXES ((struct file_axes){1, -3, 2})
#define Z_UP_AXES ((struct file_axes){1, 2, 3})

struct model_file {
    const char *path;
    enum model_format format;
    struct bytes bytes;
    struct file_axes axes;
    double metres_per_unit;
    bool has_shape_keys; /* that would change the shape if they were applied */
};

/* A problem holds only the reason. The caller frees the bytes, even after a failure. */
bool screen_file(const char *path, struct model_file *file, struct error *error);
