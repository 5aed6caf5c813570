/* Gives a mapping's pages back to the kernel, and keeps the mapping. */
#pragma once
#include <stddef.h>
#include <sys/mman.h>

/* glibc has the name from 2.36. */
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

static inline void drop_pages(void *base, size_t size_bytes) {
    /* Linux before 5.18 has only the second, which fails if memory is locked. */
    if (madvise(base, size_bytes, MADV_DONTNEED_LOCKED) < 0) (void)madvise(base, size_bytes, MADV_DONTNEED);
}
