/* Reads mesh files from disk. */
#include "client/ctl/importer/importer.h"

#include <errno.h>
#include <libxml/uri.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 2000000000 };

bool starts_with(const struct bytes *bytes, const char *prefix) {
    return bytes->at && strncmp(bytes->at, prefix, strlen(prefix)) == 0;
}

bool read_stream(FILE *stream, struct bytes *bytes) {
    struct stat status;
    *bytes = (struct bytes){0};
    if (fstat(fileno(stream), &status) != 0) return false;
    bytes->at = calloc((size_t)status.st_size + 1, 1);
    if (bytes->at) bytes->size = fread(bytes->at, 1, (size_t)status.st_size, stream);
    return bytes->at && !ferror(stream);
}

static bool find_format(const char *path, enum model_format *format) {
    static const char *const extensions[] = {[FORMAT_OBJ] = ".obj",
                                             [FORMAT_GLTF] = ".gltf",
                                             [FORMAT_GLB] = ".glb",
                                             [FORMAT_FBX] = ".fbx",
                                             [FORMAT_COLLADA] = ".dae"};
    const char *dot = strrchr(path, '.');
    for (*format = FORMAT_OBJ; dot && *format <= FORMAT_COLLADA; ++*format)
        if (strcasecmp(dot, extensions[*format]) == 0) return true;
    return false;
}

bool model_file_read(const char *path, struct model_file *file, struct error *error) {
    *file = (struct model_file){.path = path, .axes = Y_UP_AXES, .metres_per_unit = 1};
    if (!find_format(path, &file->format))
        return error_set(error,
                         "the name must end in .obj, .gltf, .glb, .fbx or .dae; export the mesh in one "
                         "of those formats");
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > MAX_FILE_BYTES)
        return error_set(error, "the file is over the limit of 2 GB");
    FILE *stream = fopen(path, "re");
    const bool ok = (stream && read_stream(stream, &file->bytes)) || error_set(error, "%s", strerror(errno));
    if (stream) (void)fclose(stream);
    if (!ok) return false;
    if (starts_with(&file->bytes, "version https://git-lfs"))
        return error_set(error, "the file is only a Git LFS pointer; run git lfs pull");
    return file->bytes.size > 0 || error_set(error, "the file is empty");
}

struct transform model_file_to_world(const struct model_file *file) {
    const struct file_axes axes = file->up_override == 'y'   ? Y_UP_AXES
                                  : file->up_override == 'z' ? Z_UP_AXES
                                                             : file->axes;
    const int source_axes[3] = {axes.east, axes.north, axes.up};
    struct transform to_world = {{{0}}};
    for (int row = 0; row < 3; row++)
        to_world.rows[row][abs(source_axes[row]) - 1] = copysign(file->metres_per_unit, source_axes[row]);
    return to_world;
}

/* Opening or reading a pipe or a device could block for ever. */
static FILE *open_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

FILE *open_referenced_file(const char *model_path, const char *path) {
    char decoded[PATH_MAX];
    if (snprintf(decoded, sizeof decoded, "%s", path) >= (int)sizeof decoded) return NULL;

    /* Only the reference is encoded, and a percent sign in the name of the model's folder is literal. */
    const char *slash = strrchr(model_path, '/');
    const size_t folder_bytes = slash ? (size_t)(slash - model_path) : 0;
    const size_t start = strncmp(path, model_path, folder_bytes) == 0 ? folder_bytes : 0;
    xmlURIUnescapeString(path + start, 0, decoded + start);

    /* Older exporters do not encode their references. */
    FILE *stream = open_regular_file(decoded);
    return stream ? stream : open_regular_file(path);
}
