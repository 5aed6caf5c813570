/* The memory in which a world's frames are solved. Nothing in it outlives a frame, so it is simply replaced
 * when members come or go. */
#pragma once
#include "daemon/engine/port/arena.h"
#include "daemon/os/janitor.h"
#include "daemon/world/desks.h"
#include "daemon/world/member.h"
#include "shm/validate/ranges.h"

/* The records of several members, one after another. */
struct merged_records {
    jostle_agent *agents;
    jostle_handoff *handoffs;
    jostle_result *results;
    jostle_profile *profiles;
    jostle_obstacle *obstacles;
    jostle_push *pushes;
    jostle_blast *blasts;
    jostle_event *events;
    uint32_t (*event_agents)[2];
};

struct workspace {
    struct solver_setup setup;
    struct solver *solver;           /* NULL until it is first needed */
    struct solver_setup small_setup; /* for a borrowed desk */
    bool fits_desk;
    bool merges; /* otherwise it fits its one member exactly, whose ring the solver uses in place */
    struct merged_records merged;
    struct arena solver_memory, merged_memory;
    struct chore ending;
};

/* For at least one member, and at most MAX_WORLD_AGENTS in all. NULL if the system has not the memory. */
struct workspace *workspace_create(const struct world_settings *settings, enum isa isa,
                                   struct member *const *members, uint32_t member_count, struct error *error);

/* The most that one member adds to a workspace, whoever the other members are. */
uint64_t workspace_bytes_of_member(const struct world_settings *settings, uint32_t max_agents,
                                   const uint32_t room[EXTRA_COUNT], bool may_merge);

/* For the thread that runs the frames. Until the first call its memory is untouched, and costs nothing. */
struct solver *workspace_solver(struct workspace *workspace);

/* Both take NULL. Giving back a large one's memory takes long. */
void workspace_destroy(struct workspace *workspace);
void workspace_discard(struct workspace *workspace, struct janitor *janitor);
