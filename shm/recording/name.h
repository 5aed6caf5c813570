/* Where JOSTLE_RECORD leads. A file that has content, or that another world is writing, is never touched: the
 * world takes the first numbered name that is free. */
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define RECORD_VARIABLE "JOSTLE_RECORD"

enum { MAX_RECORDING_NUMBER = 100000 };

/* For "a/b.jrec", number 1 is that itself and number 2 is "a/b.2.jrec". False if it does not fit. */
static inline bool number_recording(const char *path, unsigned number, char *name, size_t name_bytes) {
    const char *dot = strrchr(path, '.');
    if (!dot || dot == path || strchr("/\\", dot[-1]) || strpbrk(dot, "/\\")) dot = path + strlen(path);
    const int length = number == 1
                           ? snprintf(name, name_bytes, "%s", path)
                           : snprintf(name, name_bytes, "%.*s.%u%s", (int)(dot - path), path, number, dot);
    return length >= 0 && (size_t)length < name_bytes;
}
