/* XXH64 with seed 0. It is here because the embedded library may link nothing but libc. */
#pragma once
#include <stddef.h>
#include <stdint.h>

uint64_t checksum_of(const void *bytes, size_t size_bytes);
