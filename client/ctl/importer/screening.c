#include "client/ctl/importer/screening.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "client/ctl/importer/collada_preprocess.h"
#include "client/ctl/importer/fbx_preprocess.h"
#include "client/ctl/importer/gltf_preprocess.h"
#include "client/ctl/importer/obj_preprocess.h"

#define BYTE_ORDER_MARK "\uFEFF"

enum { MAX_FILE_BYTES = 2000000000 };

static bool read_open(FILE *file, struct bytes *bytes, struct error *error) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return error_set(error, "%s", strerror(errno));
    if (status.st_size == 0) return error_set(error, "it is empty");
    if (status.st_size > MAX_FILE_BYTES) return error_set(error, "it is over the limit of 2 GB");
    *bytes = (struct bytes){.at = calloc((size_t)status.st_size + 1, 1), .size = (size_t)status.st_size};
    return (bytes->at && fread(bytes->at, 1, bytes->size, file) == bytes->size) ||
           error_set(error, "%s", strerror(errno));
}

static bool read_whole(const char *path, struct bytes *bytes, struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return error_set(error, "%s", strerror(errno));
    const bool ok = read_open(file, bytes, error);
    (void)fclose(file);
    return ok;
}

static bool starts_with(const struct bytes *bytes, const char *text) {
    return bytes->at && strncmp(bytes->at, text, strlen(text)) == 0;
}

static bool screen_text(struct bytes *bytes, struct error *error) {
    if (memchr(bytes->at, 0, bytes->size))
        return error_set(error, "it is not plain text; save it as UTF-8, or export it again");
    if (!starts_with(bytes, BYTE_ORDER_MARK)) return true;
    bytes->size -= strlen(BYTE_ORDER_MARK);
    memmove(bytes->at, bytes->at + strlen(BYTE_ORDER_MARK), bytes->size + 1);
    return true;
}

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool find_format(const char *path, enum model_format *format, struct error *error) {
    static const struct {
        const char *extension;
        enum model_format format;
    } formats[] = {{".obj", FORMAT_OBJ},
                   {".gltf", FORMAT_GLTF},
                   {".glb", FORMAT_GLTF},
                   {".fbx", FORMAT_FBX},
                   {".dae", FORMAT_COLLADA}};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        *format = formats[i].format;
        if (ends_in(path, formats[i].extension)) return true;
    }
    return error_set(error,
                     "its name must end in .obj, .gltf, .glb, .fbx or .dae; export it as one of those");
}

static bool screen_gltf(struct model_file *file, struct error *error) {
    struct bytes *bytes = &file->bytes;
    const bool is_binary = ends_in(file->path, ".glb");
    if (is_binary && starts_with(bytes, "glTF")) return preprocess_glb(file, error);
    if (!screen_text(bytes, error)) return false;
    if (!is_binary && bytes->at[strspn(bytes->at, " \t\r\n")] == '{') return preprocess_gltf(file, error);
    return error_set(error, "it does not hold the format that its name says");
}

bool screen_file(const char *path, struct model_file *file, struct error *error) {
    *file = (struct model_file){.path = path, .axes = Y_UP_AXES, .metres_per_unit = 1};
    struct bytes *bytes = &file->bytes;
    if (!find_format(path, &file->format, error) || !read_whole(path, bytes, error)) return false;
    if (starts_with(bytes, "version https://git-lfs"))
        return error_set(error, "it is only a Git LFS pointer; run git lfs pull");
    if (file->format == FORMAT_GLTF) return screen_gltf(file, error);
    if (file->format == FORMAT_COLLADA) return preprocess_collada(file, error);
    if (file->format == FORMAT_OBJ) return screen_text(bytes, error) && preprocess_obj(bytes, error);
    if (starts_with(bytes, "Kaydara FBX Binary")) return preprocess_fbx(bytes, true, error);
    return screen_text(bytes, error) && preprocess_fbx(bytes, false, error);
}
