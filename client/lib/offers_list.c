/* The part of offers.h that needs no daemon, and that libjostle-embedded has too. */
#include <stdlib.h>

#include "client/lib/offers.h"

jostle_level *offers_add(struct offers *offers, int fd, uint64_t blob_bytes) {
    jostle_level *level = malloc(sizeof *level);
    if (!level) return NULL;
    *level =
        (jostle_level){.next = offers->first, .id = ++offers->last_id, .fd = fd, .blob_bytes = blob_bytes};
    offers->first = level;
    return level;
}

jostle_level *offers_find(const struct offers *offers, const jostle_level *address) {
    for (jostle_level *level = offers->first; level; level = level->next)
        if (level == address && !level->destroyed) return level;
    return NULL;
}
