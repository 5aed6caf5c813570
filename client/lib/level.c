/* Creates and destroys levels. */
#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "client/lib/world.h"

/* A level that the daemon cannot survive, say for lack of memory, must not be offered for ever. */
enum { MAX_LOST_OFFERS = 5 };

static jostle_status await_build(struct link *link, jostle_level *level) {
    bool drained = false;
    for (jostle_status status = JOSTLE_OK;;) {
        if (status == JOSTLE_OK && !drained) status = link_drain(link);
        if (level->state == LEVEL_HELD) return JOSTLE_OK;
        if (level->lost_count >= MAX_LOST_OFFERS)
            return client_fail(JOSTLE_E_UNAVAILABLE,
                               "the daemon at %s went away %d times while it built the level; see its log",
                               link->path.text, MAX_LOST_OFFERS);
        if (status == JOSTLE_OK) status = link_advance(link, level);
        if (status != JOSTLE_OK) return status;
        status = link_sleep(link, NO_DEADLINE, &drained);
    }
}

jostle_status jostle_create_level(jostle_world *world, const jostle_geometry *geometry,
                                  jostle_level **level) {
    if (!world || !geometry || !level)
        return client_fail(JOSTLE_E_INVALID, "jostle_create_level: %s is NULL",
                           !world      ? "world"
                           : !geometry ? "geometry"
                                       : "level");
    jostle_level *made = NULL;
    jostle_status status = link_add_level(&world->link, geometry, &made);
    if (!made) return status;
    made->world = world;
    status = await_build(&world->link, made);
    if (world->polled) ring_if_more_is_due(world);
    if (status != JOSTLE_OK) {
        jostle_destroy_level(made);
        return status;
    }
    made->info = (jostle_level_info){.hash = made->answer.hash,
                                     .size_bytes = made->answer.size_bytes,
                                     .triangle_count = made->answer.triangle_count,
                                     .skipped_count = made->answer.skipped_count};
    *level = made;
    return JOSTLE_OK;
}

void jostle_destroy_level(jostle_level *level) {
    if (!level) return;
    level->destroyed = true;
    link_sweep_levels(&level->world->link);
}

const jostle_level_info *jostle_get_level_info(const jostle_level *level) {
    return level ? &level->info : NULL;
}
