/* Translates between a game's jostle_options, of any release, and the protocol. */
#pragma once
#include "jostle.h"
#include "shm/protocol/protocol.h"

/* Copies as much as given->size says there is. NULL gives the defaults, and an empty string becomes NULL. */
jostle_status options_read(const jostle_options *given, jostle_options *options);

/* Refuses a struct from a newer header if it sets a field past the known bytes. */
jostle_status check_unknown_fields(const char *name, const void *given, size_t known_bytes, uint32_t size);

/* Takes options that came from options_read. */
struct hello options_hello(const jostle_options *options);

/* What a world has opened with. The strings point into the hello; the socket is left NULL. */
jostle_options options_in_effect(const struct hello *hello, const struct welcome *welcome);
