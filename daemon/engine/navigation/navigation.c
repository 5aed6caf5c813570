/* Lays out navigation's memory, and connects the route scheduler to the solver's passes. */
#include "daemon/engine/navigation/navigation.h"

static size_t lay_out(struct navigation *navigation, char *memory, const struct solver_setup *setup) {
    struct bump_allocator allocator = bump_after_header(memory, sizeof *navigation);
    goal_set_allocate(&navigation->goals, &allocator, &setup->capacity);
    BUMP_ARRAY(&allocator, navigation->orders, setup->capacity.agents);
    BUMP_ARRAY(&allocator, navigation->paths, setup->capacity.queries);
    route_scheduler_allocate(&navigation->scheduler, &allocator, setup);
    return allocator.used_bytes;
}

size_t navigation_bytes(const struct solver_setup *setup) {
    struct navigation unused;
    return setup->capacity.goals > 0 ? lay_out(&unused, NULL, setup) : 0;
}

struct navigation *navigation_init(void *memory, const struct solver_setup *setup) {
    if (setup->capacity.goals == 0) return NULL;
    struct navigation *navigation = memset(memory, 0, sizeof *navigation);
    (void)lay_out(navigation, memory, setup);
    navigation->goals.hash_seed = setup->hash_seed;
    route_scheduler_init(&navigation->scheduler, setup);
    return navigation;
}

void navigation_begin_frame(struct navigation *navigation) {
    navigation->has_goals_and_areas = false;
    navigation->scheduler.effort = (struct route_effort){0};
    atomic_init(&navigation->orders_hash, 0);
    atomic_init(&navigation->path_count, 0);
}

void navigation_read_goals(struct crowd *crowd) {
    struct navigation *navigation = crowd->navigation;
    if (navigation->has_goals_and_areas) return;
    struct error error;
    if (!goal_set_build(&navigation->goals, &crowd->frame, &crowd->params, &error)) {
        crowd_fail(crowd, &error);
        return;
    }
    const jostle_profile given = jostle_default_profile(crowd->params.metre);
    const struct profile_params usual = params_for_profile(&crowd->setup.settings, &crowd->params, &given);
    for (uint32_t i = 0; i <= crowd->profile_count; i++)
        walker_profile_init(&navigation->profiles[i], i < crowd->profile_count ? &crowd->profiles[i] : &usual,
                            navigation->goals.areas, crowd->frame.counts.areas);
    navigation->has_goals_and_areas = true;
}

uint32_t navigation_plan_stage(struct crowd *crowd, struct route_items items) {
    struct route_scheduler *scheduler = &crowd->navigation->scheduler;
    if (crowd->stage == 0) {
        scheduler->cache.geometry = &crowd->geometry;
        scheduler->cache.params = &crowd->params;
        scheduler->cache.goals = &crowd->navigation->goals;
        route_scheduler_begin(scheduler, items);
    }
    bool is_too_small = false;
    const uint32_t task_count = route_scheduler_next_pass(scheduler, &is_too_small);
    if (is_too_small) {
        struct error error;
        error_set_status(&error, JOSTLE_E_CAPACITY,
                         "one route needs more than the world's %u MiB of route cache; raise route_cache_mib",
                         crowd->setup.route_cache_mib);
        crowd_fail(crowd, &error);
    }
    return task_count;
}

void navigation_run_task(struct crowd *crowd, uint32_t task) {
    route_scheduler_run_task(&crowd->navigation->scheduler, task);
}
