/* A frame's goals and areas, validated and copied, with the goals grouped by id.
 *
 * Ownership: lives in memory that the caller provides, and never allocates.
 * Threads:   one task builds it, and then any number may read it. */
#pragma once
#include "daemon/engine/navigation/cache_memory.h"
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "shm/validate/ranges.h"

/* In the solver's axes and the world's units. */
struct goal {
    dvec3 position;
    float radius;
    const struct goal *next; /* with the same id. No result may depend on the order of this list. */
};

/* The goals of one member that share an id. */
struct goal_group {
    uint64_t key;  /* of the member and the id; it differs between processes, so no result may depend on it */
    uint64_t hash; /* of the positions and radii */
    dvec3 centre;  /* the mean position, which is exact for a single goal */
    float max_radius;
    uint32_t count;
    const struct goal *first;
    int64_t sums[3]; /* of the positions, in fixed units */
};

struct goal_set {
    uint64_t hash_seed;
    struct goal *goals;
    struct goal_group *groups;
    struct table_slot *slots;
    struct table by_key;
    jostle_area *areas;
    uint32_t member_count, agent_ends[MAX_MEMBERS];
};

void goal_set_allocate(struct goal_set *set, struct bump_allocator *allocator,
                       const struct record_counts *capacity);

/* Reads each goal and area of the frame once. The error names the first invalid one. */
bool goal_set_build(struct goal_set *set, const struct frame *frame, const struct step_params *params,
                    struct error *error);

/* Returns the member that an agent of the frame belongs to. */
static inline uint32_t member_of_agent(const struct goal_set *set, uint32_t index) {
    uint32_t member = 0;
    while (member + 1 < set->member_count && index >= set->agent_ends[member]) member++;
    return member;
}

static inline uint64_t goal_group_key(const struct goal_set *set, uint32_t member, uint32_t id) {
    return mix64(((uint64_t)member << 32 | id) ^ set->hash_seed);
}

/* Returns NULL if the frame has no such goal. */
static inline const struct goal_group *goal_group_find(const struct goal_set *set, uint64_t key) {
    return table_find(&set->by_key, key);
}

/* Returns the goal that is nearest in a straight line. */
const struct goal *nearest_goal(const struct goal_group *group, dvec3 position);
