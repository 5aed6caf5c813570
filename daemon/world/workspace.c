#include "daemon/world/workspace.h"

#include <stdlib.h>
#include <sys/random.h>

#include "daemon/engine/physics/carve.h"
#include "shm/base/clock.h"
#include "shm/base/mix.h"

static uint64_t make_secret(const struct workspace *workspace) {
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) == (ssize_t)sizeof secret) return secret;
    return mix64(monotonic_ns() ^
                 (uintptr_t)workspace); /* the kernel has no entropy this early in its boot */
}

/* Members' queries are answered in turn, and so share their room. */
static uint32_t room_for(enum extra extra, struct member *const *members, uint32_t member_count) {
    const bool in_turn = extra == EXTRA_QUERIES || extra == EXTRA_HITS;
    uint32_t room = 0;
    for (uint32_t i = 0; i < member_count; i++) {
        const uint32_t own = members[i]->shape.room[extra];
        room = !in_turn ? room + own : own > room ? own : room;
    }
    return room < extra_rule(extra).most ? room : extra_rule(extra).most;
}

static void size_for(struct solver_setup *setup, struct member *const *members, uint32_t member_count) {
    for (uint32_t i = 0; i < member_count; i++) setup->max_agents += members[i]->shape.max_agents;
    setup->room = (struct solver_extras){.obstacles = room_for(EXTRA_OBSTACLES, members, member_count),
                                         .pushes = room_for(EXTRA_PUSHES, members, member_count),
                                         .blasts = room_for(EXTRA_BLASTS, members, member_count),
                                         .queries = room_for(EXTRA_QUERIES, members, member_count),
                                         .hits = room_for(EXTRA_HITS, members, member_count),
                                         .events = room_for(EXTRA_EVENTS, members, member_count)};
}

static struct solver_memory lay_out_merged(struct workspace *workspace, char *memory) {
    const struct solver_setup *setup = &workspace->setup;
    struct merged_records *merged = &workspace->merged;
    struct carver carver = {memory, 0};
    merged->results = carve(&carver, setup->max_agents, sizeof *merged->results);
    merged->agents = carve(&carver, setup->max_agents, sizeof *merged->agents);
    merged->handoffs = carve(&carver, setup->max_agents, sizeof *merged->handoffs);
    const size_t busy_bytes = carver.used_bytes;
    merged->profiles = carve(&carver, MAX_PROFILES, sizeof *merged->profiles);
    merged->obstacles = carve(&carver, setup->room.obstacles, sizeof *merged->obstacles);
    merged->pushes = carve(&carver, setup->room.pushes, sizeof *merged->pushes);
    merged->blasts = carve(&carver, setup->room.blasts, sizeof *merged->blasts);
    merged->events = carve(&carver, setup->room.events, sizeof *merged->events);
    merged->event_agents = carve(&carver, setup->room.events, sizeof *merged->event_agents);
    return (struct solver_memory){busy_bytes, carver.used_bytes};
}

static bool reserve_memory(struct workspace *workspace, struct error *error) {
    const struct solver_memory solver = solver_memory_needed(&workspace->setup);
    if (!arena_reserve(&workspace->solver_memory, solver.total_bytes, solver.busy_bytes, error)) return false;
    if (!workspace->merges) return true;
    const struct solver_memory merged = lay_out_merged(workspace, NULL);
    if (!arena_reserve(&workspace->merged_memory, merged.total_bytes, merged.busy_bytes, error)) return false;
    (void)lay_out_merged(workspace, (char *)workspace->merged_memory.base);
    return true;
}

struct workspace *workspace_create(const struct world_settings *settings, enum isa isa,
                                   struct member *const *members, uint32_t member_count,
                                   struct error *error) {
    struct workspace *workspace = malloc(sizeof *workspace);
    if (!workspace) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *workspace =
        (struct workspace){.setup = {.settings = *settings, .isa = isa, .secret = make_secret(workspace)},
                           .merges = member_count > 1};
    size_for(&workspace->setup, members, member_count);
    workspace->small_setup = workspace->setup;
    workspace->fits_desk = desk_fit(&workspace->small_setup);
    if (reserve_memory(workspace, error)) return workspace;
    workspace_destroy(workspace);
    return NULL;
}

/* Some kinds of record take memory for each agent as soon as any member has room for one. */
static uint32_t at_least_one(uint32_t count) { return count ? count : 1; }

uint64_t workspace_bytes_of_member(const struct world_settings *settings, uint32_t max_agents,
                                   const uint32_t room[EXTRA_COUNT], bool may_merge) {
    struct workspace alone = {.setup = {.settings = *settings,
                                        .max_agents = max_agents,
                                        .room = {.obstacles = at_least_one(room[EXTRA_OBSTACLES]),
                                                 .pushes = at_least_one(room[EXTRA_PUSHES]),
                                                 .blasts = at_least_one(room[EXTRA_BLASTS]),
                                                 .queries = at_least_one(room[EXTRA_QUERIES]),
                                                 .hits = room[EXTRA_HITS],
                                                 .events = at_least_one(room[EXTRA_EVENTS])}}};
    return solver_memory_needed(&alone.setup).total_bytes +
           (may_merge ? lay_out_merged(&alone, NULL).total_bytes : 0);
}

struct solver *workspace_solver(struct workspace *workspace) {
    if (!workspace->solver) workspace->solver = solver_init(workspace->solver_memory.base, &workspace->setup);
    return workspace->solver;
}

void workspace_destroy(struct workspace *workspace) {
    if (!workspace) return;
    arena_release(&workspace->solver_memory);
    arena_release(&workspace->merged_memory);
    free(workspace);
}

static void destroy(void *workspace) { workspace_destroy(workspace); }

void workspace_discard(struct workspace *workspace, struct janitor *janitor) {
    if (!workspace) return;
    workspace->ending = (struct chore){.run = destroy, .context = workspace};
    janitor_add(janitor, &workspace->ending);
}
