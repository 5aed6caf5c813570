/* client/lib/link.h with no daemon: it settles a world's terms as one with the default configuration would.
 */
#include "client/lib/link.h"

#include <stdlib.h>

#include "client/embedded/absent.h"
#include "client/embedded/engine.h"
#include "client/lib/error.h"
#include "client/lib/status.h"
#include "daemon/engine/physics/float_mode.h"
#include "daemon/engine/physics/level.h"
#include "daemon/engine/world_params.h"
#include "shm/base/version.h"

/* ---- Opening and closing */

jostle_status resolve_socket(const char *given, struct socket_path *path) {
    (void)given;
    *path = (struct socket_path){0};
    return JOSTLE_OK;
}

static jostle_status check_hello(const struct hello *hello) {
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return client_fail(
            JOSTLE_E_MISMATCH,
            "simulation_version is %u, and libjostle-embedded %s has %d, which gives other results",
            hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    if (hello->name[0])
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "name is \"%s\", but a shared world" NEEDS_DAEMON "leave name NULL", hello->name);
    if (hello->preset[0])
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "preset is \"%s\", but a preset" NEEDS_DAEMON "give its settings as options",
                           hello->preset);
    return JOSTLE_OK;
}

static jostle_status settle(const struct hello *hello, struct world_terms *terms) {
    struct config *config = malloc(sizeof *config);
    if (!config) return client_fail_errno("allocate a world");
    config_defaults(config);
    struct error error;
    const bool is_valid =
        terms_check_members(hello, &error) && terms_settle(config, true, hello, NULL, terms, &error);
    free(config);
    if (!is_valid) return client_fail(JOSTLE_E_INVALID, "%s", error.text);
    if (!terms_check_extras(terms, &error) || !terms_check_agents(terms, &error))
        return client_fail(JOSTLE_E_CAPACITY, "%s", error.text);
    return JOSTLE_OK;
}

static jostle_status open_engine(struct link *link) {
    struct world_terms terms = {0};
    jostle_status status = check_hello(&link->hello);
    if (status == JOSTLE_OK) status = settle(&link->hello, &terms);
    if (status == JOSTLE_OK) status = engine_create(&terms, &link->engine);
    if (status != JOSTLE_OK) return status;
    link->welcome = terms_welcome(&link->hello, &terms);
    link->ring = link->engine->ring;
    link->poll_fd = link->engine->bell.fd;
    return JOSTLE_OK;
}

/* The game's floating-point mode must neither round the default gravity nor be inherited by new threads. */
jostle_status link_open(struct link *link, const struct socket_path *path, const struct hello *hello) {
    *link = (struct link){.state = LINK_UP, .path = *path, .hello = *hello};
    const float_mode mode = float_mode_enter();
    const jostle_status status = open_engine(link);
    float_mode_leave(&mode);
    return status;
}

static void free_level_at(jostle_level **place) {
    jostle_level *level = *place;
    *place = level->next;
    level_free(level->built);
    blueprint_release(level->blueprint);
    free(level);
}

void link_close(struct link *link) {
    engine_destroy(link->engine);
    while (link->offers.first) free_level_at(&link->offers.first);
}

/* ---- Life */

jostle_status link_require(const struct link *link, uint64_t feature, const char *what) {
    (void)link, (void)feature, (void)what;
    return JOSTLE_OK;
}

jostle_status link_check_recording(struct link *link) { return scribe_check(link->engine->scribe); }

void link_sweep_levels(struct link *link) {
    const uint64_t solved = ring_solved(&link->ring);
    for (jostle_level **place = &link->offers.first; *place;) {
        if ((*place)->destroyed && (*place)->last_sequence <= solved)
            free_level_at(place);
        else
            place = &(*place)->next;
    }
}

void link_announce(struct link *link) {
    struct frame_header header;
    ring_read_header(&link->ring, atomic_load(&link->engine->submitted) + 1, &header);
    const jostle_level *level = link->offers.first;
    while (level && level->id != header.level_id) level = level->next;
    engine_submit(link->engine, level);
}

void link_ring(struct link *link) { bell_ring(&link->engine->bell); }

/* A forked child shares the bell, and must leave its parent's news alone. */
jostle_status link_drain(struct link *link) {
    if (crew_is_here(link->engine->crew)) bell_clear(&link->engine->bell);
    return JOSTLE_OK;
}

jostle_status link_advance(struct link *link, jostle_level *wanted) {
    (void)wanted;
    if (crew_is_here(link->engine->crew)) return JOSTLE_OK;
    return client_fail(
        JOSTLE_E_INVALID,
        "the world's threads are in the process that this one was forked from; open a new world");
}

jostle_status link_sleep(struct link *link, uint64_t deadline_ns, bool *drained) {
    bell_await(&link->engine->bell, deadline_ns);
    *drained = false;
    return JOSTLE_OK;
}
