#include "client/ctl/importer/file_system.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static FILE *stream_of(const struct aiFile *file) { return (FILE *)(void *)file->UserData; }

static size_t read_file(struct aiFile *file, char *buffer, size_t size, size_t count) {
    return fread(buffer, size, count, stream_of(file));
}

static size_t tell_file(struct aiFile *file) { return (size_t)ftell(stream_of(file)); }

static enum aiReturn seek_file(struct aiFile *file, size_t offset, enum aiOrigin origin) {
    const int whence = origin == aiOrigin_SET ? SEEK_SET : origin == aiOrigin_CUR ? SEEK_CUR : SEEK_END;
    return fseek(stream_of(file), (long)offset, whence) == 0 ? aiReturn_SUCCESS : aiReturn_FAILURE;
}

static size_t size_file(struct aiFile *file) {
    const size_t place = tell_file(file);
    const size_t size = seek_file(file, 0, aiOrigin_END) == aiReturn_SUCCESS ? tell_file(file) : 0;
    return seek_file(file, place, aiOrigin_SET) == aiReturn_SUCCESS ? size : 0;
}

static void decode_percents(char *text) {
    for (const char *in = text; (*text = *in) != '\0'; text++, in++) {
        if (in[0] != '%' || !isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2])) continue;
        *text = (char)strtol((const char[]){in[1], in[2], '\0'}, NULL, 16);
        in += 2;
    }
}

/* A pipe or a device could hold the import up for ever. */
static FILE *open_regular(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

/* Older exporters leave names unencoded, and the model's folder is never encoded. */
static FILE *open_encoded(const char *model_path, const char *path) {
    const char *slash = strrchr(model_path, '/');
    const size_t folder_bytes = slash ? (size_t)(slash - model_path) : 0;
    char decoded[PATH_MAX];
    (void)snprintf(decoded, sizeof decoded, "%s", path);
    decode_percents(decoded + (strncmp(decoded, model_path, folder_bytes) == 0 ? folder_bytes : 0));
    FILE *stream = open_regular(decoded);
    return stream ? stream : open_regular(path);
}

FILE *open_beside(const char *model_path, const char *uri) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s%s", (int)(basename(model_path) - model_path), model_path, uri);
    return open_encoded(model_path, path);
}

static FILE *open_stream(const struct file_system *system, const char *path) {
    return strcmp(path, system->path) == 0 ? fmemopen(system->bytes->at, system->bytes->size, "r")
                                           : open_encoded(system->path, path);
}

static struct aiFile *open_file(struct aiFileIO *io, const char *path, const char *mode) {
    (void)mode;
    struct aiFile *file = malloc(sizeof *file);
    FILE *stream = file ? open_stream((const struct file_system *)io, path) : NULL;
    if (!stream) {
        free(file);
        return NULL;
    }
    *file = (struct aiFile){.ReadProc = read_file,
                            .TellProc = tell_file,
                            .FileSizeProc = size_file,
                            .SeekProc = seek_file,
                            .UserData = (char *)stream};
    return file;
}

static void close_file(struct aiFileIO *io, struct aiFile *file) {
    (void)io;
    (void)fclose(stream_of(file));
    free(file);
}

struct file_system file_system_for(const char *path, const struct bytes *bytes) {
    return (struct file_system){{.OpenProc = open_file, .CloseProc = close_file}, path, bytes};
}
