#include "client/ctl/run/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/program.h"
#include "shm/base/text.h"

#define IMPORTER "../libexec/jostle/import-mesh"

enum { TRIANGLE_BYTES = 9 * sizeof(float), EXIT_NOT_LOADED = 127 };

static bool refuse_import(int status, const char *said, struct error *error) {
    if (WIFSIGNALED(status))
        return error_set(error, "Assimp could not make sense of it (%s); export it again",
                         strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_NOT_LOADED)
        return error_set(
            error,
            "meshes need Assimp, Jansson and libxml2 (on Debian, libassimp5, libjansson4 and libxml2): %s",
            said);
    return error_set(error, "%s", said);
}

static bool take_triangles(int fd, struct model *model, struct error *error) {
    const off_t size_bytes = lseek(fd, 0, SEEK_END);
    if (size_bytes < TRIANGLE_BYTES) return error_set(error, "it has no faces");
    float *corners = malloc((size_t)size_bytes);
    if (!corners || pread(fd, corners, (size_t)size_bytes, 0) != size_bytes) {
        free(corners);
        return error_set(error, "out of memory");
    }
    model->triangle_count = (uint32_t)(size_bytes / TRIANGLE_BYTES);
    model->corners = corners;
    return true;
}

static bool import(const char *path, const char *up, int out_fd, int error_fd, struct model *model,
                   struct error *error) {
    struct program_path importer;
    if (!program_find_beside(IMPORTER, &importer))
        return error_set(error, "cannot find " IMPORTER " from this program's folder; install jostle again");
    pid_t pid;
    if (!program_start((const char *const[]){importer.text, path, up, NULL}, out_fd, error_fd, &pid, error))
        return false;
    const int status = program_wait(pid);
    char *said = model->note;
    if (pread(error_fd, said, sizeof model->note - 1, 0) > 0) said[strcspn(said, "\n")] = '\0';
    make_printable(said, sizeof model->note);
    return status == 0 || refuse_import(status, said, error);
}

bool model_read(const char *path, enum mesh_up up, struct model *model, struct error *error) {
    static const char *const up_words[] = {[MESH_UP_AUTO] = "auto", [MESH_UP_Y] = "y", [MESH_UP_Z] = "z"};
    *model = (struct model){0};
    const int out_fd = memfd_create("triangles", MFD_CLOEXEC), error_fd = memfd_create("errors", MFD_CLOEXEC);
    const bool ok = out_fd < 0 || error_fd < 0 ? error_set(error, "%s", strerror(errno))
                                               : import(path, up_words[up], out_fd, error_fd, model, error) &&
                                                     take_triangles(out_fd, model, error);
    if (out_fd >= 0) close(out_fd);
    if (error_fd >= 0) close(error_fd);
    return ok;
}
