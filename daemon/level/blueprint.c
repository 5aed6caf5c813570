#include "daemon/level/blueprint.h"

#include <stdlib.h>

#include "daemon/engine/port/drop_pages.h"

struct blueprint *blueprint_map(int fd, uint64_t size_bytes, struct error *error) {
    struct blueprint *blueprint = calloc(1, sizeof *blueprint);
    if (!blueprint) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    atomic_init(&blueprint->holder_count, 1);
    if (segment_map(fd, SEGMENT_LEVEL, size_bytes, &blueprint->blob, error)) return blueprint;
    free(blueprint);
    return NULL;
}

void blueprint_put_away(const struct blueprint *blueprint) {
    drop_pages(blueprint->blob.base, blueprint->blob.size_bytes);
}

struct blueprint *blueprint_hold(struct blueprint *blueprint) {
    if (blueprint) atomic_fetch_add(&blueprint->holder_count, 1);
    return blueprint;
}

void blueprint_release(struct blueprint *blueprint) {
    if (!blueprint || atomic_fetch_sub(&blueprint->holder_count, 1) > 1) return;
    segment_release(&blueprint->blob);
    free(blueprint);
}

static void release(void *blueprint) { blueprint_release(blueprint); }

void blueprint_discard(struct blueprint *blueprint, struct janitor *janitor) {
    if (!blueprint) return;
    blueprint->ending = (struct chore){.run = release, .context = blueprint};
    janitor_add(janitor, &blueprint->ending);
}
