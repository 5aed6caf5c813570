/* Codes a group of records as their XOR with a prediction: a mask of the bytes that differ in any record,
 * then for each such byte a plane that holds it for every record. Most of a frame vanishes in the mask, which
 * leaves a compressor little to read. */
#pragma once
#include "shm/recording/history.h"

/* Both leave the truth in the group. This one returns the end of what it wrote. */
unsigned char *planes_encode(const struct coded_group *group, const unsigned char *truth, unsigned char *out);

/* Returns the end of what it read, or NULL if that would pass `end`. */
const unsigned char *planes_decode(const struct coded_group *group, const unsigned char *in,
                                   const unsigned char *end);
