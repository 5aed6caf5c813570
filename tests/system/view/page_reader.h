/* Reads the columns of the page a.html, in the format that client/ctl/view/page_encoder.h describes. A
 * missing section or column fails the current test. */
#pragma once
#include "client/ctl/view/page_encoder.h"

/* A negative number counts from the end of the page. */
enum { TIMELINE_SECTION = 0, INDEX_SECTION = -1 };

/* Reads a column of 32-bit values, and returns its length. */
uint32_t read_column(int section, const char *name, int32_t *values, size_t capacity);

/* The same, for a section that has been compressed but not written. */
uint32_t read_packed_column(const struct section *section, const char *name, int32_t *values,
                            size_t capacity);

double read_number(int section, const char *name);
