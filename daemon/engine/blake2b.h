/* BLAKE2b with a 256-bit result (RFC 7693). It is collision resistant, so a digest can identify a level
 * without a comparison of the level's bytes. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t words[4];
};

/* `salt` fills the first eight bytes of BLAKE2b's salt parameter, and the other eight are zero. */
struct digest digest_of(const void *bytes, size_t size_bytes, uint64_t salt);
