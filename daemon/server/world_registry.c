#include "daemon/server/world_registry.h"

#include <stdlib.h>
#include <string.h>

#include "shm/base/clock.h"

void directory_init(struct directory *directory, const struct world_setup *setup) {
    *directory = (struct directory){.setup = *setup};
    TAILQ_INIT(&directory->listings);
}

static struct world *make_world(struct world_setup setup, const struct listing *listing,
                                struct error *error) {
    const uint32_t timeout_ms = listing->params.straggler_timeout_ms;
    setup.settings = listing->params.settings;
    setup.is_named = listing->name[0] != '\0';
    setup.straggler_timeout_ns = timeout_ms == STRAGGLER_TIMEOUT_OFF ? 0 : timeout_ms * NS_PER_MS;
    return world_create(&setup, error);
}

struct listing *directory_add(struct directory *directory, const struct hello *hello, uid_t owner,
                              const struct world_params *params, struct error *error) {
    struct listing *listing = malloc(sizeof *listing);
    if (!listing) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *listing = (struct listing){.owner = owner, .params = *params};
    memcpy(listing->name, hello->name, sizeof listing->name);
    memcpy(listing->preset, hello->preset, sizeof listing->preset);
    TAILQ_INIT(&listing->holders);
    listing->world = make_world(directory->setup, listing, error);
    if (!listing->world) {
        free(listing);
        return NULL;
    }
    listing->id = ++directory->last_id;
    TAILQ_INSERT_TAIL(&directory->listings, listing, link);
    return listing;
}

void directory_remove(struct directory *directory, struct listing *listing) {
    TAILQ_REMOVE(&directory->listings, listing, link);
    world_end(listing->world);
    free(listing);
}

struct listing *directory_find(const struct directory *directory, const char *name,
                               const struct listing *after) {
    struct listing *listing = after ? TAILQ_NEXT(after, link) : TAILQ_FIRST(&directory->listings);
    while (listing && strcmp(listing->name, name) != 0) listing = TAILQ_NEXT(listing, link);
    return listing;
}
