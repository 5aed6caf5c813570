/* A solver's private memory. It is only address space until a frame touches it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "shm/base/error.h"

struct arena {
    void *base;    /* aligned to a huge page */
    void *mapping; /* NULL: there is no arena */
    size_t mapping_bytes;
};

/* Asks for huge pages for the first busy_bytes. */
bool arena_reserve(struct arena *arena, size_t total_bytes, size_t busy_bytes, struct error *error);

/* Gives its pages back to the system, even locked ones. It stays usable. */
void arena_empty(const struct arena *arena);

/* Also takes a zeroed struct. */
void arena_release(struct arena *arena);
