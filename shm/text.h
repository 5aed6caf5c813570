/* Text that came from another process. */
#pragma once
#include <stddef.h>

/* Terminates the buffer and turns control characters into '?', so that it can neither forge a log line nor
 * steer a terminal. */
void make_printable(char *text, size_t buffer_bytes);
