/* Reads a text file of any length as lines of UTF-8, in constant memory.
 *
 * A byte-order mark is dropped, and tells UTF-16 from UTF-8. Lines end with LF, CRLF or CR.
 * Ownership: borrows the descriptor, which may be a pipe. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { MAX_LINE_BYTES = 4 << 20 };

enum reading { READ_ONE, READ_END, READ_FAILED };

struct line {
    const char *text; /* not terminated, and without its line end; valid until the next is read */
    size_t length;
    uint64_t number; /* from 1 */
};

struct lines;

/* NULL on failure. */
struct lines *lines_open(int fd, struct error *error);
void lines_close(struct lines *lines);

enum reading lines_next(struct lines *lines, struct line *line, struct error *error);

/* How many bytes have been taken from the descriptor. */
uint64_t lines_bytes_read(const struct lines *lines);
