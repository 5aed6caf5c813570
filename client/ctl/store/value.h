/* Turns the text of one cell into the bytes of a field or a component, and back.
 *
 * A problem holds only the reason, to follow the quoted text: the caller adds that and the place. */
#pragma once
#include <stdio.h>

#include "shm/base/error.h"
#include "shm/protocol/component_type.h"

/* The decimal mark is '.' or ','. The value need not be aligned. */
bool value_read(const char *text, struct value_type type, char decimal_mark, void *value,
                struct error *error);

/* Writes text that value_read turns into the same bits. */
void value_write(FILE *out, const void *value, struct value_type type);

/* -1 if the first two characters are not hexadecimal digits. */
int hex_byte(const char *text);
