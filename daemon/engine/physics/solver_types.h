/* The inputs of the solver: a world's setup, and the arrays of one frame. solver.h has the functions. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/engine/physics/simd/isa.h"
#include "jostle/gameplay.h"
#include "jostle/records.h"
#include "shm/validate/settings.h"

struct level;

/* Beside its agents, the most that one frame may hold. Each may be 0, and is within its MAX_* of
 * shm/validate/ranges.h. */
struct solver_extras {
    uint32_t obstacles, pushes, blasts, queries, hits, events;
};

struct solver_setup {
    struct world_settings settings; /* has passed check_world_settings */
    uint32_t max_agents;            /* at most MAX_WORLD_AGENTS */
    struct solver_extras room;
    enum isa isa;    /* an available one */
    uint64_t secret; /* random, so that no game can pick ids that collide in a table; changes no result */
};

/* One block, aligned to 64 bytes, of any content. A frame uses the busy part from its start, in proportion to
 * its agents, so that part gains from huge pages. Only pile-ups touch the rest. */
struct solver_memory {
    size_t busy_bytes, total_bytes;
};
struct solver_frame {
    float dt;
    uint32_t agent_count, profile_count;
    const jostle_agent *agents;
    const jostle_handoff *handoffs;
    const jostle_profile *profiles;
    jostle_result *results;

    const struct level *level; /* NULL, or built for this world's units and up axis */
    uint32_t obstacle_count, push_count, blast_count, query_count;
    const jostle_obstacle *obstacles;
    const jostle_push *pushes;
    const jostle_blast *blasts;
    const jostle_query *queries;
    jostle_answer *answers; /* one for each query */
    jostle_hit *hits;       /* these two hold as many as the setup has room for */
    jostle_event *events;
    /* NULL, or as many: the indices of each event's agent and its other, which is UINT32_MAX for geometry. */
    uint32_t (*event_agents)[2];
};

/* Queries of one who owns a stretch of the frame's agents. Its counts are within the setup's room. */
struct solver_inquiry {
    uint32_t query_count, hit_room;
    const jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    uint32_t first_agent, agent_count; /* a hit's index counts from the first, and is UINT32_MAX for others */
};
