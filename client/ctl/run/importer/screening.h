/* Reads a model's file, and mends or refuses what Assimp would misread without a word. */
#pragma once
#include <stddef.h>

#include "shm/problem.h"

struct bytes {
    char *at; /* followed by a zero */
    size_t size;
};

/* A problem holds only the reason. The caller frees the bytes, even after a failure. */
bool screen_file(const char *path, struct bytes *bytes, struct problem *problem);
