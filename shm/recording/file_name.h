/* Names the file that JOSTLE_RECORD asks for. A file that has content, or that another world is writing, is
 * never overwritten. The world uses the first numbered name that is free instead. */
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define RECORD_VARIABLE "JOSTLE_RECORD"

enum { MAX_RECORDING_NUMBER = 100000 };

/* For "a/b.jrec", number 1 is "a/b.jrec" and number 2 is "a/b.2.jrec". Returns false if the name does not
 * fit. */
static inline bool number_recording(const char *path, unsigned number, char *name, size_t name_bytes) {
    const char *dot = strrchr(path, '.');
    if (!dot || dot == path || strchr("/\\", dot[-1]) || strpbrk(dot, "/\\")) dot = path + strlen(path);
    const int length = number == 1
                           ? snprintf(name, name_bytes, "%s", path)
                           : snprintf(name, name_bytes, "%.*s.%u%s", (int)(dot - path), path, number, dot);
    return length >= 0 && (size_t)length < name_bytes;
}
