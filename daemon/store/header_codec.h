/* A store's header as bytes. docs/internals/store-format.md defines them. */
#pragma once
#include "daemon/store/header.h"

enum {
    HEADER_FIXED_BYTES = 60,
    HEADER_COMPONENT_BYTES = JOSTLE_STORE_NAME_BYTES + 4,
    HEADER_FLAGS_BYTES = 4, /* at the end; format 1 has none */
    MAX_HEADER_BYTES =
        HEADER_FIXED_BYTES + JOSTLE_MAX_COMPONENTS * HEADER_COMPONENT_BYTES + HEADER_FLAGS_BYTES,
};

/* Gives the size. */
size_t header_encode(const struct store_header *header, unsigned char bytes[MAX_HEADER_BYTES]);

/* These two take any bytes. The first leaves out the components, and checks only the size. */
bool header_decode_figures(const unsigned char *bytes, size_t size_bytes, struct store_header *header);
bool header_decode(const unsigned char *bytes, size_t size_bytes, struct store_header *header);
