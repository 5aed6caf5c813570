/* Turns the text of one cell into the bytes of a field or a component.
 *
 * A problem holds only the reason, to follow the quoted text: the caller adds that and the place. */
#pragma once
#include <stdint.h>

#include "shm/problem.h"

enum value_kind { VALUE_UNSIGNED, VALUE_SIGNED, VALUE_REAL, VALUE_BYTES };

struct value_type {
    enum value_kind kind;
    uint32_t size_bytes;
};

/* Whole numbers are written and read through the first bytes of a uint64_t. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "cells assume little-endian numbers");

/* The decimal mark is '.' or ','. The value need not be aligned. */
bool value_read(const char *text, struct value_type type, char decimal_mark, void *value,
                struct problem *problem);

/* -1 if the first two characters are not hexadecimal digits. */
int hex_byte(const char *text);
