/* Writes test heightmaps in every PNG format. The pixels rise evenly from black to white in reading order. */
#pragma once
#include <png.h>
#include <stdbool.h>

enum { IMAGE_COLUMNS = 11, IMAGE_ROWS = 5 };

struct image_kind {
    int colour_type, bits; /* as in png.h */
    bool is_interlaced;
};

/* Returns a pixel's value from 0 to 1, rounded as that kind of image stores it. Rows count from the top. */
double image_height(struct image_kind kind, unsigned column, unsigned row);

/* The image has a gamma and transparent pixels, which a reader of heights must ignore. */
void image_write(struct image_kind kind, FILE *file);
