/* A mesh file that has been read into memory, and what is known of its units and axes. */
#pragma once
#include <stddef.h>
#include <stdio.h>

#include "client/ctl/importer/transform.h"
#include "shm/base/error.h"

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
