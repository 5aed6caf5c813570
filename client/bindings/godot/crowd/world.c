#include "client/bindings/godot/crowd/world.h"

static variant project_setting(const char *name) {
    return CALL(get_singleton("ProjectSettings"), "get_setting_with_override", from_name(name));
}

bool crowd_uses_daemon(const struct crowd *crowd) {
    const enum backend backend = crowd->settings.backend;
    return backend == BACKEND_DAEMON ||
           (backend == BACKEND_PROJECT_SETTING && to_bool(project_setting(SETTING_USE_DAEMON)));
}

bool crowd_track_bodies(struct crowd *crowd, variant *world_3d, struct error *error) {
    const variant node = object_of(crowd), system = get_singleton("OS");
    if (to_int(CALL(system, "get_thread_caller_id")) != to_int(CALL(system, "get_main_thread_id")))
        return error_set(
            error, "only the main thread may read the scene's bodies; keep the crowd out of thread groups");
    if (!is_in_tree(node)) return error_set(error, "the crowd is not in the scene tree");
    if (!crowd->is_tracking_bodies) bodies_add_tree(&crowd->bodies, CALL(CALL(node, "get_tree"), "get_root"));
    crowd->is_tracking_bodies = true;
    *world_3d = CALL(node, "get_world_3d");
    return true;
}

void crowd_close_world(struct crowd *crowd) {
    struct crowd_world *world = &crowd->world;
    agents_leave_frame(&crowd->agents);
    if (world->world) world->library->close(world->world);
    world->world = NULL;
    world->levels = (struct static_levels){0};
}

/* ---- Capacities */

struct growth {
    bool has_grown;
    struct error *error;
};

/* A capacity at least doubles, so that a growing game seldom opens another world. */
static bool grow(const char *name, uint32_t *capacity, uint32_t initial, uint32_t needed, uint32_t limit,
                 struct growth *growth) {
    if (needed > limit)
        return error_set(growth->error, "a step has %u %s; the limit is %u", needed, name, limit);
    if (*capacity >= initial && *capacity >= needed) return true;
    *capacity = needed <= initial ? initial : needed < limit / 2 ? 2 * needed : limit;
    growth->has_grown = true;
    return true;
}

static bool reserve(struct crowd *crowd, const struct record_counts *needed, struct error *error) {
    const struct crowd_settings *settings = &crowd->settings;
    jostle_options *options = &crowd->world.options;
    struct growth growth = {.error = error};
    const bool fits =
        grow("agents", &options->max_agents, settings->reserved_agents, needed->agents, MAX_AGENTS,
             &growth) &&
        grow("queries", &options->max_queries, settings->reserved_queries, needed->queries, MAX_QUERIES,
             &growth) &&
        grow("hits", &options->max_hits, 4 * settings->reserved_queries, needed->hits, MAX_HITS, &growth) &&
        grow("moving shapes", &options->max_obstacles, 4096, needed->obstacles, MAX_OBSTACLES, &growth) &&
        grow("blasts", &options->max_blasts, 1024, needed->blasts, MAX_BLASTS, &growth) &&
        grow("events", &options->max_events, 32768, needed->events, MAX_EVENTS, &growth) &&
        grow("targets", &options->max_goals, 8192, needed->goals, MAX_GOALS, &growth) &&
        grow("layer costs", &options->max_areas, 64, needed->areas, MAX_AREAS, &growth) &&
        grow("hostilities", &options->max_hostilities, 1024, needed->hostilities, MAX_HOSTILITIES, &growth);
    if (growth.has_grown) crowd_close_world(crowd);
    return fits;
}

/* ---- Opening */

static bool choose_library(struct crowd *crowd, struct error *error) {
    crowd->world.library = crowd_uses_daemon(crowd) ? daemon_library : embedded_library;
    if (!crowd->world.library)
        return error_set(error, "the daemon runs only on Linux; turn off " SETTING_USE_DAEMON
                                " for this platform, or set the crowd's backend");
    const int64_t threads = to_int(project_setting(SETTING_THREADS));
    return (threads >= 0 && threads <= UINT32_MAX && jostle_set_threads((uint32_t)threads) == JOSTLE_OK) ||
           error_set(error, SETTING_THREADS " is %lld; it must be from 0 to 256", (long long)threads);
}

static bool open_world(struct crowd *crowd, struct error *error) {
    struct crowd_world *world = &crowd->world;
    if (!choose_library(crowd, error)) return false;
    const char *socket = to_text(project_setting(SETTING_SOCKET));
    jostle_options options = world->options;
    options.size = sizeof options;
    options.socket = *socket ? socket : NULL;
    options.up_axis = JOSTLE_UP_Y;
    options.solver = crowd->settings.solver;
    options.substeps = crowd->settings.substeps ? crowd->settings.substeps : JOSTLE_SUBSTEPS_AUTO;
    options.gravity = (float)to_float(project_setting("physics/3d/default_gravity"));
    options.flags = JOSTLE_WORLD_NO_FLOOR | (options.gravity == 0 ? JOSTLE_WORLD_NO_GRAVITY : 0);
    if (world->library->open(&options, &world->world) != JOSTLE_OK)
        return error_set(error, "%s", world->library->last_error());
    memset(crowd->bodies.level_is_stale, true, sizeof crowd->bodies.level_is_stale);
    return true;
}

/* ---- Frames */

bool crowd_begin_frame(struct crowd *crowd, struct record_counts needed, jostle_frame **frame,
                       struct error *error) {
    struct crowd_world *world = &crowd->world;
    needed.obstacles = (uint32_t)crowd->obstacles.count;
    if (!reserve(crowd, &needed, error) || (!world->world && !open_world(crowd, error)) ||
        !static_levels_build(&world->levels, &crowd->bodies, world->library, world->world, error))
        return false;
    *frame = crowd->agents.frame;
    if (!*frame && world->library->begin_frame(world->world, frame) != JOSTLE_OK)
        return error_set(error, "%s", world->library->last_error());
    (*frame)->obstacle_count = needed.obstacles;
    if (needed.obstacles)
        memcpy((*frame)->obstacles, crowd->obstacles.items, needed.obstacles * sizeof(jostle_obstacle));
    return static_levels_add_to_frame(&world->levels, crowd->settings.flags & CROWD_ENDLESS_FLOOR,
                                      world->library, world->world, *frame, error);
}

void crowd_continue_frame(struct crowd *crowd) {
    jostle_frame *frame;
    /* This fails only for a frame that has not been waited for. */
    if (crowd->world.library->continue_frame(crowd->world.world, &frame) != JOSTLE_OK) abort();
    agents_use_frame(&crowd->agents, frame);
}

bool crowd_solve_frame(struct crowd *crowd, const jostle_output **output, struct error *error) {
    const struct crowd_world *world = &crowd->world;
    uint64_t sequence;
    if (world->library->submit(world->world, &sequence) == JOSTLE_OK &&
        world->library->wait(world->world, sequence, -1, output) == JOSTLE_OK)
        return true;
    error_set(error, "%s", world->library->last_error());
    crowd_close_world(crowd);
    return false;
}
