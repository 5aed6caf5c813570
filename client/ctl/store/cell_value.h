/* Converts between the text of a CSV cell and the bytes of an agent field or a component. */
#pragma once
#include <stdio.h>

#include "shm/base/error.h"
#include "shm/protocol/component_type.h"

/* The decimal mark is '.' or ','. `value` need not be aligned. An error gives only the reason, such as "is
 * not a number": the caller puts the location and the text before it. */
bool cell_parse(const char *text, struct value_type type, char decimal_mark, void *value,
                struct error *error);

/* Writes a text that cell_parse turns into the same bits. */
void cell_write(FILE *out, const void *value, struct value_type type);

struct shortest {
    char text[40];
};

/* These return the text with the fewest digits that parses back to the same bits. */
struct shortest shortest_double(double value);
struct shortest shortest_float(float value);

/* Parses two hexadecimal digits. Returns -1 if the text does not start with two. */
int hex_byte(const char *text);
