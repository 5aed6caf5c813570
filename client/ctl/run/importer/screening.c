#include "client/ctl/run/importer/screening.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "client/ctl/run/importer/collada_preprocess.h"
#include "client/ctl/run/importer/fbx_preprocess.h"
#include "client/ctl/run/importer/gltf_preprocess.h"
#include "client/ctl/run/importer/obj_preprocess.h"

#define BYTE_ORDER_MARK "\uFEFF"

enum { MAX_FILE_BYTES = 2000000000 };

static bool read_open(FILE *file, struct bytes *bytes, struct problem *problem) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return refuse(problem, "%s", strerror(errno));
    if (status.st_size == 0) return refuse(problem, "it is empty");
    if (status.st_size > MAX_FILE_BYTES) return refuse(problem, "it is over the limit of 2 GB");
    *bytes = (struct bytes){.at = calloc((size_t)status.st_size + 1, 1), .size = (size_t)status.st_size};
    return (bytes->at && fread(bytes->at, 1, bytes->size, file) == bytes->size) ||
           refuse(problem, "%s", strerror(errno));
}

static bool read_whole(const char *path, struct bytes *bytes, struct problem *problem) {
    FILE *file = fopen(path, "re");
    if (!file) return refuse(problem, "%s", strerror(errno));
    const bool ok = read_open(file, bytes, problem);
    (void)fclose(file);
    return ok;
}

static bool starts_with(const struct bytes *bytes, const char *text) {
    return bytes->at && strncmp(bytes->at, text, strlen(text)) == 0;
}

static bool screen_text(struct bytes *bytes, struct problem *problem) {
    if (memchr(bytes->at, 0, bytes->size))
        return refuse(problem, "it is not plain text; save it as UTF-8, or export it again");
    if (!starts_with(bytes, BYTE_ORDER_MARK)) return true;
    bytes->size -= strlen(BYTE_ORDER_MARK);
    memmove(bytes->at, bytes->at + strlen(BYTE_ORDER_MARK), bytes->size + 1);
    return true;
}

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool find_format(const char *path, enum model_format *format, struct problem *problem) {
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
    return refuse(problem, "its name must end in .obj, .gltf, .glb, .fbx or .dae; export it as one of those");
}

static bool screen_gltf(struct model_file *file, struct problem *problem) {
    struct bytes *bytes = &file->bytes;
    const bool is_binary = ends_in(file->path, ".glb");
    if (is_binary && starts_with(bytes, "glTF")) return preprocess_glb(file, problem);
    if (!screen_text(bytes, problem)) return false;
    if (!is_binary && bytes->at[strspn(bytes->at, " \t\r\n")] == '{') return preprocess_gltf(file, problem);
    return refuse(problem, "it does not hold the format that its name says");
}

bool screen_file(const char *path, struct model_file *file, struct problem *problem) {
    *file = (struct model_file){.path = path, .axes = Y_UP_AXES, .metres_per_unit = 1};
    struct bytes *bytes = &file->bytes;
    if (!find_format(path, &file->format, problem) || !read_whole(path, bytes, problem)) return false;
    if (starts_with(bytes, "version https://git-lfs"))
        return refuse(problem, "it is only a Git LFS pointer; run git lfs pull");
    if (file->format == FORMAT_GLTF) return screen_gltf(file, problem);
    if (file->format == FORMAT_COLLADA) return preprocess_collada(file, problem);
    if (file->format == FORMAT_OBJ) return screen_text(bytes, problem) && preprocess_obj(bytes, problem);
    if (starts_with(bytes, "Kaydara FBX Binary")) return preprocess_fbx(bytes, true, problem);
    return screen_text(bytes, problem) && preprocess_fbx(bytes, false, problem);
}
