/* The bytes of a settings file, and errors that point into it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { SOURCE_MAX_BYTES = 256 * 1024 };

struct source {
    const char *path; /* borrowed */
    uint8_t *bytes;
    size_t size;
};

/* After a success, call source_free. */
bool source_read(const char *path, struct source *source, struct error *error);
void source_free(struct source *source);

/* Like refuse, with "path:line: " in front. Lines count from 1. The result is one printable line,
 * whatever it quotes from the file. */
bool refuse_at(struct error *error, const struct source *source, size_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
