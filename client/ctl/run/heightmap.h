/* Reads heightmaps: PNG images, and the raw files that Unreal and Unity export. An error's text leaves out
 * the file's path. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "config/scene/scene_file.h"

struct heightmap {
    uint32_t columns, rows;
    uint32_t bits;   /* of each value in the file */
    bool has_colour; /* Some pixel is not grey, and gave the mean of its red, green and blue. */
    /* From 0 for black to 1 for white, row by row from the south. The caller frees them. */
    float *samples;
    struct error warning; /* empty, or why a raw file seems to have a different layout from the stated one */
};

/* Uses the stored pixel values, and ignores gamma, colour profiles and transparency. */
bool heightmap_read_png(FILE *file, struct heightmap *map, struct error *error);

/* Reads a file without a header. The name says whether it is an .r16 or a .raw. If neither the format nor
 * `stated` determines some part of the layout, the error names the scene key that would. */
bool heightmap_read_raw(FILE *file, const char *name, const struct raw_layout *stated, struct heightmap *map,
                        struct error *error);
