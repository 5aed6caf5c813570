/* import-mesh FILE auto|y|z
 *
 * Writes the triangles of a mesh file to standard output, as nine floats each, in metres with z up. The
 * second argument can override the file's up axis. Standard error gets at most one line: the reason for a
 * failure, or a note for the user.
 *
 * jostlectl runs this program (see client/ctl/run/level.c). It is separate so that jostlectl works where
 * Assimp is not installed, and so that a file that crashes Assimp gives an error message. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/ctl/importer/importer.h"

#define BYTE_ORDER_MARK "\uFEFF"

/* Rejects binary data, and removes a UTF-8 byte order mark. */
static bool prepare_text(struct bytes *bytes, struct error *error) {
    if (memchr(bytes->at, 0, bytes->size))
        return error_set(error, "the file is not plain text; save it as UTF-8, or export it again");
    if (!starts_with(bytes, BYTE_ORDER_MARK)) return true;
    bytes->size -= strlen(BYTE_ORDER_MARK);
    memmove(bytes->at, bytes->at + strlen(BYTE_ORDER_MARK), bytes->size + 1);
    return true;
}

static bool preprocess(struct model_file *file, struct error *error) {
    struct bytes *bytes = &file->bytes;
    if (file->format == FORMAT_COLLADA) return preprocess_collada(file, error);
    if (file->format == FORMAT_GLB && starts_with(bytes, "glTF")) return preprocess_glb(file, error);
    if (file->format == FORMAT_FBX && starts_with(bytes, "Kaydara FBX Binary"))
        return preprocess_fbx(bytes, true, error);
    if (!prepare_text(bytes, error)) return false;
    if (file->format == FORMAT_FBX) return preprocess_fbx(bytes, false, error);
    if (file->format == FORMAT_GLTF && bytes->at[strspn(bytes->at, " \t\r\n")] == '{')
        return preprocess_gltf(file, error);
    return error_set(error, WRONG_FORMAT);
}

static bool import(const char *path, const char *up, struct model_file *file, struct error *error) {
    if (!model_file_read(path, file, error)) return false;
    file->up_override = *up;
    struct triangle_writer writer = {.out = stdout, .transform = model_file_to_world(file)};
    const bool ok = file->format == FORMAT_OBJ
                        ? prepare_text(&file->bytes, error) && read_obj(&file->bytes, &writer, error)
                        : preprocess(file, error) && read_with_assimp(file, &writer, error);
    return ok && (fflush(stdout) == 0 || error_set(error, "%s", strerror(errno)));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("This program is a part of jostlectl run.\n", stderr);
        return 2;
    }
    /* jostlectl reports a crash as an unreadable file, so a core dump would only be litter. */
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct model_file file;
    struct error error = {0};
    const bool ok = import(argv[1], argv[2], &file, &error);
    if (!ok)
        (void)fprintf(stderr, "%s\n", error.text);
    else if (file.has_unapplied_skin || file.has_shape_keys)
        (void)fprintf(stderr, "Its %s not applied, so it has the shape in which it was modelled.\n",
                      !file.has_shape_keys      ? "skinning is"
                      : file.has_unapplied_skin ? "skinning and shape keys are"
                                                : "shape keys are");
    free(file.bytes.at);
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE); /* Freeing a large Assimp scene would take seconds. */
}
