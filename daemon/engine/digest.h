/* BLAKE2b with a 256-bit result (RFC 7693). Nobody can find two inputs with one digest, so a level can be
 * known by it without keeping its bytes. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t words[4];
};

/* The salt is BLAKE2's own parameter, in its first eight bytes. */
struct digest digest_of(const void *bytes, size_t size_bytes, uint64_t salt);
