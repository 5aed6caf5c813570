#include "daemon/engine/port/arena.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/engine/port/drop_pages.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

bool arena_reserve(struct arena *arena, size_t total_bytes, size_t busy_bytes, struct error *error) {
    const size_t mapping_bytes = total_bytes + HUGE_PAGE_BYTES;
    unsigned char *mapping =
        mmap(NULL, mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return error_set(error, "the daemon cannot reserve %zu MiB for the world: %s", mapping_bytes >> 20,
                         strerror(errno));
    unsigned char *base =
        mapping + (HUGE_PAGE_BYTES - (uintptr_t)mapping % HUGE_PAGE_BYTES) % HUGE_PAGE_BYTES;

    /* Only advice, which a kernel without huge pages refuses. The rest is touched sparsely, where a huge page
     * would be mostly waste. */
    const size_t huge_bytes = busy_bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    (void)madvise(base, huge_bytes, MADV_HUGEPAGE);
    (void)madvise(base + huge_bytes, total_bytes - huge_bytes, MADV_NOHUGEPAGE);
    *arena = (struct arena){.base = base, .mapping = mapping, .mapping_bytes = mapping_bytes};
    return true;
}

void arena_empty(const struct arena *arena) { drop_pages(arena->mapping, arena->mapping_bytes); }

void arena_release(struct arena *arena) {
    if (arena->mapping) munmap(arena->mapping, arena->mapping_bytes);
    *arena = (struct arena){0};
}
