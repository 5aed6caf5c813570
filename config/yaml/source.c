#include "config/yaml/source.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer path would crowd the reason out of a problem. */
enum { SHOWN_PATH_BYTES = 160 };

static const char *path_tail(const char *path) {
    const size_t length = strlen(path);
    return length > SHOWN_PATH_BYTES ? path + length - SHOWN_PATH_BYTES : path;
}

static const char *path_ellipsis(const char *path) { return path_tail(path) == path ? "" : "..."; }

static bool refuse_file(struct error *error, const char *path, const char *reason) {
    return error_set(error, "cannot read %s%s: %s", path_ellipsis(path), path_tail(path), reason);
}

/* Asks for one byte too many rather than for the size, so that a pipe works too. */
static bool read_bytes(FILE *file, struct source *source, struct error *error) {
    source->size = fread(source->bytes, 1, SOURCE_MAX_BYTES + 1, file);
    if (ferror(file)) return refuse_file(error, source->path, strerror(errno));
    if (source->size <= SOURCE_MAX_BYTES) return true;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "it is over the limit of %d KiB", SOURCE_MAX_BYTES / 1024);
    return refuse_file(error, source->path, reason);
}

bool source_read(const char *path, struct source *source, struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return refuse_file(error, path, strerror(errno));
    struct source fresh = {.path = path, .bytes = malloc(SOURCE_MAX_BYTES + 1)};
    const bool ok = fresh.bytes ? read_bytes(file, &fresh, error) : refuse_file(error, path, "out of memory");
    (void)fclose(file);
    if (!ok) {
        free(fresh.bytes);
        return false;
    }
    *source = fresh;
    return true;
}

void source_free(struct source *source) {
    free(source->bytes);
    source->bytes = NULL;
}

bool refuse_at(struct error *error, const struct source *source, size_t line, const char *format, ...) {
    char reason[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    error_set(error, "%s%s:%zu: %s", path_ellipsis(source->path), path_tail(source->path), line, reason);
    for (char *at = error->text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f') *at = '?';
    return false;
}
