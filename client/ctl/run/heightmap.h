/* Reads a PNG's pixels as heights. The stored values count: gamma, colour profiles and alpha do not. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "shm/base/error.h"

struct heightmap {
    uint32_t columns, rows;
    uint32_t bits;  /* of each stored value */
    bool is_tinted; /* some pixel is not grey, and gave the mean of its red, green and blue */
    float *levels; /* from 0 for black to 1 for white, by rows from the image's bottom; the caller frees it */
    struct error doubt; /* empty, or why a raw file seems to have another layout than the scene states */
};

/* A problem holds only the reason. */
bool heightmap_read(FILE *file, struct heightmap *map, struct error *error);
