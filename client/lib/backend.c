#include "client/lib/backend.h"

void backend_add_level(struct backend *backend, jostle_level *level) {
    level->backend = backend;
    level->id = ++backend->last_level_id;
    level->next = backend->levels;
    backend->levels = level;
}

void backend_collect_levels(struct backend *backend) {
    const uint64_t solved = ring_solved(&backend->ring);
    for (jostle_level **link = &backend->levels; *link;) {
        jostle_level *level = *link, *next = level->next;
        if (level->is_destroyed && level->last_sequence <= solved && backend_try_free_level(backend, level))
            *link = next;
        else
            link = &level->next;
    }
}
