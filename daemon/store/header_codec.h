/* A store's header as bytes. docs/store-format.md defines them. */
#pragma once
#include "daemon/store/header.h"

enum {
    HEADER_FIXED_BYTES = 60,
    HEADER_COMPONENT_BYTES = JOSTLE_STORE_NAME_BYTES + 4,
    MAX_HEADER_BYTES = HEADER_FIXED_BYTES + JOSTLE_MAX_COMPONENTS * HEADER_COMPONENT_BYTES,
};

/* Gives the size. */
size_t header_encode(const struct store_header *header, unsigned char bytes[MAX_HEADER_BYTES]);

/* Takes any bytes. */
bool header_decode(const unsigned char *bytes, size_t size_bytes, struct store_header *header);
