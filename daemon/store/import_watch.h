/* What commits tell an import that is being written beside them, so that it can catch up before it commits.
 * A zeroed one watches nothing.
 *
 * Threads: under the store's lock. The importer alone changes `sources`, and may read it without. */
#pragma once
#include "daemon/store/piles.h"

enum source_lock { SOURCES_FREE, SOURCES_WANTED, SOURCES_LOCKED };

struct import_watch {
    const struct array *placements;    /* the import's, by id; NULL while there is none */
    const struct placement *collision; /* one whose id a commit has taken meanwhile */
    struct map staged;    /* for the key of each chunk that it rewrites: 1 if that is in `changed` */
    struct array changed; /* of keys; has room for them all */

    /* The keys of the chunks whose entities it updates. While they are locked, no claim reads them. */
    struct map sources;
    enum source_lock source_lock;
};

static inline void import_watch_note_chunk(struct import_watch *watch, uint64_t key) {
    struct map_slot *slot = map_find(&watch->staged, key);
    if (!slot || slot->value) return;
    slot->value = 1;
    ((uint64_t *)watch->changed.items)[watch->changed.count++] = key;
}

static inline void import_watch_note_arrivals(struct import_watch *watch, const struct array *arrivals) {
    const struct placement *each = arrivals->items;
    for (size_t i = 0; watch->placements && !watch->collision && i < arrivals->count; i++)
        watch->collision = find_placement(watch->placements, each[i].id);
}
