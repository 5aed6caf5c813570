/* Tells how a heightmap with no header is most likely laid out. Terrain that is read rightly is far smoother
 * than terrain with its bytes exchanged, its pixels split or merged, or its rows cut elsewhere. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Roughness says too little of a map with fewer pixels. */
enum { MIN_JUDGED_PIXELS = 1024 };

/* One way to take a file's bytes for pixels. */
struct raw_reading {
    const unsigned char *bytes; /* borrowed */
    size_t columns, rows, pixel_bytes;
    bool is_big_endian;
};

/* Of a pixel that has over 16 bits, the highest 16. */
uint32_t raw_pixel_at(const struct raw_reading *reading, size_t index);

/* Gives the reading itself unless another is clearly smoother. One with pixels of over 2 bytes stands for
 * floats or for several channels, and its columns and rows mean nothing. */
struct raw_reading smoothest_reading(const struct raw_reading *reading);
