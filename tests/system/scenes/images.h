/* Writes PNGs of a known slope. */
#pragma once
#include <png.h>
#include <stdbool.h>

enum { IMAGE_COLUMNS = 11, IMAGE_ROWS = 5 };

struct image_kind {
    int colour_type, bits; /* as in png.h */
    bool is_interlaced;
};

/* From 0 to 1, as that kind stores it. Rows count from the top. */
double image_level(struct image_kind kind, unsigned column, unsigned row);

/* It claims a gamma and has transparent pixels, which must change no height. */
void image_write(struct image_kind kind, FILE *file);
