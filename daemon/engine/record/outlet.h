/* Writes a recording's blocks to a client's descriptor.
 *
 * Threads: one that may block for as long as the client likes, since even fstat can.
 * Trust:   none in the descriptor. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { OUTLET_TIMEOUT_MS = 2000 };

struct outlet {
    int fd;
    bool is_file;
    uint64_t written_bytes;
    /* Asked while a reader takes nothing. Once it is true, the reader gets OUTLET_TIMEOUT_MS more. */
    bool (*is_ending)(void *context);
    void *context;
};

/* Refuses anything but a file, a pipe or a socket that is open for writing. */
bool outlet_examine(struct outlet *outlet, struct error *error);

struct outlet_space {
    uint64_t total_bytes; /* of the file system; 0 if it has no size, or does not tell */
    uint64_t free_bytes;  /* for an ordinary user */
    uint64_t
        memory_bytes; /* that a file in memory may still take from the writer's cgroup; else UINT64_MAX */
};

/* For a file. */
struct outlet_space outlet_measure(const struct outlet *outlet);

/* False, with errno: ETIMEDOUT if it gave up on the reader. */
bool outlet_write(struct outlet *outlet, const void *bytes, size_t size_bytes);
