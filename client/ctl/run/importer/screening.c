#include "client/ctl/run/importer/screening.h"

#include <endian.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "client/ctl/run/importer/json_check.h"
#include "client/ctl/run/importer/obj_sieve.h"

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
    if (starts_with(bytes, "version https://git-lfs"))
        return refuse(problem, "it is only a Git LFS pointer; run git lfs pull");
    if (memchr(bytes->at, 0, bytes->size))
        return refuse(problem, "it is not plain text; save it as UTF-8, or export it again");
    if (!starts_with(bytes, BYTE_ORDER_MARK)) return true;
    bytes->size -= strlen(BYTE_ORDER_MARK);
    memmove(bytes->at, bytes->at + strlen(BYTE_ORDER_MARK), bytes->size + 1);
    return true;
}

/* Assimp ignores these extensions, and would give the wrong shape or leave copies out. */
static bool screen_extensions(const struct bytes *bytes, struct problem *problem) {
    static const struct {
        const char *name, *feature;
    } unread[] = {{"\"EXT_mesh_gpu_instancing\"", "GPU instances"},
                  {"\"EXT_meshopt_compression\"", "meshopt compression"},
                  {"\"KHR_meshopt_compression\"", "meshopt compression"},
                  {"\"KHR_mesh_quantization\"", "quantization"}};
    for (size_t i = 0; i < sizeof unread / sizeof *unread; i++)
        if (memmem(bytes->at, bytes->size, unread[i].name, strlen(unread[i].name)))
            return refuse(problem, "the extension %s is not supported; export it without %s", unread[i].name,
                          unread[i].feature);
    return true;
}

static bool screen_glb(const struct bytes *bytes, struct problem *problem) {
    struct {
        uint32_t magic, version, file_bytes, json_bytes, json_type;
    } header;
    if (bytes->size < sizeof header) return refuse(problem, "it is cut short");
    memcpy(&header, bytes->at, sizeof header);
    const size_t json_bytes = le32toh(header.json_bytes);
    if (le32toh(header.file_bytes) > bytes->size || json_bytes > bytes->size - sizeof header)
        return refuse(problem, "it is cut short");
    return check_json(bytes->at + sizeof header, json_bytes, problem) && screen_extensions(bytes, problem);
}

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool screen_file(const char *path, struct bytes *bytes, struct problem *problem) {
    if (!ends_in(path, ".obj") && !ends_in(path, ".gltf") && !ends_in(path, ".glb"))
        return refuse(problem, "its name must end in .obj, .gltf or .glb; export it as one of those");
    if (!read_whole(path, bytes, problem)) return false;
    if (ends_in(path, ".glb") && starts_with(bytes, "glTF")) return screen_glb(bytes, problem);
    if (!screen_text(bytes, problem)) return false;
    if (ends_in(path, ".obj")) return sift_obj(bytes, problem);
    if (ends_in(path, ".gltf") && bytes->at[strspn(bytes->at, " \t\r\n")] == '{')
        return check_json(bytes->at, bytes->size, problem) && screen_extensions(bytes, problem);
    return refuse(problem, "it does not hold the format that its name says");
}
