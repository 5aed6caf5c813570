/* Text that came from another process. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Gives the length of the UTF-8 character that the text starts with, or 0 if it starts with none. */
size_t utf8_decode(const char *text, uint32_t *code_point);

/* Terminates the buffer and turns each byte of a control character, or of no UTF-8 character, into '?', so
 * that it can neither forge a log line nor steer a terminal. */
void make_printable(char *text, size_t buffer_bytes);
